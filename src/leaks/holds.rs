//! The trait by which a type says what it holds, and the table of the types that do.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::{PoisonError, RwLock};

use crate::frame::PoolManager;
use crate::raw::{Borrowed, Ref, inspect, tracking};

/// Says which objects a value keeps alive, so that a leak report can find cycles and roots.
///
/// Implement it, and [`register`] the type. `Ref`, slots, `Node`, assets' handles and std's containers
/// of such things have it already.
///
/// It is called on the reporting thread, while others may be using the value. One that is wrong, or that
/// panics, only makes the report wrong. It should not block, since a thread that destroys the object or
/// takes `&mut` of it waits for the call. If the call itself does either, the process aborts.
///
/// ```
/// use ebbpool::leaks::{self, Holdings, Holds, LeakCheckpoint};
/// use ebbpool::Ref;
///
/// struct Chest { loot: Vec<Ref<String>> }
///
/// impl Holds for Chest {
///     fn visit_holdings(&self, holdings: &mut Holdings) {
///         self.loot.visit_holdings(holdings);
///     }
/// }
///
/// leaks::register::<Chest>();
/// let checkpoint = LeakCheckpoint::new();
/// let _chest = Ref::new(Chest { loot: vec![Ref::new("gold".into())] });
/// let report = checkpoint.report();
/// assert_eq!((report.roots().len(), report.roots()[0].kept_count), (1, 2));
/// ```
pub trait Holds {
    /// Tells `holdings` of each count that this value owns: most often by calling this on its fields.
    fn visit_holdings(&self, holdings: &mut Holdings);
}

/// How an object is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    Count,
    /// By the slot at this address, which several holders may share.
    Slot(usize),
}

/// What one object has said that it holds. See [`Holds`].
///
/// ```
/// use ebbpool::{Ref, leaks::{Holdings, Holds}};
///
/// struct Sprite { texture: Ref<[u8]> }
///
/// impl Holds for Sprite {
///     fn visit_holdings(&self, holdings: &mut Holdings) {
///         holdings.add(&self.texture);
///     }
/// }
/// ```
pub struct Holdings {
    pub(super) found: Vec<(usize, Link)>,
    pub(super) types: BTreeMap<TypeId, Known>,
}

impl Holdings {
    /// The value owns this count.
    pub fn add<T: ?Sized>(&mut self, object: &Ref<T>) {
        self.found.push((inspect::sighted(Ref::borrowed(object)), Link::Count));
    }

    /// Adds what `part` holds if its type is [registered](register), and otherwise nothing. It is for a
    /// generic type, which cannot ask that each of its parameters implement [`Holds`].
    pub fn add_if_registered(&mut self, part: &dyn Any) {
        if let Some(tell) = self.types.get(&part.type_id()).and_then(|known| known.as_part) {
            tell(part, self);
        }
    }
}

impl fmt::Debug for Holdings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Holdings").field("len", &self.found.len()).finish()
    }
}

/// Asks the object at an address what it holds.
pub(super) type Ask = fn(usize, &mut Holdings);

#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    pub(super) as_object: Option<Ask>,
    as_part: Option<fn(&dyn Any, &mut Holdings)>,
    pub(super) is_hidden: bool,
}

static TYPES: RwLock<BTreeMap<TypeId, Known>> = RwLock::new(BTreeMap::new());

pub(super) fn known_types() -> BTreeMap<TypeId, Known> {
    TYPES.read().unwrap_or_else(PoisonError::into_inner).clone()
}

fn learn<T: ?Sized + 'static>(change: impl FnOnce(&mut Known)) {
    change(
        TYPES.write().unwrap_or_else(PoisonError::into_inner).entry(TypeId::of::<T>()).or_default(),
    );
}

/// Has every later report ask objects of this type what they hold, whenever they were made. It also
/// covers a `Node`'s data. `Node` and `LoadedFolder` register themselves.
pub fn register<T: Holds + Send + Sync + 'static>() {
    learn::<T>(|known| {
        known.as_object = Some(|address, holdings| {
            inspect::inspect(address, |it: &T| it.visit_holdings(holdings))
        });
        known.as_part = Some(|part, holdings| {
            part.downcast_ref::<T>().into_iter().for_each(|it| it.visit_holdings(holdings))
        });
    });
}

/// [`register`], for objects that are slices of this type.
pub fn register_slice<T: Holds + Send + Sync + 'static>() {
    learn::<[T]>(|known| {
        known.as_object = Some(|address, holdings| {
            inspect::inspect_slice(address, |it: &[T]| it.visit_holdings(holdings))
        });
    });
}

/// Whether this type has been registered.
#[must_use]
pub fn is_registered<T: ?Sized + 'static>() -> bool {
    let types = TYPES.read().unwrap_or_else(PoisonError::into_inner);
    types.get(&TypeId::of::<T>()).is_some_and(|known| known.as_object.is_some())
}

/// Leaves objects of this type out of every later report. It is for a library's private parts, such as a
/// node's list of children, whose owner says that it holds what they do.
pub fn hide<T: ?Sized + 'static>() {
    learn::<T>(|known| known.is_hidden = true);
}

/// Says on whose behalf an object was made: by the call at `location`, for `manager`, and under a name.
/// A service that makes objects on its own threads calls it, as the asset service does.
///
/// ```
/// use ebbpool::{PoolManager, Ref, leaks};
///
/// let (checkpoint, sound) = (leaks::LeakCheckpoint::new(), Ref::new([0_i16; 8]));
/// leaks::set_origin(Ref::borrowed(&sound), std::panic::Location::caller(), "beep", PoolManager::global());
/// assert_eq!(checkpoint.report().objects().next().unwrap().label.as_deref(), Some("beep"));
/// ```
pub fn set_origin<T: ?Sized>(
    object: Borrowed<'_, T>,
    location: &'static Location<'static>,
    label: &str,
    manager: &PoolManager,
) {
    tracking::set_origin(Borrowed::address(object), location, label.into(), manager.epochs().id());
}

//! `Holds`, the trait by which a type reports the objects that it holds, and the process-wide table of registered
//! types.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::{PoisonError, RwLock};

use crate::frame::PoolManager;
use crate::raw::{Borrowed, Ref, inspect, tracking};

/// Reports which objects a value keeps alive, so that a leak report can find cycles and roots.
///
/// Implement this trait, and then [`register`] the type. It is already implemented for `Ref`, slots, `Node`, asset
/// handles, and std's containers of such types.
///
/// `visit_holdings` is called on the thread that makes the report, while other threads may be using the value. An
/// implementation that is wrong, or that panics, only makes the report wrong. It should not block, since any thread
/// that destroys the object or borrows it mutably waits for the call to return. If the call itself destroys the
/// object or borrows it mutably, the process aborts.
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
    /// Adds each count that this value owns to `holdings`, usually by calling `visit_holdings` on the value's fields.
    fn visit_holdings(&self, holdings: &mut Holdings);
}

/// How an object is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HeldBy {
    /// By a strong count that the holder owns.
    Count,
    /// By the slot at this address, which several holders may share.
    Slot(usize),
}

/// Collects the objects that one value holds. See [`Holds`].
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
    pub(super) found: Vec<(usize, HeldBy)>,
    pub(super) types: BTreeMap<TypeId, RegisteredType>,
}

impl Holdings {
    /// Records that the value being visited owns this count.
    pub fn add<T: ?Sized>(&mut self, object: &Ref<T>) {
        self.found.push((inspect::note_shared_address(Ref::borrowed(object)), HeldBy::Count));
    }

    /// Adds what `part` holds if its type is [registered](register), and otherwise does nothing. This is for generic
    /// types that cannot require their type parameters to implement [`Holds`].
    pub fn add_if_registered(&mut self, part: &dyn Any) {
        if let Some(visit) =
            self.types.get(&part.type_id()).and_then(|registered| registered.as_part)
        {
            visit(part, self);
        }
    }
}

impl fmt::Debug for Holdings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Holdings").field("len", &self.found.len()).finish()
    }
}

/// Asks the object at an address what it holds.
pub(super) type VisitObject = fn(usize, &mut Holdings);

/// What has been registered for one type: how to visit a whole object of it, how to visit it as a part of another
/// value, and whether reports hide it.
#[derive(Clone, Copy, Default)]
pub(super) struct RegisteredType {
    pub(super) as_object: Option<VisitObject>,
    as_part: Option<fn(&dyn Any, &mut Holdings)>,
    pub(super) is_hidden: bool,
}

static TYPES: RwLock<BTreeMap<TypeId, RegisteredType>> = RwLock::new(BTreeMap::new());

pub(super) fn registered_types() -> BTreeMap<TypeId, RegisteredType> {
    TYPES.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Changes what is registered for `T`, starting from an empty entry if it has none.
fn update_registration<T: ?Sized + 'static>(change: impl FnOnce(&mut RegisteredType)) {
    let mut types = TYPES.write().unwrap_or_else(PoisonError::into_inner);
    change(types.entry(TypeId::of::<T>()).or_default());
}

/// Registers a type, so that every later report asks its objects what they hold. That includes objects made before
/// this call, and values of the type that are a `Node`'s data. `Node` and `LoadedFolder` register themselves.
pub fn register<T: Holds + Send + Sync + 'static>() {
    update_registration::<T>(|registered| {
        registered.as_object = Some(|address, holdings| {
            inspect::inspect(address, |it: &T| it.visit_holdings(holdings))
        });
        registered.as_part = Some(|part, holdings| {
            if let Some(part) = part.downcast_ref::<T>() {
                part.visit_holdings(holdings);
            }
        });
    });
}

/// Like [`register`], but for objects of type `[T]`.
pub fn register_slice<T: Holds + Send + Sync + 'static>() {
    update_registration::<[T]>(|registered| {
        registered.as_object = Some(|address, holdings| {
            inspect::inspect_slice(address, |it: &[T]| it.visit_holdings(holdings))
        });
    });
}

/// Returns whether this type has been registered.
#[must_use]
pub fn is_registered<T: ?Sized + 'static>() -> bool {
    let types = TYPES.read().unwrap_or_else(PoisonError::into_inner);
    types.get(&TypeId::of::<T>()).is_some_and(|registered| registered.as_object.is_some())
}

/// Leaves objects of this type out of every later report. This is for a library's internal objects, such as a node's
/// list of children. Their owner should report what they hold as its own holdings.
pub fn hide<T: ?Sized + 'static>() {
    update_registration::<T>(|registered| registered.is_hidden = true);
}

/// Makes reports treat `object` as if the call at `location` had made it, and as belonging to `manager`. Reports show
/// the object with `label`. A service that makes objects on its own threads should call this, as the asset service
/// does.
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

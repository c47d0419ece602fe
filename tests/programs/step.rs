//! The language of the random programs.

pub const THREADS: usize = 3;
pub const SLOTS: usize = 2;

/// Objects are numbered in the order in which they are planned.
pub type Id = usize;

/// An object to be made.
#[derive(Clone, Debug)]
pub struct Plan {
    pub id: Id,
    pub last_act: LastAct<Box<Plan>>,
    /// The program's `Ref`s that it retains, and releases after its last act.
    pub children: Vec<usize>,
}

/// What a destructor does. An heir is an object whose only count it has.
#[derive(Clone, Debug, Default)]
pub enum LastAct<Heir> {
    #[default]
    Nothing,
    Panic,
    Advance,
    Hand(Route, Heir),
}

impl<Heir> LastAct<Heir> {
    pub fn map<Made>(&self, make: impl FnOnce(&Heir) -> Made) -> LastAct<Made> {
        match self {
            Self::Nothing => LastAct::Nothing,
            Self::Panic => LastAct::Panic,
            Self::Advance => LastAct::Advance,
            Self::Hand(route, heir) => LastAct::Hand(*route, make(heir)),
        }
    }
}

/// A way to give up a count that names no pool.
#[derive(Clone, Copy, Debug)]
pub enum Route {
    Release,
    Autorelease,
    Retire,
    Deferred,
    Defer,
    NewGuard,
    NewHold,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keep {
    No,
    Strong,
    Weak,
}

/// A guard of this thread's stack, or one of the program's holds.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Guard(usize),
    Frame(usize),
}

/// Each number indexes one of the program's lists: of `Ref`s, `Weak`s, holds, keys or slots, or the
/// thread's stack. What a step yields goes at the end of its list.
#[derive(Clone, Debug)]
pub enum Step {
    New(Plan),
    Create {
        place: Place,
        plan: Plan,
        retains: bool,
    },
    NewIn(Place, Plan),
    /// Makes plain values, each with its id, its size, and how the program keeps it.
    Ballast(Place, Vec<(Id, usize, Keep)>),
    DropBallast(usize),
    RetireInRealTime(usize),
    Swap {
        slot: usize,
        object: Option<usize>,
        by_update: bool,
    },
    Retain(usize),
    GiveUp(usize, Route),
    AutoreleaseInto(usize, Place),
    Downgrade(usize),
    UpgradeOnce(usize),
    PushGuard,
    Attach,
    Clear(usize),
    Pop(usize),
    Enter,
    CloneHold(usize),
    LetGo(usize),
    End(usize),
    EndFrame,
    Advance,
    Flush,
    Insert {
        hold: usize,
        plan: Plan,
    },
    Key {
        hold: usize,
        object: usize,
    },
    Open {
        hold: usize,
        key: usize,
    },
    Store {
        slot: usize,
        object: Option<usize>,
    },
    Publish([usize; SLOTS]),
    Load {
        slot: usize,
        hold: usize,
    },
    LoadRef(usize),
    /// The thread drops its stack, oldest first, and exits. A new one takes its place.
    Exit,
}

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub frame: u64,
    pub closed: bool,
    pub released: usize,
    pub held_back: usize,
    pub stragglers: usize,
}

/// All that can be seen of a step.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// Sorted, since the order of one frame's pools is not promised.
    pub died: Vec<Id>,
    pub panicked: bool,
    pub report: Option<Report>,
    /// The object and the strong count of each of the program's `Ref`s.
    pub refs: Vec<(Id, usize)>,
    /// The strong count of each plain value that the program keeps.
    pub ballast: Vec<usize>,
    /// The releases pending in each guard of the thread's stack.
    pub pending: Vec<usize>,
}

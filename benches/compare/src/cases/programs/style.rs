//! The ways in which a program can make its shared objects.

use std::ops::Deref;
use std::sync::Arc;

use ebbpool::{Frame, PoolManager, Ref};

pub trait Style: 'static {
    type Pointer<T: Send + Sync + ?Sized + 'static>: Deref<Target = T>
        + Clone
        + Send
        + Sync
        + 'static;
    /// What the style needs in order to make an object: a frame, or nothing.
    type Context;

    fn in_frame<R>(manager: &PoolManager, work: impl FnOnce(&Self::Context) -> R) -> R;

    fn object<T: Send + Sync + 'static>(context: &Self::Context, value: T) -> Self::Pointer<T>;

    fn text(text: &str) -> Self::Pointer<str>;

    fn slice<T: Send + Sync + 'static>(items: impl Iterator<Item = T>) -> Self::Pointer<[T]>;
}

fn without_a_frame<R>(_: &PoolManager, work: impl FnOnce(&()) -> R) -> R {
    work(&())
}

fn with_a_frame<R>(manager: &PoolManager, work: impl FnOnce(&Frame) -> R) -> R {
    let frame: Frame = manager.enter();
    let result: R = work(&frame);
    frame.end();
    result
}

macro_rules! style {
    ($name:ident, $pointer:ident, $run:ident, |$context:ident: $type:ty, $value:ident| $make:expr) => {
        pub struct $name;

        impl Style for $name {
            type Pointer<T: Send + Sync + ?Sized + 'static> = $pointer<T>;
            type Context = $type;

            fn in_frame<R>(manager: &PoolManager, work: impl FnOnce(&$type) -> R) -> R {
                $run(manager, work)
            }

            #[inline(always)]
            fn object<T: Send + Sync + 'static>($context: &$type, $value: T) -> $pointer<T> {
                $make
            }

            #[inline(always)]
            fn text(text: &str) -> $pointer<str> {
                text.into()
            }

            #[inline(always)]
            fn slice<T: Send + Sync + 'static>(items: impl Iterator<Item = T>) -> $pointer<[T]> {
                items.collect()
            }
        }
    };
}

style!(ByArc, Arc, without_a_frame, |_nothing: (), value| Arc::new(value));
style!(ByRef, Ref, without_a_frame, |_nothing: (), value| Ref::new(value));
style!(ByNewIn, Ref, with_a_frame, |frame: Frame, value| Ref::new_in(value, frame.pool()));
style!(ByCreate, Ref, with_a_frame, |frame: Frame, value| frame.create(value).retain());

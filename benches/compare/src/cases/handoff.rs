//! One thread makes objects, and another reads and drops them.

use std::ops::Deref;
use std::sync::{Arc, mpsc};

use ebbpool::Ref;

use crate::harness::{Contender, race};
use crate::payload::{Payload, Value};

const LISTS: u64 = 50;
const LIST_LEN: u64 = 2000;
/// How many lists may be on their way at once.
const IN_FLIGHT: usize = 4;

fn handing_over<P: Deref<Target = Payload> + Send + 'static>(
    name: &'static str,
    make: impl Fn(Payload) -> P + 'static,
) -> Contender<'static> {
    let (to_consumer, filled) = mpsc::channel::<Vec<P>>();
    let (to_producer, emptied) = mpsc::channel::<Vec<P>>();
    for _ in 0..IN_FLIGHT {
        to_producer.send(Vec::new()).unwrap();
    }
    std::thread::spawn(move || {
        for mut list in filled {
            list.drain(..).for_each(|object| _ = object.read());
            _ = to_producer.send(list);
        }
    });

    Contender::new(name, move || {
        for _ in 0..LISTS {
            let mut list: Vec<P> = emptied.recv().unwrap();
            list.extend((0..LIST_LEN).map(|n| make(Payload::new(n))));
            to_consumer.send(list).unwrap();
        }
    })
}

pub fn run() {
    race(
        "Made on one thread, dropped on another",
        LISTS * LIST_LEN,
        [handing_over("ebbpool", Ref::new), handing_over("Arc", Arc::new)],
    );
}

//! Each model runs once for every way in which its threads can interleave, within any bound that it sets.

#![cfg(loom)]

use std::sync::Arc;

use ebbpool::{Frame, PoolManager, Ref};
use loom::thread::{self, JoinHandle};
use loom_model::Terrain;

fn draw_while(resize: fn(&Terrain, usize)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let manager = PoolManager::new();
        let terrain = Arc::new(Terrain::new(&manager));
        let edited: Arc<Terrain> = terrain.clone();
        let editor: JoinHandle<()> = thread::spawn(move || resize(&edited, 4));

        let frame: Frame = manager.enter();
        assert!(matches!(terrain.mesh(&frame).len(), 0 | 4));
        frame.end();

        editor.join().unwrap();
        assert_eq!(terrain.mesh(&manager.enter()).len(), 4);
    });
}

#[test]
fn no_frame_sees_half_of_a_publication() {
    draw_while(Terrain::resize);
}

#[test]
#[should_panic = "the terrain is torn"]
fn a_frame_can_see_one_of_two_stores() {
    draw_while(Terrain::resize_in_two_steps);
}

fn race_for_the_value(take: fn(Ref<u8>) -> Option<u8>) {
    loom::model(move || {
        let mine: Ref<u8> = Ref::new(7);
        let theirs: Ref<u8> = mine.clone();
        let other: JoinHandle<Option<u8>> = thread::spawn(move || take(theirs));
        let taken: [Option<u8>; 2] = [take(mine), other.join().unwrap()];
        assert!(taken.contains(&Some(7)), "nobody got the value");
    });
}

#[test]
fn one_of_two_into_inners_gets_the_value() {
    race_for_the_value(Ref::into_inner);
}

#[test]
#[should_panic = "nobody got the value"]
fn two_try_unwraps_can_both_fail() {
    race_for_the_value(|object| Ref::try_unwrap(object).ok());
}

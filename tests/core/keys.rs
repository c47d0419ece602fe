//! Keys.

use std::sync::{OnceLock, mpsc};
use std::thread;

use ebbpool::{Frame, Key, PoolManager, Ref};

use crate::support::{Graveyard, Probe, size};

#[test]
fn only_a_hold_on_its_own_frame_opens_a_key() {
    let manager = PoolManager::new();
    let other = PoolManager::new();
    let frame = manager.enter();
    let key: Key<u8> = frame.insert(7);

    assert_eq!(manager.enter().get(key).as_deref(), Some(&7));
    assert!(other.enter().get(key).is_none());

    frame.end();
    assert!(manager.enter().get(key).is_none());

    drop(manager);
    assert!(PoolManager::new().enter().get(key).is_none());
}

#[test]
fn hot_objects_are_retained_once_a_frame_however_often_they_are_keyed() {
    let manager = PoolManager::new();
    let textures: Vec<Ref<usize>> = (0..256).map(Ref::new).collect();
    for _ in 0..3 {
        let frame = manager.enter();
        for texture in textures.iter().cycle().take(size(5000, 600)) {
            assert_eq!(*frame.get(frame.key(Ref::borrowed(texture))).unwrap(), **texture);
        }
        assert!(textures.iter().all(|texture| Ref::strong_count(texture) == 2));
        assert_eq!(frame.end().released, 256);
    }
}

#[test]
fn a_key_keeps_its_object_however_many_others_are_keyed() {
    let frame = PoolManager::new().enter();
    let graveyard = Graveyard::default();
    let keys: Vec<Key<Probe>> = (0..size(2000, 300))
        .map(|id| frame.key(Ref::borrowed(&Ref::new(graveyard.probe(id)))))
        .collect();

    assert!(keys.iter().zip(0..).all(|(&key, id)| frame.get(key).unwrap().id == id));
    assert_eq!(graveyard.count(), 0);
}

#[test]
fn a_cycle_of_keys_does_not_leak() {
    struct Joint(OnceLock<Key<Joint>>, #[expect(dead_code)] Probe);

    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let frame = manager.enter();
    let first = frame.insert(Joint(OnceLock::new(), graveyard.probe(1)));
    let second = frame.insert(Joint(first.into(), graveyard.probe(2)));

    frame.get(first).unwrap().0.set(second).unwrap();
    frame.end();

    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn a_draw_list_crosses_to_a_render_thread_beside_its_frame() {
    let manager = PoolManager::builder().max_held_frames(2).build();
    let (sender, lists) = mpsc::channel::<(Frame, Key<u64>)>();
    let renderer: thread::JoinHandle<u64> =
        thread::spawn(move || lists.iter().map(|(frame, key)| *frame.get(key).unwrap()).sum());
    let frames = size(100, 8);

    for _ in 0..frames {
        let frame = manager.enter();
        sender.send((frame.clone(), frame.insert(frame.number()))).unwrap();
        frame.end();
    }
    drop(sender);

    assert_eq!(renderer.join().unwrap(), (frames - 1) * frames / 2);
}

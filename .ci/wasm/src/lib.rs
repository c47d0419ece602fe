//! Takes each path that reads the clock, sleeps or waits on other targets.

use std::time::Duration;

use ebbpool::director::{Context, Director, Scene};
use ebbpool::scene::Node;
use ebbpool::{AutoreleasePool, Frame, FrameReport, LeakReport, PoolManager, Ref, Slot};

struct Countdown(Ref<Node<u8>>, u32);

impl Scene for Countdown {
    fn draw(&mut self, context: &Context<'_>) {
        self.0.add_child(&Node::create(context.frame().pool(), 1)).unwrap();
        self.0.par_visit(|node| _ = node.data());
        self.1 -= 1;
        if self.1 == 0 {
            context.end();
        }
    }
}

fn use_frames(manager: &PoolManager) {
    let slot: Slot<u8> = Slot::new(manager, Ref::new(1));
    let straggler: Frame = manager.enter();
    for _ in 0..3 {
        let frame: Frame = manager.enter();
        for n in 0..5000_u64 {
            manager.retire(frame.create(n).retain());
        }
        slot.store(Ref::new(*slot.load(&frame) + 1));
        let report: FrameReport = frame.end();
        assert_eq!(report.stragglers.len(), 1);
    }
    drop(straggler);
    assert!(manager.end_frame().released > 15_000);
    assert_eq!(&*AutoreleasePool::new().create_str("guard"), "guard");
}

#[unsafe(no_mangle)]
extern "C" fn frames_drawn() -> u32 {
    let manager =
        PoolManager::builder().drain_budget(Duration::from_millis(1)).parallel_drain(true).build();
    use_frames(&manager);

    let root: Ref<Node<u8>> = Node::new(0);
    let mut director = Director::new(&manager);
    director.run_with_scene(Countdown(root.clone(), 3));
    while !director.has_ended() {
        director.tick();
    }
    let drawn: usize = root.child_count();
    drop(root);
    assert!(LeakReport::all().is_empty());
    drawn as u32
}

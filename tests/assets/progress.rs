//! A group's progress through dependencies.

use ebbpool::assets::Group;

use crate::rig::Rig;
use crate::support::wait_until;

#[test]
fn the_fraction_rises_with_each_dependency_and_is_one_only_at_the_end() {
    // `parts` has 50 dependencies, which it either waits for or keeps by handle. Each stops at its own gate.
    for mark in ['@', '&'] {
        let level = String::from_iter((0..50).map(|name| format!("{mark}{name} ")));
        let rig = Rig::new(1, &[("level", "@parts gate:end"), ("parts", &level), ("quick", "")]);
        for name in 0..50 {
            rig.files.insert(name.to_string(), format!("gate:{name}"));
        }
        let _busy = rig.occupy();
        let mut group = Group::new();
        for path in ["quick", "level"] {
            group.add(&rig.load(path));
        }
        rig.script.open("busy");

        // Let the 50 dependencies finish one at a time.
        let mut last = 0.0;
        let mut shut = Vec::from_iter((0..50).map(|name| name.to_string()));
        for done in 0..50 {
            wait_until(|| shut.iter().any(|gate| rig.script.has_reached(gate)));

            let progress = group.progress();
            assert_eq!(progress.total, 2);
            assert_eq!(progress.ready, 1);
            assert_eq!(progress.dependencies, 51);
            assert_eq!(progress.dependencies_done, done);
            assert!(last < progress.fraction());
            last = progress.fraction();

            let reached = shut.iter().position(|gate| rig.script.has_reached(gate)).unwrap();
            rig.script.open(&shut.remove(reached));
        }

        wait_until(|| rig.script.has_reached("end"));
        assert!((0.9..1.0).contains(&group.progress().fraction()));

        rig.script.open("end");
        assert_eq!(group.wait().fraction(), 1.0);
    }
}

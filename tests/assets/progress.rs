//! A group's progress through dependencies.

use ebbpool::assets::Group;

use crate::rig::Rig;
use crate::support::wait_until;

#[test]
fn the_fraction_rises_with_each_dependency_and_is_one_only_at_the_end() {
    for mark in ['@', '&'] {
        let level = String::from_iter((0..50).map(|name| format!("{mark}{name} ")));
        let rig = Rig::new(1, &[("level", "@parts gate:end"), ("parts", &level), ("quick", "")]);
        (0..50).for_each(|name| rig.files.insert(name.to_string(), format!("gate:{name}")));
        let (_busy, mut group) = (rig.occupy(), Group::new());
        ["quick", "level"].iter().for_each(|path| group.add(&rig.load(path)));
        rig.script.open("busy");
        let (mut last, mut shut) = (0.0, Vec::from_iter((0..50).map(|name| name.to_string())));
        for done in 0..50 {
            wait_until(|| shut.iter().any(|gate| rig.script.has_reached(gate)));
            let progress = group.progress();
            assert_eq!((progress.total, progress.ready, progress.dependencies), (2, 1, 51));
            assert!(progress.dependencies_done == done && last < progress.fraction());
            last = progress.fraction();
            rig.script.open(
                &shut.remove(shut.iter().position(|gate| rig.script.has_reached(gate)).unwrap()),
            );
        }
        wait_until(|| rig.script.has_reached("end"));
        assert!((0.9..1.0).contains(&group.progress().fraction()));
        rig.script.open("end");
        assert_eq!(group.wait().fraction(), 1.0);
    }
}

//! Builds the game, edits and builds it again, and has the host load both builds.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;

const HOST: &str = env!("CARGO_BIN_EXE_host");

/// Builds the workspace, and copies one of its libraries to a path of its own.
fn build(library: &str, features: &str, to: PathBuf) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--exclude", "host", "--features", features]);
    assert!(cargo.status().unwrap().success());
    let built = Path::new(HOST).with_file_name(format!("{DLL_PREFIX}{library}{DLL_SUFFIX}"));
    std::fs::copy(built, &to).unwrap();
    to
}

#[test]
fn objects_outlive_a_reload_and_a_second_copy_of_ebbpool_is_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(format!("{name}{DLL_SUFFIX}"));
    let builds = [build("game", "", path("first")), build("game", "game/edited", path("second"))];
    let output = Command::new(HOST).args(builds).output().unwrap();
    let world = String::from_utf8_lossy(&output.stdout);
    assert!(
        world.lines().eq(["the reef", "sardine 0", "sardine 1", "shark 2", "shark 3"]),
        "{output:?}"
    );

    let second_copy = build("second_copy", "", path("mistake"));
    for mistake in ["create", "retire", "barrier", "free"] {
        let output = Command::new(HOST).arg(&second_copy).env("MISTAKE", mistake).output().unwrap();
        let names_the_cure = String::from_utf8_lossy(&output.stderr).contains("-C prefer-dynamic");
        assert!(names_the_cure && !output.status.success(), "{mistake}: {output:?}");
    }
}

//! Turns the library's shim over to loom, so that plain `cargo test` needs no `RUSTFLAGS`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cfg=loom");
    println!("cargo::rustc-cfg=feature=\"loom\"");
    println!("cargo::rustc-check-cfg=cfg(feature, values(any()))");
}

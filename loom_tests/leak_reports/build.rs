//! As the other models' build, with leak detection on and its locks modelled too.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for cfg in ["loom", "ebbpool_model_registry", "feature=\"loom\"", "feature=\"leak-detection\""]
    {
        println!("cargo::rustc-cfg={cfg}");
    }
    println!("cargo::rustc-check-cfg=cfg(feature, values(any()))");
}

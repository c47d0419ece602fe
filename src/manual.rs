//! The manual, which is also in the package's `docs` folder. Only the documentation has this module.
//! Start with the [guide].

/// Makes a module of each page. A page links to the others by file name, which does not work in rustdoc. So this
/// macro puts its own link definitions first, where they take precedence over the page's.
macro_rules! pages {
    ($($(#[$condition:meta])* $name:ident = $file:literal;)*) => {$(
        $(#[$condition])*
        #[doc = "[asset loaders]: crate::manual::asset_loaders
[asset reloads]: crate::manual::asset_reloads
[asset sources]: crate::manual::asset_sources
[asset stages]: crate::manual::asset_stages
[asset watching]: crate::manual::asset_watching
[assets]: crate::manual::assets
[common errors]: crate::manual::common_errors
[compile errors]: crate::manual::compile_errors
[current pool]: crate::manual::patterns#autorelease-with-no-pool-at-hand
[from Arc]: crate::manual::from_arc
[guide]: crate::manual::guide
[internals]: crate::manual::internals
[leaks]: crate::manual::leaks
[limits]: crate::manual::limits
[linked data]: crate::manual::guide#linked-data
[model checking]: crate::manual::model_checking
[patterns]: crate::manual::patterns
[performance]: crate::manual::performance
[safety]: crate::manual::safety
[scratch errors]: crate::manual::compile_errors_scratch
[scratch memory]: crate::manual::guide#lists-and-maps
[smooth frames]: crate::manual::guide#smooth-frames
[variance]: crate::manual::variance
"]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $name {}
    )*};
}

pages! {
    #[cfg(any(not(doctest), feature = "assets"))]
    asset_sources = "asset-sources.md";
    #[cfg(any(not(doctest), feature = "watch"))]
    asset_watching = "asset-watching.md";
    #[cfg(any(not(doctest), feature = "assets"))]
    asset_loaders = "asset-loaders.md";
    #[cfg(any(not(doctest), feature = "assets"))]
    asset_reloads = "asset-reloads.md";
    #[cfg(any(not(doctest), feature = "assets"))]
    asset_stages = "asset-stages.md";
    #[cfg(any(not(doctest), feature = "assets"))]
    assets = "assets.md";
    cli = "cli.md";
    common_errors = "common-errors.md";
    compile_errors = "compile-errors.md";
    #[cfg(any(not(doctest), feature = "allocator-api2"))]
    compile_errors_scratch = "compile-errors-scratch.md";
    from_arc = "from-arc.md";
    from_cocos2d_x = "from-cocos2d-x.md";
    #[cfg(any(not(doctest), feature = "allocator-api2"))]
    guide = "guide.md";
    internals = "internals.md";
    #[cfg(any(not(doctest), feature = "leak-detection"))]
    leaks = "leaks.md";
    limits = "limits.md";
    // Its example needs `--cfg loom`, so `.ci/packaging` runs it.
    #[cfg(not(doctest))]
    model_checking = "model-checking.md";
    #[cfg(any(not(doctest), feature = "allocator-api2"))]
    patterns = "patterns.md";
    performance = "performance.md";
    safety = "safety.md";
    variance = "variance.md";
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

//! Tells the `racetrace` package where this crate is, so that it can build the preloaded library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=root={}", std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it"));
}

//! Builds the recorder as a shared library, which the binary then carries inside it.
//!
//! Cargo cannot depend on another package's `cdylib`, so this writes a small package around
//! the recorder and builds that: always optimised, since it runs inside the user's program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(variable("OUT_DIR"));
    let library = out.join("librecorder.so");
    if cfg!(clippy) {
        // Clippy makes no binary, and keeps its build folders apart from those that do.
        println!("cargo::rerun-if-changed=build.rs");
        return fs::write(library, []);
    }

    let (recorder, trace) = (variable("DEP_RACETRACE_RECORDER_ROOT"), variable("DEP_RACETRACE_TRACE_ROOT"));
    println!("cargo::rerun-if-changed={recorder}");
    println!("cargo::rerun-if-changed={trace}");
    let package = out.join("preload");
    write_package(&package, &recorder, &trace)?;
    fs::copy(build(&package)?, library).map(drop)
}

fn write_package(package: &Path, recorder: &str, trace: &str) -> io::Result<()> {
    // The patch serves a packaged recorder, which names the trace crate by version alone.
    let manifest = format!(
        r#"
        [package]
        name = "racetrace-preload"
        edition = "2024"

        [lib]
        path = "lib.rs"
        crate-type = ["cdylib"]

        [dependencies]
        racetrace-recorder = {{ path = {recorder:?}, features = ["preload"] }}

        [patch.crates-io]
        racetrace-trace = {{ path = {trace:?} }}

        [profile.release]
        lto = true
        codegen-units = 1

        [workspace]
        "#
    );
    fs::create_dir_all(package)?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    fs::write(
        package.join("lib.rs"),
        "use racetrace_recorder::Heap;\n#[global_allocator]\nstatic HEAP: Heap = Heap;\n",
    )?;

    // A packaged crate has a lock file of its own; in a checkout it is the workspace's.
    let here = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let lock = fs::read(here.join("Cargo.lock")).or_else(|_| fs::read(here.join("../Cargo.lock")))?;
    fs::write(package.join("Cargo.lock"), lock)
}

/// Returns the path of the library.
fn build(package: &Path) -> io::Result<PathBuf> {
    let (platform, target) = (variable("TARGET"), package.join("target"));
    // `scripts/make-dist` names the library that is to supply the unwinder.
    println!("cargo::rerun-if-env-changed=RECORDER_UNWINDER");
    let flags = env::var("RECORDER_UNWINDER").map(|library| format!("-Clink-arg={library}")).unwrap_or_default();
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--target", &platform])
        .current_dir(package)
        // The outer build holds the locks of its own folders.
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target)
        // Flags meant for this binary, such as coverage or `target-cpu`, must not reach other nodes.
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(io::Error::other("the recorder did not build"));
    }
    Ok(target.join(platform).join("release/libracetrace_preload.so"))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("Cargo should set {name}: {error}"))
}

//! The CUDA clock, against a stand-in for the driver.

use libloading::Library;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use timeloop::{Clock, TimingPool};

/// Once loaded, it answers to the driver's name, even where a real driver is installed.
fn load_stand_in() -> Library {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let library = folder.path().join("stand-in.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_in/cuda.c");
    let flags = ["-shared", "-fPIC", "-pthread", "-Wl,-soname,libcuda.so.1"];
    assert!(Command::new("cc").args(flags).args([source, "-o"]).arg(&library).status().unwrap().success());
    // SAFETY: the stand-in has no initialisers.
    unsafe { Library::new(library) }.unwrap()
}

#[test]
fn the_cuda_clock_waits_for_kernels_and_reports_their_failures() {
    let driver = load_stand_in();
    // SAFETY: this is the signature in the stand-in's source.
    let launch = unsafe { driver.get::<extern "C" fn(usize)>(b"launch") }.unwrap();
    // SAFETY: as above.
    let answer_with = unsafe { driver.get::<extern "C" fn(c_int)>(b"answer_with") }.unwrap();
    let pool = TimingPool::new(Clock::cuda().unwrap());

    pool.time("kernel", || launch(50_000));
    assert!(pool.timings().named("kernel").total() >= 0.05);

    for not_initialized_or_no_context in [3, 201] {
        answer_with(not_initialized_or_no_context);
        pool.time("host only", || ());
    }
    assert_eq!(pool.timings().named("host only").count(), 2);

    let illegal_address = 700;
    let failure = catch_unwind(AssertUnwindSafe(|| pool.time("fault", || answer_with(illegal_address)))).unwrap_err();
    assert!(failure.downcast_ref::<String>().unwrap().contains("CUDA error 700"));
}

//! Prints what Rust's clocks give, and a hash with a random key.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

unsafe extern "C" {
    fn MPI_Init(count: usize, arguments: usize) -> i32;
    fn MPI_Finalize() -> i32;
}

fn main() {
    // SAFETY: MPI allows null for both arguments.
    unsafe { MPI_Init(0, 0) };
    let start = Instant::now();
    std::thread::park_timeout(Duration::from_millis(10));
    println!("{:?} {:?} {}", start.elapsed(), SystemTime::now(), RandomState::new().hash_one(1));
    // SAFETY: MPI is initialised.
    unsafe { MPI_Finalize() };
}

//! The CPU clock counts all threads of a process, so its test has a process to itself.

use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;
use timeloop::{Clock, TimingPool};

#[test]
fn user_cpu_time_counts_work_and_not_sleep() {
    let pool = TimingPool::new(Clock::user_cpu());
    pool.time("sleep", || sleep(Duration::from_millis(200)));
    pool.time("work", || (0..10_000_000u64).fold(0, |sum, term| black_box(sum ^ term)));

    let timings = pool.timings();
    assert!(timings.named("sleep").total() < 0.1, "{timings}");
    assert!(timings.named("work").total() > 0.0, "{timings}");
}

//! Figures across the ranks of a real MPI job. Each test starts its own binary again as that job.

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use std::process::Command;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};
use std::{env, fs};
use timeloop::{Clock, Reduction, Statistics, TimingPool, time_between_barriers};

const RANKS: usize = 3;
const PAUSE: Duration = Duration::from_millis(20);
/// Set for the job: a folder in which each rank that passes leaves a file.
const PASSED: &str = "TIMELOOP_TEST_PASSED";

fn on_each_rank(test: impl FnOnce(&SimpleCommunicator)) {
    if let Ok(folder) = env::var(PASSED) {
        let universe = mpi::initialize().unwrap();
        test(&universe.world());
        return fs::write(format!("{folder}/{}", universe.world().rank()), "").unwrap();
    }
    let passed = tempfile::tempdir().unwrap();
    let settings = include_str!("../../scripts/local-mpi.env").lines().filter_map(|line| line.split_once('='));
    let job = Command::new("timeout")
        .args(["120", "mpiexec", "-n", &RANKS.to_string()])
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .envs(settings)
        .env(PASSED, passed.path())
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&job.stderr);
    assert!(job.status.success(), "{errors}");
    assert_eq!(fs::read_dir(passed.path()).unwrap().count(), RANKS, "{errors}");
}

fn from_all(world: &SimpleCommunicator, own: f64) -> [f64; RANKS] {
    let mut all = [0.0; RANKS];
    world.all_gather_into(&own, &mut all[..]);
    all
}

#[test]
fn each_reduction_summarises_that_figure_of_every_rank() {
    on_each_rank(|world| {
        let pool = TimingPool::new(Clock::wall());
        for sample in 0..world.rank() as u32 + 2 {
            pool.time("solve", || sleep(sample * PAUSE / 4));
        }
        let own: Statistics = pool.timings().named("solve");
        let figures = [
            (Reduction::Min, own.min()),
            (Reduction::Max, own.max()),
            (Reduction::Mean, own.mean()),
            (Reduction::Total, own.total()),
        ];
        let results =
            figures.map(|(reduction, figure)| (pool.timings().reduce(world, reduction), from_all(world, figure)));
        for (reduced, mut all) in results {
            assert_eq!(reduced.is_some(), world.rank() == 0);
            if let Some(solve) = reduced.map(|timings| timings.named("solve")) {
                assert_eq!((solve.count(), solve.total()), (3, all.iter().sum()));
                all.sort_by(f64::total_cmp);
                assert_eq!((solve.min(), solve.max()), (all[0], all[2]));
            }
        }
    });
}

#[test]
fn ranks_with_different_timers_or_none_reduce_to_the_union() {
    on_each_rank(|world| {
        let pool = TimingPool::new(Clock::wall());
        if world.rank() == 1 {
            pool.time("solve", || pool.time("größe", || ()));
            pool.time("write", || ());
        } else if world.rank() == 2 {
            pool.time("write", || ());
            pool.time("solve", || pool.time("write", || sleep(PAUSE)));
        }
        if let Some(reduced) = pool.timings().reduce(world, Reduction::Total) {
            let ranks: Vec<_> = reduced.iter().map(|(path, timer)| format!("{path:?} {}", timer.count())).collect();
            assert_eq!(
                ranks,
                [r#"["solve"] 2"#, r#"["solve", "größe"] 1"#, r#"["solve", "write"] 1"#, r#"["write"] 2"#]
            );
            assert!(reduced.get(&["solve", "write"]).unwrap().min() >= PAUSE.as_secs_f64());
        }
    });
}

#[test]
fn every_rank_gets_the_slowest_time_between_barriers_and_not_the_wait_for_a_latecomer() {
    on_each_rank(|world| {
        if world.rank() == 2 {
            sleep(10 * PAUSE);
        }
        let arrived = Instant::now();
        let (result, slowest) = time_between_barriers(world, || {
            sleep(PAUSE * u32::from(world.rank() == 1));
            world.rank()
        });
        let latecomer_s_whole_call = from_all(world, arrived.elapsed().as_secs_f64())[2];

        assert_eq!(from_all(world, slowest.as_secs_f64()), [slowest.as_secs_f64(); RANKS]);
        assert_eq!(result, world.rank());
        assert!(slowest >= PAUSE && slowest.as_secs_f64() <= latecomer_s_whole_call);
    });
}

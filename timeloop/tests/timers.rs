//! Timers and the time loop in one process. Times are checked only against bounds that hold on any machine.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};
use timeloop::{Clock, Sweep, TimeLoop, TimingPool};

const PAUSE: Duration = Duration::from_millis(20);

fn counts(pool: &TimingPool) -> Vec<String> {
    pool.timings().iter().map(|(path, timer)| format!("{} {}", path.join("/"), timer.count())).collect()
}

fn total(pool: &TimingPool, path: &[&str]) -> f64 {
    pool.timings().get(path).unwrap().total()
}

#[test]
fn a_step_runs_each_sweep_between_its_own_functions() {
    let note = |name| move |log: &mut Vec<String>, step| log.push(format!("{name}{step}"));
    let pool = TimingPool::new(Clock::wall());
    let mut log = Vec::new();
    TimeLoop::new()
        .sweep(Sweep::new("fluid", note("c")).after("out", note("d")).before("halo", note("a")).before("in", note("b")))
        .sweep(Sweep::new("heat", note("f")).before("halo", note("e")))
        .run(7..9, &mut log, &pool);
    assert_eq!(log.join(" "), "a7 b7 c7 d7 e7 f7 a8 b8 c8 d8 e8 f8");
    assert_eq!(counts(&pool), ["halo 4", "in 2", "fluid 2", "out 2", "heat 2"]);
}

#[test]
fn timers_nest_inside_sweeps_and_one_name_serves_in_several_places() {
    let pool = TimingPool::new(Clock::wall());
    let pack = |_: &mut (), _| pool.time("pack", || sleep(PAUSE));
    TimeLoop::new().sweep(Sweep::new("fluid", pack)).sweep(Sweep::new("heat", pack)).run(0..2, &mut (), &pool);

    assert_eq!(counts(&pool), ["fluid 2", "fluid/pack 2", "heat 2", "heat/pack 2"]);
    assert!(total(&pool, &["fluid"]) >= total(&pool, &["fluid", "pack"]));
    let everywhere = pool.timings().named("pack");
    assert_eq!(everywhere.count(), 4);
    assert!(everywhere.min() >= PAUSE.as_secs_f64());
}

#[test]
fn a_block_that_panics_adds_no_sample_and_leaves_its_timer() {
    let pool = TimingPool::new(Clock::wall());
    assert!(catch_unwind(AssertUnwindSafe(|| pool.time("broken", || panic!("on purpose")))).is_err());
    assert_eq!(pool.time("next", || 42), 42);
    assert_eq!(counts(&pool), ["broken 0", "next 1"]);
}

/// A thread that works through a queue, as an accelerator does.
#[derive(Clone)]
struct Device(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Device {
    fn start() -> Self {
        let (queue, kernels) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::spawn(|| kernels.into_iter().for_each(|kernel| kernel()));
        Self(queue)
    }

    fn launch(&self, kernel: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(kernel)).unwrap();
    }

    fn clock(&self) -> Clock {
        let device = self.clone();
        Clock::device(move || {
            let (idle, wait) = mpsc::channel();
            device.launch(move || idle.send(()).unwrap());
            wait.recv().unwrap();
        })
    }
}

#[test]
fn a_device_timer_includes_the_work_that_its_block_queued() {
    let device = Device::start();
    let pool = TimingPool::new(device.clock());
    pool.time("kernels", || (0..3).for_each(|_| device.launch(|| sleep(PAUSE))));
    assert!(total(&pool, &["kernels"]) >= 3.0 * PAUSE.as_secs_f64());
}

#[test]
fn a_device_timer_is_not_charged_with_work_queued_before_it() {
    let device = Device::start();
    let pool = TimingPool::new(device.clock());
    let (report, finished) = mpsc::channel();
    device.launch(move || {
        sleep(PAUSE);
        report.send(Instant::now()).unwrap();
    });
    let entered = Cell::new(None);
    pool.time("nothing", || entered.set(Some(Instant::now())));

    let finished = finished.recv().unwrap();
    assert!(entered.get().unwrap() >= finished);
    assert!(total(&pool, &["nothing"]) <= finished.elapsed().as_secs_f64());
}

//! A time loop of three kernels and a halo exchange. The arguments are the kernels' delays in milliseconds:
//!
//!     mpirun -np 4 three_kernels 2 8 1
//!
//! The last rank takes twice as long to diffuse, so the others wait for it in the next halo exchange.

use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;
use timeloop::{Clock, Reduction, Sweep, TimeLoop, TimingPool, time_between_barriers};

const STEPS: u64 = 10;
const CELLS: usize = 64;

/// This rank's cells of a periodic line, with a halo cell at each end.
type Field = [f64; CELLS + 2];

fn main() -> ExitCode {
    let Some([advect_delay, mut diffuse_delay, react_delay]) = delays() else {
        eprintln!("usage: three_kernels [ADVECT_MS DIFFUSE_MS REACT_MS]");
        return ExitCode::from(2);
    };
    let universe = mpi::initialize().expect("MPI starts only here");
    let world = universe.world();
    if world.rank() == world.size() - 1 {
        diffuse_delay *= 2;
    }

    let pool = TimingPool::new(Clock::wall());
    let kernel = |name, delay, stencil: fn(f64, f64, f64) -> f64| {
        let pool = &pool;
        Sweep::new(name, move |field: &mut Field, _step| {
            pool.time("stencil", || apply(stencil, field));
            sleep(delay);
        })
    };
    let halo = |field: &mut Field, _step| exchange_halos(&world, field);
    let mut time_loop = TimeLoop::new()
        .sweep(kernel("advect", advect_delay, |left, own, _| 0.5 * (left + own)).before("halo", halo))
        .sweep(kernel("diffuse", diffuse_delay, |left, own, right| (left + own + right) / 3.0).before("halo", halo))
        .sweep(kernel("react", react_delay, |_, own, _| 0.99 * own));

    let mut field = [f64::from(world.rank()); CELLS + 2];
    let ((), slowest) = time_between_barriers(&world, || time_loop.run(0..STEPS, &mut field, &pool));

    if let Some(timings) = pool.timings().reduce(&world, Reduction::Total) {
        println!("{STEPS} steps took {slowest:.1?} on the slowest rank\n{timings}");
    }
    ExitCode::SUCCESS
}

fn delays() -> Option<[Duration; 3]> {
    let given: Vec<u64> = std::env::args().skip(1).map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let milliseconds = if given.is_empty() { [2, 8, 1] } else { given.try_into().ok()? };
    Some(milliseconds.map(Duration::from_millis))
}

fn apply(stencil: fn(f64, f64, f64) -> f64, field: &mut Field) {
    let old = *field;
    for (cell, around) in field[1..].iter_mut().zip(old.windows(3)) {
        *cell = stencil(around[0], around[1], around[2]);
    }
}

fn exchange_halos(world: &SimpleCommunicator, field: &mut Field) {
    let neighbour = |offset: i32| world.process_at_rank((world.rank() + offset).rem_euclid(world.size()));
    let (first, last) = (field[1], field[CELLS]);
    send_receive_into(&last, &neighbour(1), &mut field[0], &neighbour(-1));
    send_receive_into(&first, &neighbour(-1), &mut field[CELLS + 1], &neighbour(1));
}

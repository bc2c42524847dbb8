//! Named sweeps, nested timers and timing pools for MPI time loops.
//!
//! ```
//! use timeloop::{Clock, Sweep, TimeLoop, TimingPool};
//!
//! let pool = TimingPool::new(Clock::wall());
//! let mut field = vec![1.0; 1000];
//! TimeLoop::new()
//!     .sweep(
//!         Sweep::new("decay", |field: &mut Vec<f64>, _step| field.iter_mut().for_each(|cell| *cell *= 0.9))
//!             .before("boundary", |field, step| field[0] = step as f64),
//!     )
//!     .run(0..10, &mut field, &pool);
//!
//! let timings = pool.timings();
//! assert_eq!(timings.get(&["decay"]).unwrap().count(), 10);
//! println!("{timings}");
//! ```
//!
//! The crate works alone. Under `racetrace record`, each timer also becomes a region of the trace,
//! and each step of a [`TimeLoop`] a step.

#![warn(missing_docs)]

mod clock;
mod cuda;
mod pool;
mod ranks;
mod regions;
mod statistics;
mod sweeps;
mod table;
mod timings;

pub use clock::Clock;
pub use cuda::CudaError;
pub use pool::TimingPool;
pub use ranks::{Reduction, time_between_barriers};
pub use statistics::Statistics;
pub use sweeps::{Sweep, TimeLoop};
pub use timings::Timings;

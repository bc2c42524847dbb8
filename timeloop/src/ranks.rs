//! Times across the ranks of a communicator.

use crate::{Statistics, Timings};
use bincode::config::{self, Configuration, Fixint, LittleEndian};
use mpi::Count;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use std::time::{Duration, Instant};

/// Fixed-width numbers, so that a message's size, and with it a run's fingerprint, depends on no time.
const ENCODING: Configuration<LittleEndian, Fixint> = config::legacy();

/// The figure of each timer that a rank brings to [`Timings::reduce`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Its shortest sample.
    Min,
    /// Its longest sample.
    Max,
    /// The mean of its samples.
    Mean,
    /// The sum of its samples.
    Total,
}

impl Reduction {
    fn pick(self, timer: &Statistics) -> f64 {
        match self {
            Self::Min => timer.min(),
            Self::Max => timer.max(),
            Self::Mean => timer.mean(),
            Self::Total => timer.total(),
        }
    }
}

impl Timings {
    /// Compares the ranks. Every rank of `comm` must call it; rank 0 gets the result.
    ///
    /// Each rank gives each of its timers one sample, chosen by `reduction`. So with
    /// [`Reduction::Total`], a timer's `max` is the total of the slowest rank. Ranks may have
    /// different timers: a timer's `count` is the number of ranks that have timed it.
    pub fn reduce(&self, comm: &impl Communicator, reduction: Reduction) -> Option<Timings> {
        let samples: Vec<(Vec<&str>, f64)> = self
            .iter()
            .filter(|(_, timer)| timer.count() > 0)
            .map(|(path, timer)| (path, reduction.pick(timer)))
            .collect();
        let encoded = bincode::encode_to_vec(&samples, ENCODING).expect("names and numbers can be encoded");

        let gathered = concatenate_on_rank_0(comm, &encoded)?;
        let mut reduced = Timings::new();
        let mut rest = &gathered[..];
        while !rest.is_empty() {
            let (samples, length): (Vec<(Vec<&str>, f64)>, _) =
                bincode::borrow_decode_from_slice(rest, ENCODING).expect("every rank encodes its timers alike");
            samples.iter().for_each(|(path, seconds)| reduced.add_at(path, *seconds));
            rest = &rest[length..];
        }
        Some(reduced)
    }
}

fn concatenate_on_rank_0(comm: &impl Communicator, bytes: &[u8]) -> Option<Vec<u8>> {
    const TOO_LARGE: &str = "the timers of all ranks fit in 2 GiB";
    let root = comm.process_at_rank(0);
    let length = Count::try_from(bytes.len()).expect(TOO_LARGE);
    if comm.rank() != 0 {
        root.gather_into(&length);
        root.gather_varcount_into(bytes);
        return None;
    }
    let mut lengths: Vec<Count> = vec![0; comm.size() as usize];
    root.gather_into_root(&length, &mut lengths[..]);
    let (mut starts, mut end): (_, Count) = (Vec::new(), 0);
    for &length in &lengths {
        starts.push(end);
        end = end.checked_add(length).expect(TOO_LARGE);
    }
    let mut all = vec![0; end as usize];
    root.gather_varcount_into_root(bytes, &mut PartitionMut::new(&mut all[..], lengths, starts));
    Some(all)
}

/// Runs `block` between two barriers, and gives every rank the wall time of the slowest.
///
/// Each rank's clock stops before the second barrier, so neither a late arrival at the first nor
/// the barriers' own cost is counted. Every rank of `comm` must call it.
pub fn time_between_barriers<R>(comm: &impl Communicator, block: impl FnOnce() -> R) -> (R, Duration) {
    comm.barrier();
    let start = Instant::now();
    let result = block();
    let own = start.elapsed().as_nanos() as u64;
    comm.barrier();
    let mut slowest = 0;
    comm.all_reduce_into(&own, &mut slowest, SystemOperation::max());
    (result, Duration::from_nanos(slowest))
}

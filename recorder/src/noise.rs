//! Delays sends, locks and accesses, if the run asks for it. `docs/noise.md` describes the settings.
//!
//! A delay is a sleep before the call, as if the program had computed for longer. So it can lead
//! only to orders that MPI allows.

use crate::call::{Access, Family, Param, WindowCall};
use crate::host::lock_anyway;
use crate::mpi::{Code, Handle, SUCCESS};
use crate::session::Invocation;
use crate::{HOLDS_VARIABLE, NOISE_VARIABLE};
use racetrace_trace::{CommId, Rank, Tag};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{env, thread};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// What one rank sleeps at most, in all, in a run without holds.
const RANDOM_BUDGET: Duration = Duration::from_millis(200);
/// Random delays are this long, doubled up to `DOUBLINGS` times: 50 µs to 12.8 ms.
const SHORTEST: Duration = Duration::from_micros(50);
const DOUBLINGS: u64 = 8;
/// The n-th send is delayed with a chance of this in n, and at most a half. Each doubling of a
/// run's length then gets the same number of delays.
const DENSITY: u64 = 8;

type SendChannel = (CommId, Rank, Tag);

/// Set if the run asks for delays.
pub static DELAYER: OnceLock<Mutex<Delayer>> = OnceLock::new();

pub struct Delayer {
    delays: Delays,
    /// The channels of persistent sends.
    persistent: FxHashMap<Handle, SendChannel>,
}

enum Delays {
    Random {
        seed: u64,
        sends: u64,
        budget: Duration,
    },
    /// For each channel that has a hold: how many sends are yet to go before it, and its length.
    Aimed(FxHashMap<SendChannel, (u64, Duration)>),
}

pub fn start_if_wanted(rank: Rank) {
    if let Ok(draw) = env::var(NOISE_VARIABLE) {
        let delays = Delays::new(rank, &draw, env::var(HOLDS_VARIABLE).ok().as_deref());
        DELAYER.get_or_init(|| Mutex::new(Delayer { delays, persistent: FxHashMap::default() }));
    }
}

/// Handles the call, after the delay of what it sends.
#[inline(never)]
pub fn delayed(delayer: &Mutex<Delayer>, call: &mut Invocation, handle: impl FnOnce(&mut Invocation) -> Code) -> Code {
    let (channel, is_persistent) = (channel(call), call.has(Param::NewPersistent) || call.has(Param::NewPartitioned));
    let delay = match (call.function.family, channel) {
        (Family::Start, _) => lock_anyway(delayer).start(call),
        (_, Some(channel)) if !is_persistent => lock_anyway(delayer).delays.next(channel),
        // No hold is aimed at these, so any channel will do.
        (Family::Window(WindowCall::Lock | WindowCall::Access) | Family::File(_, Access::Shared), _) => {
            lock_anyway(delayer).delays.next((CommId::WORLD, Rank(0), Tag(u32::MAX)))
        }
        _ => Duration::ZERO,
    };
    if call.function.family == Family::Free {
        lock_anyway(delayer).persistent.remove(&call.handle_at(Param::Requests, 0));
    }
    thread::sleep(delay);
    let code = handle(call);
    if let (Some(channel), true, SUCCESS) = (channel, call.has(Param::NewPersistent), code) {
        lock_anyway(delayer).persistent.insert(call.handle_at(Param::NewPersistent, 0), channel);
    }
    code
}

/// `None` unless the call sends to a real rank.
fn channel(call: &Invocation) -> Option<SendChannel> {
    let comm = call.has(Param::Destination).then(|| call.communicator())??;
    Some((comm.id, comm.peer(call.int(Param::Destination))?, Tag(call.int(Param::SendTag) as u32)))
}

impl Delayer {
    fn start(&mut self, call: &Invocation) -> Duration {
        let handles = (0..call.request_count()).map(|index| call.handle_at(Param::Requests, index));
        let channels = handles.filter_map(|handle| self.persistent.get(&handle));
        channels.map(|&channel| self.delays.next(channel)).max().unwrap_or_default()
    }
}

impl Delays {
    fn new(rank: Rank, draw: &str, holds: Option<&str>) -> Self {
        let Some(holds) = holds else {
            return Self::Random {
                seed: xxh3_64_with_seed(draw.as_bytes(), rank.0.into()),
                sends: 0,
                budget: RANDOM_BUDGET,
            };
        };
        let own = |hold: &str| {
            let numbers: Vec<u64> = hold.split(':').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            let [from, to, comm, tag, ordinal, micros] = numbers.try_into().ok()?;
            let channel = (CommId(comm), Rank(to as u32), Tag(tag as u32));
            (from == u64::from(rank.0)).then_some((channel, (ordinal, Duration::from_micros(micros))))
        };
        Self::Aimed(holds.split(',').filter_map(own).collect())
    }

    /// The delay of the next send on `channel`.
    fn next(&mut self, channel: SendChannel) -> Duration {
        match self {
            Self::Aimed(holds) => match holds.get_mut(&channel) {
                Some((before @ 1.., _)) => {
                    *before -= 1;
                    Duration::ZERO
                }
                _ => holds.remove(&channel).map_or(Duration::ZERO, |(_, delay)| delay),
            },
            Self::Random { seed, sends, budget } => {
                *sends += 1;
                let [chance, length] = [0, 1].map(|use_| xxh3_64_with_seed(&(2 * *sends + use_).to_le_bytes(), *seed));
                if chance % (*sends).max(2 * DENSITY) >= DENSITY {
                    return Duration::ZERO;
                }
                let delay = (SHORTEST * (1 << (length % (DOUBLINGS + 1)))).min(*budget);
                *budget -= delay;
                delay
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TO_RANK_0: SendChannel = (CommId::WORLD, Rank(0), Tag(7));

    fn delays(rank: u32, draw: &str, holds: Option<&str>, sends: usize) -> Vec<Duration> {
        let mut delays = Delays::new(Rank(rank), draw, holds);
        (0..sends).map(|_| delays.next(TO_RANK_0)).collect()
    }

    #[test]
    fn a_hold_delays_one_message_of_one_rank() {
        let holds = Some("1:0:0:7:2:5000,2:0:0:8:0:5000,damaged");
        assert_eq!(delays(1, "1/0", holds, 4), [0, 0, 5, 0].map(Duration::from_millis));
        assert_eq!(delays(2, "1/0", holds, 4), [Duration::ZERO; 4]);
    }

    #[test]
    fn random_delays_follow_the_draw_and_the_rank() {
        assert_eq!(delays(1, "1/0", None, 50), delays(1, "1/0", None, 50));
        assert_ne!(delays(1, "1/0", None, 50), delays(1, "1/1", None, 50));
        assert_ne!(delays(1, "1/0", None, 50), delays(2, "1/0", None, 50));
    }

    #[test]
    fn random_delays_keep_to_their_budget() {
        let totals = (0..8).map(|rank| delays(rank, "1/0", None, 200_000).iter().sum::<Duration>());
        assert_eq!(totals.max(), Some(RANDOM_BUDGET));
    }
}

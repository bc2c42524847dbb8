//! Makes chosen calls wait as long as MPI allows: a standard send for its receive, and a collective for all members.

use crate::call::{Family, Param};
use crate::host::lock_anyway;
use crate::mpi::{self, Callee, Code, SUCCESS, Word, out};
use crate::session::Invocation;
use racetrace_trace::plan::StrictCalls;
use racetrace_trace::{CommId, SendMode};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

pub struct Strictness {
    plan: StrictCalls,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    calls: FxHashMap<&'static str, u64>,
    collectives: FxHashMap<CommId, u64>,
    /// The requests of the barriers that were started beside nonblocking collectives.
    barriers: Vec<Word>,
}

impl Strictness {
    pub fn of(plan: StrictCalls) -> Option<Self> {
        (plan != StrictCalls::default()).then(|| Self { plan, counts: Mutex::default() })
    }

    /// `usual` makes the call in the ordinary way.
    #[cold]
    pub fn forward(&self, call: &Invocation, has_departed: bool, usual: impl FnOnce() -> Code) -> Code {
        let name = call.function.name;
        let earlier = next(&mut lock_anyway(&self.counts).calls, name);
        let is_chosen = self.plan.calls.iter().any(|(function, count)| function == name && *count == earlier);
        match call.function.family {
            Family::Collective(_) if !call.has(Param::NewPersistent) => _ = self.before_collective(call),
            Family::Send(SendMode::Standard | SendMode::Ready) if is_chosen => {
                return synchronous_form(call).map_or_else(usual, |callee| call.call(callee));
            }
            Family::SendReceive if is_chosen => return exchange(call, usual),
            // On another path this call may complete something else, and must not wait for the collective.
            Family::Wait(_) | Family::Test(_) if is_chosen && !has_departed => {
                let barriers = std::mem::take(&mut lock_anyway(&self.counts).barriers);
                barriers.into_iter().for_each(|request| _ = wait(call, request));
            }
            _ => {}
        }
        usual()
    }

    /// All members count alike whatever path they take, so the barrier always has its counterparts.
    fn before_collective(&self, call: &Invocation) -> Option<()> {
        let comm = call.communicator()?.id;
        let ordinal = next(&mut lock_anyway(&self.counts).collectives, comm);
        let (start, mut request) = (self.plan.collectives.contains(&(comm, ordinal)).then_some("PMPI_Ibarrier")?, 0);
        // SAFETY: the communicator is the program's, and a handle fits in a word.
        unsafe { mpi::find(start)?.invoke([call.word(Param::Comm), out(&mut request)]) };
        if call.has(Param::NewRequest) {
            lock_anyway(&self.counts).barriers.push(request);
        } else {
            wait(call, request);
        }
        Some(())
    }
}

fn next<K: Eq + std::hash::Hash>(counts: &mut FxHashMap<K, u64>, key: K) -> u64 {
    let count = counts.entry(key).or_default();
    std::mem::replace(count, *count + 1)
}

fn synchronous_form(call: &Invocation) -> Option<Callee> {
    let name = match () {
        () if call.has(Param::NewPartitioned) => return None,
        () if call.has(Param::NewPersistent) => "PMPI_Ssend_init",
        () if call.has(Param::NewRequest) => "PMPI_Issend",
        () => "PMPI_Ssend",
    };
    in_width_of(call, name)
}

/// Without the large-count form, the plain one serves a count that fits it.
fn in_width_of(call: &Invocation, name: &str) -> Option<Callee> {
    let large = call.symbol.large.then(|| mpi::find(&format!("{name}_c"))).flatten();
    large.or_else(|| i32::try_from(call.count(Param::SendCount)).ok().and_then(|_| mpi::find(name)))
}

/// Sends the message of a blocking `MPI_Sendrecv` apart from it, and leaves the receive to the call.
fn exchange(call: &Invocation, usual: impl FnOnce() -> Code) -> Code {
    use Param::{Comm, Destination, NewRequest, SendBuffer, SendCount, SendTag, SendType};
    let start = in_width_of(call, "PMPI_Issend").filter(|_| call.has(SendBuffer) && !call.has(NewRequest));
    let Some(start) = start else { return usual() };
    let [buffer, count, datatype, to, tag, comm] =
        [SendBuffer, SendCount, SendType, Destination, SendTag, Comm].map(|param| call.word(param));
    let mut request: Word = 0;
    // SAFETY: the arguments are the program's, and a handle fits in a word.
    if unsafe { start.call_with(&[buffer, count, datatype, to, tag, comm, out(&mut request)]) } != SUCCESS {
        return usual();
    }
    let code = call.with_arguments([(Destination, call.mpi.abi.proc_null as Word)], usual);
    if code == SUCCESS { wait(call, request) } else { code }
}

fn wait(call: &Invocation, mut request: Word) -> Code {
    // SAFETY: the request is ours, and the status is ignored.
    let wait = |wait: Callee| unsafe { wait.invoke([out(&mut request), call.mpi.abi.status_ignore]) } as Code;
    mpi::find("PMPI_Wait").map_or(SUCCESS, wait)
}

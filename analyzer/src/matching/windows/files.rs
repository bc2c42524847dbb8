//! The order in which ranks moved each shared file pointer.

use super::clock::JobClock;
use crate::AccessId;
use crate::matching::{Op, Process};
use racetrace_trace::Rank;
use rustc_hash::FxHashMap;

/// Each use of a pointer with the next, unless a collective call sets the pointer between them.
pub fn successions(processes: &[Process], clock: &JobClock) -> Vec<[(Rank, AccessId); 2]> {
    let mut stretches = crate::ids::FxIndexMap::<_, Vec<(&Process, AccessId)>>::default();
    for process in processes {
        let mut resets = FxHashMap::<_, u32>::default();
        for span in &process.transfers {
            let io = process.io(span);
            let Some(comm) = io.shared_pointer else { continue };
            let file = (comm, &process.trace.names[io.path.index()]);
            let count = resets.entry(file).or_default();
            *count += u32::from(io.collective.is_some());
            if let Some(Op::Access(access)) = process.posted(span.post).next() {
                stretches.entry((file, *count)).or_default().push((process, access));
            }
        }
    }
    let mut pairs = Vec::new();
    for mut uses in stretches.into_values() {
        let has_offsets = uses.iter().all(|&(process, id)| process[id].value.is_some());
        uses.sort_by_key(|&(process, id)| {
            (process[id].value.filter(|_| has_offsets), clock.exit(process, process[id].span.post))
        });
        pairs.extend(uses.windows(2).map(|pair| [pair[0], pair[1]].map(|(process, id)| (process.rank(), id))));
    }
    pairs
}

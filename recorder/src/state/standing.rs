//! The last long request array of a Waitany or its like, so that the next such call looks only at what has changed.

use super::RequestTable;
use crate::mpi::{Handle, Word};
use racetrace_trace::{RequestId, SiteId};

/// The handles are compared in pieces of this many bytes.
const PIECE: usize = 512;

pub struct StandingArray {
    /// The site of the call, and the address of its array.
    pub key: (SiteId, Word),
    handles: Vec<u8>,
    /// By place. A call in progress borrows them.
    pub ids: Vec<Option<RequestId>>,
    active: usize,
    /// The places at which `ids` may differ from the array that edits refer to.
    pub edited: Vec<u32>,
}

impl StandingArray {
    /// Each handle is null or stands for the request at its place in `ids`, none of which is persistent.
    pub fn new(key: (SiteId, Word), handles: &[u8], ids: Vec<Option<RequestId>>, requests: &mut RequestTable) -> Self {
        requests.vacated.clear();
        (0..).zip(&ids).for_each(|(place, id)| id.iter().for_each(|&id| requests.place(id, Some(place))));
        Self { key, handles: handles.to_vec(), active: ids.iter().flatten().count(), ids, edited: Vec::new() }
    }

    pub fn has_active(&self) -> bool {
        self.active > 0
    }

    /// `handle` gives the one at a place, unless it is null. `None` if the array has to be read afresh.
    pub fn update(
        &mut self,
        handles: &[u8],
        handle: impl Fn(usize) -> Option<Handle>,
        requests: &mut RequestTable,
    ) -> Option<()> {
        (handles.len() == self.handles.len() && !self.ids.is_empty()).then_some(())?;
        let (width, mut changed) = (handles.len() / self.ids.len(), std::mem::take(&mut requests.vacated));
        for (piece, (now, known)) in handles.chunks(PIECE).zip(self.handles.chunks_mut(PIECE)).enumerate() {
            if now != known {
                let pairs = now.chunks(width).zip(known.chunks(width)).zip((piece * PIECE / width) as u32..);
                changed.extend(pairs.filter(|((now, known), _)| now != known).map(|(_, place)| place));
                known.copy_from_slice(now);
            }
        }
        changed.retain(|&place| (place as usize) < self.ids.len());
        for id in changed.iter().filter_map(|&place| self.ids[place as usize].take()) {
            requests.place(id, None);
            self.active -= 1;
        }
        for &place in &changed {
            if let Some(handle) = handle(place as usize).filter(|_| self.ids[place as usize].is_none()) {
                let id = requests.only_one(handle)?;
                requests.place(id, Some(place));
                (self.ids[place as usize], self.active) = (Some(id), self.active + 1);
            }
        }
        self.edited.extend(changed);
        self.edited.sort_unstable();
        self.edited.dedup();
        Some(())
    }
}

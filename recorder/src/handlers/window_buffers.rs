//! Looks at the program's own memory around accesses: what they fetch, and what else uses their buffers.

use crate::host::memory;
use crate::payloads;
use crate::session::{Invocation, Recording};
use crate::state::Watched;
use racetrace_trace::{Completion, Form, Note, Region};
use xxhash_rust::xxh3::xxh3_64;

/// Unless all data are hashed, only the start of a longer origin buffer is.
const MOST_HASHED_BYTES: u64 = 1 << 16;

/// The part of an origin buffer that is watched, and its hash.
pub fn watch(origin: Region) -> Option<(Region, u64)> {
    let bytes = if payloads::is_on() { origin.bytes } else { origin.bytes.min(MOST_HASHED_BYTES) };
    let region = Some(Region { bytes, ..origin }).filter(|region| region.layout.is_none())?;
    Some((region, hash(region)?))
}

/// Call it before the accesses are completed, since other ranks may then write to their buffers.
pub fn note_changed_origins(call: &Invocation, recording: &mut Recording, accesses: &[Watched]) {
    for access in accesses.iter().filter(|it| it.origin.is_some_and(|(region, posted)| hash(region) != Some(posted))) {
        recording.log.note(call.thread_id, Note::ChangedOrigin { access: access.number });
    }
}

/// The accesses have been completed.
pub fn note_results(call: &Invocation, recording: &mut Recording, accesses: &[Watched]) {
    for access in accesses {
        if let Some(bits) = access.result.and_then(|it| memory::number(it.start as usize, it.bytes as usize)) {
            recording.log.note(call.thread_id, Note::Fetched { access: access.number, bits });
        }
    }
}

#[inline(never)]
pub fn completed(call: &Invocation, recording: &mut Recording, completions: &[Completion]) {
    let accesses = Vec::from_iter(completions.iter().filter_map(|it| recording.windows.take_request(it.request)));
    note_changed_origins(call, recording, &accesses);
    note_results(call, recording, &accesses);
}

/// For a send, a receive or a collective that has been entered while a window is open.
#[inline(never)]
pub fn note_shared_memory(call: &Invocation, recording: &mut Recording, form: Form) {
    if matches!(form, Form::Blocking | Form::Nonblocking(_)) {
        for (region, is_received) in payloads::regions(call, recording) {
            if recording.windows.may_use(&region) {
                recording.log.note(call.thread_id, Note::Buffer { region, is_received });
            }
        }
    }
}

fn hash(region: Region) -> Option<u64> {
    memory::inspect(region.start as usize, region.bytes as usize, xxh3_64)
}

//! The Wait, Test and Request_get_status families.

use super::posting::judge;
use super::window_buffers;
use crate::call::Family;
use crate::call::Param::{self, Flag, Index, Indices, Length, Outcount, Statuses};
use crate::host::contained;
use crate::mpi::{Code, SUCCESS, StatusEffect, StatusSpace, UNDEFINED, Word};
use crate::payloads;
use crate::replay::{self, forward};
use crate::session::{Invocation, Recording};
use crate::state::{Scratch, StandingArray, ThreadState};
use racetrace_trace::{Call, Completion, Operation, Outcome, Quorum, RequestId, Requests, Status};
use std::{mem, thread};

/// Shorter arrays are always written in full.
const SHORTEST_EDITED: usize = 9;
/// Shorter ones are read afresh by every call.
const SHORTEST_STANDING: usize = 64;

/// A call that holds its requests. If an error handler throws an exception, dropping it lets them go.
struct HeldRequests<'a> {
    call: &'a Invocation<'a>,
    quorum: Quorum,
    ends: bool,
    scratch: Option<Box<Scratch>>,
}

#[inline(never)]
pub fn complete(call: &mut Invocation, quorum: Quorum) -> Code {
    let blocking = matches!(call.function.family, Family::Wait(_));
    let ends = !matches!(call.function.family, Family::Peek(_));
    if replay::is_on()
        && let Some(code) = replay::repeat_miss(call)
    {
        return code;
    }
    let Some(mut scratch) = enter(call, quorum, blocking, ends) else { return forward(call) };
    // A replay asks for the statuses of the requests that it chooses.
    let lends = call.word(Statuses) == call.mpi.abi.status_ignore && (scratch.needs_statuses || replay::is_on());
    if lends {
        if scratch.statuses.len() <= scratch.ids.len() {
            scratch.statuses.resize(scratch.ids.len() + 1, StatusSpace::default());
        }
        call.set(Statuses, scratch.statuses.as_mut_ptr() as Word);
    }
    let may_differ = match call.mpi.status_effect {
        StatusEffect::None => false,
        StatusEffect::HidesError => scratch.any_persistent,
        StatusEffect::StopsEarly => true,
    };
    let mut held = HeldRequests { call, quorum, ends, scratch: Some(scratch) };
    let mut code = forward(call);
    if may_differ && lends && blocking && quorum == Quorum::All && call.has(Length) {
        // SAFETY: the call is an `MPI_Waitall` with these arguments.
        code = unsafe {
            call.mpi.undo_status_effect(call.request_count(), call.word(Param::Requests), call.word(Statuses), code)
        };
    }
    held.conclude(Some(code));
    code
}

impl HeldRequests<'_> {
    /// Writes the exit of a call that has returned `code`, or has not returned.
    #[inline(always)]
    fn conclude(&mut self, code: Option<Code>) {
        let (call, Some(mut scratch)) = (self.call, self.scratch.take()) else { return };
        let recording = &mut *call.lock();
        let outcome = match code {
            Some(code) => answer(call, recording, &mut scratch, self.quorum, code),
            None => failure(call, recording, &scratch.ids),
        };
        call.exit(recording, &outcome);
        if self.quorum == Quorum::All {
            scratch.ids.iter().flatten().for_each(|&id| recording.requests.let_go(id));
        } else {
            keep_array(call, recording, &mut scratch, outcome != Outcome::NotYet);
        }
        if let Outcome::Completed(completions) = outcome {
            if recording.requests.may_be_others(&completions) {
                recording.log.guess(call.thread_id);
                payloads::excuse(recording.requests.candidates());
            }
            payloads::completed(call, recording, &completions);
            if recording.windows.is_in_use() {
                window_buffers::completed(call, recording, &completions);
            }
            if self.ends {
                for completion in &completions {
                    end(call, recording, completion);
                }
            }
            scratch.completions = completions;
        }
        recording.completions.scratch.push(scratch);
    }

    #[cold]
    fn abandon(&mut self) {
        if thread::panicking() {
            // The call may be yet to be made, with these statuses.
            mem::forget(self.scratch.take());
        } else {
            contained(|| self.conclude(None));
        }
    }
}

impl Drop for HeldRequests<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.scratch.is_some() {
            self.abandon();
        }
    }
}

/// Takes hold of the requests and writes the entry. `None` for a poll of nothing but null and
/// inactive requests: it has one answer and no effect, and would break up a run of failed polls.
#[inline(always)]
fn enter(call: &Invocation, quorum: Quorum, blocking: bool, ends: bool) -> Option<Box<Scratch>> {
    let recording = &mut *call.lock();
    let mut scratch = recording.completions.scratch.pop().unwrap_or_default();
    if quorum != Quorum::All
        && let Some(edits) = standing_edits(call, recording, &mut scratch)
    {
        call.enter(recording, operation(quorum, blocking, ends, Requests::Edited(edits)));
        return Some(scratch);
    }
    let (mut any_active, mut needs_statuses, mut any_persistent, mut any_unknown) = (false, false, false, false);
    scratch.ids.clear();
    recording.requests.start_holding();
    for (handle, address) in call.requests(call.mpi) {
        let is_null = handle == call.mpi.request_null;
        let id = if is_null { None } else { recording.requests.hold(handle, address) };
        let is_inactive = |&id: &RequestId| {
            let request = recording.requests.get(id);
            needs_statuses |= request.expected.is_some() | request.cancelling;
            any_persistent |= request.persistent;
            !request.active
        };
        let inactive = id.filter(is_inactive).inspect(|&id| recording.requests.let_go(id));
        any_active |= !is_null && inactive.is_none();
        any_unknown |= !is_null && id.is_none();
        scratch.ids.push(id.filter(|_| inactive.is_none()));
    }
    (scratch.needs_statuses, scratch.any_persistent) = (needs_statuses, any_persistent);
    scratch.is_plain = !any_persistent && !any_unknown && recording.requests.was_sure();
    if !blocking && !any_active {
        recording.completions.scratch.push(scratch);
        return None;
    }
    let edits = if quorum == Quorum::All { None } else { edits(call, recording, &scratch.ids) };
    let requests = edits.map_or_else(|| Requests::Listed(mem::take(&mut scratch.ids)), Requests::Edited);
    let entry = Call::new(call.site, operation(quorum, blocking, ends, requests));
    call.enter_borrowed(recording, &entry);
    if let Operation::Complete { requests: Requests::Listed(ids), .. }
    | Operation::Peek { requests: Requests::Listed(ids), .. } = entry.operation
    {
        scratch.ids = ids;
    }
    Some(scratch)
}

#[inline(always)]
fn operation(quorum: Quorum, blocking: bool, ends: bool, requests: Requests) -> Operation {
    if ends { Operation::Complete { quorum, blocking, requests } } else { Operation::Peek { quorum, requests } }
}

/// If the call has the standing array, lends that to `scratch`, and gives what has changed in it. Only a rank with
/// one thread has such an array, so nothing need be held.
#[inline(never)]
fn standing_edits(
    call: &Invocation,
    recording: &mut Recording,
    scratch: &mut Scratch,
) -> Option<Vec<(u32, Option<RequestId>)>> {
    let is_ours = |it: &mut StandingArray| it.key.0 == call.site;
    let mut array = recording
        .completions
        .standing
        .take_if(is_ours)
        .filter(|it| it.key.1 == call.word(Param::Requests) && ThreadState::count() == 1)?;
    let handle = |place| Some(call.request_at(place).0).filter(|&it| it != call.mpi.request_null);
    array.update(call.request_bytes(call.mpi), handle, &mut recording.requests)?;
    let base = recording.completions.arrays.get(&(call.thread_id, call.site)).filter(|_| array.has_active())?;
    array.edited.retain(|&place| base[place as usize] != array.ids[place as usize]);
    let edits = Vec::from_iter(array.edited.iter().map(|&place| (place, array.ids[place as usize])));
    (2 * edits.len() < base.len()).then_some(())?;
    recording.requests.start_holding();
    (scratch.ids, scratch.needs_statuses, scratch.any_persistent) = (mem::take(&mut array.ids), true, false);
    scratch.standing = Some(array);
    Some(edits)
}

/// Lets the requests go, and keeps what the next call at this site needs.
#[inline(never)]
fn keep_array(call: &Invocation, recording: &mut Recording, scratch: &mut Scratch, has_answer: bool) {
    if let Some(mut array) = scratch.standing.take() {
        array.ids = mem::take(&mut scratch.ids);
        if let Some(base) = recording.completions.arrays.get_mut(&(call.thread_id, call.site)).filter(|_| has_answer) {
            array.edited.drain(..).for_each(|place| base[place as usize] = array.ids[place as usize]);
        }
        return recording.completions.standing = Some(array);
    }
    scratch.ids.iter().flatten().for_each(|&id| recording.requests.let_go(id));
    if has_answer {
        remember_array(call, recording, &scratch.ids);
    }
    if has_answer && scratch.is_plain && scratch.ids.len() >= SHORTEST_STANDING && !replay::is_on() {
        let (key, handles) = ((call.site, call.word(Param::Requests)), call.request_bytes(call.mpi));
        recording.completions.standing =
            Some(StandingArray::new(key, handles, scratch.ids.clone(), &mut recording.requests));
    }
}

/// How `ids` differs from the array last remembered here, if that is the shorter way to write it.
fn edits(call: &Invocation, recording: &Recording, ids: &[Option<RequestId>]) -> Option<Vec<(u32, Option<RequestId>)>> {
    let last = recording.completions.arrays.get(&(call.thread_id, call.site)).filter(|last| last.len() == ids.len())?;
    let changed = (0..).zip(ids).zip(last).filter(|((_, now), before)| now != before);
    let edits: Vec<_> = changed.map(|((index, &id), _)| (index, id)).collect();
    (2 * edits.len() < ids.len()).then_some(edits)
}

fn remember_array(call: &Invocation, recording: &mut Recording, ids: &[Option<RequestId>]) {
    let (arrays, key) = (&mut recording.completions.arrays, (call.thread_id, call.site));
    if ids.len() < SHORTEST_EDITED {
        arrays.remove(&key);
    } else {
        ids.clone_into(arrays.entry(key).or_default());
    }
}

/// Reads the outputs of a call that has returned `code`.
#[inline(always)]
fn answer(call: &Invocation, recording: &mut Recording, scratch: &mut Scratch, quorum: Quorum, code: Code) -> Outcome {
    let (abi, class) = (&call.mpi.abi, call.mpi.error_class(code));
    let Scratch { ids, completions, .. } = scratch;
    completions.clear();
    let in_status = class == abi.err_in_status;
    if class != SUCCESS && class != abi.err_truncate && !in_status {
        return failure(call, recording, ids);
    }
    // None receives, and nothing tells which failed. A send's message may have arrived.
    if in_status && call.word(Statuses) == abi.status_ignore {
        return ended_by_handle(call, recording, ids, Status::Done);
    }
    let count = match quorum {
        _ if class == SUCCESS && call.has(Flag) && call.element::<i32>(Flag, 0) == 0 => return Outcome::NotYet,
        Quorum::All => ids.len(),
        Quorum::Any => 1,
        Quorum::Some => match call.element::<i32>(Outcount, 0) {
            0 => return Outcome::NotYet,
            UNDEFINED => 0,
            count => (count as usize).min(ids.len()),
        },
    };
    let statuses = call.word(Statuses);
    for place in 0..count {
        let index = match quorum {
            Quorum::All => place,
            Quorum::Any => call.element::<i32>(Index, 0) as usize,
            Quorum::Some => call.element::<i32>(Indices, place) as usize,
        };
        let Some(&Some(id)) = ids.get(index) else { continue };
        // SAFETY: MPI has reported this request, and has filled in its status if any field is needed.
        let status = unsafe { call.mpi.status(statuses, place) };
        let code = if in_status { status.error() } else { code };
        if in_status && call.mpi.error_class(code) == abi.err_pending {
            continue;
        }
        let request = recording.requests.get(id);
        // The other fields of a cancelled request's status are left over from an earlier one.
        let cancelled = request.cancelling && status.is_cancelled();
        let status = if cancelled { Status::Cancelled } else { judge(call, request.expected.as_ref(), status, code) };
        completions.push(Completion { index: index as u32, request: id, status });
    }
    Outcome::Completed(mem::take(completions))
}

/// After any other error the outputs mean nothing, but a handle that was nulled shows a request's end.
#[cold]
fn failure(call: &Invocation, recording: &mut Recording, ids: &[Option<RequestId>]) -> Outcome {
    ended_by_handle(call, recording, ids, Status::Error)
}

#[cold]
fn ended_by_handle(call: &Invocation, recording: &mut Recording, ids: &[Option<RequestId>], status: Status) -> Outcome {
    let ended = |(index, id): (usize, &Option<RequestId>)| {
        let request = id.filter(|&id| recording.requests.handle(id) != Some(call.request_at(index).0))?;
        Some(Completion { index: index as u32, request, status })
    };
    let completions: Vec<_> = ids.iter().enumerate().filter_map(ended).collect();
    if completions.is_empty() { Outcome::Error } else { Outcome::Completed(completions) }
}

/// Open MPI frees even a persistent request that ended in an error.
#[inline(always)]
fn end(call: &Invocation, recording: &mut Recording, completion: &Completion) {
    let request = recording.requests.get(completion.request);
    if request.persistent && call.request_at(completion.index as usize).0 != call.mpi.request_null {
        request.active = false;
    } else {
        recording.requests.release(completion.request);
    }
}

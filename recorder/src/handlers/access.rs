//! Puts, gets, accumulates and atomics.

use super::plain::unmodelled;
use super::posting::post;
use super::window_buffers;
use crate::call::Param::{self, *};
use crate::host::memory;
use crate::mpi::{Code, SUCCESS};
use crate::payloads;
use crate::session::{Invocation, Recording};
use crate::state::{Comm, Element, Watched};
use racetrace_trace::{Access, AccessKind, Atomic, Form, Operation, Region, Update};

pub fn access(call: &mut Invocation, window: &Comm) -> Code {
    let described = describe(call, &mut call.lock(), window);
    let Some(access) = described else { return unmodelled(call) };
    let is_one_number = matches!(access.kind, AccessKind::Atomic(it) if access.result.bytes == it.element_bytes.into());
    let (target, result, origin) = (access.target, is_one_number.then_some(access.result), access.origin);
    let is_sampled = payloads::is_on() || call.lock().windows.is_sampled(call.site);
    let origin = is_sampled.then(|| window_buffers::watch(origin)).flatten();
    let (mut number, mut request) = (0, None);
    let code = post(call, None, |_, recording, form| {
        number = recording.windows.next_number();
        request = if let Form::Nonblocking(id) = form { Some(id) } else { None };
        (Operation::Access { access: Box::new(access), form }, Default::default())
    });
    if let Some(target) = target.filter(|_| code == SUCCESS) {
        let watched = Watched { number, thread: call.thread_id, result, origin, may_be_over: false };
        call.lock().windows.add((window.id, target), request, watched);
    }
    code
}

/// `None` if one of its datatypes has too many blocks.
fn describe(call: &Invocation, recording: &mut Recording, window: &Comm) -> Option<Access> {
    let target = window.peer(call.int(Target));
    let update = match call.has(Operator).then(|| call.mpi.operator_name(call.handle(Operator))) {
        Some(name) => Some(update(name.unwrap_or_default(), recording)),
        None => call.has(CompareBuffer).then_some(Update::ReplaceIf(0)),
    };
    let mut region = |buffer: Option<Param>, count: Param, datatype: Param| {
        let is_used = target.is_some() && buffer.is_none_or(|it| call.has(it));
        let count = if call.has(count) { call.count(count) } else { 1 };
        let datatype = call.handle(call.either(datatype, Type));
        let (region, element) = recording.datatypes.region(&mut recording.log, count * i64::from(is_used), datatype)?;
        let address = buffer.filter(|_| region.bytes > 0).map_or(0, |it| call.word(it) as i64);
        Some((Region { start: region.start.wrapping_add(address), ..region }, element))
    };
    let ((remote, element), (result, _)) =
        (region(None, TargetCount, TargetType)?, region(Some(ReceiveBuffer), ReceiveCount, ReceiveType)?);
    let is_read = update != Some(Update::Nothing);
    let origin = if is_read { region(Some(SendBuffer), SendCount, SendType)?.0 } else { Region::default() };
    let kind = match update.filter(|_| remote.bytes > 0) {
        Some(update) => AccessKind::Atomic(atomic(call, update, element, origin)),
        None if call.has(ReceiveBuffer) => AccessKind::Get,
        None => AccessKind::Put,
    };
    Some(Access {
        window: window.id,
        target,
        displacement: call.word(Displacement) as i64,
        remote,
        origin,
        result,
        kind,
    })
}

fn atomic(call: &Invocation, update: Update, Element { name, bytes, is_float }: Element, origin: Region) -> Atomic {
    let (fetches, number) = (call.has(ReceiveBuffer), |address| memory::number(address, bytes as usize));
    let has_operand = origin.bytes == bytes.into() && (fetches || !is_float);
    let update = match update {
        Update::ReplaceIf(_) => number(call.word(CompareBuffer)).map_or(Update::Replace, Update::ReplaceIf),
        other => other,
    };
    let operand = has_operand.then(|| number(origin.start as usize)).flatten();
    Atomic { update, fetches, element: name, element_bytes: bytes, is_float, operand }
}

fn update(operator: &str, recording: &mut Recording) -> Update {
    match operator {
        "MPI_NO_OP" => Update::Nothing,
        "MPI_REPLACE" => Update::Replace,
        "MPI_SUM" => Update::Sum,
        "MPI_PROD" => Update::Product,
        "MPI_BAND" => Update::And,
        "MPI_BOR" => Update::Or,
        "MPI_BXOR" => Update::Xor,
        other => Update::Exact(recording.log.name(other)),
    }
}

//! MPI-IO. A file handle is a pointer in every library.

use super::plain::simple;
use super::posting::post;
use crate::call::{Access, Param};
use crate::host::{keeping_errno, replays_format_1};
use crate::mpi::{Code, SUCCESS, Word};
use crate::session::Invocation;
use crate::state::{FileView, FileWatch, OpenFile};
use racetrace_trace::{Io, IoKind, Note, Operation};
use std::fs;
use std::os::unix::fs::MetadataExt;

pub fn operate(call: &mut Invocation, kind: IoKind, access: Access) -> Code {
    if (kind, access) == (IoKind::Other, Access::Shared) && replays_format_1() {
        return call.call_library();
    }
    let handle = if kind == IoKind::Close { call.element(Param::FilePlace, 0) } else { call.word(Param::File) };
    let Some(file) = file(call, handle, kind) else { return simple(call, Operation::Local) };
    let bytes = call.bytes(Param::Count, Param::Type);
    let collective = file.comm.filter(|_| matches!(access, Access::Together | Access::Ordered | Access::Repositions));
    let uses_pointer = matches!(access, Access::Shared | Access::Ordered | Access::Repositions) && !replays_format_1();
    let shared_pointer = file.comm.filter(|_| uses_pointer);
    let contiguous = is_contiguous(call, handle, file.view, access, bytes);
    let io = Io { kind, path: file.path, collective, bytes, contiguous, shared_pointer };
    call.thread
        .file_watch
        .set(file.identity.filter(|_| access == Access::Shared).map(|file| FileWatch { file, offset: None }));
    let code = post(call, None, |_, _, form| (Operation::Io { io, form }, Default::default()));
    if let Some(offset) = call.thread.file_watch.take().and_then(|watch| watch.offset) {
        call.lock().log.note(call.thread_id, Note::FileOffset(offset));
    }
    let changed = match (kind, code) {
        (IoKind::Open, SUCCESS) => {
            let identity = keeping_errno(|| fs::metadata(call.text(Param::Path)).ok().map(|it| (it.dev(), it.ino())));
            Some((call.element(Param::FilePlace, 0), OpenFile { identity, ..file }))
        }
        (IoKind::SetView, SUCCESS) => Some((handle, OpenFile { view: view(call), ..file })),
        _ => None,
    };
    call.lock().files.extend(changed);
    code
}

/// The file that the call names. One that is being closed is forgotten at once, since another
/// thread may be given its handle.
fn file(call: &Invocation, handle: Word, kind: IoKind) -> Option<OpenFile> {
    if call.has(Param::Path) {
        let comm = call.has(Param::Comm).then(|| call.communicator()).flatten().map(|comm| comm.id);
        return Some(OpenFile {
            path: call.lock().log.name(&call.text(Param::Path)),
            comm,
            view: FileView::Dense,
            identity: None,
        });
    }
    let files = &mut call.lock().files;
    if kind == IoKind::Close { files.remove(&handle) } else { files.get(&handle).copied() }
}

fn view(call: &Invocation) -> FileView {
    if call.mpi.is_dense(call.handle(Param::FileType)) {
        return FileView::Dense;
    }
    FileView::Sparse { element_bytes: call.mpi.bytes(1, call.handle(Param::ElementType)).max(1) }
}

/// A view's elements lie in the file in order. So they touch if the first and the last are no
/// further apart than their number needs.
fn is_contiguous(call: &Invocation, file: Word, view: FileView, access: Access, bytes: u64) -> bool {
    let FileView::Sparse { element_bytes } = view else { return true };
    let further = (bytes / element_bytes).saturating_sub(1) as i64;
    let first = match access {
        _ if further == 0 => return true,
        // Asking for the shared pointer takes a lock among the ranks, and it may move before the call.
        Access::Shared | Access::Ordered => return false,
        _ if call.has(Param::Offset) => call.word(Param::Offset) as i64,
        _ => call.mpi.file_position(file),
    };
    let offset = |position| call.mpi.file_byte_offset(file, position);
    first >= 0
        && offset(first.saturating_add(further)).wrapping_sub(offset(first))
            == further.wrapping_mul(element_bytes as i64)
}

//! The tasks of libgomp. Each follows its creation, and comes before the wait, the group's end or the barrier that ends it.

use super::frontier::Frontier;
use super::openmp;
use super::past::Past;
use super::scope::{Body, Ended, Scope, on_scope, within};
use crate::host::lock_anyway;
use std::cell::Cell;
use std::ptr;

const HAS_DEPENDENCES: usize = 1 << 3;
/// libgomp writes such a task's event into the start of its data.
const IS_DETACHED: usize = 1 << 13;

/// Fills a task's data from what the program passed.
type Copier = unsafe extern "C-unwind" fn(*mut u8, *const u8);

struct Task {
    body: Body,
    /// Where the program's data lie in the task's block, which starts with the address of this.
    offset: usize,
    start: Frontier,
    siblings: Ended,
    has_dependences: bool,
    group: Option<Ended>,
}

struct Source {
    task: Cell<Option<Box<Task>>>,
    data: *const u8,
    copier: Option<Copier>,
    bytes: usize,
}

/// `forward` makes the call of GOMP_task with the arguments that it is given.
///
/// # Safety
/// `arguments` are the program's.
pub unsafe fn create(mut arguments: [usize; 10], forward: impl FnOnce(&[usize])) {
    let [body, data, copier, bytes, alignment, _, flags, ..] = arguments;
    let scope = on_scope(|scope| (scope.children.clone(), scope.groups.last().cloned()));
    let Some((siblings, group)) = scope.filter(|_| flags & IS_DETACHED == 0) else { return forward(&arguments) };
    // SAFETY: they are functions of these types, and the second may be null.
    let (body, copier) =
        unsafe { (std::mem::transmute::<usize, Body>(body), std::mem::transmute::<usize, Option<Copier>>(copier)) };
    let (offset, start) = (alignment.max(size_of::<usize>()), Past::meet(|past| past.frontier.clone()));
    let task = Task { body, offset, start, siblings, has_dependences: flags & HAS_DEPENDENCES != 0, group };
    let source =
        Source { task: Cell::new(Some(Box::new(task))), data: ptr::with_exposed_provenance(data), copier, bytes };
    arguments[..5].copy_from_slice(&[
        run as Body as usize,
        ptr::from_ref(&source).expose_provenance(),
        fill as Copier as usize,
        offset + bytes,
        offset,
    ]);
    forward(&arguments);
}

unsafe extern "C-unwind" fn fill(block: *mut u8, source: *const u8) {
    // SAFETY: libgomp calls it once, from within `create`, with a block of the size and alignment that were asked for.
    unsafe {
        let source = &*source.cast::<Source>();
        let Some(task) = source.task.take() else { return };
        let data = block.add(task.offset);
        block.cast::<*mut Task>().write(Box::into_raw(task));
        match source.copier {
            Some(copier) => copier(data, source.data),
            None if source.bytes > 0 => data.copy_from_nonoverlapping(source.data, source.bytes),
            None => {}
        }
    }
}

unsafe extern "C-unwind" fn run(block: usize) {
    // SAFETY: `fill` has put it there, and a task runs once.
    let task = unsafe { Box::from_raw(ptr::with_exposed_provenance::<*mut Task>(block).read()) };
    Past::meet(|past| {
        past.absorb(&task.start);
        if task.has_dependences {
            past.absorb(&lock_anyway(&task.siblings));
        }
    });
    let scope = Scope { groups: task.group.iter().cloned().collect(), ..Scope::default() };
    // SAFETY: these are the program's function and its data.
    within(scope, || unsafe { (task.body)(block + task.offset) });
    let end = Past::meet(|past| past.frontier.clone());
    task.group.iter().chain([&task.siblings]).for_each(|ended| lock_anyway(ended).absorb(&end));
    openmp::tell_next_barrier(&end);
}

pub fn begin_group() {
    on_scope(|scope| scope.groups.push(Ended::default()));
}

/// The thread has waited for its innermost group, or else for its children.
pub fn end_wait(is_group: bool) {
    if let Some(ended) =
        on_scope(|scope| if is_group { scope.groups.pop() } else { Some(scope.children.clone()) }).flatten()
    {
        Past::meet(|past| past.absorb(&lock_anyway(&ended)));
    }
}

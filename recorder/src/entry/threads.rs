//! Exports the functions at which threads meet, but for those of `inputs`: libgomp's, and the barrier of POSIX.

use crate::call::Caller;
use crate::host::{Jump, NextDefinition, Registers, modules, redirect, stub};
use crate::mpi::{self, Callee};
use crate::session::Recorder;
use crate::threading::{Body, openmp};
use crate::threading::{posix, tasks};
use std::arch::naked_asm;
use std::mem;
use std::ops::Range;
use std::sync::{OnceLock, PoisonError, RwLock};

struct ThreadFunction {
    meeting: Meeting,
    next: NextDefinition,
    /// Zero if the global scope has no definition.
    global: OnceLock<usize>,
    /// Each Python package may bring a copy of libgomp, and its code must reach that one. By the addresses of a module.
    by_caller: RwLock<Vec<(Range<usize>, usize)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Meeting {
    /// It has up to eight arguments, and the first two are the body and its data.
    Region,
    Barrier,
    EnterOrdered,
    LeaveOrdered,
    /// It has up to ten arguments, and the first is the body.
    Task,
    BeginGroup,
    AwaitTasks {
        is_group: bool,
    },
    PosixBarrier,
}

impl ThreadFunction {
    /// The definition that the code at `caller` would reach without this library.
    fn address(&self, caller: usize) -> usize {
        // The search takes the loader's lock, so it is not made inside `get_or_init`.
        let global = self.global.get().copied().unwrap_or_else(|| self.next.address());
        if *self.global.get_or_init(|| global) != 0 {
            return global;
        }
        let known = self.by_caller.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, address)) = known.iter().find(|it| it.0.contains(&caller)) {
            return address;
        }
        drop(known);
        let (module, name) = (modules::containing(caller), self.next.name());
        let own = module.as_ref().and_then(|it| mpi::find_from(&it.module.path, name));
        let address = own.or_else(|| mpi::find(name)).map_or(0, |callee| callee.0);
        self.by_caller.write().unwrap_or_else(PoisonError::into_inner).extend(module.map(|it| (it.addresses, address)));
        address
    }
}

/// # Safety
/// Only the trampoline calls it.
unsafe extern "C-unwind" fn dispatch(function: &'static ThreadFunction, registers: *mut Registers) -> Jump {
    // SAFETY: the trampoline passes its own frame.
    let (caller, arguments) = unsafe { (Caller::of_redirected(registers), *registers) };
    // A body may end in a tail call, which leaves no return address in its own module.
    let code = if matches!(function.meeting, Meeting::Region | Meeting::Task) {
        Some(arguments[0])
    } else {
        openmp::current_body()
    };
    let real = Callee(function.address(code.unwrap_or(caller.return_address)));
    if real.0 == 0 || Recorder::active().is_none() && openmp::current_body().is_none() {
        return Jump { function: real.0, result: 0 };
    }
    // SAFETY: the arguments are the program's own.
    let forward = || unsafe { real.invoke(arguments) };
    let further: *const [usize; 4] =
        if cfg!(target_arch = "x86_64") { caller.stack as *const _ } else { registers.wrapping_add(1).cast() };
    let result = match function.meeting {
        Meeting::Region => {
            // SAFETY: the seventh and eighth arguments lie there, and a function ignores those that it does not take.
            unsafe {
                let ([body, data, a, b, c, d], [e, f, ..]) = (arguments, *further);
                openmp::region(mem::transmute::<usize, Body>(body), data, |body, data| {
                    real.call_with(&[body as usize, data, a, b, c, d, e, f]);
                });
            }
            0
        }
        Meeting::Task => {
            // SAFETY: likewise. Where eight arguments are in registers, the ninth and tenth start the stack.
            unsafe {
                let ([a, b, c, d, e, f], [g, h, i, j]) = (arguments, *further);
                let [i, j] = if cfg!(target_arch = "x86_64") { [i, j] } else { *(caller.stack as *const [usize; 2]) };
                tasks::create([a, b, c, d, e, f, g, h, i, j], |arguments| _ = real.call_with(arguments));
            }
            0
        }
        Meeting::BeginGroup => {
            tasks::begin_group();
            forward()
        }
        Meeting::AwaitTasks { is_group } => {
            forward();
            tasks::end_wait(is_group);
            0
        }
        Meeting::Barrier => openmp::barrier(forward),
        Meeting::EnterOrdered => {
            forward();
            openmp::pass_ordered_block();
            0
        }
        Meeting::LeaveOrdered => {
            openmp::pass_ordered_block();
            forward()
        }
        Meeting::PosixBarrier => posix::barrier(arguments[0], forward),
    };
    Jump { function: 0, result }
}

#[unsafe(naked)]
extern "C" fn trampoline() {
    naked_asm!(redirect!(), dispatch = sym dispatch)
}

macro_rules! functions {
    ($($($name:ident)+ => $meeting:expr;)+) => {$($(
        const _: () = {
            static FUNCTION: ThreadFunction = ThreadFunction {
                meeting: $meeting,
                next: NextDefinition::new(concat!(stringify!($name), "\0")),
                global: OnceLock::new(),
                by_caller: RwLock::new(Vec::new()),
            };
            #[unsafe(naked)]
            #[unsafe(export_name = stringify!($name))]
            extern "C" fn exported() {
                naked_asm!(stub!(), symbol = sym FUNCTION, trampoline = sym trampoline)
            }
        };
    )+)+};
}

functions! {
    GOMP_parallel GOMP_parallel_sections GOMP_parallel_loop_static GOMP_parallel_loop_dynamic GOMP_parallel_loop_guided
        GOMP_parallel_loop_runtime GOMP_parallel_loop_nonmonotonic_dynamic GOMP_parallel_loop_nonmonotonic_guided
        GOMP_parallel_loop_nonmonotonic_runtime GOMP_parallel_loop_maybe_nonmonotonic_runtime => Meeting::Region;
    GOMP_barrier GOMP_loop_end GOMP_sections_end => Meeting::Barrier;
    GOMP_ordered_start => Meeting::EnterOrdered;
    GOMP_ordered_end => Meeting::LeaveOrdered;
    GOMP_task => Meeting::Task;
    GOMP_taskgroup_start => Meeting::BeginGroup;
    GOMP_taskgroup_end => Meeting::AwaitTasks { is_group: true };
    GOMP_taskwait => Meeting::AwaitTasks { is_group: false };
    pthread_barrier_wait => Meeting::PosixBarrier;
}

//! Exports the C library's functions that change files or start programs.
//!
//! Each symbol is a stub that asks [`dispatch`] what to do, and then jumps to the real function.

use crate::call::Caller;
use crate::files::WrittenFile;
use crate::files::calls::{self, FileAccess, FileCall, Operand, Program};
use crate::files::save::{FileChange, Saver};
use crate::host::{Jump, NextDefinition, Registers, contained, keeping_errno, on_load, redirect, stub};
use crate::inputs::{self, Request};
use crate::mpi::Callee;
use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem;
use std::os::unix::ffi::OsStrExt;

struct LibcFunction {
    call: FileCall,
    failure: FailureValue,
    real: NextDefinition,
}

/// How a function says that it failed.
#[derive(Clone, Copy)]
enum FailureValue {
    MinusOne,
    Null,
    ErrorNumber,
}

thread_local! {
    /// Set while this thread saves or notes a file, for which it calls these same functions.
    static IS_OUR_OWN: Cell<bool> = const { Cell::new(false) };
}

impl LibcFunction {
    fn fail(&self, error: c_int) -> Jump {
        set_errno(error);
        let result = match self.failure {
            FailureValue::MinusOne => usize::MAX,
            FailureValue::Null => 0,
            FailureValue::ErrorNumber => error as usize,
        };
        Jump { function: 0, result }
    }

    fn has_failed(&self, result: usize) -> bool {
        match self.failure {
            FailureValue::MinusOne => result as c_int == -1,
            FailureValue::Null => result == 0,
            FailureValue::ErrorNumber => result as c_int != 0,
        }
    }
}

fn set_errno(error: c_int) {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe { *libc::__errno_location() = error };
}

/// Whether the call may go on. It may if there is no journal, or if it is one of our own.
fn saving(save: impl FnOnce(&Saver) -> bool) -> bool {
    Saver::get().and_then(|saver| as_our_own(|| save(saver))).is_none_or(|is_saved| is_saved == Some(true))
}

/// `None` if the thread is at such work already, and `Some(None)` if `work` panicked.
fn as_our_own<T>(work: impl FnOnce() -> T) -> Option<Option<T>> {
    if IS_OUR_OWN.replace(true) {
        return None;
    }
    let mut cancel_state = 0;
    // SAFETY: the place is valid. Cancelling a thread would unwind these frames.
    unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state) };
    let result = keeping_errno(|| contained(work));
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(cancel_state, &mut cancel_state) };
    IS_OUR_OWN.set(false);
    Some(result)
}

const CANCEL_DISABLE: c_int = 1;
unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, earlier: *mut c_int) -> c_int;
}

/// # Safety
/// Only the trampoline calls it.
unsafe extern "C-unwind" fn dispatch(function: &'static LibcFunction, arguments: *mut Registers) -> Jump {
    // SAFETY: the trampoline passes its own frame.
    let (caller, arguments) = unsafe { (Caller::of_redirected(arguments), &mut *arguments) };
    let real = function.real.address();
    if real == 0 {
        return function.fail(libc::ENOSYS);
    }
    // SAFETY: the table pairs each function with its description.
    if !saving(|saver| unsafe { function.call.prepare(saver, arguments) }.is_ok()) {
        return function.fail(libc::EPERM);
    }
    // SAFETY: as above.
    if let Some(FileAccess { location, writing, reads }) = unsafe { function.call.access(arguments) } {
        if let Some(writing) = writing {
            as_our_own(|| WrittenFile::note(location.descriptor, location.path.as_bytes(), writing));
        }
        if reads
            && location.descriptor == libc::AT_FDCWD
            && let Some(request) = Request::of(&function.real, caller)
        {
            if inputs::is_random_device(location.path.as_bytes()) {
                // SAFETY: these are the function's own arguments.
                return unsafe { open_random_device(function, arguments) };
            }
            inputs::note_file(&request, location.path.as_ref());
        }
    }
    if !matches!(function.call, FileCall::MakeTemporary) || Saver::get().is_none() {
        return Jump { function: real, result: 0 };
    }
    // SAFETY: these functions take a pattern and at most two numbers, and leave the new name in the pattern.
    let (result, made) = unsafe {
        let real: extern "C" fn(usize, usize, usize) -> usize = mem::transmute(real as *const c_void);
        (real(arguments[0], arguments[1], arguments[2]), Operand::Name(0).location(arguments))
    };
    if !function.has_failed(result) {
        saving(|saver| saver.after_unnamed(made).is_ok());
    }
    Jump { function: 0, result }
}

/// # Safety
/// `function` opens a file or a stream, and `arguments` are its arguments.
unsafe fn open_random_device(function: &LibcFunction, arguments: &Registers) -> Jump {
    // SAFETY: the caller vouches for the call.
    let result = unsafe { Callee(function.real.address()).invoke(*arguments) };
    match function.failure {
        _ if function.has_failed(result) => {}
        FailureValue::MinusOne => inputs::note_random_device(result as c_int),
        // SAFETY: the result is a stream.
        FailureValue::Null => inputs::note_random_device(unsafe { libc::fileno(result as *mut _) }),
        FailureValue::ErrorNumber => {}
    }
    Jump { function: 0, result }
}

// `dlsym` and the environment are not safe to use in a signal handler or after `fork`, and these functions are.
on_load!({
    FUNCTIONS.iter().for_each(|function| _ = function.real.address());
    saving(|saver| calls::before_core_dump(saver).is_ok())
});

/// If `racetrace` was killed, this date tells the command's last writes from the user's later ones.
extern "C" fn on_exit() {
    saving(|saver| {
        saver.journal().mark_alive();
        true
    });
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

#[unsafe(naked)]
extern "C" fn trampoline() {
    naked_asm!(redirect!(), dispatch = sym dispatch)
}

/// `FAILURE { name name ... => call; ... }`
macro_rules! functions {
    ($($failure:ident { $($($name:ident)+ => $call:expr;)+ })+) => {
        static FUNCTIONS: &[&LibcFunction] = &[$($($({
            static FUNCTION: LibcFunction = LibcFunction {
                call: $call,
                failure: FailureValue::$failure,
                real: NextDefinition::new(concat!(stringify!($name), "\0")),
            };
            #[unsafe(naked)]
            #[unsafe(export_name = stringify!($name))]
            extern "C" fn exported() {
                naked_asm!(stub!(), symbol = sym FUNCTION, trampoline = sym trampoline)
            }
            &FUNCTION
        },)+)+)+];
    };
}

use FileCall::*;
use FileChange::{Attributes, Create, Overwrite, Remove};
use Operand::*;

functions! {
    MinusOne {
        open open64 __open __open64 __open_2 __open64_2 => Open(Target(0), 1);
        openat openat64 __openat_2 __openat64_2 => Open(TargetAt(0), 2);
        creat creat64 => Creat;
        mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64 => MakeTemporary;
        truncate truncate64 => Changes(Overwrite, Target(0));
        ftruncate ftruncate64 fallocate fallocate64 => Changes(Overwrite, Descriptor(0));
        fcntl fcntl64 => Fcntl;
        mkdir mkfifo mknod => Changes(Create, Name(0));
        mkdirat mkfifoat mknodat => Changes(Create, NameAt(0));
        symlink => Changes(Create, Name(1));
        symlinkat => Changes(Create, NameAt(1));
        bind => Bind;
        link => Link(Name(0), Name(1));
        linkat => LinkAt;
        rename => Rename(Name(0), Name(1));
        renameat => Rename(NameAt(0), NameAt(2));
        renameat2 => RenameAt2;
        unlink rmdir remove => Changes(Remove, Name(0));
        unlinkat => Changes(Remove, NameAt(0));
        // An access control list, which is an extended attribute, sets the mode too.
        chmod chown utime utimes setxattr => Changes(Attributes, Target(0));
        lchmod lchown lutimes lsetxattr => Changes(Attributes, Name(0));
        fchmod fchown futimes futimens fsetxattr => Changes(Attributes, Descriptor(0));
        futimesat => Changes(Attributes, TargetAt(0));
        fchmodat utimensat => Changes(Attributes, FlaggedAt(3));
        fchownat => Changes(Attributes, FlaggedAt(4));
        execve => Execute(Program::File(Target(0)), Some(2));
        execveat => Execute(Program::File(TargetAt(0)), Some(3));
        fexecve => Execute(Program::File(Descriptor(0)), Some(2));
        execvpe => Execute(Program::OnPath(0), Some(2));
        execv execl execle => Execute(Program::File(Target(0)), None);
        execvp execlp => Execute(Program::OnPath(0), None);
        system => Execute(Program::Shell, None);
    }
    Null {
        fopen fopen64 freopen freopen64 => OpenStream;
        mkdtemp => MakeTemporary;
        popen => Execute(Program::Shell, None);
    }
    ErrorNumber {
        posix_spawn => Execute(Program::File(Target(1)), Some(5));
        posix_spawnp => Execute(Program::OnPath(1), Some(5));
        posix_spawn_file_actions_addopen => Open(Target(2), 3);
    }
}

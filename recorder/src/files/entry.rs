//! Exports the C library's functions that change files or start programs.
//!
//! Each symbol is a stub that lays its register arguments out in memory, asks [`dispatch`] what to do,
//! and jumps to the real function with the caller's own stack. So variadic arguments, `vfork`, thread
//! cancellation and return addresses are all as they would be without this library.

use super::calls::{self, Call, Operand, Program};
use super::save::{Change, Saver};
use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, panic};

/// No function here needs more of its arguments read.
pub type Arguments = [usize; 6];

struct Function {
    /// Ends in a NUL.
    name: &'static str,
    call: Call,
    failure: Failure,
    real: AtomicUsize,
}

/// How a function says that it failed.
#[derive(Clone, Copy)]
enum Failure {
    MinusOne,
    Null,
    ErrorNumber,
}

/// Returned in two registers.
#[repr(C)]
struct Next {
    /// The function to jump to. If it is zero, the stub returns `result`.
    function: usize,
    result: usize,
}

thread_local! {
    /// Set while this thread saves a file, for which it calls these same functions.
    static IS_SAVING: Cell<bool> = const { Cell::new(false) };
}

impl Function {
    /// Zero if the C library is too old to have it.
    fn real(&self) -> usize {
        if self.real.load(Relaxed) == 0 {
            // SAFETY: the name ends in a NUL. Reading the error keeps the program from taking it for its own.
            let real = unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr().cast()) };
            if real.is_null() {
                // SAFETY: it has no preconditions.
                unsafe { libc::dlerror() };
            }
            self.real.store(real.addr(), Relaxed);
        }
        self.real.load(Relaxed)
    }

    fn fail(&self, error: c_int) -> Next {
        set_errno(error);
        let result = match self.failure {
            Failure::MinusOne => usize::MAX,
            Failure::Null => 0,
            Failure::ErrorNumber => error as usize,
        };
        Next { function: 0, result }
    }

    fn has_failed(&self, result: usize) -> bool {
        match self.failure {
            Failure::MinusOne => result as c_int == -1,
            Failure::Null => result == 0,
            Failure::ErrorNumber => result as c_int != 0,
        }
    }
}

fn set_errno(error: c_int) {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe { *libc::__errno_location() = error };
}

/// Whether the call may go on. It may if there is no journal, or if it is one of our own.
fn saving(save: impl FnOnce(&Saver) -> bool) -> bool {
    let Some(saver) = Saver::get().filter(|_| !IS_SAVING.replace(true)) else { return true };
    let errno = std::io::Error::last_os_error().raw_os_error().unwrap_or_default();
    let mut cancel_state = 0;
    // SAFETY: the place is valid. Cancelling a thread would unwind these frames.
    unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state) };
    let is_saved = panic::catch_unwind(panic::AssertUnwindSafe(|| save(saver))).unwrap_or(false);
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(cancel_state, &mut cancel_state) };
    set_errno(errno);
    IS_SAVING.set(false);
    is_saved
}

const CANCEL_DISABLE: c_int = 1;
unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, earlier: *mut c_int) -> c_int;
}

extern "C" fn dispatch(function: &Function, arguments: &mut Arguments) -> Next {
    let real = function.real();
    if real == 0 {
        return function.fail(libc::ENOSYS);
    }
    // SAFETY: the table pairs each function with its description.
    if !saving(|saver| unsafe { function.call.prepare(saver, arguments) }.is_ok()) {
        return function.fail(libc::EPERM);
    }
    if !matches!(function.call, Call::MakeTemporary) || Saver::get().is_none() {
        return Next { function: real, result: 0 };
    }
    // SAFETY: these functions take a pattern and at most two numbers, and leave the new name in the pattern.
    let (result, made) = unsafe {
        let real: extern "C" fn(usize, usize, usize) -> usize = mem::transmute(real as *const c_void);
        (real(arguments[0], arguments[1], arguments[2]), Operand::Name(0).location(arguments))
    };
    if !function.has_failed(result) {
        saving(|saver| saver.after_unnamed(made).is_ok());
    }
    Next { function: 0, result }
}

/// `dlsym` and the environment are not safe to use in a signal handler or after `fork`, and these functions are.
extern "C" fn on_load() {
    FUNCTIONS.iter().for_each(|function| _ = function.real());
    saving(|saver| calls::before_core_dump(saver).is_ok());
}

/// If `racetrace` was killed, this date tells the command's last writes from the user's later ones.
extern "C" fn on_exit() {
    saving(|saver| {
        saver.journal().mark_alive();
        true
    });
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
        // A variadic function is told here how many vector registers it is given.
        "mov [rsp + 48], rax",
        "mov rdi, r11; mov rsi, rsp",
        "call {dispatch}",
        "mov r11, rax; mov r10, rdx",
        "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]; mov rax, [rsp + 48]",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "test r11, r11; jz 2f; jmp r11",
        "2: mov rax, r10; ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "stp x0, x1, [sp, #-80]!",
        ".cfi_adjust_cfa_offset 80",
        "stp x2, x3, [sp, #16]; stp x4, x5, [sp, #32]; stp x6, x7, [sp, #48]; stp x29, x30, [sp, #64]",
        ".cfi_offset x29, -16; .cfi_offset x30, -8",
        "add x29, sp, #64; mov x0, x9; mov x1, sp",
        "bl {dispatch}",
        "mov x16, x0; mov x17, x1",
        "ldp x2, x3, [sp, #16]; ldp x4, x5, [sp, #32]; ldp x6, x7, [sp, #48]; ldp x29, x30, [sp, #64]",
        "ldp x0, x1, [sp], #80",
        ".cfi_adjust_cfa_offset -80; .cfi_restore x29; .cfi_restore x30",
        "cbz x16, 2f; br x16",
        "2: mov x0, x17; ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    )
}

#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    () => {
        ".cfi_startproc; lea r11, [rip + {function}]; jmp {trampoline}; .cfi_endproc"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    () => {
        ".cfi_startproc; adrp x9, {function}; add x9, x9, :lo12:{function}; b {trampoline}; .cfi_endproc"
    };
}

/// `FAILURE { name name ... => call; ... }`
macro_rules! functions {
    ($($failure:ident { $($($name:ident)+ => $call:expr;)+ })+) => {
        static FUNCTIONS: &[&Function] = &[$($($({
            static FUNCTION: Function = Function {
                name: concat!(stringify!($name), "\0"),
                call: $call,
                failure: Failure::$failure,
                real: AtomicUsize::new(0),
            };
            #[unsafe(naked)]
            #[unsafe(export_name = stringify!($name))]
            extern "C" fn exported() {
                naked_asm!(stub!(), function = sym FUNCTION, trampoline = sym trampoline)
            }
            &FUNCTION
        },)+)+)+];
    };
}

use Call::*;
use Change::{Attributes, Create, Overwrite, Remove};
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

//! Exports the functions through which a program reads clocks, gets random bytes, waits until a time, or learns who it is.
//!
//! Each symbol is a stub that asks [`dispatch`] what to do. Unless a reading is to be recorded, it then jumps to the
//! real function.

use crate::call::Caller;
use crate::host::{Jump, NextDefinition, Registers, on_load, redirect, stub};
use crate::inputs::{self, ClockCall, Deadline, RandomCall, Request, Unobserved};
use crate::mpi::{self, Callee};
use crate::state::ThreadState;
use racetrace_trace::InputKind;
use std::arch::naked_asm;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ffi, mem};

struct InputFunction {
    call: InputCall,
    real: NextDefinition,
    /// For a function of MPI or of C++, whose library may be loaded later and outside the global scope.
    elsewhere: Option<OnceLock<Callee>>,
}

#[derive(Clone, Copy)]
enum InputCall {
    Clock(ClockCall),
    Random(RandomCall),
    Wait(Deadline),
    Identity(InputKind),
    /// With the position of the path.
    Probe(usize),
    StartThread,
    JoinThread,
    /// The C library may start a thread for it.
    HiddenThread,
    /// With the position of an offset in the file that its first argument names.
    Positioned(usize),
    /// A read or write in the background, which is both of the last two.
    Asynchronous,
    Syscall,
}

impl InputFunction {
    #[inline]
    fn address(&self) -> usize {
        let Some(known) = &self.elsewhere else { return self.real.address() };
        // The search takes the loader's lock, so it is not made inside `get_or_init`.
        let search = || {
            Some(known.get_or_init({
                let found = mpi::find(self.real.name())?;
                move || found
            }))
        };
        known.get().or_else(search).map_or(0, |callee| callee.0)
    }
}

/// `std::random_device` may throw.
///
/// # Safety
/// Only the trampoline calls it.
unsafe extern "C-unwind" fn dispatch(function: &'static InputFunction, arguments: *mut Registers) -> Jump {
    let real = function.address();
    // SAFETY: the trampoline passes its own frame.
    let (caller, arguments) = unsafe { (Caller::of_redirected(arguments), &mut *arguments) };
    let call = match function.call {
        InputCall::Syscall if arguments[0] as i64 == libc::SYS_getrandom => InputCall::Random(RandomCall::Counted(1)),
        InputCall::Syscall if arguments[0] as i64 == libc::SYS_futex => InputCall::Wait(Deadline::Futex),
        // Only with `SEEK_SET` is the argument an offset.
        InputCall::Positioned(1) if arguments[2] as ffi::c_int != libc::SEEK_SET => InputCall::Syscall,
        call => call,
    };
    if real == 0 {
        // SAFETY: the address is that of this thread's `errno`. A program may test for a function by its symbol.
        unsafe { *libc::__errno_location() = libc::ENOSYS };
        return Jump { function: 0, result: usize::MAX };
    }
    // SAFETY: the table pairs each function with its description.
    match unsafe { observe(call, || Request::of(&function.real, caller), real, arguments) } {
        Some(result) => Jump { function: 0, result },
        None => Jump { function: real, result: 0 },
    }
}

/// Gives the result of the call, if it has made the call.
#[inline(always)]
unsafe fn observe(
    call: InputCall,
    request: impl FnOnce() -> Option<Request>,
    real: usize,
    arguments: &mut Registers,
) -> Option<usize> {
    // SAFETY: the caller vouches that `call` describes the function at `real`, and that these are its arguments.
    unsafe {
        match call {
            InputCall::Clock(ClockCall::Wtime) => {
                let (request, wtime) = (request()?, mem::transmute::<usize, extern "C" fn() -> f64>(real));
                Some(ClockCall::Wtime.observe(&request, arguments, wtime().to_bits() as usize))
            }
            InputCall::Clock(clock) => Some(clock.observe(&request()?, arguments, Callee(real).invoke(*arguments))),
            InputCall::Random(random) if random.is_random(arguments) => {
                Some(random.observe(&request()?, arguments, Callee(real).invoke(*arguments)))
            }
            InputCall::Wait(deadline) if Deadline::are_moved() => {
                request().inspect(|_| deadline.move_to_real_time(arguments)).and(None)
            }
            InputCall::Identity(kind) => request().inspect(|request| inputs::note(request, kind)).and(None),
            InputCall::Probe(path)
                if arguments[path] != 0 && (path == 0 || arguments[0] as ffi::c_int == libc::AT_FDCWD) =>
            {
                let path = OsStr::from_bytes(ffi::CStr::from_ptr(arguments[path] as *const _).to_bytes());
                request().inspect(|request| inputs::note_file(request, path.as_ref())).and(None)
            }
            InputCall::StartThread => inputs::start_thread(&request()?, real, arguments),
            InputCall::HiddenThread => request().inspect(inputs::note_hidden_thread).and(None),
            InputCall::Positioned(offset) => watch_file(|| (arguments[0] as _, arguments[offset] as u64)),
            InputCall::Asynchronous => {
                let block = arguments[0] as *const libc::aiocb;
                watch_file(|| ((*block).aio_fildes, (*block).aio_offset as u64));
                request().inspect(inputs::note_hidden_thread).and(None)
            }
            InputCall::JoinThread => {
                request().inspect(|request| inputs::note_join(request, arguments[0] as _)).and(None)
            }
            InputCall::Random(_) | InputCall::Wait(_) | InputCall::Probe(_) | InputCall::Syscall => None,
        }
    }
}

/// `place` gives the descriptor and the offset of the call.
fn watch_file(place: impl FnOnce() -> (ffi::c_int, u64)) -> Option<usize> {
    let thread = ThreadState::current();
    let (watch, (descriptor, offset)) = (thread.file_watch.get()?, place());
    thread.file_watch.set(Some(watch.seeing(descriptor, offset)));
    None
}

// `dlsym` is not safe to use in a signal handler or after `fork`, and most of these functions are.
on_load!({
    let _unobserved = Unobserved::begin();
    FUNCTIONS.iter().filter(|it| it.elsewhere.is_none()).for_each(|function| _ = function.real.address())
});

/// A sanitizer's allocator reads the clock before any library is initialised. To search for the clock then would free
/// the loader's last error, from inside the allocator.
pub fn find_clock_early() {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if !HAS_BEGUN.swap(true, Ordering::Relaxed) {
        FUNCTIONS[0].real.address();
    }
}

#[unsafe(naked)]
extern "C" fn trampoline() {
    naked_asm!(redirect!(), dispatch = sym dispatch)
}

/// `elsewhere { name name ... => call; ... }`
macro_rules! functions {
    ($($elsewhere:literal { $($($name:ident)+ => $call:expr;)+ })+) => {
        static FUNCTIONS: &[&InputFunction] = &[$($($({
            static FUNCTION: InputFunction = InputFunction {
                call: $call,
                real: NextDefinition::new(concat!(stringify!($name), "\0")),
                elsewhere: if $elsewhere { Some(OnceLock::new()) } else { None },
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

use ClockCall::*;
use InputCall::*;
use RandomCall::*;

functions! {
    false {
        // `find_clock_early` takes the first.
        clock_gettime => Clock(ClockGettime);
        timespec_get => Clock(TimespecGet);
        gettimeofday => Clock(Gettimeofday);
        time => Clock(Time);
        clock => Clock(CpuClock);
        times => Clock(Times);
        getrusage => Clock(Getrusage);
        getrandom => Random(Counted(0));
        getentropy => Random(Filled { may_fail: true });
        arc4random arc4random_uniform => Random(Word);
        arc4random_buf => Random(Filled { may_fail: false });
        read __read_chk => Random(Read);
        fread fread_unlocked => Random(ReadStream(1, 3));
        __fread_chk => Random(ReadStream(2, 4));
        syscall => Syscall;
        sem_timedwait pthread_mutex_timedlock pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock mtx_timedlock
            => Wait(Deadline::At(1));
        pthread_cond_timedwait cnd_timedwait pthread_timedjoin_np sem_clockwait pthread_mutex_clocklock
            pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock => Wait(Deadline::At(2));
        pthread_cond_clockwait pthread_clockjoin_np => Wait(Deadline::At(3));
        mq_timedsend mq_timedreceive => Wait(Deadline::At(4));
        clock_nanosleep => Wait(Deadline::Sleep);
        timerfd_settime => Wait(Deadline::Timer);
        getpid => Identity(InputKind::ProcessId);
        gethostname uname => Identity(InputKind::HostName);
        access stat stat64 lstat lstat64 opendir => Probe(0);
        faccessat fstatat fstatat64 statx => Probe(1);
        pthread_create => StartThread;
        pthread_join => JoinThread;
        thrd_create timer_create mq_notify lio_listio => HiddenThread;
        aio_read aio_read64 aio_write aio_write64 => Asynchronous;
        pread pread64 pwrite pwrite64 preadv preadv64 pwritev pwritev64 => Positioned(3);
        lseek lseek64 => Positioned(1);
    }
    true {
        MPI_Wtime PMPI_Wtime => Clock(Wtime);
        MPI_Get_processor_name PMPI_Get_processor_name => Identity(InputKind::HostName);
        // `std::random_device` of libstdc++, which may use an instruction and no function at all.
        _ZNSt13random_device9_M_getvalEv => Random(Word);
    }
}

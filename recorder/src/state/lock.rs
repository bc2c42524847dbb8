//! The lock around the recorder's state.
//!
//! Most programs call MPI from one thread, and atomic instructions would be a large part of the cost of
//! recording them. So the lock is biased: the thread that made it only raises a flag and checks
//! that the bias stands. The first other thread ends the bias for good, and has the kernel supply
//! the memory barrier that the owner left out.

use super::Thread;
use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{ptr, thread};

pub struct Lock<T> {
    /// The address of the owner's [`Thread`].
    owner: usize,
    biased: AtomicBool,
    owner_inside: AtomicBool,
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: at most one guard exists at a time, since no thread locks while it holds one.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// `None` under the bias.
    held: ManuallyDrop<Option<MutexGuard<'a, ()>>>,
}

/// Whether the kernel offers the barrier. The first call takes milliseconds once the process has
/// threads, so make it before `MPI_Init`.
pub fn allow_bias() -> bool {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

/// Poison is no reason to panic in someone else's process.
pub fn lock_anyway<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self {
            owner: ptr::from_ref(Thread::current()).addr(),
            biased: AtomicBool::new(allow_bias()),
            owner_inside: AtomicBool::new(false),
            mutex: Mutex::new(()),
            value: UnsafeCell::new(value),
        }
    }

    /// `thread` must not hold it already. A [`Thread`] cannot leave its thread, so it is the current one.
    #[inline(always)]
    pub fn lock(&self, thread: &Thread) -> Guard<'_, T> {
        if ptr::from_ref(thread).addr() == self.owner {
            self.owner_inside.store(true, Relaxed);
            compiler_fence(SeqCst);
            if self.biased.load(Acquire) {
                return Guard { lock: self, held: ManuallyDrop::new(None) };
            }
            self.owner_inside.store(false, Release);
        }
        Guard { lock: self, held: ManuallyDrop::new(Some(self.lock_shared())) }
    }

    #[cold]
    fn lock_shared(&self) -> MutexGuard<'_, ()> {
        let held = lock_anyway(&self.mutex);
        if self.biased.load(Relaxed) {
            self.biased.store(false, SeqCst);
            // Now either the owner sees that the bias has ended, or this thread sees its flag.
            membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
            while self.owner_inside.load(Acquire) {
                thread::yield_now();
            }
        }
        held
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn unlock(_: MutexGuard<'_, ()>) {}
        match self.held.take() {
            None => self.lock.owner_inside.store(false, Release),
            Some(held) => unlock(held),
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_thread_waits_for_the_owner_to_leave() {
        let lock = Lock::new(Vec::new());
        let mut guard = lock.lock(Thread::current());
        thread::scope(|scope| {
            scope.spawn(|| lock.lock(Thread::current()).push("second"));
            while lock.biased.load(SeqCst) {
                thread::yield_now();
            }
            thread::sleep(std::time::Duration::from_millis(20));
            guard.push("owner");
            drop(guard);
        });
        assert_eq!(*lock.lock(Thread::current()), ["owner", "second"]);
    }

    #[test]
    fn no_update_is_lost_while_the_bias_ends() {
        for _ in 0..50 {
            let lock = Lock::new(0);
            let count = || (0..10_000).for_each(|_| *lock.lock(Thread::current()) += 1);
            thread::scope(|scope| {
                scope.spawn(count);
                count();
            });
            assert_eq!(*lock.lock(Thread::current()), 20_000);
        }
    }
}

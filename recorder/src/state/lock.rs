//! The lock around the recorder's state.
//!
//! Most programs call MPI from one thread, and atomic instructions would be a large part of the cost of
//! recording them. So the lock is biased: the thread that made it only raises a flag and checks
//! that the bias stands. The first other thread ends the bias for good, and has the kernel supply
//! the memory barrier that the owner left out.

use super::ThreadState;
use crate::host::lock_anyway;
use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Mutex, MutexGuard};
use std::{ptr, thread};

const NOBODY: usize = 0;

pub struct Lock<T> {
    /// The address of the owner's [`ThreadState`].
    owner: usize,
    biased: AtomicBool,
    /// `owner`, but [`NOBODY`] while the owner is inside under the bias. One comparison then tells
    /// that a thread is the owner and does not hold the lock.
    absent_owner: AtomicUsize,
    /// The lock once the bias has ended.
    needs_barrier: Mutex<bool>,
    /// The thread that holds that mutex.
    holder: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: at most one guard exists at a time, since a thread that holds one cannot get another.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// `None` under the bias.
    held: ManuallyDrop<Option<MutexGuard<'a, bool>>>,
}

/// Whether the kernel offers the barrier. The first call takes milliseconds once the process has
/// threads, so make it before `MPI_Init`.
pub fn allow_bias() -> bool {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Has every thread of the process pass a memory barrier. A filter on system calls may have come since [`allow_bias`].
fn barrier_on_all_threads() -> bool {
    let expedited = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    expedited() || allow_bias() && expedited() || membarrier(libc::MEMBARRIER_CMD_GLOBAL)
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        let (owner, biased) = (ptr::from_ref(ThreadState::current()).addr(), allow_bias());
        Self {
            owner,
            biased: AtomicBool::new(biased),
            absent_owner: AtomicUsize::new(owner),
            needs_barrier: Mutex::new(biased),
            holder: AtomicUsize::new(NOBODY),
            value: UnsafeCell::new(value),
        }
    }

    /// A [`ThreadState`] cannot leave its thread, so `thread` is the current one.
    ///
    /// # Panics
    /// If `thread` holds the lock already, or if the kernel refuses the barrier that ends the bias.
    #[inline(always)]
    pub fn lock(&self, thread: &ThreadState) -> Guard<'_, T> {
        let thread = ptr::from_ref(thread).addr();
        if self.absent_owner.load(Relaxed) == thread {
            self.absent_owner.store(NOBODY, Relaxed);
            compiler_fence(SeqCst);
            if self.biased.load(Acquire) {
                return Guard { lock: self, held: ManuallyDrop::new(None) };
            }
            self.absent_owner.store(thread, Release);
        }
        Guard { lock: self, held: ManuallyDrop::new(Some(self.lock_shared(thread))) }
    }

    #[cold]
    fn lock_shared(&self, thread: usize) -> MutexGuard<'_, bool> {
        let owner_is_inside = || self.absent_owner.load(Acquire) == NOBODY;
        let is_held = self.holder.load(Relaxed) == thread || thread == self.owner && owner_is_inside();
        assert!(!is_held, "a thread asked for the lock that it holds");
        let mut needs_barrier = lock_anyway(&self.needs_barrier);
        if *needs_barrier {
            self.biased.store(false, SeqCst);
            // Now either the owner sees that the bias has ended, or this thread sees that it is inside.
            assert!(barrier_on_all_threads(), "the kernel refused membarrier, which a second thread needs");
            while owner_is_inside() {
                thread::yield_now();
            }
            *needs_barrier = false;
        }
        self.holder.store(thread, Relaxed);
        needs_barrier
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn unlock(holder: &AtomicUsize, _: MutexGuard<'_, bool>) {
            holder.store(NOBODY, Relaxed);
        }
        match self.held.take() {
            None => self.lock.absent_owner.store(self.lock.owner, Release),
            Some(held) => unlock(&self.lock.holder, held),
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
        let mut guard = lock.lock(ThreadState::current());
        thread::scope(|scope| {
            scope.spawn(|| lock.lock(ThreadState::current()).push("second"));
            while lock.biased.load(SeqCst) {
                thread::yield_now();
            }
            thread::sleep(std::time::Duration::from_millis(20));
            guard.push("owner");
            drop(guard);
        });
        assert_eq!(*lock.lock(ThreadState::current()), ["owner", "second"]);
    }

    #[test]
    fn a_thread_gets_no_second_guard_with_or_without_the_bias() {
        let lock = Lock::new(());
        let try_twice = || {
            let _first = lock.lock(ThreadState::current());
            assert!(crate::host::contained(|| drop(lock.lock(ThreadState::current()))).is_none());
        };
        try_twice();
        thread::scope(|scope| drop(scope.spawn(try_twice)));
        try_twice();
    }

    #[test]
    fn no_update_is_lost_while_the_bias_ends() {
        for _ in 0..50 {
            let lock = Lock::new(0);
            let count = || (0..10_000).for_each(|_| *lock.lock(ThreadState::current()) += 1);
            thread::scope(|scope| {
                scope.spawn(count);
                count();
            });
            assert_eq!(*lock.lock(ThreadState::current()), 20_000);
        }
    }
}

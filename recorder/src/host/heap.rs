//! The recorder's own heap.
//!
//! Allocators and signal handlers read clocks, so the recorder may run while `malloc` holds its lock. A heap apart
//! also leaves the contents and the layout of the program's heap as they would be.

use super::containment::lock_anyway;
use super::interposed::on_load;
use dlmalloc::Dlmalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::{Mutex, TryLockError};

/// The preloaded library makes it its global allocator.
pub struct Heap;

struct SharedArena(UnsafeCell<Mutex<Arena>>);

struct Arena {
    blocks: Dlmalloc,
    /// Whether older blocks may belong to an arena that was given up. Nothing is freed then.
    is_replacement: bool,
}

static ARENA: SharedArena =
    SharedArena(UnsafeCell::new(Mutex::new(Arena { blocks: Dlmalloc::new(), is_replacement: false })));

// SAFETY: the cell is written only in a forked child, which has one thread.
unsafe impl Sync for SharedArena {}

// SAFETY: `dlmalloc` keeps the contract, under the lock.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout.
        unsafe { lock_anyway(&*ARENA.0.get()).blocks.malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from this arena, unless that is a replacement.
        unsafe {
            let mut arena = lock_anyway(&*ARENA.0.get());
            if !arena.is_replacement {
                arena.blocks.free(block, layout.size(), layout.align());
            }
        }
    }
}

/// Holding the lock across `fork` could deadlock with the handlers of other libraries. So a child that finds
/// the lock taken, by a thread that it does not have, starts a new arena.
extern "C" fn after_fork() {
    // SAFETY: the child has no other thread, and this one is not allocating.
    unsafe {
        if matches!((*ARENA.0.get()).try_lock(), Err(TryLockError::WouldBlock)) {
            ARENA.0.get().write(Mutex::new(Arena { blocks: Dlmalloc::new(), is_replacement: true }));
        }
    }
}

on_load!({
    // SAFETY: the handler stays loaded.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) }
});

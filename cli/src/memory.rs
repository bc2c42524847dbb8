//! Tunes the C library's allocator for tables that are built and dropped once for each run.

/// By default glibc hands memory back after each run, and the next one waits for the kernel to supply it again.
#[cfg(target_env = "gnu")]
pub fn keep_freed_pages() {
    const MEBIBYTE: i32 = 1 << 20;
    for (option, mebibytes) in [(libc::M_MMAP_THRESHOLD, 32), (libc::M_TRIM_THRESHOLD, 256), (libc::M_TOP_PAD, 16)] {
        // SAFETY: it only sets a limit, and no other thread has started.
        unsafe { libc::mallopt(option, mebibytes * MEBIBYTE) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn keep_freed_pages() {}

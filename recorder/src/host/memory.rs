//! Reads the program's buffers, which may lie on a device or have been unmapped.

use std::{ptr, slice};

/// The smallest page of any supported machine.
const PAGE_BYTES: usize = 4096;

pub fn are_ends_readable(lowest: usize, highest: usize) -> bool {
    let [low, high] = [lowest, highest].map(|address| address / PAGE_BYTES);
    is_page_readable(low) && (high == low || is_page_readable(high))
}

/// Gives `look` the bytes of one buffer, if they can be read.
pub fn inspect<T>(address: usize, length: usize, look: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let is_readable = length > 0 && are_ends_readable(address, address.checked_add(length - 1)?);
    // SAFETY: a buffer is mapped as a whole or not at all, so its ends tell.
    is_readable.then(|| look(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), length) }))
}

/// The bits of a number of at most eight bytes.
pub fn number(address: usize, length: usize) -> Option<u64> {
    let mut bits = [0; 8];
    let low = bits.get_mut(..length)?;
    inspect(address, length, |bytes| low.copy_from_slice(bytes))?;
    Some(u64::from_le_bytes(bits))
}

/// Has the kernel read the page, since it answers with an error where we would fault. This call
/// reads a signal set before it refuses the bad operation, and no sandbox forbids it.
fn is_page_readable(page: usize) -> bool {
    // SAFETY: the call changes nothing but this thread's `errno`, which is put back.
    unsafe {
        let (errno, before) = (libc::__errno_location(), *libc::__errno_location());
        let failed = libc::syscall(libc::SYS_rt_sigprocmask, -1_i64, page * PAGE_BYTES, 0_usize, 8_usize) != 0;
        errno.replace(before) == libc::EINVAL && failed
    }
}

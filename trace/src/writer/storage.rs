//! The bytes of a file that is being written. They are a shared memory map of it, where the file system has those.
//! Elsewhere they are private memory, and each change is copied to the file.

use crate::format::BLOCKS_START;
use memmap2::{Advice, MmapMut, MmapOptions};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

pub(super) const WORD: usize = 8;
/// Growing a file is costly on a parallel file system, so it grows by this share of its size.
const GROWTH_SHARE: u64 = 8;
const MOST_GROWTH: u64 = 32 << 20;

pub(super) struct Storage {
    file: File,
    preamble: MmapMut,
    pub is_mapped: bool,
    length: u64,
    /// How far it may grow beyond what is asked for.
    pub most_ahead: u64,
}

impl Storage {
    /// The file is empty.
    pub fn new(file: File) -> io::Result<Self> {
        grow(&file, 0, BLOCKS_START as u64)?;
        Self::of(file, BLOCKS_START as u64)
    }

    fn of(file: File, length: u64) -> io::Result<Self> {
        // SAFETY: this writer created the file, and nothing else changes it while it is open.
        let shared = unsafe { MmapOptions::new().len(BLOCKS_START).map_mut(&file) }.ok();
        let is_mapped = shared.is_some();
        let preamble = shared.map_or_else(|| MmapMut::map_anon(BLOCKS_START), Ok)?;
        Ok(Self { file, preamble, is_mapped, length, most_ahead: MOST_GROWTH })
    }

    /// Another handle on the preamble.
    pub fn duplicate(&self) -> io::Result<Self> {
        Self::of(self.file.try_clone()?, self.length)
    }

    /// Reserves the range first: a store to a page that the disk has no room for is a SIGBUS.
    pub fn window(&mut self, start: u64, bytes: usize) -> io::Result<MmapMut> {
        let (needed, length) = (start + bytes as u64, self.length);
        if needed > length {
            let generous = needed.max(length + self.most_ahead.min(length / GROWTH_SHARE));
            self.length = grow(&self.file, length, generous).or_else(|_| grow(&self.file, length, needed))?;
        }
        if !self.is_mapped {
            return MmapMut::map_anon(bytes);
        }
        // SAFETY: as for the preamble.
        let window = unsafe { MmapOptions::new().offset(start).len(bytes).map_mut(&self.file) }?;
        // One call is cheaper than a fault per page. An old kernel refuses, and takes the faults.
        let _ = window.advise(Advice::PopulateWrite);
        Ok(window)
    }

    /// Has the file take bytes that were stored in a window, unless it has them already.
    pub fn publish(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if self.is_mapped { Ok(()) } else { self.file.write_all_at(bytes, offset) }
    }

    /// Stores words of the preamble, in their order. It is async-signal-safe.
    #[inline]
    pub fn set_words<const N: usize>(&self, offset: usize, words: [u64; N]) -> io::Result<()> {
        for (index, word) in words.into_iter().enumerate() {
            self.word(offset + index * WORD).store(word.to_le(), Ordering::Release);
        }
        self.publish(words.map(u64::to_le_bytes).as_flattened(), offset as u64)
    }

    #[inline]
    pub fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset + WORD <= self.preamble.len());
        // SAFETY: the map is writable and holds the word, which is aligned and only used atomically.
        unsafe { AtomicU64::from_ptr(self.preamble.as_ptr().add(offset).cast_mut().cast()) }
    }

    /// From now on its preamble is that of `other`. A signal handler may use it meanwhile.
    pub fn become_alias_of(&self, other: &Self) -> io::Result<()> {
        let (address, file) = (self.preamble.as_ptr().cast_mut().cast(), other.file.as_raw_fd());
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: they replace its own descriptor, and its own map by one of the same length that has been reserved.
        let has_failed = unsafe {
            libc::dup3(file, self.file.as_raw_fd(), libc::O_CLOEXEC) < 0
                || self.is_mapped && libc::mmap(address, BLOCKS_START, access, flags, file, 0) == libc::MAP_FAILED
        };
        if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn truncate(&self, length: u64) -> io::Result<()> {
        self.file.set_len(length)
    }
}

/// Gives the new length.
fn grow(file: &File, from: u64, to: u64) -> io::Result<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // Going past the limit would raise SIGXFSZ, which ends the program.
    if to > limit.rlim_cur {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    loop {
        // SAFETY: the descriptor is open, and the call touches no memory of ours.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), from as libc::off_t, (to - from) as libc::off_t) } {
            0 => return Ok(to),
            libc::EINTR => {}
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
}

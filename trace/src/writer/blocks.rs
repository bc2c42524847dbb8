//! Appends checksummed blocks to a file through a shared memory map.
//!
//! Bytes are copied first and one aligned store then commits them, so the file is valid at
//! whatever instruction the process dies.

use crate::format::{
    BLOCK_BYTES, BLOCKS_START, COUNTED_THREADS, COUNTER_BYTES, COUNTERS_START, Checksum, DEATH_WORD, MAGIC, VERSION,
    seal,
};
use crate::{Death, Repeats};
use memmap2::{Advice, MmapMut, MmapOptions};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

const WORD: usize = 8;
/// Windows double from the first size to the second: small traces stay small, and memory flat.
const FIRST_WINDOW: usize = 16 << 10;
pub const LARGEST_WINDOW: usize = 256 << 10;

pub(crate) struct BlockFile {
    file: File,
    preamble: MmapMut,
    window: MmapMut,
    /// Where `window` starts in the file.
    window_start: u64,
    /// Where the open block starts and ends in `window`.
    block: usize,
    end: usize,
    /// While `end` is below this, a word can be appended without further checks.
    roomy_until: usize,
    checksum: Checksum,
}

impl BlockFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create_new(true).open(path)?;
        let mut preamble = map(&file, 0, BLOCKS_START)?;
        preamble[..8].copy_from_slice(&MAGIC);
        preamble[8..12].copy_from_slice(&VERSION.to_le_bytes());
        preamble[12..16].copy_from_slice(&(!VERSION).to_le_bytes());
        let window_start = BLOCKS_START as u64;
        let window = map(&file, window_start, FIRST_WINDOW)?;
        Ok(Self {
            file,
            preamble,
            window,
            window_start,
            block: 0,
            end: WORD,
            roomy_until: 0,
            checksum: Checksum::EMPTY,
        })
    }

    /// Appends and commits whole items. After an error the file is still valid without them.
    pub fn append(&mut self, items: &[u8]) -> io::Result<()> {
        self.make_room(items.len())?;
        // SAFETY: there is room now.
        unsafe { self.commit(items) };
        Ok(())
    }

    /// As [`append`](Self::append), for at most a word.
    #[inline(always)]
    pub fn append_short<const N: usize>(&mut self, item: [u8; N]) -> io::Result<()> {
        const { assert!(N <= WORD) };
        if self.end >= self.roomy_until {
            self.make_room(WORD)?;
        }
        // SAFETY: there is room for a word.
        unsafe { self.commit(&item) };
        Ok(())
    }

    /// # Safety
    /// `items` fit in the window after `end`.
    #[inline(always)]
    unsafe fn commit(&mut self, items: &[u8]) {
        let (window, start) = (self.window.as_mut_ptr(), self.end);
        self.end += items.len();
        self.checksum = self.checksum.extended(items);
        let head = (self.end - self.block - WORD) as u64 | u64::from(self.checksum.0) << 32;
        // SAFETY: `block` lies before `end`, and every map and block starts at a multiple of 8.
        unsafe {
            window.add(start).copy_from_nonoverlapping(items.as_ptr(), items.len());
            AtomicU64::from_ptr(window.add(self.block).cast()).store(head.to_le(), Ordering::Release);
        }
    }

    #[cold]
    fn make_room(&mut self, bytes: usize) -> io::Result<()> {
        if self.end - self.block >= BLOCK_BYTES {
            self.block = self.end.next_multiple_of(WORD);
            self.end = self.block + WORD;
        }
        // The spare words hold the zeros that tell a reader where an unclosed trace ends.
        if self.end + bytes + 2 * WORD > self.window.len() {
            self.slide_window(bytes + 2 * WORD)?;
        }
        self.roomy_until = (self.block + BLOCK_BYTES).min(self.window.len() - 3 * WORD);
        Ok(())
    }

    #[cold]
    fn slide_window(&mut self, room: usize) -> io::Result<()> {
        let open = self.end - self.block;
        let size = (2 * self.window.len()).min(LARGEST_WINDOW).max(open + room);
        let start = self.window_start + self.block as u64;
        self.window = map(&self.file, start, size)?;
        // One call is cheaper than a fault per page. An old kernel refuses, and takes the faults.
        let _ = self.window.advise(Advice::PopulateWrite);
        (self.window_start, self.block, self.end) = (start, 0, open);
        Ok(())
    }

    /// Keeps a thread's uncommitted repeats on disk. `end` goes last: it makes the others count.
    #[inline]
    pub fn show_repeats(&mut self, thread: usize, repeats: &Repeats) {
        if thread < COUNTED_THREADS {
            let values = [repeats.count, repeats.inside.0, repeats.spinning.0, repeats.end.0];
            for (index, value) in values.into_iter().enumerate() {
                let offset = COUNTERS_START + thread * COUNTER_BYTES + index * WORD;
                word(&self.preamble, offset).store(seal(value).to_le(), Ordering::Release);
            }
        }
    }

    pub fn death_record(&self) -> io::Result<DeathRecord> {
        // SAFETY: as for the first map of the preamble, which reserved it.
        unsafe { MmapOptions::new().len(BLOCKS_START).map_mut(&self.file) }.map(|preamble| DeathRecord { preamble })
    }

    /// For a file with no record to end it: after a full block, an empty one tells a reader that nothing is missing.
    pub fn keep_end_readable(&mut self) -> io::Result<()> {
        self.make_room(0)
    }

    /// Without what is only reserved.
    pub fn bytes(&self) -> u64 {
        self.window_start + self.end as u64
    }

    /// Gives back the space that was reserved and not used.
    pub fn close(self) -> io::Result<()> {
        self.file.set_len(self.bytes())
    }
}

/// The index of the [`Death`] in a trace file. It outlives the writer, and its methods are async-signal-safe.
pub struct DeathRecord {
    preamble: MmapMut,
}

impl DeathRecord {
    /// From now on it lies in this file. A signal handler may use it meanwhile.
    pub(crate) fn move_to(&self, file: &BlockFile) -> io::Result<()> {
        let (address, file) = (self.preamble.as_ptr().cast_mut().cast(), file.file.as_raw_fd());
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: it replaces this record's own map by one of the same length, of a preamble that has been reserved.
        let mapped = unsafe { libc::mmap(address, BLOCKS_START, access, flags, file, 0) };
        if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn get(&self) -> Option<Death> {
        Death::from_word(u64::from_le(word(&self.preamble, DEATH_WORD).load(Ordering::Acquire))).flatten()
    }

    pub fn set(&self, death: Option<Death>) {
        word(&self.preamble, DEATH_WORD).store(Death::to_word(death).to_le(), Ordering::Release);
    }
}

/// Reserves the range first: a store to a page that the disk has no room for is a SIGBUS.
fn map(file: &File, start: u64, length: usize) -> io::Result<MmapMut> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // Going past the limit would raise SIGXFSZ, which ends the program.
    if start + length as u64 > limit.rlim_cur {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    loop {
        // SAFETY: the descriptor is open, and the call touches no memory of ours.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), start as libc::off_t, length as libc::off_t) } {
            0 => break,
            libc::EINTR => {}
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
    // SAFETY: this writer created the file, and nothing else changes it while it is open.
    unsafe { MmapOptions::new().offset(start).len(length).map_mut(file) }
}

#[inline]
fn word(preamble: &MmapMut, offset: usize) -> &AtomicU64 {
    assert!(offset + WORD <= preamble.len());
    // SAFETY: the map is writable and holds the word, which is aligned and only used atomically.
    unsafe { AtomicU64::from_ptr(preamble.as_ptr().add(offset).cast_mut().cast()) }
}

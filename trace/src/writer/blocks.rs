//! Appends checksummed blocks to a file.
//!
//! Bytes are copied first and one aligned store then commits them, so the file is valid at
//! whatever instruction the process dies.

use super::storage::{Storage, WORD};
use crate::format::{
    BLOCK_BYTES, BLOCKS_START, COUNTED_THREADS, COUNTER_BYTES, COUNTERS_START, Checksum, DEATH_WORD, LARGEST_WINDOW,
    MAGIC, VERSION, WINDOW_WORD, seal,
};
use crate::{Death, Nanos, Repeats};
use memmap2::MmapMut;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

/// Windows double from this size to the largest: small traces stay small, and memory flat.
const FIRST_WINDOW: usize = 16 << 10;
/// Without a map, a loop of polls is shown at these intervals.
const SHOWING_INTERVAL: Nanos = Nanos(10_000_000);

pub(crate) struct BlockFile {
    storage: Storage,
    window: MmapMut,
    /// Where `window` starts in the file.
    window_start: u64,
    /// Where the open block starts and ends in `window`.
    block: usize,
    end: usize,
    /// While `end` is below this, a word can be appended without further checks.
    roomy_until: usize,
    checksum: Checksum,
    next_showing: Nanos,
}

impl BlockFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create_new(true).open(path)?;
        // An empty file would pass for a rank that was recorded.
        Self::begin(file).inspect_err(|_| _ = fs::remove_file(path))
    }

    fn begin(file: File) -> io::Result<Self> {
        let (mut storage, window_start) = (Storage::new(file)?, BLOCKS_START as u64);
        storage.set_words(0, [u64::from_le_bytes(MAGIC), u64::from(VERSION) | u64::from(!VERSION) << 32])?;
        let (window, checksum) = (storage.window(window_start, FIRST_WINDOW)?, Checksum::EMPTY);
        Ok(Self {
            storage,
            window,
            window_start,
            block: 0,
            end: WORD,
            roomy_until: 0,
            checksum,
            next_showing: Nanos(0),
        })
    }

    /// From now on, no more than a window is reserved beyond the end.
    pub fn reserve_little(&mut self) {
        self.storage.most_ahead = 0;
    }

    /// Appends and commits whole items. After an error the file is still valid without them.
    #[inline(never)]
    pub fn append(&mut self, items: &[u8]) -> io::Result<()> {
        if self.end >= self.roomy_until || items.len() > WORD {
            self.make_room(items.len())?;
        }
        let start = self.end;
        self.window[start..start + items.len()].copy_from_slice(items);
        self.commit(items.len(), self.checksum.extended(items));
        self.storage.publish(items, self.window_start + start as u64)?;
        self.storage.publish(&self.window[self.block..self.block + WORD], self.window_start + self.block as u64)
    }

    /// As [`append`](Self::append), for the `length` low bytes of a word whose others are zero.
    #[inline(always)]
    pub fn append_word(&mut self, word: u64, length: usize) -> io::Result<()> {
        if self.end >= self.roomy_until {
            return self.append(&word.to_le_bytes()[..length]);
        }
        // SAFETY: there is room for a word.
        unsafe { self.window.as_mut_ptr().add(self.end).cast::<u64>().write_unaligned(word.to_le()) };
        self.commit(length, (0..length).fold(self.checksum, |sum, byte| sum.extended(&[(word >> (8 * byte)) as u8])));
        Ok(())
    }

    #[inline(always)]
    fn commit(&mut self, bytes: usize, checksum: Checksum) {
        (self.end, self.checksum) = (self.end + bytes, checksum);
        let head = (self.end - self.block - WORD) as u64 | u64::from(checksum.0) << 32;
        // SAFETY: `block` lies before `end` in the window, and every window and block starts at a multiple of 8.
        unsafe { AtomicU64::from_ptr(self.window.as_mut_ptr().add(self.block).cast()) }
            .store(head.to_le(), Ordering::Release);
    }

    fn make_room(&mut self, bytes: usize) -> io::Result<()> {
        if self.end - self.block >= BLOCK_BYTES {
            self.block = self.end.next_multiple_of(WORD);
            self.end = self.block + WORD;
        }
        // The spare words hold the zeros that tell a reader where an unclosed trace ends.
        if self.end + bytes + 2 * WORD > self.window.len() {
            self.slide_window(bytes + 2 * WORD)?;
        }
        if self.storage.is_mapped {
            self.roomy_until = (self.block + BLOCK_BYTES).min(self.window.len() - 3 * WORD);
        }
        Ok(())
    }

    #[cold]
    fn slide_window(&mut self, room: usize) -> io::Result<()> {
        let open = self.end - self.block;
        let size = (2 * self.window.len()).min(LARGEST_WINDOW).max(open + room);
        let start = self.window_start + self.block as u64;
        self.window = self.storage.window(start, size)?;
        (self.window_start, self.block, self.end) = (start, 0, open);
        self.storage.set_words(WINDOW_WORD, [seal(start)])
    }

    /// Keeps a thread's uncommitted repeats on disk. `end` goes last: it makes the others count.
    #[inline]
    pub fn show_repeats(&mut self, thread: usize, repeats: &Repeats) {
        if thread < COUNTED_THREADS && (self.storage.is_mapped || repeats.end >= self.next_showing) {
            let values = [repeats.count, repeats.inside.0, repeats.spinning.0, repeats.end.0];
            // If it fails, so will the next record, and that is reported.
            _ = self.storage.set_words(COUNTERS_START + thread * COUNTER_BYTES, values.map(seal));
            self.next_showing = Nanos(repeats.end.0.saturating_add(SHOWING_INTERVAL.0));
        }
    }

    pub fn death_record(&self) -> io::Result<DeathRecord> {
        self.storage.duplicate().map(DeathRecord)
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
        self.storage.truncate(self.bytes())
    }
}

/// The place of the [`Death`] in a trace file. It outlives the writer, and its methods are async-signal-safe.
pub struct DeathRecord(Storage);

impl DeathRecord {
    /// From now on it lies in this file.
    pub(crate) fn move_to(&self, file: &BlockFile) -> io::Result<()> {
        self.0.become_alias_of(&file.storage)
    }

    pub fn get(&self) -> Option<Death> {
        Death::from_word(u64::from_le(self.0.word(DEATH_WORD).load(Ordering::Acquire))).flatten()
    }

    pub fn set(&self, death: Option<Death>) {
        // A process that is dying can tell nobody.
        _ = self.0.set_words(DEATH_WORD, [Death::to_word(death)]);
    }
}

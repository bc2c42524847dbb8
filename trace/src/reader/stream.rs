//! Reads a trace a little at a time, so that memory need not follow its length.

use super::blocks::Blocks;
use super::decoder::Decoder;
use super::preamble::{ReadError, conclude, known_version};
use crate::format::{BLOCKS_START, earlier_file};
use crate::{DamageCause, Place, Trace};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const CHUNK_BYTES: usize = 32 << 10;

/// It keeps no file open, since a job may have more ranks than a process has descriptors.
pub struct TraceStream {
    /// The files that are left, the one in hand last.
    files: Vec<PathBuf>,
    version: u32,
    blocks: Blocks,
    decoder: Decoder,
}

impl TraceStream {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let version = known_version(path, &read_at(path, 0, BLOCKS_START)?)?;
        let files = [path.to_owned()].into_iter().chain(Some(earlier_file(path)).filter(|it| it.exists())).collect();
        Ok(Self { files, version, blocks: Blocks::of(version), decoder: Decoder::new(version, 0) })
    }

    /// Shows each part of a trace to `look`, and gives all its definitions and its ending.
    pub fn skim(path: &Path, mut look: impl FnMut(&Trace)) -> Result<Trace, ReadError> {
        const EVENTS_IN_HAND: usize = 1 << 17;
        let mut stream = Self::open(path)?;
        while stream.advance()? {
            if stream.buffered().events.len() > EVENTS_IN_HAND {
                look(stream.buffered());
                let end = stream.buffered().end();
                stream.discard(Place { events: end.events - 1, ..end });
            }
        }
        look(stream.buffered());
        Ok(stream.decoder.into_trace())
    }

    /// Decodes some more, and tells whether there was any. Once all has been read, the trace has its ending.
    pub fn advance(&mut self) -> Result<bool, ReadError> {
        let Some(path) = self.files.last() else { return Ok(false) };
        let mut length = CHUNK_BYTES;
        let result = loop {
            let start = self.blocks.offset();
            let bytes = read_at(path, start, length)?;
            match self.blocks.decode(&bytes, start, |items| self.decoder.decode(items)) {
                Err(damage) if damage.cause == DamageCause::CutShort && bytes.len() == length => length *= 4,
                result => break result,
            }
            if self.blocks.offset() > start {
                return Ok(true);
            }
        };
        if self.files.len() > 1 && result.is_ok() {
            self.decoder.go_on_in_next_file();
            self.blocks = Blocks::of(self.version);
            self.files.pop();
        } else {
            conclude(path, &read_at(path, 0, BLOCKS_START)?, result, &mut self.decoder)?;
            self.files.clear();
        }
        Ok(true)
    }

    /// What has been decoded and not discarded. Only its events and marks are in order yet.
    pub fn buffered(&self) -> &Trace {
        self.decoder.trace()
    }

    /// Forgets what comes before this place.
    pub fn discard(&mut self, before: Place) {
        self.decoder.discard(before);
    }

    pub(super) fn into_trace(mut self) -> Result<Trace, ReadError> {
        while self.advance()? {}
        Ok(self.decoder.into_trace())
    }
}

fn read_at(path: &Path, start: usize, length: usize) -> Result<Vec<u8>, ReadError> {
    let read = || {
        let (mut file, mut bytes) = (File::open(path)?, Vec::with_capacity(length));
        file.seek(SeekFrom::Start(start as u64))?;
        file.take(length as u64).read_to_end(&mut bytes)?;
        io::Result::Ok(bytes)
    };
    read().map_err(|cause| ReadError::Io { path: path.to_owned(), cause })
}

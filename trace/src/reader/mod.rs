//! Reads whole files.

mod blocks;
mod decoder;
mod inputs;
mod preamble;
mod strands;
mod stream;
mod symbols;

pub use preamble::ReadError;
pub use stream::TraceStream;

use crate::format::{BLOCKS_START, LARGEST_WINDOW, earlier_file};
use crate::{Header, Inputs, Trace};
use blocks::{Blocks, u32_at};
use decoder::Decoder;
use preamble::{blocks_start, conclude, known_version, version, window_start};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

/// Reads a trace up to its end, or up to the first damage.
pub fn read(path: &Path) -> Result<Trace, ReadError> {
    if earlier_file(path).exists() {
        return TraceStream::open(path)?.into_trace();
    }
    let bytes = fs::read(path).map_err(|cause| ReadError::Io { path: path.to_owned(), cause })?;
    parse(path, &bytes)
}

pub fn read_header(path: &Path) -> Result<Header, ReadError> {
    Ok(read_beginning(path)?.header)
}

/// Reads no more of a trace than its first block needs. That tells its header and its death.
pub fn read_beginning(path: &Path) -> Result<Trace, ReadError> {
    let unreadable = |cause| ReadError::Io { path: path.to_owned(), cause };
    let mut file = File::open(path).map_err(unreadable)?.take(BLOCKS_START as u64 + 8);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    file.set_limit(version(&bytes).ok().and_then(|found| u32_at(&bytes, blocks_start(found))).unwrap_or(0).into());
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    parse(path, &bytes)
}

/// The part of a trace in which its writer appends, with its offset. Any new record changes one of the two.
pub fn read_window(path: &Path) -> io::Result<(u64, Vec<u8>)> {
    let (mut file, mut preamble, mut bytes) = (File::open(path)?, [0; BLOCKS_START], Vec::new());
    file.read_exact(&mut preamble)?;
    let start = window_start(&preamble).unwrap_or(0).max(BLOCKS_START as u64);
    file.seek(SeekFrom::Start(start))?;
    file.take(LARGEST_WINDOW as u64).read_to_end(&mut bytes)?;
    Ok((start, bytes))
}

/// As [`read`], for the contents of the file at `path`.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Trace, ReadError> {
    let found = known_version(path, bytes)?;
    let mut decoder = Decoder::new(found, bytes.len());
    let result = Blocks::of(found).decode(bytes, 0, |items| decoder.decode(items));
    conclude(path, bytes, result, &mut decoder)?;
    Ok(decoder.into_trace())
}

/// Reads one file of a run's [`INPUTS_FOLDER`](crate::INPUTS_FOLDER).
pub fn read_inputs(path: &Path) -> Result<Inputs, ReadError> {
    let bytes = fs::read(path).map_err(|cause| ReadError::Io { path: path.to_owned(), cause })?;
    let (mut blocks, mut inputs) = (Blocks::of(known_version(path, &bytes)?), Inputs::default());
    let result = blocks.decode(&bytes, 0, |items| inputs::decode(items, &mut inputs).map(|()| false));
    result.map(|()| inputs).map_err(|damage| ReadError::Damaged { path: path.to_owned(), damage })
}

//! Checks what a trace file holds before its blocks.

use super::blocks::{Blocks, u32_at};
use super::decoder::Decoder;
use crate::format::{COUNTER_BYTES, COUNTERS_START, DEATH_WORD, MAGIC, VERSION, WINDOW_WORD, unseal};
use crate::{Damage, DamageCause, Death, Ending, Nanos, Repeats};
use std::io;
use std::path::{Path, PathBuf};

/// Nothing of the file can be used.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} has trace format {found}, but this racetrace reads up to format {VERSION}; upgrade racetrace", path.display())]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("{} is {damage}", path.display())]
    Damaged { path: PathBuf, damage: Damage },
}

/// Takes in the preamble, after the blocks have given `result`.
pub(super) fn conclude(
    path: &Path,
    preamble: &[u8],
    result: Result<(), Damage>,
    decoder: &mut Decoder,
) -> Result<(), ReadError> {
    let found = known_version(path, preamble)?;
    let death = decode_death(preamble, found);
    let result = result.and_then(|()| decode_counters(preamble, decoder)).and(death.clone().map(drop));
    let has_window = found == 1 || window_start(preamble).is_some();
    let result =
        result.and(has_window.then_some(()).ok_or(Damage { offset: WINDOW_WORD, cause: DamageCause::Checksum }));
    let ending = match &result {
        Ok(()) if decoder.is_closed() => Ending::Closed,
        Ok(()) => Ending::Open,
        Err(damage) => Ending::Damaged(damage.clone()),
    };
    let no_header = Damage { offset: blocks_start(found), cause: DamageCause::CutShort };
    let damaged = || ReadError::Damaged { path: path.to_owned(), damage: result.err().unwrap_or(no_header) };
    decoder.end(ending, death.unwrap_or_default()).ok_or_else(damaged)
}

pub(super) fn known_version(path: &Path, bytes: &[u8]) -> Result<u32, ReadError> {
    match version(bytes) {
        Ok(found) if found > VERSION => Err(ReadError::NewerFormat { path: path.to_owned(), found }),
        found => found.map_err(|damage| ReadError::Damaged { path: path.to_owned(), damage }),
    }
}

pub(super) fn version(bytes: &[u8]) -> Result<u32, Damage> {
    if !bytes.iter().zip(MAGIC).all(|(&found, expected)| found == expected) {
        return Err(Damage { offset: 0, cause: DamageCause::NotATrace });
    }
    match (u32_at(bytes, 8), u32_at(bytes, 12)) {
        (Some(version), Some(complement)) if version == !complement => Ok(version),
        (Some(_), Some(_)) => Err(Damage { offset: 8, cause: DamageCause::Checksum }),
        _ => Err(Damage { offset: bytes.len(), cause: DamageCause::CutShort }),
    }
}

pub(super) fn blocks_start(version: u32) -> usize {
    Blocks::of(version).offset()
}

pub(super) fn window_start(preamble: &[u8]) -> Option<u64> {
    unseal(u64::from_le_bytes(*preamble.get(WINDOW_WORD..)?.first_chunk()?))
}

fn decode_death(bytes: &[u8], version: u32) -> Result<Option<Death>, Damage> {
    let word = bytes.get(DEATH_WORD..blocks_start(version)).and_then(<[u8]>::first_chunk);
    let Some(&word) = word else { return Ok(None) };
    Death::from_word(u64::from_le_bytes(word)).ok_or(Damage { offset: DEATH_WORD, cause: DamageCause::Checksum })
}

fn decode_counters(bytes: &[u8], decoder: &mut Decoder) -> Result<(), Damage> {
    let (counters, _) = bytes[COUNTERS_START..DEATH_WORD].as_chunks::<COUNTER_BYTES>();
    for (thread, counter) in counters.iter().enumerate() {
        let damage = Damage { offset: COUNTERS_START + thread * COUNTER_BYTES, cause: DamageCause::Checksum };
        let word = |place: usize| unseal(u64::from_le_bytes(counter.as_chunks().0[place])).ok_or(damage.clone());
        let repeats =
            Repeats { count: word(0)?, inside: Nanos(word(1)?), spinning: Nanos(word(2)?), end: Nanos(word(3)?) };
        decoder.add_uncommitted(thread, repeats);
    }
    Ok(())
}

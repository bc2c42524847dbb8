//! The source text around a line.

use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::time::SystemTime;

const LINES_EACH_SIDE: u32 = 2;
const MOST_CHARACTERS_PER_LINE: usize = 240;
const MOST_BYTES_READ: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub first_line: u32,
    pub lines: Vec<String>,
}

impl Excerpt {
    /// `None` if the file changed after `numbered`, the time for which the line's number holds.
    pub(super) fn read(file: &str, line: u32, numbered: SystemTime) -> Option<Self> {
        let metadata = fs::metadata(file).ok()?;
        if !metadata.is_file() || metadata.modified().ok()? > numbered {
            return None;
        }
        let first_line = line.saturating_sub(LINES_EACH_SIDE).max(1);
        let lines_before = line.checked_sub(first_line)? as usize;
        let lines: Vec<String> = BufReader::new(File::open(file).ok()?.take(MOST_BYTES_READ))
            .split(b'\n')
            .map_while(Result::ok)
            .skip(first_line as usize - 1)
            .take(lines_before + 1 + LINES_EACH_SIDE as usize)
            .map(|bytes| String::from_utf8_lossy(&bytes).trim_end().chars().take(MOST_CHARACTERS_PER_LINE).collect())
            .collect();
        (lines.len() > lines_before).then_some(Self { first_line, lines })
    }
}

//! A file whose sections have a part for each lane. A run in segments gives a little of every part at a time.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

/// A section, and a lane in it.
type Part = (usize, usize);

#[derive(Default)]
pub struct Spool {
    file: Option<BufWriter<File>>,
    length: u64,
    /// In the order of writing, each with where it starts in the file.
    chunks: Vec<(Part, u64)>,
}

pub enum Sections<'a> {
    /// The parts must come in order.
    Direct(&'a mut dyn Write),
    Spooled(&'a mut Spool),
}

impl Sections<'_> {
    /// Where to write more of one part.
    pub fn at(&mut self, section: usize, lane: usize) -> &mut dyn Write {
        match self {
            Self::Direct(out) => out,
            Self::Spooled(spool) => {
                spool.chunks.push(((section, lane), spool.length));
                spool
            }
        }
    }
}

impl Spool {
    pub fn copy_in_order(self, out: &mut dyn Write) -> io::Result<()> {
        let Some(file) = self.file else { return Ok(()) };
        let mut file = file.into_inner().map_err(|error| in_temporary_folder(error.into_error()))?;
        let ends = self.chunks.iter().skip(1).map(|&(_, start)| start).chain([self.length]);
        let mut chunks = Vec::from_iter(self.chunks.iter().copied().zip(ends));
        chunks.sort_unstable();
        chunks.into_iter().try_for_each(|((_, start), end)| {
            file.seek(SeekFrom::Start(start))?;
            io::copy(&mut Read::by_ref(&mut file).take(end - start), out).map(drop)
        })
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::new(tempfile::tempfile().map_err(in_temporary_folder)?)),
        };
        file.write(bytes).inspect(|&written| self.length += written as u64).map_err(in_temporary_folder)
    }

    /// Nothing reads the file before [`Spool::copy_in_order`].
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn in_temporary_folder(cause: io::Error) -> io::Error {
    io::Error::other(format!("cannot write in {}, which TMPDIR can change: {cause}", std::env::temp_dir().display()))
}

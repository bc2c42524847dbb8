//! What one run wrote, stream by stream. Text is mapped from its file and never held in memory.

use super::tokens::tokens;
use crate::Error;
use crate::store::{Results, RunFolder, STDERR, STDOUT, digest_of};
use memmap2::{Mmap, MmapOptions};
use racetrace_trace::Rank;
use racetrace_trace::plan::Plan;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::ErrorKind;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "kebab-case")]
pub enum StreamName {
    /// `stdout` or `stderr`, with the lines of all ranks as the launcher passed them on.
    Standard(String),
    /// The same of one rank, in a control that keeps them apart.
    #[display("rank {_0}'s {_1}")]
    OfRank(Rank, String),
    /// The names of the result files, a line each.
    #[display("the list of files")]
    FileNames,
    File(String),
}

pub struct RunOutput {
    pub(super) streams: Vec<Stream>,
    folder: RunFolder,
    /// Those of the names to be ignored that name something which the run wrote.
    left_out: BTreeSet<String>,
    identity: OnceLock<Identity>,
    /// Whether the ranks wrote to streams of their own.
    pub(super) is_split: bool,
}

pub(super) struct Stream {
    pub name: StreamName,
    pub digest: u64,
    /// Whether it is a file to which several processes appended.
    pub is_shared: bool,
    source: TextSource,
}

enum TextSource {
    /// Only the digest is known.
    None,
    File(PathBuf),
    Memory(Vec<u8>),
}

pub(super) enum Contents<'a> {
    Mapped(Mmap),
    Borrowed(&'a [u8]),
}

/// What a run may print that only says where it ran.
#[derive(Clone, Default)]
pub(super) struct Identity {
    /// With the ids of its batch jobs and their steps.
    pub process_ids: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
}

impl StreamName {
    pub fn is_result(&self) -> bool {
        matches!(self, Self::FileNames | Self::File(_))
    }

    /// `files` names all of them, and a folder those beneath it.
    pub fn is_named(&self, name: &str) -> bool {
        match self {
            Self::Standard(own) | Self::OfRank(_, own) => own == name,
            Self::FileNames => name == "files",
            Self::File(path) => name == "files" || Path::new(path).starts_with(name.trim_start_matches("./")),
        }
    }

    /// Streams with one key share their rules: those of all ranks, and files whose names differ only in numbers.
    pub(super) fn key(&self) -> String {
        match self {
            Self::Standard(name) | Self::OfRank(_, name) => name.clone(),
            Self::FileNames => "file names".to_owned(),
            Self::File(name) => {
                let parts = tokens(name).into_iter().map(|token| if token.is_number { "#" } else { token.text });
                String::from_iter(["file "].into_iter().chain(parts))
            }
        }
    }
}

impl RunOutput {
    pub fn of(folder: &RunFolder) -> Result<Self, Error> {
        Self::ignoring(folder, &[])
    }

    /// Without the streams that these names [name](StreamName::is_named).
    pub fn ignoring(folder: &RunFolder, ignored: &[String]) -> Result<Self, Error> {
        let (mut streams, mut left_out) = (Vec::new(), BTreeSet::new());
        let mut counts = |stream: &StreamName| {
            let names = ignored.iter().filter(|name| stream.is_named(name));
            left_out.extend(names.clone().cloned());
            names.count() == 0
        };
        for name in [STDOUT, STDERR] {
            streams.push(Stream::in_file(StreamName::Standard(name.to_owned()), folder.path.join(name))?);
        }
        let own = |trace, name| Plan::output_path(&folder.path, trace, name);
        let is_split = folder.traces.first().is_some_and(|trace| own(trace, STDOUT).exists());
        for (trace, name) in folder.traces.iter().flat_map(|it| [(it, STDOUT), (it, STDERR)]).filter(|_| is_split) {
            streams.push(Stream::in_file(StreamName::OfRank(trace.rank, name.to_owned()), own(trace, name))?);
        }
        if folder.manifest.as_ref().is_ok_and(|manifest| manifest.records_inputs()) {
            let mut files = Results::read(&folder.path)?.files;
            files.retain(|name, _| counts(&StreamName::File(name.clone())));
            let names = Vec::from_iter(files.keys().flat_map(|name| name.bytes().chain([b'\n'])));
            streams.push(Stream {
                name: StreamName::FileNames,
                digest: digest_of(&names),
                is_shared: false,
                source: TextSource::Memory(names),
            });
            for (name, file) in files {
                let copy = file.copy.map(|copy| folder.path.join(copy)).filter(|copy| copy.is_file());
                let source = copy.map_or(TextSource::None, TextSource::File);
                streams.push(Stream {
                    name: StreamName::File(name),
                    digest: file.digest,
                    is_shared: file.is_shared,
                    source,
                });
            }
        }
        streams.retain(|stream| counts(&stream.name));
        Ok(Self { streams, folder: folder.clone(), left_out, identity: OnceLock::new(), is_split })
    }

    pub fn left_out(&self) -> &BTreeSet<String> {
        &self.left_out
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.streams
            .iter()
            .filter_map(|it| if let StreamName::File(name) = &it.name { Some(name.as_str()) } else { None })
    }

    pub fn is_split(&self) -> bool {
        self.is_split
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    /// Whether the two wrote the very same bytes.
    pub fn equals(&self, other: &Self) -> bool {
        self.pairs(other).iter().all(|[own, theirs]| own.digest == theirs.digest)
    }

    /// Gives streams the digests of others that controls have shown them to equal.
    pub fn adopt(&mut self, equivalents: &BTreeMap<u64, u64>) {
        self.streams.iter_mut().for_each(|it| it.digest = equivalents.get(&it.digest).copied().unwrap_or(it.digest));
    }

    /// The streams that both have. A file whose name has a date or a process id in it is paired with its like.
    pub(super) fn pairs<'a>(&'a self, other: &'a Self) -> Vec<[&'a Stream; 2]> {
        let (mut pairs, mut left) = (Vec::new(), [self, other].map(|output| Vec::from_iter(&output.streams)));
        type Key = fn(&Stream) -> (StreamName, u64);
        let keys: [Key; 3] = [
            |it| (it.name.clone(), 0),
            |it| (StreamName::File(it.name.key()), it.digest),
            |it| (StreamName::File(it.name.key()), 0),
        ];
        for key in keys {
            let mut theirs: BTreeMap<_, Vec<&Stream>> = BTreeMap::new();
            left[1].drain(..).rev().for_each(|stream| theirs.entry(key(stream)).or_default().push(stream));
            let mut pair = |own: &'a Stream| theirs.get_mut(&key(own))?.pop().map(|like| pairs.push([own, like]));
            left[0].retain(|&own| pair(own).is_none());
            left[1].extend(theirs.into_values().flat_map(|streams| streams.into_iter().rev()));
            left.iter_mut().for_each(|side| side.retain(|it| matches!(it.name, StreamName::File(_))));
        }
        pairs
    }

    pub(super) fn identity(&self) -> &Identity {
        self.identity.get().unwrap_or_else(|| {
            let headers = self.folder.headers();
            let command = self.folder.manifest.as_ref().ok().and_then(|manifest| manifest.process_id);
            let names = headers.iter().flat_map(|it| [it.host.as_str(), it.host.split('.').next().unwrap_or_default()]);
            let hosts = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
            let jobs = headers.iter().flat_map(|it| [it.batch_job.as_str(), it.batch_job_without_step()]);
            let processes = headers.iter().map(|header| header.process_id).chain(command).map(|id| id.to_string());
            let process_ids = processes.chain(jobs.filter(|id| !id.is_empty()).map(str::to_owned)).collect();
            self.identity.get_or_init(|| Identity { process_ids, hosts })
        })
    }
}

impl Stream {
    fn in_file(name: StreamName, path: PathBuf) -> Result<Self, Error> {
        Ok(Self { name, digest: digest_of(&map(&path)?), is_shared: false, source: TextSource::File(path) })
    }

    /// `None` if only its digest is known.
    pub fn text(&self) -> Result<Option<Contents<'_>>, Error> {
        match &self.source {
            TextSource::None => Ok(None),
            TextSource::File(path) => map(path).map(Some),
            TextSource::Memory(text) => Ok(Some(Contents::Borrowed(text))),
        }
    }
}

/// A stream that was never opened is empty. The map is private, since some file systems have no shared ones.
fn map(path: &Path) -> Result<Contents<'static>, Error> {
    // SAFETY: nothing writes to the files of a run that has ended.
    match File::open(path).and_then(|file| unsafe { MmapOptions::new().map_copy_read_only(&file) }) {
        Ok(map) => Ok(Contents::Mapped(map)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Contents::Borrowed(&[])),
        Err(cause) => Err(Error::Io { path: path.to_owned(), cause }),
    }
}

impl Deref for Contents<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Borrowed(text) => text,
        }
    }
}

//! Frees or changes what surrounds the program, one thing at a time: threads, addresses, the heap, and earlier files.

use super::culprits;
use super::explainer::Explainer;
use super::explanation::{Cause, CauseKind, Change};
use crate::Error;
use crate::experiment::replay::plan_whole;
use crate::experiment::trial::{Conditions, Launcher, Trial};
use crate::store::Results;
use crate::symbols::Stack;
use racetrace_trace::InputKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What is left to chance may come out as before, so it gets several tries.
const THREAD_TRIES: usize = 3;
const ADDRESS_TRIES: usize = 2;
/// As a number of any type it is far from zero.
const HEAP_BYTE: u8 = 0x5a;
const MOST_FILES: usize = 3;

/// A file that the runs write, and where its earlier contents are if it existed.
type EarlierFile = (PathBuf, Option<PathBuf>);

impl<L: Launcher> Explainer<'_, L> {
    pub(super) fn try_surroundings(&mut self, base: &mut Trial) -> Result<(), L::Error> {
        let held = self.replayer.conditions.clone();
        let threads = self.uses_of(InputKind::Thread, CauseKind::Threads);
        if threads.is_empty() {
            self.note(CauseKind::Threads, Vec::new());
        } else if held.has_serial_threads {
            self.try_threads(base, &Conditions { has_serial_threads: false, ..held.clone() }, threads)?;
        }
        if held.has_fixed_addresses {
            let change =
                self.first_change(base, &Conditions { has_fixed_addresses: false, ..held.clone() }, ADDRESS_TRIES)?;
            self.note_change(Cause::new(CauseKind::Addresses), change);
        }
        if held.heap_byte.is_some() {
            let change = self.first_change(base, &Conditions { heap_byte: Some(HEAP_BYTE), ..held.clone() }, 1)?;
            self.note_change(Cause::new(CauseKind::Uninitialised), change);
        }
        self.try_files(base, &held)
    }

    /// Several threads may give another result than one does, and still the same every time. So two such runs are compared.
    fn try_threads(&mut self, base: &Trial, free: &Conditions, mut uses: Vec<Cause>) -> Result<(), L::Error> {
        self.study_timings(base)?;
        let held = std::mem::replace(&mut self.replayer.conditions, free.clone());
        let mut threaded = self.replayer.repeat(base)?;
        // Threads that share a line take each other's readings there, which would show as their own doing.
        let may_swap_causes = self.found.causes.iter().any(|cause| self.is_read_in_threads(&threaded, cause));
        let change = self.first_change(&mut threaded, free, THREAD_TRIES - 1)?;
        self.replayer.conditions = held;
        if change.is_some() && may_swap_causes {
            self.found.suspects.push(Cause::new(CauseKind::Threads));
            return Ok(());
        }
        // A pool of threads starts at its first use, which need not be the one to blame.
        let cause = uses.pop().filter(|_| uses.is_empty()).unwrap_or(Cause::new(CauseKind::Threads));
        self.note_change(cause, change);
        Ok(())
    }

    /// A thread's stack does not start where those of the calls that start threads do.
    fn is_read_in_threads(&self, trial: &Trial, cause: &Cause) -> bool {
        let starts = trial.inputs.sites().filter(|(_, site)| site.kind == InputKind::Thread);
        let roots = Vec::from_iter(starts.map(|(inputs, site)| Stack::of_input(inputs, site).frames.last().cloned()));
        let mut stacks = trial.inputs.sites().map(|(inputs, site)| Stack::of_input(inputs, site));
        matches!(cause.kind, CauseKind::Clock | CauseKind::Random)
            && stacks.any(|it| {
                !roots.contains(&it.frames.last().cloned()) && Some(&self.symbols.place(&it)) == cause.place()
            })
    }

    fn try_files(&mut self, base: &mut Trial, held: &Conditions) -> Result<(), L::Error> {
        let mut files = self.earlier_files()?;
        if !files.is_empty() && !self.abilities.files {
            self.found.suspects.push(Cause::new(CauseKind::Files));
            return Ok(());
        }
        files.sort_by_cached_key(|(path, _)| self.reader_of(path).is_none());
        let test = |range: std::ops::Range<usize>| {
            self.first_change(base, &Conditions { earlier_files: files[range].to_vec(), ..held.clone() }, 1)
        };
        let culprits = culprits::find(files.len(), MOST_FILES, test)?;
        let directory = &base.manifest.working_directory;
        let cause = |(file, change): (usize, Change)| {
            let path = &files[file].0;
            let reader = self.reader_of(path).map(|stack| Cause::at(CauseKind::Files, &stack, self.symbols));
            let file = Some(path.strip_prefix(directory).unwrap_or(path).display().to_string());
            Cause {
                file,
                change: Some(change),
                is_joint: culprits.are_joint,
                ..reader.unwrap_or(Cause::new(CauseKind::Files))
            }
        };
        let causes = culprits.found.into_iter().map(cause).collect();
        self.note(CauseKind::Files, causes);
        Ok(())
    }

    /// The files that the first run made, and those that it left otherwise than the recording did.
    fn earlier_files(&self) -> Result<Vec<EarlierFile>, Error> {
        let (first, last) = (Results::read(&self.first.path)?.files, Results::read(&self.recording.folder.path)?.files);
        let directory = self.recording.folder.manifest.as_ref().map_or(Path::new(""), |it| &it.working_directory);
        let earlier = first.into_iter().filter_map(|(name, file)| {
            let has_changed = last.get(&name).is_some_and(|later| later.digest != file.digest) && !file.is_appended;
            let copy =
                file.copy.filter(|_| has_changed).and_then(|copy| std::path::absolute(self.first.path.join(copy)).ok());
            if file.is_new { Some((directory.join(name), None)) } else { Some((directory.join(name), Some(copy?))) }
        });
        Ok(earlier.filter(|(path, _)| path.is_file()).collect())
    }

    fn reader_of(&self, path: &Path) -> Option<Stack> {
        let mut readers = self.inputs.sites().filter(|(_, site)| site.kind == InputKind::File);
        let reads = |paths: &[u8]| paths.split(|&byte| byte == 0).any(|own| own == path.as_os_str().as_bytes());
        readers.find(|(_, site)| reads(&site.readings.bytes)).map(|(inputs, site)| Stack::of_input(inputs, site))
    }

    fn first_change(
        &mut self,
        base: &mut Trial,
        conditions: &Conditions,
        tries: usize,
    ) -> Result<Option<Change>, L::Error> {
        let make = |own: &Self, base: &Trial| {
            own.replayer
                .run(conditions, &base.inputs, false, |policy, folder| plan_whole(&base.analyzed.run, policy, folder))
        };
        (0..tries).find_map(|_| self.change(base, true, make).transpose()).transpose()
    }

    fn note_change(&mut self, cause: Cause, change: Option<Change>) {
        self.note(cause.kind, Vec::from_iter(change.map(|change| Cause { change: Some(change), ..cause })));
    }
}

//! What is known so far about addresses and lines, from stored runs and from files on this machine.

use super::debug_file::{DebugFile, DebugFolders};
use super::helpers::{self, Frame};
use super::plumbing::{is_plumbing_module, users_frames};
use super::resolver::Resolver;
use super::stack::Module;
use super::stored::Stored;
use super::{CallPath, Excerpt, HelperName, Place, RawFrame, Stack};
use rustc_hash::FxHashMap;
use std::time::SystemTime;

#[derive(Default)]
pub(super) struct Cache {
    /// By module identity.
    modules: FxHashMap<String, KnownModule>,
    /// By path.
    sources: FxHashMap<String, KnownSource>,
    /// By a stack's digest. A run that tells something new makes them stale.
    paths: FxHashMap<u64, CallPath>,
    /// When the earliest run without stored symbols began.
    run_start: Option<SystemTime>,
}

#[derive(Default)]
struct KnownModule {
    places: FxHashMap<u64, Vec<Place>>,
    /// Whether a stored run had this module's debug information, so that the module has no more to tell.
    stored_with_lines: bool,
    /// When the file that gave lines was written; `None` while all lines come from stored runs.
    built: Option<SystemTime>,
    /// By path, as copies of one build may have been stripped or replaced.
    resolvers: FxHashMap<String, Option<Resolver>>,
}

#[derive(Default)]
struct KnownSource {
    /// `None` where stored runs disagree about the text.
    stored: FxHashMap<u32, Option<Excerpt>>,
    /// The earliest time for which line numbers in this file were given out.
    numbered: Option<SystemTime>,
}

impl Cache {
    pub fn add_stored(&mut self, stored: Stored) {
        for (identity, places) in stored.places {
            let KnownModule { places: known, stored_with_lines, .. } = self.modules.entry(identity).or_default();
            *stored_with_lines |= places.values().any(|places| has_lines(places));
            for (address, places) in places {
                if !places.is_empty() && !known.get(&address).is_some_and(|known| has_lines(known)) {
                    if known.get(&address) != Some(&places) {
                        self.paths.clear();
                    }
                    known.insert(address, places);
                }
            }
        }
        for (file, excerpts) in stored.excerpts {
            let known = &mut self.sources.entry(file).or_default().stored;
            for (line, excerpt) in excerpts {
                let known = known.entry(line).or_insert_with(|| Some(excerpt.clone()));
                known.take_if(|known| *known != excerpt);
            }
        }
    }

    pub fn add_unstored_run(&mut self, start: SystemTime) {
        self.run_start = earliest(self.run_start, start);
    }

    /// Keeps only what a build id vouches for, since the program may have changed since the last run.
    pub fn begin_run(&mut self, start: SystemTime) {
        self.run_start = Some(start);
        self.modules.retain(|identity, _| Module::is_build_id(identity));
        self.sources.clear();
        self.paths.clear();
    }

    pub fn path(&mut self, stack: &Stack, named: &[HelperName]) -> CallPath {
        let digest = stack.digest();
        if let Some(path) = self.paths.get(&digest) {
            return path.clone();
        }
        let frames = self.frames(stack);
        let (wrappers, own) = helpers::step_over(&stack.call, &frames, named, |place| self.excerpt(place));
        let bare_module = frames[own].module.filter(|_| frames[own].place.line.is_none()).map(str::to_owned);
        let places = frames.into_iter().map(|frame| frame.place).collect();
        let path = CallPath { places, wrappers, own, is_cut: stack.is_cut(), bare_module };
        self.paths.insert(digest, path.clone());
        path
    }

    /// Innermost first. It is never empty.
    pub fn frames<'a>(&mut self, stack: &'a Stack) -> Vec<Frame<'a>> {
        let (mut frames, mut called_the_c_library) = (Vec::new(), false);
        let mut resolve = |raw: &'a RawFrame| {
            let module = raw.module().map(|module| module.path.as_str());
            self.places_of_frame(raw).into_iter().map(move |place| Frame { place, module })
        };
        for (depth, raw) in stack.frames.iter().enumerate() {
            // That is `_start`, which a stripped program does not name.
            let is_entry_point = called_the_c_library && depth + 1 == stack.frames.len();
            if !raw.module().is_some_and(|module| is_entry_point || is_plumbing_module(module)) {
                frames.extend(resolve(raw));
            }
            called_the_c_library = raw.is_in_c_library();
        }
        let mut frames = users_frames(frames);
        if frames.is_empty() {
            let innermost = stack.frames.first().and_then(|raw| resolve(raw).next());
            frames.push(innermost.unwrap_or(Frame { place: Place::default(), module: None }));
        }
        frames
    }

    pub fn excerpt(&self, place: &Place) -> Option<Excerpt> {
        let (file, line) = place.file.as_ref().zip(place.line)?;
        let source = self.sources.get(file)?;
        source.stored.get(&line).cloned().unwrap_or_else(|| Excerpt::read(file, line, source.numbered?))
    }

    /// Adds all that is needed to give the places and excerpts of `stack` again.
    pub fn copy_into(&mut self, stored: &mut Stored, stack: &Stack) {
        for Frame { place, .. } in self.frames(stack) {
            if let Some((file, line)) = place.file.clone().zip(place.line)
                && !stored.excerpts.get(&file).is_some_and(|excerpts| excerpts.contains_key(&line))
                && let Some(excerpt) = self.excerpt(&place)
            {
                stored.excerpts.entry(file).or_default().insert(line, excerpt);
            }
        }
        for frame in stack.frames.iter() {
            if let RawFrame::Native { module, return_offset } = frame
                && let address = call_address(*return_offset)
                && let Some(places) = self.modules.get(&module.identity).and_then(|known| known.places.get(&address))
            {
                stored.places.entry(module.identity.clone()).or_default().insert(address, places.clone());
            }
        }
    }

    fn places_of_frame(&mut self, frame: &RawFrame) -> Vec<Place> {
        match frame {
            RawFrame::Native { module, return_offset } => self.places_at(module, call_address(*return_offset)),
            // An imported graph has only names for its frames.
            RawFrame::Interpreted { function, file, .. } if file.is_empty() => {
                vec![Place { function: Some(function.clone()), ..Place::default() }]
            }
            RawFrame::Interpreted { function, file, line } => {
                // An interpreter reads its sources anew in each run.
                self.sources.entry(file.clone()).or_default().numbered = self.run_start;
                vec![Place::in_source(Some(function.clone()), file.clone(), *line)]
            }
        }
    }

    fn places_at(&mut self, module: &Module, address: u64) -> Vec<Place> {
        let KnownModule { places, stored_with_lines, built, resolvers } =
            self.modules.entry(module.identity.clone()).or_default();
        let known = places.get(&address);
        if !known.is_some_and(|known| *stored_with_lines || has_lines(known)) {
            let resolver = resolvers.entry(module.path.clone()).or_insert_with(|| {
                let run_start = self.run_start.unwrap_or(SystemTime::UNIX_EPOCH);
                DebugFile::find(module, run_start, &DebugFolders::of_this_machine()).map(Resolver::new)
            });
            // Debug information may have been installed since a bare name was stored.
            if let Some(resolver) = resolver.as_ref().filter(|resolver| known.is_none() || resolver.file.has_lines)
                && let Some(resolved) = resolver.resolve(module, address)
            {
                *built = Some(resolver.file.modified);
                places.insert(address, resolved);
            }
        }
        let places = places.get(&address).cloned().unwrap_or_else(|| vec![Place::in_module(None, module, address)]);
        for (file, built) in places.iter().filter_map(|place| place.file.clone().zip(*built)) {
            let source = self.sources.entry(file).or_default();
            source.numbered = earliest(source.numbered, built);
        }
        places
    }
}

/// A return address may already belong to the next line, or the next function.
fn call_address(return_offset: u64) -> u64 {
    return_offset.saturating_sub(1)
}

fn has_lines(places: &[Place]) -> bool {
    places.iter().any(|place| place.line.is_some())
}

fn earliest(known: Option<SystemTime>, time: SystemTime) -> Option<SystemTime> {
    Some(known.map_or(time, |known| known.min(time)))
}

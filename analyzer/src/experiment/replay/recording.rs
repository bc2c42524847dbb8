//! A run that is to be replayed. A long one is never whole in memory.

use super::answers::SiteAnswers;
use super::patience::{Patience, longest_pause};
use crate::Error;
use crate::matching::{Run, segments};
use crate::store::RunFolder;
use crate::symbols::Stack;
use std::collections::BTreeSet;
use std::time::Duration;

pub struct Recording {
    /// The run, or its last segment.
    pub end: Run,
    pub patience: Patience,
}

impl Recording {
    pub fn read(folder: &RunFolder) -> Result<Self, Error> {
        let mut pause = Duration::ZERO;
        let end = segments::last(folder, |run| pause = pause.max(longest_pause(run)))?;
        Ok(Self { end, patience: Patience::with_pause(pause, folder.duration()) })
    }

    /// Gives `work` the whole run, or each segment in turn.
    pub fn each(&self, mut work: impl FnMut(&Run) -> Result<(), Error>) -> Result<(), Error> {
        if self.end.is_resumed() {
            segments::fold_one(&self.end.folder, || (), |(), run| work(&run))
        } else {
            work(&self.end)
        }
    }

    /// The call stacks at which MPI answered a choice.
    pub fn choosing_stacks(&self) -> Result<BTreeSet<Stack>, Error> {
        let mut stacks = BTreeSet::new();
        self.each(|run| {
            let answers = SiteAnswers::of(run);
            stacks.extend(run.stacks.iter().filter(|stack| answers.has(stack)).cloned());
            Ok(())
        })?;
        Ok(stacks)
    }
}

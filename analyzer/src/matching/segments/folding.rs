//! For work in one process that can take runs in segments as well as whole.

use super::reader::{Halt, Segments};
use crate::Error;
use crate::matching::Run;
use crate::store::RunFolder;
use crate::workers::Alone;

/// Gives `add` the segments of the runs side by side, or else once the whole runs. If they turn out to have no
/// segments, it begins again from a new `start`.
pub fn fold<T, E: From<Error>>(
    folders: &[&RunFolder],
    start: impl Fn() -> T,
    mut add: impl FnMut(&mut T, Vec<Option<Run>>) -> Result<(), E>,
) -> Result<T, E> {
    let mut in_segments = || {
        let (mut segments, mut state) = (Segments::open(&Alone, folders)?, start());
        while let Some(runs) = segments.next_segments()? {
            if let Err(error) = add(&mut state, runs) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(state))
    };
    match if folders.iter().any(|it| it.is_long()) { in_segments() } else { Err(Halt::Unfit) } {
        Ok(result) => result,
        Err(Halt::Failed(error)) => Err(error.into()),
        Err(Halt::Unfit) => {
            let (runs, mut state) = (folders.iter().map(|it| Run::load(it).map(Some)), start());
            add(&mut state, runs.collect::<Result<_, _>>()?).map(|()| state)
        }
    }
}

pub fn fold_one<T, E: From<Error>>(
    folder: &RunFolder,
    start: impl Fn() -> T,
    mut add: impl FnMut(&mut T, Run) -> Result<(), E>,
) -> Result<T, E> {
    fold(&[folder], start, |state, runs| runs.into_iter().flatten().try_for_each(|run| add(state, run)))
}

/// The last segment of a run, or all of it. `look` sees each.
pub fn last(folder: &RunFolder, mut look: impl FnMut(&Run)) -> Result<Run, Error> {
    let keep = |last: &mut Option<Run>, run: Run| {
        look(&run);
        *last = Some(run).filter(|run| !run.goes_on);
        Ok::<_, Error>(())
    };
    Ok(fold_one(folder, || None, keep)?.expect("a run has a last segment"))
}

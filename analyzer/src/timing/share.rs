//! Shares the measuring of some runs among the workers.

use super::RunTiming;
use super::measure::{measure, measure_in_segments, timelines};
use crate::Error;
use crate::matching::Run;
use crate::matching::segments::Halt;
use crate::store::{RunFolder, batch_length};
use crate::symbols::{HelperName, Symbols};
use crate::workers::{Alone, Workers};
use bincode::{Decode, Encode};
use racetrace_trace::Selection;
use rayon::prelude::*;

#[derive(Encode, Decode)]
pub(crate) struct MeasuredRun {
    pub position: usize,
    pub jobs: Vec<RunTiming>,
    pub unused_helpers: Vec<HelperName>,
}

/// Each run comes with its position, and some worker gets its result. All work on a long one together.
pub(crate) fn measure_share(
    workers: &dyn Workers,
    runs: &[(usize, &RunFolder)],
    selection: Option<&Selection>,
    symbols: &Symbols,
    count_one: &(dyn Fn() + Sync),
) -> Result<Vec<MeasuredRun>, Error> {
    let described = |position, jobs, run: Run| {
        count_one();
        MeasuredRun { position, jobs, unused_helpers: symbols.unused_helpers(&run.stacks) }
    };
    let in_segments = |workers: &dyn Workers, position, folder: &RunFolder| {
        (selection.is_none() && folder.is_long()).then_some(()).ok_or(Halt::Unfit)?;
        symbols.load_stored(&folder.path);
        Ok(measure_in_segments(workers, folder, symbols)?.map(|(job, last)| described(position, vec![job], last)))
    };
    let (mut measured, mut others) = (Vec::new(), Vec::new());
    for &(position, folder) in runs {
        match if workers.size() > 1 { in_segments(workers, position, folder) } else { Err(Halt::Unfit) } {
            Ok(run) => measured.extend(run),
            Err(Halt::Unfit) => others.push((position, folder)),
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
    let alone = |&(position, folder): &(usize, &RunFolder)| match in_segments(&Alone, position, folder) {
        Ok(Some(run)) => Ok(run),
        Err(Halt::Failed(error)) => Err(error),
        Ok(None) | Err(Halt::Unfit) => {
            symbols.load_stored(&folder.path);
            let run = Run::load_selected(folder, selection)?;
            Ok(described(position, measure(&run, &timelines(&run), symbols), run))
        }
    };
    let mut rest = &others[workers.part(workers.member(), others.len())];
    while !rest.is_empty() {
        let batch = rest.split_off(..batch_length(rest.iter().map(|it| it.1))).unwrap_or_default();
        measured.extend(batch.par_iter().map(alone).collect::<Result<Vec<_>, Error>>()?);
    }
    Ok(measured)
}

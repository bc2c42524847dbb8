//! Chooses the runs that get windows, and reads them two at a time.

use super::focus::Aim;
use super::subject::Subject;
use super::{Reason, Window, cut};
use crate::Error;
use crate::pipeline::{Analysis, Setting};
use crate::store::RunFolder;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// Once either is spent, no further run is read. The first pair always is.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Events in the windows.
    pub shown: usize,
    /// Events in the runs that they are cut from.
    pub read: usize,
}

/// The windows of each setting that there is room for, with its position in [`Analysis::settings`].
/// The worst setting comes first.
pub fn around_findings(analysis: &Analysis, mut left: Budget) -> Result<Vec<(usize, Vec<Window>)>, Error> {
    let (order, mut settings) = (worst_first(analysis), Vec::new());
    for (done, &position) in order.iter().enumerate() {
        let share = |amount: usize| amount / (order.len() - done);
        let allowed = Budget { shown: share(left.shown), read: share(left.read) };
        let (windows, spent) = of_setting(analysis, &analysis.settings[position], allowed)?;
        settings.push((position, windows));
        left = Budget { shown: left.shown.saturating_sub(spent.shown), read: left.read.saturating_sub(spent.read) };
        if left.shown == 0 || left.read == 0 {
            break;
        }
    }
    Ok(settings)
}

/// The two runs that tell the most, as positions in [`Analysis::runs`]. They are the same if there is no other.
pub fn first_pair(analysis: &Analysis) -> [usize; 2] {
    let runs = most_telling_first(analysis, &analysis.settings[worst_first(analysis)[0]]);
    [runs[0], runs.get(1).copied().unwrap_or(runs[0])]
}

fn worst_first(analysis: &Analysis) -> Vec<usize> {
    let has_hung = |setting: &Setting| setting.runs.iter().any(|&run| !analysis.runs[run].hangs.is_empty());
    let mut order: Vec<usize> = (0..analysis.settings.len()).collect();
    order.sort_by_key(|&it| Reverse((analysis.settings[it].verdict, has_hung(&analysis.settings[it]))));
    order
}

/// The reference, the first run that hung, a run of each other pattern, and then the rest.
fn most_telling_first(analysis: &Analysis, setting: &Setting) -> Vec<usize> {
    let runs = &analysis.runs;
    let named = setting.runs.iter().find_map(|&run| Some(runs[run].divergence.as_ref()?.reference));
    let reference = named.or(setting.runs.iter().copied().find(|&run| runs[run].complete)).unwrap_or(setting.runs[0]);
    let others = || setting.runs.iter().copied().filter(move |&run| run != reference);
    let hung = others().find(|&run| !runs[run].hangs.is_empty());
    let mut order: Vec<usize> = [reference].into_iter().chain(hung).collect();
    let mut seen: FxHashSet<usize> = order.iter().map(|&run| runs[run].pattern).collect();
    let (fresh, repeats): (Vec<usize>, Vec<usize>) =
        others().filter(|&run| Some(run) != hung).partition(|&run| seen.insert(runs[run].pattern));
    order.extend(fresh.into_iter().chain(repeats));
    order
}

fn of_setting(analysis: &Analysis, setting: &Setting, allowed: Budget) -> Result<(Vec<Window>, Budget), Error> {
    let load = |run: usize| Subject::load(&RunFolder::open(&analysis.runs[run].path)?, &analysis.symbols);
    let runs = most_telling_first(analysis, setting);
    let reference = load(runs[0])?;
    let mut spent = Budget { shown: 0, read: analysis.runs[runs[0]].vertices };
    let mut windows: Vec<Window> = Vec::new();
    for &run in &runs[1..] {
        let other = load(run)?;
        add(&mut windows, [&reference, &other]);
        spent = Budget { shown: events(&windows), read: spent.read + analysis.runs[run].vertices };
        if spent.shown >= allowed.shown || spent.read >= allowed.read {
            break;
        }
    }
    if windows.is_empty() {
        windows.push(Window::around(&Aim::of([&reference; 2]), [&reference; 2]));
        windows[0].cuts.truncate(1);
        spent.shown = events(&windows);
    }
    Ok((windows, spent))
}

/// A run joins a window that shows its place already, so that it can be compared with the others there.
fn add(windows: &mut Vec<Window>, subjects: [&Subject<'_>; 2]) {
    let aim = Aim::of(subjects);
    let (place, focus) = match windows.iter().position(|window| aim.is_shown_by(&window.rows, subjects)) {
        Some(place) => (place, aim.focus_in(&windows[place].rows)),
        // A run that equals the reference is not worth a window of its own.
        None if aim.reason > Reason::Stop && !windows.is_empty() => (0, windows[0].cuts[0].focus),
        None => return windows.push(Window::around(&aim, subjects)),
    };
    let cut = cut::of(subjects[1], &windows[place].rows, focus);
    windows[place].cuts.push(cut);
}

fn events(windows: &[Window]) -> usize {
    windows.iter().flat_map(|window| &window.cuts).map(|cut| cut.events().count()).sum()
}

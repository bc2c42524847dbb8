//! Puts runs into windows as the analysis reads them, and keeps the most telling that there is room for.

use super::focus::FocalPoint;
use super::keyed_run::KeyedRun;
use super::{Focus, Reason, RunPanel, Window, panel, rows};
use anyhow::Result;
use racetrace_analyzer::compare::divergence::first_fork;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::graph::Fingerprint;
use racetrace_analyzer::pipeline::{Analysis, ExaminedRun, RunSummary, Stage, StageScope};
use racetrace_analyzer::store::RunFolder;
use racetrace_analyzer::symbols::{HelperName, Symbols};
use racetrace_analyzer::timing::timelines;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

/// Each two panels of a window have an overlay, so further runs go into a copy of the window.
const MOST_PANELS: usize = 48;
/// A panel's overlays take about the room of this many events.
const OVERLAY_ROOM: usize = 100;

pub struct WindowStage {
    /// For events, shared evenly between the settings. The first two runs of the worst setting always fit.
    room: usize,
    settings: BTreeMap<usize, SettingPanels>,
}

#[derive(Default)]
struct SettingPanels {
    room: usize,
    /// Each with the reference's panel alone.
    windows: Vec<Window>,
    candidates: Vec<CandidatePanel>,
    patterns: HashSet<Fingerprint>,
}

/// It may yet give way to a more telling run.
struct CandidatePanel {
    interest: Interest,
    /// A position in [`SettingPanels::windows`].
    place: usize,
    panel: RunPanel,
    room: usize,
}

/// From the most telling to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    FirstHang,
    NewPattern,
    Repeat,
}

impl WindowStage {
    pub fn with_room(events: usize) -> Self {
        Self { room: events, settings: BTreeMap::new() }
    }

    /// Each window with its position in [`Analysis::settings`]. The worst setting comes first.
    pub fn finish(self, analysis: &Analysis) -> Vec<(usize, Window)> {
        let mut settings = Vec::from_iter(self.settings);
        settings.sort_by_key(|&(position, _)| {
            let setting = &analysis.settings[position];
            Reverse((setting.verdict, setting.runs.iter().any(|&run| !analysis.runs[run].hangs.is_empty())))
        });
        let (mut all, mut spent) = (Vec::new(), 0);
        for (position, setting) in settings {
            let windows = setting.into_windows();
            spent += windows.iter().flat_map(|window| &window.panels).map(RunPanel::events).sum::<usize>();
            all.extend(windows.into_iter().map(|window| (position, window)));
            if spent >= self.room {
                break;
            }
        }
        all
    }
}

impl Stage for WindowStage {
    fn takes_segments(&self) -> bool {
        true
    }

    fn wants(&self, run: &RunSummary) -> bool {
        self.settings.get(&run.setting).is_some_and(|setting| setting.interest_in(run).is_some())
    }

    fn begin(&mut self, scope: &StageScope<'_>) {
        let (summary, room) = (scope.reference.summary(), self.room / scope.settings);
        let mut setting = SettingPanels { room, patterns: [summary.fingerprint].into(), ..SettingPanels::default() };
        if scope.runs == 1 {
            let alone = KeyedRun::new(&scope.reference.analyzed, scope.reference.timelines(), scope.symbols);
            setting.windows.push(opened(&FocalPoint::of([&alone; 2], None), [&alone; 2]));
        }
        self.settings.insert(summary.setting, setting);
    }

    fn add(&mut self, scope: &StageScope<'_>, runs: &[ExaminedRun]) {
        let setting = self.settings.entry(scope.reference.summary().setting).or_default();
        runs.iter().for_each(|run| setting.offer(scope, run));
    }
}

impl SettingPanels {
    /// `None` if there is no room for it.
    fn interest_in(&self, run: &RunSummary) -> Option<Interest> {
        let is_new = !self.patterns.contains(&run.fingerprint) && (run.complete || run.divergence.is_some());
        let interest = match () {
            () if !run.hangs.is_empty() && self.room_up_to(Interest::FirstHang) == 0 => Interest::FirstHang,
            () if is_new => Interest::NewPattern,
            () => Interest::Repeat,
        };
        (self.room_up_to(interest) <= self.room).then_some(interest)
    }

    fn offer(&mut self, scope: &StageScope<'_>, run: &ExaminedRun) {
        let summary = run.summary();
        let Some(interest) = self.interest_in(summary) else { return };
        self.patterns.insert(summary.fingerprint);
        let pair = [scope.reference, run].map(|run| KeyedRun::new(&run.analyzed, run.timelines(), scope.symbols));
        let pair = pair.each_ref();
        let point = FocalPoint::of(pair, summary.divergence.as_ref().map(|divergence| &divergence.site));
        // A run joins a window that shows its place already, so that it can be compared with the others there.
        let (place, focus) = match self.windows.iter().position(|window| point.is_shown_by(&window.rows, pair)) {
            Some(place) => (place, point.focus_in(&self.windows[place].rows)),
            // A run that equals the reference is not worth a window of its own.
            None if point.reason > Reason::Stop && !self.windows.is_empty() => (0, self.windows[0].panels[0].focus),
            None => {
                let window = opened(&point, pair);
                let focus = point.focus_in(&window.rows);
                self.windows.push(window);
                (self.windows.len() - 1, focus)
            }
        };
        let panel =
            panel::of(pair[1], &self.windows[place].rows, focus, point.choice.filter(|_| focus.reason == point.reason));
        let room = panel.events() + OVERLAY_ROOM;
        self.candidates.push(CandidatePanel { interest, place, panel, room });
    }

    /// What the panels take that are at least this telling.
    fn room_up_to(&self, interest: Interest) -> usize {
        self.candidates.iter().filter(|it| it.interest <= interest).map(|it| it.room).sum()
    }

    fn into_windows(mut self) -> Vec<Window> {
        if self.candidates.is_empty() {
            return self.windows;
        }
        self.candidates.sort_by_key(|candidate| candidate.interest);
        let (mut filled, mut spent): (Vec<(usize, Window)>, _) = (Vec::new(), 0);
        for CandidatePanel { place, panel, room, .. } in self.candidates {
            match filled.iter_mut().find(|(own, window)| *own == place && window.panels.len() < MOST_PANELS) {
                Some((_, window)) => window.panels.push(panel),
                None => {
                    let (rows, reference) = (self.windows[place].rows.clone(), self.windows[place].panels[0].clone());
                    spent += reference.events();
                    filled.push((place, Window { rows, panels: vec![reference, panel] }));
                }
            }
            spent += room;
            if spent >= self.room {
                break;
            }
        }
        filled.into_iter().map(|(_, window)| window).collect()
    }
}

/// Reads any two runs, and opens a window where they first differ.
pub fn of_pair(folders: [&RunFolder; 2], helpers: &[HelperName]) -> Result<Window> {
    let symbols = Symbols::through(helpers);
    folders.iter().for_each(|folder| symbols.load_stored(&folder.path));
    let runs = [&AnalyzedRun::of(folders[0])?, &AnalyzedRun::of(folders[1])?];
    let timelines = runs.map(|analyzed| timelines(&analyzed.run));
    let pair = [0, 1].map(|side| KeyedRun::new(runs[side], &timelines[side], &symbols));
    let pair = pair.each_ref();
    let have_calls = folders.iter().all(|folder| folder.provenance.has_calls());
    let fork = have_calls.then(|| first_fork(runs, pair.map(|it| &it.outline), &symbols)).flatten();
    let point = FocalPoint::of(pair, fork.as_ref());
    let mut window = opened(&point, pair);
    window.panels.push(panel::of(pair[1], &window.rows, point.focus_in(&window.rows), point.choice.clone()));
    Ok(window)
}

/// With the first run's panel alone.
fn opened(point: &FocalPoint, pair: [&KeyedRun<'_>; 2]) -> Window {
    let rows = rows::around(point, pair);
    // The first run is shown beside others too, so its own reason is one that holds of it alone.
    let holds = point.reason == Reason::Race || point.reason == Reason::Stop && !pair[0].outline.is_complete;
    let focus = Focus { reason: if holds { point.reason } else { Reason::Start }, ..point.focus_in(&rows) };
    Window { panels: vec![panel::of(pair[0], &rows, focus, point.choice.clone().filter(|_| holds))], rows }
}

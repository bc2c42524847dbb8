//! Where the time goes.

use super::parts::{HtmlTable, Plate, left_out, shortened};
use crate::view::plot::{self, matrix, scaling};
use crate::view::timing::{TableKind, findings, heavy_branches, summary};
use anyhow::Result;
use askama::Template;
use racetrace_analyzer::timing::Timing;

/// Once the settings have taken this many bytes of the page, the rest are left out.
const ROOM: usize = 2 << 20;
const MOST_SETTINGS: usize = 40;
const MOST_SERIES: usize = 4;
const MOST_ROWS: usize = 32;
/// Of the time in MPI, for a branch of the call tree to be shown.
const HEAVY: f64 = 0.03;
const TABLES: [TableKind; 10] = [
    TableKind::Ranks,
    TableKind::Regions,
    TableKind::Steps,
    TableKind::Sites,
    TableKind::Callers,
    TableKind::Blame,
    TableKind::CriticalPath,
    TableKind::Barriers,
    TableKind::Noise,
    TableKind::Io,
];

const BREAKDOWN: &str = "Dark blue is the program's own work, and the warm colours are waiting for other ranks. \
    Look for the bar with the most work: the others wait for that one.";
const SETTINGS: &str = "A bar for each setting. Dark blue is the program's own work, and the warm colours are waiting.";
const STEPS: &str =
    "A bar for each turn of the time loop. One that is longer than its neighbours shows what held it up.";
const MATRIX: &str = "A row for each sender and a column for each receiver. \
    A full row or column is a rank that talks to all; a diagonal band is an exchange between neighbours.";
const SCALING: &str = "Where the measured line falls behind, the part that grows in the bars below is the reason.";

#[derive(Template)]
#[template(path = "timing.html")]
pub struct TimingSection {
    plates: Vec<Plate>,
    scaling: Vec<String>,
    /// Each a rendered [`TimingCard`].
    cards: Vec<String>,
    left_out: Option<String>,
}

#[derive(Template)]
#[template(path = "timing-setting.html")]
struct TimingCard {
    heading: String,
    is_open: bool,
    findings: Vec<(String, Option<String>)>,
    notes: Vec<String>,
    plates: Vec<Plate>,
    tables: Vec<HtmlTable>,
}

impl TimingSection {
    /// `None` if no rank left a trace.
    pub fn of(timing: &Timing) -> Result<Option<Self>> {
        if timing.runs.iter().all(|run| run.recorded_ranks() == 0) {
            return Ok(None);
        }
        let settings = timing.settings.len();
        let mut cards: Vec<String> = Vec::new();
        while cards.len() < settings.min(MOST_SETTINGS) && cards.iter().map(String::len).sum::<usize>() < ROOM {
            cards.push(TimingCard::of(timing, cards.len()).render()?);
        }
        let by_setting = || Plate::new("timing", &plot::timing::breakdown(timing), SETTINGS);
        let mut plates: Vec<Plate> = (2..=MOST_SETTINGS).contains(&settings).then(by_setting).into_iter().collect();
        let all_series = timing.scaling.iter().filter(|series| series.adds_workers());
        let series = all_series.clone().filter(|series| series.points.len() <= MOST_SETTINGS).take(MOST_SERIES);
        plates.extend(series.clone().map(|series| Plate::new("scaling", &scaling::figure(series), SCALING)));
        let mut scaling: Vec<String> = series.map(findings::on_scaling).collect();
        scaling.extend(left_out(all_series.count(), scaling.len(), "scaling figure"));
        Ok(Some(Self { plates, scaling, left_out: left_out(settings, cards.len(), "setting"), cards }))
    }
}

impl TimingCard {
    fn of(timing: &Timing, position: usize) -> Self {
        let setting = &timing.settings[position];
        let run = timing.typical(setting);
        let mut findings: Vec<_> = findings::of(timing, setting).into_iter().map(|it| (it.text, it.advice)).collect();
        if run.recorded_ranks() > 1 {
            findings.extend([summary::efficiency(run)].into_iter().chain(summary::clocks(run)).map(|it| (it, None)));
        }
        let plates = [
            Some(Plate::new("timing", &plot::timing::of_run(run), BREAKDOWN)),
            plot::timing::of_steps(run).map(|figure| Plate::new("steps", &figure, STEPS)),
            (!run.matrix.is_empty()).then(|| Plate::new("matrix", &matrix::figure(run), MATRIX)),
        ];
        let tables = TABLES.iter().map(|kind| kind.table(run, setting, &[]));
        let tables = [heavy_branches(run, HEAVY)].into_iter().chain(tables).filter(|table| !table.rows.is_empty());
        Self {
            heading: shortened(summary::heading(timing, position).trim_end()),
            is_open: position == 0,
            findings,
            notes: summary::notes(timing, setting),
            plates: plates.into_iter().flatten().collect(),
            tables: tables
                .map(|table| HtmlTable::new(table.title, table.for_people(MOST_ROWS), table.rows.len()))
                .collect(),
        }
    }
}

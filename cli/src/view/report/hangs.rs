//! The runs that hung, failed or were damaged.

use super::parts::{HtmlTable, Plate, left_out};
use super::waits;
use crate::view::analysis::{headline, wording};
use crate::view::text;
use askama::Template;
use racetrace_analyzer::detect::hangs::Hang;
use racetrace_analyzer::pipeline::{Analysis, RunSummary};

const MOST_RUNS: usize = 12;
const MOST_JOBS: usize = 2;
const MOST_LINES: usize = 12;
const READING: &str = "An arrow leads from a rank to one that has yet to do its part. \
    Orange arrows close a cycle: unless one of its ranks can go on by another way, that is a deadlock.";

#[derive(Template)]
#[template(path = "hangs.html")]
pub struct Hangs {
    cards: Vec<HangCard>,
    left_out: Option<String>,
}

struct HangCard {
    mishap: String,
    faults: Vec<String>,
    divergence: Option<String>,
    replay: Option<String>,
    scenes: Vec<HangScene>,
}

/// One job of the run.
struct HangScene {
    cycle: Option<String>,
    plate: Option<Plate>,
    states: HtmlTable,
    unreceived: Vec<String>,
}

impl Hangs {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let troubled = headline::troubled(analysis);
        let card = |(run, mishap): &(&RunSummary, String)| HangCard {
            mishap: mishap.clone(),
            faults: [
                listed(run.faults.iter().cloned(), "fault"),
                Vec::from_iter(left_out(run.hangs.len(), MOST_JOBS, "job")),
            ]
            .concat(),
            divergence: wording::divergence(analysis, run),
            replay: headline::went_wrong(run).then(|| wording::command("replay", &run.path)),
            scenes: run.hangs.iter().take(MOST_JOBS).map(|hang| HangScene::of(run, hang)).collect(),
        };
        let cards: Vec<HangCard> = troubled.iter().take(MOST_RUNS).map(card).collect();
        (!cards.is_empty()).then(|| Self { left_out: left_out(troubled.len(), cards.len(), "such run"), cards })
    }
}

impl HangCard {
    fn has_cycle(&self) -> bool {
        self.scenes.iter().any(|scene| scene.cycle.is_some())
    }
}

impl HangScene {
    fn of(run: &RunSummary, hang: &Hang) -> Self {
        let states = wording::states(hang);
        let rows = states.iter().take(MOST_LINES).map(|(ranks, state)| vec![text::ranks(ranks), state.clone()]);
        let heading = vec!["who".to_owned(), "where".to_owned()];
        Self {
            cycle: wording::cycle(hang),
            plate: waits::figure(&run.name, hang).map(|figure| Plate::new("waits", &figure, READING)),
            states: HtmlTable::new(
                "Where each rank stopped",
                [heading].into_iter().chain(rows).collect(),
                states.len(),
            ),
            unreceived: listed(wording::all_unreceived(hang).into_iter(), "message"),
        }
    }
}

fn listed(lines: impl ExactSizeIterator<Item = String>, noun: &str) -> Vec<String> {
    let rest = left_out(lines.len(), MOST_LINES, noun);
    lines.take(MOST_LINES).chain(rest).collect()
}

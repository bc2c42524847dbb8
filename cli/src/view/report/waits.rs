//! Draws who waits for whom in a run that hung.

use crate::view::places;
use crate::view::plot::figure::Figure;
use crate::view::plot::figure::canvas::{BELOW_TITLE, MARGIN, Pixel, WIDTH};
use crate::view::plot::figure::palette::{MARKED, MUTED, PLAIN, faded};
use crate::view::plot::figure::text::Text;
use crate::view::text::counted;
use itertools::Itertools;
use racetrace_analyzer::detect::hangs::Hang;
use racetrace_trace::Rank;
use std::collections::BTreeSet;
use std::f64::consts::{PI, TAU};

const MOST_RANKS: usize = 12;
const RADIUS: f64 = 21.0;
const DETAIL: Text = Text { size: 14.0, ..Text::NOTE };

/// `None` if no rank waits for another.
pub fn figure(run: &str, hang: &Hang) -> Option<Figure> {
    let waits = || hang.blocked.iter().flat_map(|it| it.waits_for.iter().map(|&other| (it.at.rank, other)));
    let mut seen = BTreeSet::new();
    let involved = hang.cycle.iter().copied().chain(waits().flat_map(|(rank, other)| [rank, other]));
    let mut ranks: Vec<Rank> = involved.filter(|&rank| seen.insert(rank)).collect();
    // One node stands for the middle of a long cycle, so that the ring is still closed.
    let folded = hang
        .cycle
        .get(MOST_RANKS - 2..hang.cycle.len().saturating_sub(1))
        .filter(|it| it.len() > 1)
        .unwrap_or_default();
    let hidden = BTreeSet::from_iter(folded.iter().skip(1));
    let node = |rank: Rank| if hidden.contains(&rank) { folded[0] } else { rank };
    ranks.retain(|rank| !hidden.contains(rank));
    ranks.truncate(MOST_RANKS);
    let shown = ranks.len() + folded.len().saturating_sub(1);
    let note = match seen.len().checked_sub(shown).filter(|_| !ranks.is_empty())? {
        0 => String::new(),
        more => format!("Left out: {}.", counted(more, "more rank")),
    };

    let rise = if ranks.len() <= 2 { 0.0 } else { 30.0 + 16.0 * ranks.len() as f64 };
    let mut figure =
        Figure::titled(WIDTH, BELOW_TITLE + 2.0 * (rise + 45.0), &format!("Who waits for whom in {run}"), &note);
    // The ring is turned so that no rank is at its top or bottom, where a label has no side to go to.
    let turn = if ranks.len() % 4 == 2 { 0.0 } else { PI / ranks.len() as f64 };
    let centre = |place: usize| {
        let angle = turn + TAU * place as f64 / ranks.len() as f64;
        (WIDTH / 2.0 - 150.0 * angle.cos(), BELOW_TITLE + rise + 40.0 - rise * angle.sin())
    };
    let place = |rank: Rank| ranks.iter().position(|&it| it == rank);
    let cycle: BTreeSet<_> = hang.cycle.iter().copied().zip(hang.cycle.iter().copied().cycle().skip(1)).collect();
    let mut drawn = BTreeSet::new();
    for wait in waits().sorted_by_key(|wait| (!cycle.contains(wait), *wait)) {
        let (Some(from), Some(to)) = (place(node(wait.0)), place(node(wait.1))) else { continue };
        if from == to && folded.contains(&wait.0) || !drawn.insert((from, to)) {
            continue;
        }
        let (colour, width) = if cycle.contains(&wait) { (MARKED, 2.6) } else { (MUTED, 1.3) };
        figure.arrow(path(centre(from), centre(to)), colour, width);
    }
    for (place, &rank) in ranks.iter().enumerate() {
        let (x, y) = centre(place);
        figure.dot((x, y), RADIUS, faded(if hang.cycle.contains(&rank) { MARKED } else { PLAIN }, 0.3));
        let (name, state) = match folded.first() == Some(&rank) {
            true => ("…".to_owned(), [counted(folded.len(), "more rank"), "each waits for the next".to_owned()]),
            false => (rank.to_string(), state(hang, rank)),
        };
        figure.text(&name, (x, y), Text { bold: true, ..Text::LABEL.centred() });
        let is_left = x < WIDTH / 2.0;
        let edge = if is_left { x - RADIUS - 8.0 } else { x + RADIUS + 8.0 };
        let room = if is_left { edge - MARGIN } else { WIDTH - MARGIN - edge };
        for (line, (style, y)) in state.into_iter().zip([(Text::LABEL, y - 9.0), (DETAIL, y + 9.0)]) {
            figure.text(&style.fit(&line, room), (edge, y), if is_left { style.ending() } else { style });
        }
    }
    Some(figure)
}

fn state(hang: &Hang, rank: Rank) -> [String; 2] {
    let blocked = hang.blocked.iter().map(|blocked| &blocked.at).find(|stop| stop.rank == rank);
    match (blocked, hang.outside.iter().find(|stop| stop.rank == rank)) {
        (Some(stop), _) => [stop.call.clone(), places::brief(stop.stack.own())],
        (None, Some(stop)) => ["outside MPI".to_owned(), format!("after {}", places::brief(stop.stack.own()))],
        (None, None) => ["has ended".to_owned(), "or left no trace".to_owned()],
    }
}

/// From rim to rim, and bowed to one side so that the arrow back does not cover it.
fn path(from: Pixel, to: Pixel) -> Vec<Pixel> {
    let along = |share: f64| {
        if from == to {
            return (from.0 + 16.0 * (TAU * share).sin(), from.1 - 20.0 + 20.0 * (TAU * share).cos());
        }
        let (run, fall, bow) = (to.0 - from.0, to.1 - from.1, 0.32 * share * (1.0 - share));
        (from.0 + share * run + bow * fall, from.1 + share * fall - bow * run)
    };
    let is_clear = |at: &Pixel| [from, to].iter().all(|end| (at.0 - end.0).hypot(at.1 - end.1) > RADIUS + 3.0);
    (0..=60).map(|step| along(f64::from(step) / 60.0)).filter(is_clear).collect()
}

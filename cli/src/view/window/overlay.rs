//! What the picture adds when two panels of a window stand side by side.

use super::{CallLabel, Focus, Glyph, Pen, Reason, RunPanel, Spot, Window};
use std::rc::Rc;

pub struct Overlay {
    pub focus: Focus,
    /// The call to name there, which is the one that the sources name.
    pub call: Option<Rc<CallLabel>>,
    /// By row, the index from which the tracks differ.
    pub forks: Vec<Option<usize>>,
    /// For each panel, the arrows that get another pen and are drawn over the rest.
    pub highlights: [Vec<(Spot, Pen)>; 2],
    /// No event of either run is left out.
    pub is_whole: bool,
}

impl Overlay {
    /// `pair` has two positions in the window's panels, in rising order. They may be the same.
    pub fn of(window: &Window, pair: [usize; 2]) -> Self {
        let panels @ [first, second] = pair.map(|panel| &window.panels[panel]);
        let forks: Vec<_> = (0..window.rows.len()).map(|row| first_difference(panels, row)).collect();
        let is_whole = panels.iter().all(|panel| panel.events() == panel.all_events);

        let step = |&spot: &Spot| panels.iter().filter_map(|panel| panel.marker(spot)).map(|it| it.step).min();
        let spots = forks.iter().zip(0..).filter_map(|(&index, row)| Some(Spot { row, index: index? }));
        let reason = if is_whole { Reason::Divergence } else { Reason::Difference };
        let earliest = spots.min_by_key(step).map(|spot| Focus { spot, reason });
        let marked = |reason| panels.iter().map(|panel| panel.focus).find(|focus| focus.reason == reason);
        // Only the comparison with the first run knows the causes, and what lies outside the window.
        let focus = (marked(Reason::Divergence).filter(|_| pair[0] == 0).or(earliest))
            .or(marked(Reason::Stop))
            .or(marked(Reason::Race))
            .unwrap_or(Focus { reason: Reason::Start, ..first.focus });
        let highlights = [highlights(first, second, focus), highlights(second, first, focus)];
        let is_known =
            |panel: &&&RunPanel| panel.focus == focus && (pair[0] == 0 || focus.reason != Reason::Divergence);
        let markers = || panels.iter().filter_map(|panel| panel.marker(focus.spot));
        let call = (panels.iter().filter(is_known).find_map(|panel| panel.focus_choice.clone()))
            .or_else(|| markers().find_map(|marker| marker.choice.clone()).filter(|_| focus.reason != Reason::Stop))
            .or_else(|| markers().next().map(|marker| marker.call.clone()));
        Self { focus, call, forks, highlights, is_whole }
    }
}

fn first_difference(panels: [&RunPanel; 2], row: usize) -> Option<usize> {
    let [own, theirs] = panels.map(|panel| &panel.tracks[row]);
    let compared = match panels.iter().all(|panel| panel.is_complete) {
        true => own.markers.len().max(theirs.markers.len()),
        false => own.certain.min(theirs.certain),
    };
    let shared = own.markers.iter().zip(&theirs.markers).take_while(|(a, b)| a.identity == b.identity).count();
    (shared < compared).then_some(shared)
}

fn highlights(own: &RunPanel, other: &RunPanel, Focus { spot, reason }: Focus) -> Vec<(Spot, Pen)> {
    let Some(marker) = own.marker(spot).filter(|_| !matches!(reason, Reason::Stop | Reason::Start)) else {
        return Vec::new();
    };
    let taken = if marker.pen().is_some() { Some(spot) } else { marker.far() };
    let identity = |panel: &RunPanel, spot| panel.marker(spot).map(|marker| marker.identity);
    let their_send = other.marker(spot).filter(|it| it.glyph == Glyph::Receive).and_then(|it| it.far());
    let rival = their_send.filter(|&send| Some(send) != taken && identity(own, send) == identity(other, send));
    rival.map(|send| (send, Pen::Rival)).into_iter().chain(taken.map(|arrow| (arrow, Pen::Taken))).collect()
}

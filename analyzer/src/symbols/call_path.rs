//! A call stack as places, with the user's own line marked.

use super::Place;
use bincode::{Decode, Encode};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// From the inside out: thin wrappers, the frames of libraries and named helpers, the user's line, and its callers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Serialize, Deserialize)]
pub struct CallPath {
    /// Never empty.
    pub(super) places: Arc<[Place]>,
    pub(super) wrappers: usize,
    /// The position of the user's line.
    pub(super) own: usize,
    /// Whether the recorder left out its outermost frames.
    pub is_cut: bool,
    /// The path of the module that holds the user's place, if that has no line.
    pub bare_module: Option<String>,
}

impl CallPath {
    /// The line to show first.
    pub fn own(&self) -> &Place {
        &self.places[self.own]
    }

    /// Innermost first.
    pub fn all(&self) -> &[Place] {
        &self.places
    }

    /// The frames that were stepped over, innermost first.
    pub fn beneath(&self) -> &[Place] {
        &self.places[..self.own]
    }

    pub fn callers(&self) -> &[Place] {
        &self.places[self.own + 1..]
    }

    pub fn without_wrappers(&self) -> &[Place] {
        &self.places[self.wrappers..]
    }

    /// Where the call is made, if that is in a library or a named helper.
    pub fn library_place(&self) -> Option<&Place> {
        self.beneath().get(self.wrappers)
    }

    /// For each path, its place at the first depth where they do not all agree. If there is none, it is its own line.
    /// One that ends early, as that of a worker in a parallel region does, agrees with any.
    pub fn parting_places<'a>(paths: impl Iterator<Item = &'a Self> + Clone) -> Vec<&'a Place> {
        let deepest = paths.clone().map(|it| it.without_wrappers().len()).max().unwrap_or(0);
        let depth =
            (0..deepest).find(|&depth| !paths.clone().filter_map(|it| it.without_wrappers().get(depth)).all_equal());
        paths.map(|it| depth.and_then(|depth| it.without_wrappers().get(depth)).unwrap_or(it.own())).collect()
    }
}

impl From<Place> for CallPath {
    fn from(place: Place) -> Self {
        Self { places: [place].into(), wrappers: 0, own: 0, is_cut: false, bare_module: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parting(stacks: &[&[u32]]) -> Vec<u32> {
        let place = |&line: &u32| Place::in_source(None, "app.c".to_owned(), line);
        let path = |lines: &&[u32]| CallPath { places: lines.iter().map(place).collect(), ..Place::default().into() };
        let paths = Vec::from_iter(stacks.iter().map(path));
        CallPath::parting_places(paths.iter()).iter().map(|it| it.line.unwrap()).collect()
    }

    #[test]
    fn a_caller_is_the_first_frame_at_which_the_stacks_part() {
        assert_eq!(parting(&[&[1, 2, 10, 20], &[1, 2, 10, 21], &[1, 2, 11, 22]]), [10, 10, 11]);
        assert_eq!(parting(&[&[1, 2]]), [1]);
        assert_eq!(parting(&[&[1], &[1, 2]]), [1, 1]);
        assert_eq!(parting(&[&[1], &[1, 2], &[1, 3]]), [1, 2, 3]);
    }
}

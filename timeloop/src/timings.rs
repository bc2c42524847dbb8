//! The tree of timers.

use crate::Statistics;

/// The figures of a tree of timers. Its `Display` is a table.
///
/// A timer's *path* is the names of the timers around it, outermost first, and then its own.
#[derive(Clone, Debug)]
pub struct Timings {
    nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    name: String,
    statistics: Statistics,
    children: Vec<TimerId>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TimerId(usize);

impl TimerId {
    /// The parent of the outermost timers. It has no samples.
    pub(crate) const ROOT: Self = Self(0);
}

impl Timings {
    pub(crate) fn new() -> Self {
        Self { nodes: vec![Node::default()] }
    }

    /// The timer at `path`, if it was ever started.
    pub fn get(&self, path: &[&str]) -> Option<&Statistics> {
        let timer = path.iter().try_fold(TimerId::ROOT, |parent, name| self.find(parent, name))?;
        (!path.is_empty()).then(|| &self.nodes[timer.0].statistics)
    }

    /// Each timer with its path: a parent before its children, and those in the order of first use.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<&str>, &Statistics)> {
        let mut pending = vec![(Vec::new(), &self.nodes[TimerId::ROOT.0])];
        let from_root = std::iter::from_fn(move || {
            let (path, node) = pending.pop()?;
            for child in node.children.iter().rev().map(|child| &self.nodes[child.0]) {
                pending.push(([&path[..], &[child.name.as_str()]].concat(), child));
            }
            Some((path, &node.statistics))
        });
        from_root.skip(1)
    }

    /// The samples of all timers called `name`, wherever they stand in the tree.
    ///
    /// A timer inside another of the same name is left out, since the outer one includes its time.
    pub fn named(&self, name: &str) -> Statistics {
        let mut merged = Statistics::default();
        for (path, statistics) in self.iter() {
            if path.iter().position(|part| *part == name) == Some(path.len() - 1) {
                merged.merge(statistics);
            }
        }
        merged
    }

    /// The timer `name` inside `parent`, which is made if it is new.
    pub(crate) fn child(&mut self, parent: TimerId, name: &str) -> TimerId {
        self.find(parent, name).unwrap_or_else(|| {
            let child = TimerId(self.nodes.len());
            self.nodes.push(Node { name: name.to_owned(), ..Node::default() });
            self.nodes[parent.0].children.push(child);
            child
        })
    }

    pub(crate) fn add(&mut self, timer: TimerId, seconds: f64) {
        self.nodes[timer.0].statistics.add(seconds);
    }

    pub(crate) fn add_at(&mut self, path: &[&str], seconds: f64) {
        let timer = path.iter().fold(TimerId::ROOT, |parent, name| self.child(parent, name));
        self.add(timer, seconds);
    }

    fn find(&self, parent: TimerId, name: &str) -> Option<TimerId> {
        self.nodes[parent.0].children.iter().copied().find(|child| self.nodes[child.0].name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::Timings;

    fn solver() -> Timings {
        let mut timings = Timings::new();
        timings.add_at(&["fluid"], 8.0);
        timings.add_at(&["heat"], 4.0);
        timings.add_at(&["heat", "halo"], 3.0);
        timings.add_at(&["fluid", "halo"], 1.0);
        timings.add_at(&["fluid", "halo", "halo"], 0.5);
        timings
    }

    #[test]
    fn children_follow_their_parent_whenever_they_were_first_used() {
        let paths: Vec<_> = solver().iter().map(|(path, _)| path.join("/")).collect();
        assert_eq!(paths, ["fluid", "fluid/halo", "fluid/halo/halo", "heat", "heat/halo"]);
    }

    #[test]
    fn a_path_finds_one_place() {
        let timings = solver();
        assert_eq!(timings.get(&["heat", "halo"]).unwrap().total(), 3.0);
        assert_eq!((timings.get(&["halo"]), timings.get(&[])), (None, None));
    }

    #[test]
    fn a_name_gathers_all_its_places_and_counts_no_time_twice() {
        let halo = solver().named("halo");
        assert_eq!((halo.count(), halo.total(), halo.min(), halo.max()), (2, 4.0, 1.0, 3.0));
    }
}

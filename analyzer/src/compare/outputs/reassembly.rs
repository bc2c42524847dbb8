//! Tells whether a jumbled text is some lines written into each other, a few characters at a time.

use super::lines::{Line, LineReader};
use super::tokens::tokens;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::rc::Rc;

const MOST_STATES: usize = 2_000_000;

/// A line without its spaces. `None` stands for a token that is left out, such as a timing.
pub(super) struct Piece(Vec<Option<u8>>);

/// The pieces as a tree of their common beginnings, so that a line need not be chosen until it parts from the others.
#[derive(Default)]
struct TreeNode {
    children: FxHashMap<Option<u8>, usize>,
    /// Whether it stands for a token that is left out, which may take more characters.
    is_gap: bool,
    /// A position among the distinct pieces.
    ends: Option<usize>,
}

#[derive(Clone, Hash)]
struct SearchState {
    position: usize,
    /// The nodes of the lines that have been begun, with the one written to last at the end.
    open: Vec<usize>,
    unused: Rc<Vec<u32>>,
}

impl Piece {
    pub fn of(line: Line<'_>, reader: &LineReader<'_>) -> Self {
        let text = reader.text(line);
        let tokens = tokens(&text);
        let parts = tokens.iter().zip(reader.ignored(&tokens));
        let atoms = parts
            .flat_map(|(it, is_ignored)| if is_ignored { vec![None] } else { it.text.bytes().map(Some).collect() });
        Self(atoms.chain(line.ends_with(b"\n").then_some(Some(b'\n'))).collect())
    }
}

/// At most `writers` lines are unfinished at a time. `None` if the search takes too long.
pub(super) fn is_interleaving(text: &str, pieces: Vec<Piece>, writers: usize) -> Option<bool> {
    let text: Vec<u8> = text.split(|it: char| it.is_whitespace() && it != '\n').flat_map(str::bytes).collect();
    let (nodes, counts) = tree(pieces);
    let (mut stack, mut seen) =
        (vec![SearchState { position: 0, open: Vec::new(), unused: counts.into() }], FxHashSet::default());
    while let Some(state) = stack.pop() {
        let Some(&byte) = text.get(state.position) else {
            if state.open.is_empty() && state.unused.iter().all(|&count| count == 0) {
                return Some(true);
            }
            continue;
        };
        let mut sorted = state.clone();
        sorted.open.sort_unstable();
        if !seen.insert(FxBuildHasher.hash_one(sorted)) {
            continue;
        }
        (seen.len() < MOST_STATES).then_some(())?;
        // The likeliest step goes on the stack last: the line that was written to last goes on.
        let new_line = (state.open.len() < writers).then_some(None);
        for place in new_line.into_iter().chain((0..state.open.len()).map(Some)) {
            let mut rest = SearchState { position: state.position + 1, ..state.clone() };
            let node = place.map_or(0, |place| rest.open.remove(place));
            let fits_gap = byte.is_ascii_alphanumeric() || b".+-\x01".contains(&byte);
            let gaps = [nodes[node].children.get(&None).copied(), nodes[node].is_gap.then_some(node)];
            for next in
                gaps.into_iter().flatten().filter(|_| fits_gap).chain(nodes[node].children.get(&Some(byte)).copied())
            {
                if nodes[next].is_gap || !nodes[next].children.is_empty() {
                    stack.push(SearchState { open: [&rest.open[..], &[next]].concat(), ..rest.clone() });
                }
                if let Some(piece) = nodes[next].ends.filter(|&piece| rest.unused[piece] > 0) {
                    let mut ended = rest.clone();
                    Rc::make_mut(&mut ended.unused)[piece] -= 1;
                    stack.push(ended);
                }
            }
        }
    }
    Some(false)
}

/// With how often each distinct piece occurs.
fn tree(pieces: Vec<Piece>) -> (Vec<TreeNode>, Vec<u32>) {
    let (mut nodes, mut counts) = (vec![TreeNode::default()], Vec::new());
    for Piece(atoms) in pieces.into_iter().filter(|piece| !piece.0.is_empty()) {
        let mut node = 0;
        for atom in atoms {
            let new = nodes.len();
            node = *nodes[node].children.entry(atom).or_insert(new);
            nodes.extend((node == new).then(|| TreeNode { is_gap: atom.is_none(), ..TreeNode::default() }));
        }
        let piece = *nodes[node].ends.get_or_insert(counts.len());
        counts.resize(counts.len().max(piece + 1), 0);
        counts[piece] += 1;
    }
    (nodes, counts)
}

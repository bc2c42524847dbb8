//! Rebuilds the request arrays that a trace stores as edits of one another.

use racetrace_trace::{RequestId, Requests};

/// Calls `body` with the array of a call. `base` is that of the last call at its site that did not fail,
/// and becomes this one if `keep` is set.
pub fn with_array(
    base: &mut Vec<Option<RequestId>>,
    requests: &Requests,
    keep: bool,
    body: impl FnOnce(&[Option<RequestId>]),
) {
    match requests {
        Requests::Listed(array) => {
            body(array);
            if keep {
                base.clone_from(array);
            }
        }
        Requests::Edited(edits) => {
            let mut swap =
                |&(place, new): &(u32, _)| Some((place, std::mem::replace(base.get_mut(place as usize)?, new)));
            let undo: Vec<_> = edits.iter().filter_map(&mut swap).collect();
            body(base);
            if !keep {
                undo.into_iter().rev().for_each(|(place, old)| base[place as usize] = old);
            }
        }
    }
}

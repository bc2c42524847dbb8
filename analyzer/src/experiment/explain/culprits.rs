//! Finds which of some suspects change a result, by halving.

/// Positions among the suspects.
pub(super) struct Culprits<C> {
    pub found: Vec<(usize, C)>,
    /// Whether no part of them was enough by itself.
    pub are_joint: bool,
}

/// `test` changes the suspects in a range, and tells what came of it. The search ends when `most` are found.
pub(super) fn find<C: Clone, E>(
    suspects: usize,
    most: usize,
    mut test: impl FnMut(std::ops::Range<usize>) -> Result<Option<C>, E>,
) -> Result<Culprits<C>, E> {
    let mut culprits = Culprits { found: Vec::new(), are_joint: false };
    let mut guilty =
        Vec::from_iter(if suspects == 0 { None } else { test(0..suspects)?.map(|change| (0..suspects, change)) });
    while let Some((range, change)) = guilty.pop().filter(|_| culprits.found.len() < most) {
        let (middle, pending) = (range.start.midpoint(range.end), guilty.len());
        for half in [middle..range.end, range.start..middle].into_iter().filter(|_| range.len() > 1) {
            guilty.extend(test(half.clone())?.map(|change| (half, change)));
        }
        if guilty.len() == pending {
            culprits.are_joint |= range.len() > 1;
            culprits.found.extend(range.map(|suspect| (suspect, change.clone())).take(most));
        }
    }
    Ok(culprits)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    fn find(suspects: usize, changes: impl Fn(Range<usize>) -> bool) -> (Vec<usize>, bool, usize) {
        let mut tests = 0;
        let test = |range| {
            tests += 1;
            Ok::<_, ()>(changes(range).then_some(()))
        };
        let culprits = super::find(suspects, 4, test).unwrap();
        (culprits.found.iter().map(|it| it.0).collect(), culprits.are_joint, tests)
    }

    #[test]
    fn each_culprit_is_found_and_no_bystander() {
        assert_eq!(find(16, |_| false), (vec![], false, 1));
        assert_eq!(find(16, |range| range.contains(&11)), (vec![11], false, 9));
        assert_eq!(find(7, |range| range.contains(&0) || range.contains(&5)).0, [0, 5]);
    }

    #[test]
    fn suspects_that_matter_only_together_share_the_blame() {
        let (found, are_joint, _) = find(8, |range| range.contains(&2) && range.contains(&3));
        assert_eq!((found, are_joint), (vec![2, 3], true));
    }
}

//! Pairs the jobs of runs by their commands, since jobs that start at once do so in any order.

use itertools::Itertools;
use racetrace_trace::{JobOrder, RankCommand};
use std::collections::HashMap;

/// For runs that could not be told an order when they were made. Each gets that of the first with jobs of the same sizes.
#[derive(Default)]
pub(super) struct JobAlignment(HashMap<Vec<Option<u32>>, JobOrder>);

impl JobAlignment {
    /// The positions of a run's `jobs`, in the order that they are to have.
    pub fn order(&mut self, jobs: &[RankCommand]) -> Vec<usize> {
        let sizes = jobs.iter().map(|job| job.words.first().copied()).sorted().collect();
        let model = self.0.entry(sizes).or_insert_with(|| JobOrder((1..).zip(jobs.iter().cloned()).collect()));
        let mut taken = vec![false; jobs.len() + 1];
        let mut take =
            |numbers: Vec<usize>| numbers.into_iter().find(|&number| !std::mem::replace(&mut taken[number], true));
        let likest = Vec::from_iter(jobs.iter().map(|job| take(model.numbers_for(job))));
        let numbers =
            Vec::from_iter(likest.into_iter().map(|number| number.or_else(|| take((1..=jobs.len()).collect()))));
        (0..jobs.len()).sorted_by_key(|&position| numbers[position]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_follow_their_likes_and_otherwise_keep_their_order() {
        let mut alignment = JobAlignment::default();
        let mut order = |jobs: &[&[u32]]| {
            alignment.order(&Vec::from_iter(jobs.iter().map(|it| RankCommand { words: it.to_vec() })))
        };
        assert_eq!(order(&[&[2, 1, 10], &[2, 5, 11], &[2, 5, 12]]), [0, 1, 2]);
        assert_eq!(order(&[&[2, 5, 21], &[2, 5, 22], &[2, 1, 20]]), [2, 0, 1]);
        assert_eq!([order(&[&[], &[]]), order(&[&[], &[]])], [[0, 1]; 2]);
    }
}

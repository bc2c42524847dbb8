//! Running statistics of one timer.

/// A summary of a timer's samples, in seconds. Each figure is zero while there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    count: u64,
    total: f64,
    min: f64,
    max: f64,
    /// The sum of the squared deviations from the mean. Unlike a sum of squares, it keeps its
    /// precision when samples are long and nearly equal.
    deviations: f64,
}

impl Statistics {
    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum.
    pub fn total(&self) -> f64 {
        self.total
    }

    /// The shortest.
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The longest.
    pub fn max(&self) -> f64 {
        self.max
    }

    /// Their mean.
    pub fn mean(&self) -> f64 {
        self.total / self.count.max(1) as f64
    }

    /// Their mean squared deviation from the mean, in square seconds.
    pub fn variance(&self) -> f64 {
        self.deviations / self.count.max(1) as f64
    }

    pub(crate) fn add(&mut self, seconds: f64) {
        self.merge(&Self { count: 1, total: seconds, min: seconds, max: seconds, deviations: 0.0 });
    }

    /// The pairwise update of Chan, Golub and LeVeque.
    pub(crate) fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let (ours, theirs) = (self.count as f64, other.count as f64);
            let gap = other.mean() - self.mean();
            self.deviations += other.deviations + gap * gap * ours * theirs / (ours + theirs);
            self.count += other.count;
            self.total += other.total;
            self.min = self.min.min(other.min);
            self.max = self.max.max(other.max);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Statistics;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn of(samples: &[f64]) -> Statistics {
        let mut statistics = Statistics::default();
        samples.iter().for_each(|&sample| statistics.add(sample));
        statistics
    }

    #[test]
    fn no_samples_give_zeros() {
        let none = of(&[]);
        assert_eq!([none.total(), none.min(), none.max(), none.mean(), none.variance()], [0.0; 5]);
    }

    #[test]
    fn the_variance_of_long_and_nearly_equal_samples_is_exact() {
        assert_eq!(of(&[1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0, 1e9 + 6.0]).variance(), 3.5);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn merged_parts_equal_two_passes_over_the_whole(
            samples in prop::collection::vec(0.0..100.0, 1..50),
            cut in 0..50usize,
        ) {
            let (head, tail) = samples.split_at(cut.min(samples.len()));
            let mut merged = of(head);
            merged.merge(&of(tail));

            let count = samples.len() as f64;
            let mean = samples.iter().sum::<f64>() / count;
            let variance = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / count;
            prop_assert_eq!(merged.count(), samples.len() as u64);
            prop_assert_eq!(merged.min(), samples.iter().copied().fold(f64::INFINITY, f64::min));
            prop_assert_eq!(merged.max(), samples.iter().copied().fold(0.0, f64::max));
            prop_assert!((merged.mean() - mean).abs() < 1e-9);
            prop_assert!((merged.variance() - variance).abs() < 1e-9);
        }
    }
}

//! Medians, the two-sample Kolmogorov-Smirnov test, and change points in a series.

use std::collections::BinaryHeap;
use std::ops::Range;

/// Up to this product of the samples' sizes, the test counts paths; above it, the limit is close.
const MOST_EXACT_CELLS: usize = 10_000;

/// The two-sided p-value for two samples, each in rising order and not empty. Ties make it too large.
pub(super) fn kolmogorov_smirnov(a: &[f64], b: &[f64]) -> f64 {
    let (n, m) = (a.len(), b.len());
    // The largest gap between the two distribution functions, times n m.
    let (mut i, mut j, mut gap) = (0, 0, 0);
    while i < n && j < m {
        let value = a[i].min(b[j]);
        i += a[i..].iter().take_while(|&&it| it <= value).count();
        j += b[j..].iter().take_while(|&&it| it <= value).count();
        gap = (i * m).abs_diff(j * n).max(gap);
    }
    if n * m <= MOST_EXACT_CELLS { exact_tail(n, m, gap) } else { limiting_tail(n, m, gap) }
}

/// The share of all orders of the pooled values in which the gap is reached: of the lattice paths
/// from (0, 0) to (n, m), those that touch |i m - j n| >= gap.
fn exact_tail(n: usize, m: usize, gap: usize) -> f64 {
    // Of the paths to each cell of the row in hand, the share that have touched.
    let mut touched = vec![0.0; m + 1];
    for i in 0..=n {
        for j in 0..=m {
            touched[j] = match (i * m).abs_diff(j * n) >= gap {
                true => 1.0,
                false if j == 0 => touched[0],
                false => (touched[j] * i as f64 + touched[j - 1] * j as f64) / (i + j) as f64,
            };
        }
    }
    touched[m]
}

/// Kolmogorov's series. Below 0.2 it converges slowly, to 1 within 1e-12.
fn limiting_tail(n: usize, m: usize, gap: usize) -> f64 {
    let scaled = gap as f64 / (n as f64 * m as f64 * (n + m) as f64).sqrt();
    let term = |k: i32| (-1_f64).powi(k - 1) * (-2.0 * (f64::from(k) * scaled).powi(2)).exp();
    if scaled < 0.2 { 1.0 } else { (2.0 * (1..=25).map(term).sum::<f64>()).clamp(0.0, 1.0) }
}

/// Values in which to look for shifts of the mean. A change is named by the first position after it.
pub(super) struct PrefixSums {
    /// Of the values before each position.
    sums: Vec<f64>,
}

impl PrefixSums {
    pub fn of(values: &[f64]) -> Self {
        let mut sums = vec![0.0];
        values.iter().for_each(|value| sums.push(sums[sums.len() - 1] + value));
        Self { sums }
    }

    /// Splits the stretch that gains most, again and again, while that gain is above `least_gain`.
    pub fn binary_segmentation(&self, least_gain: f64, most: usize) -> Vec<usize> {
        // The bits of positive floats sort as the floats do.
        let best_split = |stretch: Range<usize>| {
            let gains = (stretch.start + 1..stretch.end).map(|at| (self.gain(&stretch, at), at));
            let (gain, at) = gains.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 > least_gain)?;
            Some((gain.to_bits(), stretch.start, at, stretch.end))
        };
        let (mut splits, mut changes) = (BinaryHeap::from_iter(best_split(0..self.len())), Vec::new());
        while let Some((_, start, at, end)) = splits.pop().filter(|_| changes.len() < most) {
            changes.push(at);
            splits.extend([start..at, at..end].into_iter().filter_map(best_split));
        }
        changes
    }

    /// Where the halves of a sliding window differ most, if by more than `least_gain`; the clearest first.
    pub fn window_peaks(&self, width: usize, least_gain: f64) -> Vec<usize> {
        let half = (width / 2).max(1);
        let centres = half..(self.len() + 1).saturating_sub(half);
        let mut gains: Vec<(f64, usize)> = centres.map(|at| (self.gain(&(at - half..at + half), at), at)).collect();
        gains.retain(|&(gain, _)| gain > least_gain);
        gains.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut is_taken, mut changes) = (vec![false; self.len()], Vec::new());
        for (_, at) in gains {
            if !is_taken[at] {
                is_taken[at + 1 - half..at + half].fill(true);
                changes.push(at);
            }
        }
        changes
    }

    fn len(&self) -> usize {
        self.sums.len() - 1
    }

    /// How much less the squared error is with one mean before `at` and another from there on.
    fn gain(&self, stretch: &Range<usize>, at: usize) -> f64 {
        let (before, after) = ((at - stretch.start) as f64, (stretch.end - at) as f64);
        let shift =
            (self.sums[at] - self.sums[stretch.start]) / before - (self.sums[stretch.end] - self.sums[at]) / after;
        before * after / (before + after) * shift * shift
    }
}

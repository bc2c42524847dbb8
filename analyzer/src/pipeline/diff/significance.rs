//! Whether two samples differ by more than their own spread explains.

/// So many runs that agree despite races are taken to have done so by more than luck.
pub(super) const CONVINCING_RUNS: usize = 3;

use crate::timing::Spread;

/// Student's t that chance exceeds once in a thousand (two-sided), by the least degrees of freedom.
/// A diff tests many figures, so the usual one in twenty would raise an alarm every time.
const CRITICAL_T: [(usize, f64); 10] =
    [(1, 636.6), (2, 31.6), (3, 12.92), (4, 8.61), (5, 6.87), (6, 5.96), (8, 5.04), (10, 4.59), (15, 4.07), (30, 3.65)];

/// The ranges do not overlap, and the means pass a t-test with pooled variance. Neither sample may be empty.
pub(super) fn differ(samples: &[Vec<f64>; 2]) -> bool {
    let [a, b] = samples.each_ref().map(|sample| Spread::of(sample.iter().copied()));
    let [sizes, means] = [|it: &[f64]| it.len() as f64, mean].map(|of| samples.each_ref().map(|it| of(it)));
    let freedom = samples[0].len() + samples[1].len() - 2;
    let Some((_, critical)) = CRITICAL_T.iter().rfind(|&&(least, _)| least <= freedom) else { return false };
    let squares: f64 =
        samples.iter().zip(means).flat_map(|(it, mean)| it.iter().map(move |x| (x - mean).powi(2))).sum();
    let error = (squares / freedom as f64 * (1.0 / sizes[0] + 1.0 / sizes[1])).sqrt();
    (a.max < b.min || b.max < a.min) && (means[0] - means[1]).abs() > critical * error
}

fn mean(sample: &[f64]) -> f64 {
    sample.iter().sum::<f64>() / sample.len() as f64
}

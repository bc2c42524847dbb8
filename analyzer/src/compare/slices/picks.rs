//! Which slices stand out, given the distances in each.

use super::Pick;
use super::statistics::{PrefixSums, kolmogorov_smirnov};
use crate::digest::Digest;
use itertools::Itertools;

/// One slice's distances, in rising order.
pub(super) fn sample(distances: impl Iterator<Item = f64>) -> Vec<f64> {
    distances.sorted_unstable_by(f64::total_cmp).collect()
}

/// Positions in `samples`, in order. A slice without distances is passed over.
pub(super) fn apply(pick: Pick, samples: &[Vec<f64>]) -> Vec<usize> {
    let (numbers, known): (Vec<usize>, Vec<&[f64]>) =
        samples.iter().map(Vec::as_slice).enumerate().filter(|(_, sample)| !sample.is_empty()).unzip();
    among(pick, &known).into_iter().sorted_unstable().dedup().map(|place| numbers[place]).collect()
}

fn among(pick: Pick, samples: &[&[f64]]) -> Vec<usize> {
    let middle = |slice: usize| crate::median::median(samples[slice].iter().copied()).unwrap_or(0.0);
    let all = 0..samples.len();
    let largest = |slice: usize| samples[slice][samples[slice].len() - 1];
    let mut picked: Vec<usize> = match pick {
        Pick::All => return all.collect(),
        Pick::Random(count) => return all.sorted_by_key(|&slice| Digest::of([slice as u64])).take(count).collect(),
        Pick::Maximum => all.rev().max_by(|&a, &b| largest(a).total_cmp(&largest(b))).into_iter().collect(),
        Pick::Threshold(least) => all.filter(|&slice| middle(slice) > least).collect(),
        Pick::RisingMedian(rise) => {
            let before = |slice: usize| slice.checked_sub(1).map_or(0.0, middle);
            all.filter(|&slice| middle(slice) - before(slice) > rise).collect()
        }
        Pick::KolmogorovSmirnov(level) => {
            let differs: Vec<bool> = samples.windows(2).map(|two| kolmogorov_smirnov(two[0], two[1]) < level).collect();
            (1..differs.len()).filter(|&slice| differs[slice - 1] && differs[slice]).collect()
        }
        Pick::ChangePoint { window, count } => change_points(samples, window, count),
    };
    // Where all runs agree there is nothing to explain.
    picked.retain(|&slice| largest(slice) > 0.0);
    picked
}

/// For each change in the mean distance, the slice on its higher side.
fn change_points(samples: &[&[f64]], window: Option<usize>, count: Option<usize>) -> Vec<usize> {
    let mean = |sample: &&[f64]| sample.iter().sum::<f64>() / sample.len() as f64;
    let means: Vec<f64> = samples.iter().map(mean).collect();
    let all = || samples.iter().copied().flatten();
    let size = all().count() as f64;
    let centre = all().sum::<f64>() / size;
    let variance = all().map(|distance| (distance - centre).powi(2)).sum::<f64>() / size;
    // Schwarz's criterion, with the variance of all distances standing in for the noise. The floor is
    // far above the rounding in the sums, which would otherwise find changes in a flat series.
    let penalty = if count.is_some() { 0.0 } else { variance * (samples.len() as f64).ln() };
    let (series, least_gain) = (PrefixSums::of(&means), penalty.max(1e-9 * centre * centre));
    let mut changes = match window {
        None => series.binary_segmentation(least_gain, count.unwrap_or(usize::MAX)),
        Some(width) => series.window_peaks(width, least_gain),
    };
    changes.truncate(count.unwrap_or(usize::MAX));
    changes.into_iter().map(|after| if means[after] >= means[after - 1] { after } else { after - 1 }).collect()
}

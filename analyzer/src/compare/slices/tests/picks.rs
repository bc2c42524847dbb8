use crate::compare::slices::Pick;
use crate::compare::slices::picks::apply;
use crate::compare::slices::statistics::{PrefixSums, kolmogorov_smirnov};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Eleven distances for each slice, evenly around its median; all zero for a median of zero.
fn picked(pick: Pick, medians: &[f64]) -> Vec<usize> {
    let sample = |&median: &f64| (-5..=5).map(|step| median + median.min(0.1) * f64::from(step) / 5.0).collect();
    apply(pick, &medians.iter().map(sample).collect::<Vec<_>>())
}

#[test]
fn each_rule_picks_its_slices() {
    let medians = [1.0, 1.0, 9.0, 1.0, 4.0, 4.0, 0.0, 9.0];
    assert_eq!(picked(Pick::Maximum, &medians), [2]);
    assert_eq!(picked(Pick::Threshold(4.0), &medians), [2, 7]);
    assert_eq!(picked(Pick::RisingMedian(0.0), &medians), [0, 2, 4, 7]);
    assert_eq!(picked(Pick::RisingMedian(3.0), &medians), [2, 7]);
    assert_eq!(picked(Pick::KolmogorovSmirnov(1e-4), &medians), [2, 3]);
    assert_eq!(picked(Pick::All, &medians).len(), 8);
    assert_eq!([3, 100].map(|count| picked(Pick::Random(count), &medians).len()), [3, 8]);
}

#[test]
fn nothing_stands_out_where_runs_agree_or_there_are_no_distances() {
    let change = Pick::ChangePoint { window: None, count: Some(2) };
    for pick in [Pick::Maximum, Pick::Threshold(-1.0), Pick::RisingMedian(0.0), Pick::KolmogorovSmirnov(0.5), change] {
        assert_eq!([picked(pick, &[0.0; 9]), apply(pick, &[vec![], vec![]])], [[0; 0]; 2], "{pick:?}");
    }
    assert_eq!(apply(Pick::Maximum, &[vec![], vec![1.0]]), [1]);
}

#[test]
fn a_change_of_level_is_marked_on_its_higher_side_and_noise_is_not() {
    let level = |slice| if (40..70).contains(&slice) { 20.0 } else { 3.0 };
    let medians: Vec<f64> = (0..100).map(|slice| level(slice) + f64::from(slice * 7 % 5) / 5.0).collect();
    for window in [None, Some(40)] {
        assert_eq!(picked(Pick::ChangePoint { window, count: None }, &medians), [40, 69]);
        assert_eq!(picked(Pick::ChangePoint { window, count: Some(1) }, &medians).len(), 1);
        assert_eq!(picked(Pick::ChangePoint { window, count: None }, &medians[..40]), [0; 0]);
        assert_eq!(picked(Pick::ChangePoint { window, count: Some(3) }, &[0.3; 90]), [0; 0]);
    }
}

#[test]
fn large_samples_get_the_p_value_of_kolmogorovs_limit() {
    // A gap of 1.358 sqrt(2 / n) is the 5% point.
    let a: Vec<f64> = (0..20_000).map(f64::from).collect();
    let b: Vec<f64> = a.iter().map(|value| value + 272.0).collect();
    assert!((kolmogorov_smirnov(&a, &b) - 0.05).abs() < 0.001);
    assert_eq!(kolmogorov_smirnov(&a, &a), 1.0);
}

/// The largest gap between the distribution functions, given which of the pooled values are the first sample's.
fn gap(is_first: u32, size: u32) -> i32 {
    let (n, m) = (is_first.count_ones() as i32, (size - is_first.count_ones()) as i32);
    let gaps = (0..size).map(|place| if is_first >> place & 1 == 1 { m } else { -n }).scan(0, |sum, step| {
        *sum += step;
        Some(i32::abs(*sum))
    });
    gaps.max().unwrap()
}

fn squared_error(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn the_exact_test_counts_all_orders_of_the_pooled_values(is_first in 1..1023_u32) {
        let sample = |bit| (0..10).filter(|place| is_first >> place & 1 == bit).map(f64::from).collect::<Vec<_>>();
        let orders: Vec<u32> = (0..1024_u32).filter(|order| order.count_ones() == is_first.count_ones()).collect();
        let as_far = orders.iter().filter(|&&order| gap(order, 10) >= gap(is_first, 10)).count();
        prop_assert!((kolmogorov_smirnov(&sample(1), &sample(0)) - as_far as f64 / orders.len() as f64).abs() < 1e-12);
    }

    #[test]
    fn the_first_split_leaves_the_least_squared_error(values in prop::collection::vec(0.0..9.0_f64, 2..30)) {
        let error = |at: usize| squared_error(&values[..at]) + squared_error(&values[at..]);
        let best = (1..values.len()).min_by(|&a, &b| error(a).total_cmp(&error(b))).unwrap();
        let (series, gain) = (PrefixSums::of(&values), squared_error(&values) - error(best));
        prop_assert_eq!(series.binary_segmentation(gain - 1e-9, 1), [best]);
        prop_assert!(series.binary_segmentation(gain + 1e-9, 1).is_empty());
    }
}

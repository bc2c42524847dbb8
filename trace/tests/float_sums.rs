//! The estimate of the distance between two arrays, held against the distance itself.

use racetrace_trace::{FloatFormat, FloatSums};

fn sums(format: FloatFormat, bytes: impl IntoIterator<Item = u8>) -> FloatSums {
    let mut sums = FloatSums::new(format);
    Vec::from_iter(bytes).chunks(4096).for_each(|piece| sums.extend(piece));
    sums
}

fn estimate(a: &[f64], b: &[f64]) -> Option<f64> {
    let [a, b] = [a, b].map(|numbers| sums(FloatFormat::Double, numbers.iter().flat_map(|it| it.to_le_bytes())));
    a.relative_difference(&b)
}

fn exact(a: &[f64], b: &[f64]) -> f64 {
    let norm = |numbers: &[f64]| numbers.iter().fold(0.0, |norm, it| it.hypot(norm));
    norm(&Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b))) / norm(a).max(norm(b))
}

/// Of both signs, over six orders of magnitude.
fn wave(length: usize, scale: f64) -> Vec<f64> {
    (1..=length).map(|at| scale * (at as f64).sin() * 10_f64.powi(at as i32 % 7 - 6)).collect()
}

#[test]
fn one_unit_in_the_last_place_of_one_element_shows_at_its_true_size() {
    for (length, scale) in [(1, 1.0), (7, 1e300), (100, 1e-280), (200_000, 3.0)] {
        let a = wave(length, scale);
        for at in [0, length / 2, length - 1] {
            let mut b = a.clone();
            b[at] = b[at].next_up();
            let ratio = estimate(&a, &b).unwrap() / exact(&a, &b);
            assert!((0.6..1.4).contains(&ratio), "{ratio} at {at} of {length}");
        }
    }
}

#[test]
fn differences_in_all_elements_show_at_their_order_of_magnitude() {
    for length in [2, 3, 10, 1000, 10_000] {
        for error in [1e-15, 1e-9, 1e-3, 1.0, 1e9] {
            let a = wave(length, 1.0);
            let b = Vec::from_iter(a.iter().map(|it| it * (1.0 + error)));
            let ratio = estimate(&a, &b).unwrap() / exact(&a, &b);
            assert!((0.2..3.0).contains(&ratio), "{ratio} for {error} in {length}");
        }
    }
}

#[test]
fn a_step_across_a_power_of_two_or_from_zero_is_measured_too() {
    for (a, b) in [(1.0_f64.next_down(), 1.0), (0.0, 1e-310), (5e-324, 1e-323), (-f64::MAX.next_down(), -f64::MAX)] {
        let ratio = estimate(&[a, 0.0], &[b, 0.0]).unwrap() / exact(&[a], &[b]);
        assert!((0.6..1.4).contains(&ratio), "{ratio} for {a} and {b}");
    }
}

#[test]
fn nans_and_infinities_count_only_where_they_differ() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    assert!((1e-16..4e-16).contains(&estimate(&[nan, infinity, 1.0], &[-nan, infinity, 1.0_f64.next_up()]).unwrap()));
    for other in [[1.0, 1.0], [infinity, 1.0], [1.0, nan]] {
        assert_eq!(estimate(&[nan, 1.0], &other), Some(infinity));
    }
    assert_eq!(estimate(&[infinity], &[-infinity]), Some(infinity));
    assert_eq!([estimate(&[0.0], &[-0.0]), estimate(&[1.0], &[1.0, 0.0])], [Some(0.0), None]);
}

#[test]
fn the_last_place_of_a_single_and_of_an_extended_number_is_their_epsilon() {
    let extended_one = 0x3fff_8000_0000_0000_0000;
    for (format, one, bytes) in [(FloatFormat::Single, 0x3f80_0000_u128, 4), (FloatFormat::Extended, extended_one, 16)]
    {
        let [a, b] = [one, one + 1].map(|bits| sums(format, bits.to_le_bytes().into_iter().take(bytes)));
        assert!((0.6..1.4).contains(&(a.relative_difference(&b).unwrap() / format.epsilon())), "{format:?}");
    }
}

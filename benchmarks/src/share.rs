//! Turning a share into a count.

/// How many of `items` make up `share`: the nearest number, but at least one for any share above zero.
pub fn part_of(items: u64, share: f64) -> u64 {
    let nearest = (share * items as f64).round() as u64;
    nearest.max((share > 0.0).into()).min(items)
}

#[cfg(test)]
mod tests {
    use super::part_of;

    #[test]
    fn tenths_are_exact_despite_rounding() {
        for items in [10, 30, 70] {
            for tenths in 0..=10 {
                assert_eq!(part_of(items, tenths as f64 / 10.0), items / 10 * tenths);
            }
        }
    }

    #[test]
    fn a_tiny_share_is_one_item_if_there_is_one() {
        assert_eq!((part_of(5, 1e-9), part_of(0, 1e-9)), (1, 0));
    }
}

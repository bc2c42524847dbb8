//! Picking a share of some items, evenly spread.

pub struct Share {
    picked: u128,
    items: u128,
}

impl Share {
    /// Any `share` above zero picks at least one item.
    pub fn new(share: f64, items: u64) -> Self {
        let picked = if share > 0.0 { (share * items as f64).round().max(1.0) as u128 } else { 0 };
        Self { picked, items: items.into() }
    }

    pub fn contains(&self, item: u64) -> bool {
        u128::from(item) * self.picked % self.items < self.picked
    }
}

#[cfg(test)]
mod tests {
    use super::Share;

    fn picks(share: f64, items: u64) -> Vec<u64> {
        (0..items).filter(|&item| Share::new(share, items).contains(item)).collect()
    }

    #[test]
    fn the_number_picked_is_the_share_of_the_whole() {
        for items in [10, 30, 70] {
            for tenths in 0..=10 {
                assert_eq!(picks(tenths as f64 / 10.0, items).len() as u64, items / 10 * tenths);
            }
        }
    }

    #[test]
    fn picks_are_evenly_spread() {
        assert_eq!(picks(0.25, 12), [0, 4, 8]);
    }

    #[test]
    fn a_tiny_share_still_picks_one() {
        assert_eq!(picks(1e-9, 5), [0]);
    }
}

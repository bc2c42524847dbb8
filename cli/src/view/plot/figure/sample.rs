//! Quartiles and a smoothed density of a sample.

/// At least one finite value, in rising order.
pub struct Sample(Vec<f64>);

impl Sample {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    pub fn least(&self) -> f64 {
        self.0[0]
    }

    pub fn greatest(&self) -> f64 {
        self.0[self.0.len() - 1]
    }

    /// Interpolates linearly between the two nearest values.
    pub fn quantile(&self, share: f64) -> f64 {
        let position = share * (self.0.len() - 1) as f64;
        let (below, above) = (self.0[position.floor() as usize], self.0[position.ceil() as usize]);
        below + (above - below) * position.fract()
    }

    pub fn quartiles(&self) -> [f64; 3] {
        [0.25, 0.5, 0.75].map(|share| self.quantile(share))
    }

    /// Tukey's: the furthest values within one and a half interquartile ranges of the box.
    pub fn whiskers(&self) -> [f64; 2] {
        let [lower, _, upper] = self.quartiles();
        let reach = 1.5 * (upper - lower);
        let first = self.0.partition_point(|&value| value < lower - reach);
        let last = self.0.partition_point(|&value| value <= upper + reach) - 1;
        [self.0[first].min(lower), self.0[last].max(upper)]
    }

    /// A Gaussian kernel density at `steps + 1` even values from the least to the greatest, which
    /// must differ. Its peak is 1. It ends at the data, so it never suggests a negative distance.
    pub fn density(&self, steps: usize) -> Vec<(f64, f64)> {
        let step = (self.greatest() - self.least()) / steps as f64;
        let mut counts = vec![0.0; steps + 1];
        for value in &self.0 {
            counts[((value - self.least()) / step).round() as usize] += 1.0;
        }
        let count = self.0.len() as f64;
        let mean = self.0.iter().sum::<f64>() / count;
        let deviation = (self.0.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        // Silverman's rule of thumb, with a floor because distances take few values and would spike.
        let bandwidth = (0.9 * deviation * count.powf(-0.2) / step).max(steps as f64 / 25.0);
        let weight = |from: usize, to: usize| (-0.5 * (from.abs_diff(to) as f64 / bandwidth).powi(2)).exp();
        let smoothed = |at| counts.iter().enumerate().map(|(bin, count)| count * weight(bin, at)).sum();
        let densities: Vec<f64> = (0..=steps).map(smoothed).collect();
        let peak = densities.iter().copied().fold(0.0, f64::max);
        densities.iter().enumerate().map(|(at, density)| (self.least() + at as f64 * step, density / peak)).collect()
    }
}

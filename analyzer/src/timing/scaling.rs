//! Speed-up and efficiency over the values of one parameter, and the part of the time that grows.

use super::{Category, RunTiming, SettingTiming, Time, Times};
use racetrace_trace::JobId;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Growth below this share of the time is not worth naming.
const LEAST_GROWTH: f64 = 0.02;

#[derive(Clone, Debug, Serialize)]
pub struct Scaling {
    /// `ranks`, for runs without parameters that differ in their number of ranks.
    pub parameter: String,
    /// The other parameters.
    pub fixed: BTreeMap<String, String>,
    pub job: JobId,
    /// At least two, in rising order if the values are numbers. The first is the baseline.
    pub points: Vec<ScalingPoint>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ScalingPoint {
    pub value: String,
    /// A position in [`Timing::settings`](super::Timing::settings).
    pub setting: usize,
    pub ranks: usize,
    /// The median over the setting's runs.
    pub elapsed: Time,
    pub speedup: f64,
    /// The speed-up over the growth in ranks. `None` if the parameter leaves the number of ranks alone.
    pub efficiency: Option<f64>,
    /// Summed over the ranks of the setting's typical run. Under perfect strong scaling it stays the same.
    pub total: Times,
    /// The part of `total` that has grown most since the baseline, if any has.
    pub grows: Option<Category>,
}

impl Scaling {
    /// Whether its parameter is an amount of hardware, so that a speed-up means something.
    pub fn adds_workers(&self) -> bool {
        let name = self.parameter.to_lowercase();
        self.points[0].efficiency.is_some()
            || ["nt", "omp"].contains(&&*name)
            || ["thread", "omp_", "core", "cpu", "gpu", "node"].iter().any(|it| name.contains(it))
    }
}

/// Only complete runs count. Of two settings with the same parameters, the later does.
pub fn series(settings: &[SettingTiming], runs: &[RunTiming]) -> Vec<Scaling> {
    let mut series: BTreeMap<_, Vec<(String, usize)>> = BTreeMap::new();
    for (position, setting) in settings.iter().enumerate().filter(|(_, setting)| runs[setting.typical_run].complete) {
        let (mut parameters, mut command) = (setting.parameters.clone(), String::new());
        if parameters.is_empty() {
            // Commands that differ in more than numbers are other programs.
            command = setting.command.join(" ").replace(|it: char| it.is_ascii_digit(), "");
            parameters.insert("ranks".to_owned(), runs[setting.typical_run].ranks.len().to_string());
        }
        for (name, value) in &parameters {
            let mut fixed = parameters.clone();
            fixed.remove(name);
            let values = series.entry((name.clone(), fixed, setting.job, command.clone())).or_default();
            values.retain(|(other, _)| other != value);
            values.push((value.clone(), position));
        }
    }
    let describe = |((parameter, fixed, job, _), values): ((String, _, _, _), _)| Scaling {
        parameter,
        fixed,
        job,
        points: points(values, settings, runs),
    };
    series.into_iter().filter(|(_, values)| values.len() > 1).map(describe).collect()
}

fn points(mut values: Vec<(String, usize)>, settings: &[SettingTiming], runs: &[RunTiming]) -> Vec<ScalingPoint> {
    let number = |value: &str| value.parse::<f64>().unwrap_or(f64::INFINITY);
    values.sort_by(|a, b| number(&a.0).total_cmp(&number(&b.0)));
    let run = |setting: usize| &runs[settings[setting].typical_run];
    let elapsed = |setting: usize| Time::from_seconds(settings[setting].elapsed.median);
    let ranks_vary = values.iter().map(|&(_, setting)| run(setting).ranks.len()).collect::<BTreeSet<_>>().len() > 1;
    let baseline = values[0].1;
    let point = |(value, setting): (String, usize)| {
        let (ranks, total) = (run(setting).ranks.len(), run(setting).total);
        let speedup = elapsed(baseline).share_of(elapsed(setting));
        let growth = |category: Category| Time(total[category].0.saturating_sub(run(baseline).total[category].0));
        let most = Category::ALL.into_iter().max_by_key(|&category| growth(category));
        ScalingPoint {
            value,
            setting,
            ranks,
            elapsed: elapsed(setting),
            speedup,
            efficiency: ranks_vary.then(|| speedup * run(baseline).ranks.len() as f64 / ranks as f64),
            total,
            grows: most.filter(|&category| growth(category).share_of(total.wall) >= LEAST_GROWTH),
        }
    };
    values.into_iter().map(point).collect()
}

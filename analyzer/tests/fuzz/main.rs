//! Random and mangled input must be analysed or refused: never a panic.
//!
//! `FUZZ_SEEDS=1000..9000 cargo test -p racetrace-analyzer --test fuzz` searches further.

mod graphs;
mod traces;

use racetrace_analyzer::Error;
use racetrace_analyzer::compare::kernel::{Kernel, Label};
use racetrace_analyzer::compare::slices::{Clock, Cut, Pick, Slicing};
use racetrace_analyzer::pipeline::{Analysis, Options, Verdict, analyze};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use tempfile::TempDir;

/// Knuth's linear congruential generator, so that a seed means the same for ever.
#[derive(Clone)]
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn several<T>(&mut self, most: usize, mut one: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| one(self)).collect()
    }
}

/// Tries each seed in a folder of its own, and names all that fail.
fn for_seeds(count: u64, attempt: impl Fn(&mut Dice, &Path)) {
    let asked = std::env::var("FUZZ_SEEDS").ok();
    let bounds = asked.as_deref().map(|range| range.split_once("..").expect("FUZZ_SEEDS is FROM..TO"));
    let seeds = bounds.map_or(0..count, |(from, to)| from.parse().unwrap()..to.parse().unwrap());
    let fails = |&seed: &u64| {
        let (folder, mut dice) = (TempDir::new().unwrap(), Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        catch_unwind(AssertUnwindSafe(|| attempt(&mut dice, folder.path()))).is_err()
    };
    assert_eq!(seeds.filter(fails).collect::<Vec<_>>(), [0; 0], "these seeds fail");
}

/// Analyses with random options, and checks what holds for any input.
fn analyze_anyhow(dice: &mut Dice, folder: &Path) -> Result<Analysis, Error> {
    let cuts = [
        Cut::Barriers,
        Cut::Collectives,
        Cut::Count(4),
        Cut::Steps,
        Cut::Regions,
        Cut::Region("a".to_owned()),
        Cut::Windows { clock: Clock::Logical, length: 5, stride: 3 },
        Cut::Windows { clock: Clock::Wall, length: 1 << 26, stride: 1 << 26 },
        Cut::BeforeBarriers { clock: Clock::Wall, length: 100 },
    ];
    let picks = vec![Pick::All, Pick::KolmogorovSmirnov(0.5), Pick::ChangePoint { window: None, count: None }];
    let options = Options {
        label: dice.pick(&Label::ALL),
        kernel: dice.pick(&[Kernel::WeisfeilerLehman { rounds: 1 }, Kernel::VertexHistogram]),
        pool: dice.one_in(2),
        slicing: Some(Slicing { picks, ..Slicing::by(dice.pick(&cuts)) }),
    };
    let analysis = analyze(&[folder], &options, &|_, _| {})?;
    for setting in &analysis.settings {
        let in_slices = setting.slices.list.iter().flat_map(|slice| slice.pair_distances());
        assert!(setting.pair_distances().chain(in_slices).all(|it| (0.0..=1.0).contains(&it.normalised)));
        assert_eq!(setting.verdict == Verdict::NonDeterministic, setting.patterns > 1);
    }
    Ok(analysis)
}

//! Random and mangled input must be analysed or refused: never a panic.
//!
//! `PROPTEST_CASES=9000 cargo test -p racetrace-analyzer --test fuzz` searches further.

mod graphs;
mod nonsense;
mod traces;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use racetrace_analyzer::Error;
use racetrace_analyzer::compare::kernel::{Kernel, Label};
use racetrace_analyzer::compare::slices::{Pick, SliceClock, SliceRule, Slicing};
use racetrace_analyzer::pipeline::{Analysis, Aspect, Options, Verdict, analyze};
use std::path::Path;
use strum::VariantArray;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), cases, failure_persistence: None, ..ProptestConfig::default() }
}

fn options() -> impl Strategy<Value = Options> {
    let cuts = vec![
        SliceRule::Barriers,
        SliceRule::Collectives,
        SliceRule::Count(4),
        SliceRule::Steps,
        SliceRule::Regions,
        SliceRule::Region("a".to_owned()),
        SliceRule::Windows { clock: SliceClock::Logical, length: 5, stride: 3 },
        SliceRule::Windows { clock: SliceClock::Wall, length: 1 << 26, stride: 1 << 26 },
        SliceRule::BeforeBarriers { clock: SliceClock::Wall, length: 100 },
    ];
    let kernels = vec![Kernel::WeisfeilerLehman { rounds: 1 }, Kernel::VertexHistogram];
    (select(Label::VARIANTS), select(kernels), any::<bool>(), select(cuts)).prop_map(|(label, kernel, pool, cut)| {
        let picks = vec![Pick::All, Pick::KolmogorovSmirnov(0.5), Pick::ChangePoint { window: None, count: None }];
        Options { label, kernel, pool, slicing: Some(Slicing { picks, ..Slicing::by(cut) }), ..Options::default() }
    })
}

/// Checks what holds for any input.
fn analyze_and_check(folder: &Path, options: &Options) -> Result<Analysis, Error> {
    let analysis = analyze(&[folder], options, &|_, _| {})?;
    for setting in &analysis.settings {
        let in_slices = setting.slices.list.iter().flat_map(|slice| slice.pair_distances());
        assert!(setting.pair_distances().chain(in_slices).all(|it| (0.0..=1.0).contains(&it.normalised)));
        assert_eq!(setting.differs_in.contains(&Aspect::Pattern), setting.patterns > 1);
        assert_eq!(setting.verdict == Verdict::NonDeterministic, !setting.differs_in.is_empty());
    }
    Ok(analysis)
}

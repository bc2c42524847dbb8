//! The options that say how runs are compared, and the policy files that may stand in for them.

use crate::view::text;
use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use racetrace_analyzer::compare::kernel::{Kernel, Label};
use racetrace_analyzer::compare::policy::Policy;
use racetrace_analyzer::compare::slices::{Pick, SliceRule, Slicing};
use racetrace_analyzer::pipeline::Options;
use std::path::{Path, PathBuf};
use strum::VariantNames;

/// How runs are compared. Every command that shows distances takes these.
#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Comparison")]
pub struct ComparisonArgs {
    /// What identifies an event when distances are computed [default: message]
    #[arg(long, value_name = "LABEL", value_parser = labels())]
    label: Option<Label>,
    /// The graph kernel that computes the distances [default: weisfeiler-lehman]
    #[arg(long, value_name = "KERNEL")]
    kernel: Option<KernelName>,
    /// Rounds of the Weisfeiler-Lehman kernel: how many steps around each event it looks [default: 5]
    #[arg(long, value_name = "H", value_parser = clap::value_parser!(u32).range(..=i64::from(Kernel::MAX_ROUNDS)))]
    rounds: Option<u32>,
    /// Compare runs even if their parameters, commands or builds differ
    #[arg(long)]
    pool: bool,
    #[command(flatten)]
    ignore: IgnoreArgs,
    /// Give distances by slice: barriers, collectives, logical:N, wall:SECONDS, count:N, steps, regions or region:NAME
    #[arg(long, value_name = "HOW")]
    slice: Option<SliceRule>,
    /// Which slices stand out: maximum, threshold:DISTANCE, rising-median[:RISE], ks[:LEVEL], change-point or
    /// all; may be repeated [default: maximum]
    #[arg(long, value_name = "RULE")]
    pick: Vec<Pick>,
    /// An ANACIN-X policy file (JSON) for slicing, kernels or anomaly detection; may be repeated
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
}

#[derive(Default, PartialEq, clap::Args)]
pub struct IgnoreArgs {
    /// Do not compare this output: stdout, stderr, a file or folder that the runs write, or `files` for all of those;
    /// may be repeated
    #[arg(long = "ignore", value_name = "NAME")]
    pub names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum KernelName {
    WeisfeilerLehman,
    VertexHistogram,
    EdgeHistogram,
}

/// What the policy files ask for.
#[derive(Default)]
struct Policies {
    slicing: Option<Slicing>,
    kernel: Option<(Kernel, Label)>,
    picks: Vec<Pick>,
}

impl ComparisonArgs {
    /// An option on the command line wins over a policy.
    pub fn options(&self) -> Result<Options> {
        let policies = self.policies()?;
        let (kernel, label) = self.kernel(policies.kernel.unwrap_or_default())?;
        let picks = if self.pick.is_empty() { policies.picks } else { self.pick.clone() };
        let mut slicing = self.slice.clone().map(Slicing::by).or(policies.slicing);
        if !picks.is_empty() {
            slicing.get_or_insert_with(|| Slicing::by(SliceRule::Barriers)).picks = picks;
        }
        Ok(Options {
            label,
            kernel,
            pool: self.pool,
            slicing,
            ignored: self.ignore.names.clone(),
            ..Options::default()
        })
    }

    fn kernel(&self, (kernel, label): (Kernel, Label)) -> Result<(Kernel, Label)> {
        let kernel = match self.kernel {
            Some(KernelName::WeisfeilerLehman) if !matches!(kernel, Kernel::WeisfeilerLehman { .. }) => {
                Kernel::default()
            }
            Some(KernelName::WeisfeilerLehman) | None => kernel,
            Some(KernelName::VertexHistogram) => Kernel::VertexHistogram,
            Some(KernelName::EdgeHistogram) => Kernel::EdgeHistogram,
        };
        let label = self.label.unwrap_or(label);
        match (kernel, self.rounds) {
            (Kernel::WeisfeilerLehman { .. }, Some(rounds)) => Ok((Kernel::WeisfeilerLehman { rounds }, label)),
            (_, Some(_)) => bail!("--rounds is for the weisfeiler-lehman kernel: a histogram has no rounds"),
            (Kernel::EdgeHistogram, None) => {
                let fits = self.label.is_none_or(|label| label == Label::LogicalTime);
                ensure!(fits, "the edge-histogram kernel labels edges by logical time; leave out --label");
                Ok((kernel, Label::LogicalTime))
            }
            (_, None) => Ok((kernel, label)),
        }
    }

    fn policies(&self) -> Result<Policies> {
        let mut all = Policies::default();
        for path in &self.policy {
            let second = |kind| format!("cannot use the policy {}: one for {kind} was already given", path.display());
            match Policy::read(path)? {
                Policy::Slicing(slicing) => ensure!(all.slicing.replace(slicing).is_none(), second("slicing")),
                Policy::Kernels(kernels) => {
                    ensure!(all.kernel.replace(kernels[0]).is_none(), second("kernels"));
                    warn_of_unused(path, &kernels[1..]);
                }
                Policy::Picks(picks) => all.picks.extend(picks),
            }
        }
        Ok(all)
    }
}

fn warn_of_unused(path: &Path, kernels: &[(Kernel, Label)]) {
    let options = |&(kernel, label): &(Kernel, Label)| match kernel {
        Kernel::WeisfeilerLehman { rounds } => format!("`--label {label} --rounds {rounds}`"),
        Kernel::VertexHistogram => format!("`--kernel vertex-histogram --label {label}`"),
        Kernel::EdgeHistogram => "`--kernel edge-histogram`".to_owned(),
    };
    if !kernels.is_empty() {
        let (path, others) = (text::printable(&path.to_string_lossy()), kernels.iter().map(options).join(", "));
        eprintln!("racetrace: warning: only the first kernel in {path} is used; the others are {others}");
    }
}

fn labels() -> impl TypedValueParser<Value = Label> {
    PossibleValuesParser::new(Label::VARIANTS).try_map(|name| name.parse::<Label>())
}

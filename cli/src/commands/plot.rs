//! `racetrace plot`: one figure, as SVG or PNG.

use crate::commands::analyze;
use crate::view::destination;
use crate::view::plot::distances::Measure;
use crate::view::plot::figure::distributions::Style;
use crate::view::plot::figure::{Figure, ImageFormat};
use crate::view::plot::{distances, events, growth, matrix, scaling, slices, timing};
use crate::view::window::{self, WindowStage};
use anyhow::{Result, bail, ensure};
use racetrace_analyzer::compare::slices::{SliceRule, Slicing};
use racetrace_analyzer::pipeline::Options;
use racetrace_analyzer::store::find_runs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "plot")]
pub struct Args {
    /// A folder of runs
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// What to draw
    #[arg(long, value_enum, default_value_t = Kind::Violin)]
    kind: Kind,
    /// The parameter on the horizontal axis [default: one that varies]
    #[arg(long, value_name = "PARAMETER")]
    against: Option<String>,
    /// Draw the slices, stacks or growth of this run's setting [default: a setting whose runs differ]
    #[arg(long, value_name = "RUN")]
    setting_of: Option<String>,
    /// The two runs whose events are drawn [default: two that differ]
    #[arg(long, value_name = "RUN,RUN", value_delimiter = ',')]
    pair: Vec<String>,
    /// Scale distances to between 0 and 1, so that runs of different sizes compare
    #[arg(long)]
    normalised: bool,
    /// An .svg or .png file [default: DIR/distances.svg, or DIR/KIND.svg for other kinds than violin]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    comparison: super::comparison::ComparisonArgs,
    #[command(flatten)]
    project: super::project::ProjectArgs,
}

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Kind {
    /// The distribution of distances in each setting
    Violin,
    /// The quartiles of the distances in each setting
    Box,
    /// The distance between each two runs
    Heatmap,
    /// Two runs' event graphs side by side, where they first differ
    Events,
    /// Where each rank's and each region's time goes
    Timing,
    /// The messages and bytes from each rank to each other
    Matrix,
    /// Speed-up over a parameter, and the part of the time that grows
    Scaling,
    /// The distribution of distances in each slice; by barriers, unless --slice says otherwise
    Slices,
    /// The call stacks in the slices that stand out, with the sources marked
    Stacks,
    /// How large the differences in floating-point data are along the run; needs runs with --payloads
    Growth,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let out = args.out.clone().unwrap_or_else(|| args.folder.join(args.kind.file_name()));
    let format = ImageFormat::of(&out)?;
    args.figure()?.save(&out, format)?;
    destination::announce(&out)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn options(&self) -> Result<Options> {
        Ok(self.project.read()?.applied_to(self.comparison.options()?))
    }

    fn figure(&self) -> Result<Figure> {
        let analysis = || analyze::analysis(&self.folder, &self.options()?);
        let times = || super::timing::timing(&self.folder, &self.project.read()?);
        let measure = if self.normalised { Measure::Normalised } else { Measure::Raw };
        let against = self.against.as_deref();
        let has_one_setting = matches!(self.kind, Kind::Slices | Kind::Stacks | Kind::Growth);
        ensure!(has_one_setting || self.setting_of.is_none(), "--setting-of is for --kind slices, stacks and growth");
        ensure!(self.pair.is_empty() || matches!(self.kind, Kind::Events), "--pair is for --kind events");
        Ok(match self.kind {
            Kind::Violin => distances::distributions(&analysis()?, against, measure)?.figure(Style::Violin),
            Kind::Box => distances::distributions(&analysis()?, against, measure)?.figure(Style::Box),
            Kind::Heatmap => {
                ensure!(against.is_none(), "--against is for violins and boxes: a heat map has runs on both axes");
                distances::heat_map(&analysis()?, measure).figure()
            }
            Kind::Events | Kind::Timing | Kind::Matrix | Kind::Scaling | Kind::Stacks | Kind::Growth
                if self.normalised =>
            {
                bail!("--normalised is for distances")
            }
            Kind::Events | Kind::Timing | Kind::Matrix | Kind::Growth if against.is_some() => {
                bail!("--against is for violins, boxes and scaling")
            }
            Kind::Timing | Kind::Matrix | Kind::Scaling
                if self.comparison != super::comparison::ComparisonArgs::default() =>
            {
                bail!("the options that say how runs are compared have no bearing on times")
            }
            Kind::Events => events_of(&self.folder, &self.pair, &self.options()?)?,
            Kind::Timing => timing::breakdown(&times()?),
            Kind::Matrix => matrix::figure(matrix::choose(&times()?)),
            Kind::Scaling => scaling::figure(scaling::choose(&times()?, against)?),
            Kind::Growth => growth::choose(&analysis()?, self.setting_of.as_deref())?.figure(),
            Kind::Slices | Kind::Stacks => self.of_slices(measure)?,
        })
    }

    fn of_slices(&self, measure: Measure) -> Result<Figure> {
        ensure!(self.against.is_none(), "--against is for violins and boxes; choose a setting with --setting-of");
        let mut options = self.options()?;
        options.slicing.get_or_insert_with(|| Slicing::by(SliceRule::Barriers));
        let analysis = analyze::analysis(&self.folder, &options)?;
        let setting = slices::setting(&analysis, self.setting_of.as_deref())?;
        Ok(match self.kind {
            Kind::Stacks => slices::stacks(&analysis, setting).figure(),
            _ => slices::along_the_run(&analysis, setting, measure).figure(),
        })
    }
}

impl Kind {
    fn file_name(self) -> String {
        match self {
            Self::Violin => distances::FILE_NAME.to_owned(),
            kind => format!("{kind}.svg"),
        }
    }
}

/// Of the two runs named, or else of the two that tell the most.
fn events_of(folder: &Path, names: &[String], options: &Options) -> Result<Figure> {
    let runs = find_runs(folder)?;
    let named = |name: &String| match runs.iter().find(|run| run.name == *name) {
        Some(run) => Ok(run),
        None => bail!("{} holds no run named {name:?}", folder.display()),
    };
    let window = match names {
        [] => {
            let mut stage = WindowStage::with_room(0);
            let analysis = analyze::staged(folder, &runs, options, &mut [&mut stage])?;
            stage.finish(&analysis).swap_remove(0).1
        }
        [first, second] => window::of_pair([named(first)?, named(second)?], &options.helpers)?,
        _ => bail!("--pair takes the names of two runs, as in --pair run001,run002"),
    };
    Ok(events::figure(&window))
}

//! Follows `docs/tutorial` as a reader would: every shell block, in order, in one shell.

use crate::benchmarks::bench;
use crate::support::{RACETRACE, Scratch, mpi_turn, run};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FIGURES: &str = "docs/tutorial/figures";
const NOT_RUN: &str = "# Not run by the tests: ";
const END_OF_STEP: &str = "<end of step>";

/// A shell block, and what the `text exact` block after it says that it prints.
struct Step {
    commands: String,
    promised: String,
}

/// The names of a folder's files that end in `suffix`, in order.
fn names(folder: &Path, suffix: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = entries.filter(|name| name.ends_with(suffix)).collect();
    names.sort();
    names
}

/// The index, the chapters, the exercises, and the commands that redraw the figures.
fn pages() -> Vec<PathBuf> {
    let folder = Path::new(ROOT).join("docs/tutorial");
    let mut pages = names(&folder, ".md");
    pages.sort_by_key(|name| name != "README.md");
    pages.iter().map(|name| folder.join(name)).chain([folder.join("figures/README.md")]).collect()
}

fn steps() -> Vec<Step> {
    let mut steps = Vec::new();
    for page in pages() {
        for block in fs::read_to_string(&page).unwrap().split("\n```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("sh", commands) if commands.starts_with(NOT_RUN) => {}
                ("sh", commands) => steps.push(Step { commands: commands.to_owned(), promised: String::new() }),
                ("text exact", output) => steps.last_mut().unwrap().promised = output.to_owned(),
                ("text" | "c", _) => {}
                (language, _) => panic!("{}: is a `{language}` block to be run?", page.display()),
            }
        }
    }
    steps
}

/// Whether `output` holds the promised text, in order. `...` stands for anything, and lines may be left out.
fn keeps_promise(output: &str, promised: &str) -> bool {
    let mut pieces = promised.lines().flat_map(|line| line.split("..."));
    pieces.try_fold(output, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

#[test]
fn the_commands_succeed_print_what_is_promised_and_draw_every_figure() {
    let scratch = Scratch::new();
    symlink(Path::new(ROOT).join("examples"), scratch.path("examples")).unwrap();
    fs::create_dir_all(scratch.path(FIGURES)).unwrap();
    let steps = steps();
    let script: String = steps.iter().map(|step| format!("{}\necho '{END_OF_STEP}'\n", step.commands)).collect();
    scratch.write("tutorial.sh", &format!("exec 2>&1\nset -euo pipefail\n{script}"));

    let installed = [*RACETRACE, bench()].map(|binary| Path::new(binary).parent().unwrap().to_owned());
    let path = env::join_paths(installed.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let ran = {
        let _turn = mpi_turn();
        run(scratch.command("timeout").args(["900", "bash", "tutorial.sh"]).env("PATH", path))
    };

    let outputs: Vec<_> = ran.stdout.split(END_OF_STEP).collect();
    for (number, (Step { commands, promised }, output)) in steps.iter().zip(&outputs).enumerate() {
        assert!(number + 1 < outputs.len(), "{commands}\nended with {:?} after printing{output}", ran.code);
        assert!(keeps_promise(output, promised), "{commands}\nshould print\n{promised}\nbut printed{output}");
    }
    assert_eq!(names(&scratch.path(FIGURES), ".svg"), names(&Path::new(ROOT).join(FIGURES), ".svg"));
}

#[test]
fn every_link_leads_to_a_file() {
    for page in pages() {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1).filter(|link| !link.starts_with("https:")) {
            let file = link.split([')', '#']).next().unwrap();
            assert!(page.parent().unwrap().join(file).exists(), "{} links to {file}", page.display());
        }
    }
}

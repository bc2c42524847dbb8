//! Tells the loops that read a window until a value changes from reads that race.
//!
//! A few reads, of which the last happens to see a change, look like such a loop. So it takes a long row of them, or a
//! source text that shows the loop.

use super::loops::{code, names};
use super::{Kind, Race};
use crate::StackId;
use crate::matching::Run;
use crate::matching::windows::Side;
use crate::symbols::{Excerpt, Stack, Symbols};
use rustc_hash::{FxHashMap, FxHashSet};

const LONG_ROW: usize = 8;

/// `races` are by job and rank.
pub fn waiting_stacks(run: &Run, races: &[Vec<Vec<Race>>], symbols: &Symbols) -> FxHashSet<StackId> {
    let mut waiting = FxHashSet::default();
    for (job, races) in run.jobs.iter().zip(races).filter(|(job, _)| !job.windows.touches.is_empty()) {
        let own = job.processes.iter().zip(races).flat_map(|(process, races)| {
            races.iter().filter(|race| race.kind == Kind::AccessOrder).map(|race| process.stack(race.call))
        });
        let (racing, mut shown) = (FxHashSet::from_iter(own), FxHashMap::default());
        waiting.extend(racing.iter().filter(|&&stack| is_coarray_event(symbols, run.stack(stack))));
        let (mut rows, mut writing) = (FxHashMap::default(), FxHashSet::default());
        for touch in job.windows.touches.iter().filter(|touch| touch.side == Side::Target) {
            let (process, Some(id)) = (&job[touch.rank], touch.access()) else { continue };
            let (access, stack) = (&process[id], process.stack(process[id].span.post));
            // How many reads in a row came before this one, what the last of them saw, and its epoch.
            let thread = (touch.rank, process.thread(access.span.post));
            let (length, seen, epoch) = rows.remove(&thread).unwrap_or((0, 0, None));
            if access.is_retried {
                rows.insert(thread, (length + 1, access.seen, access.epoch));
                continue;
            }
            if !touch.is_read() {
                writing.insert(stack);
                continue;
            }
            let lock = access.epoch.filter(|&it| Some(it) != epoch).map(|it| process.stack(process[it].span.post));
            let stacks = lock.into_iter().chain([stack]);
            let is_shown = || is_tight_loop_at(symbols, run.stack(stack));
            if length >= LONG_ROW && seen != access.seen
                || stacks.clone().any(|it| racing.contains(&it)) && *shown.entry(stack).or_insert_with(is_shown)
            {
                waiting.extend(stacks);
            }
        }
        waiting.retain(|stack| !writing.contains(stack));
    }
    waiting
}

/// OpenCoarrays waits for an event with loads of its own, and only then takes it from the count.
fn is_coarray_event(symbols: &Symbols, stack: &Stack) -> bool {
    symbols.path(stack).all()[0].function.as_ref().is_some_and(|name| name.starts_with("_gfortran_caf_event_"))
}

fn is_tight_loop_at(symbols: &Symbols, stack: &Stack) -> bool {
    let path = symbols.path(stack);
    let place = &path.all()[0];
    let text = place.file.as_deref().zip(symbols.excerpt(place));
    text.is_some_and(|(file, excerpt)| is_tight_loop(file, &excerpt, &stack.call))
}

/// Whether the text has a loop that tests what `call` fetches, and does nothing else but synchronise or sleep.
fn is_tight_loop(file: &str, excerpt: &Excerpt, call: &str) -> bool {
    let marked = |line: &String| code(file, &[&line.replace('{', ";").replace('}', ";end;")]);
    let lines = Vec::from_iter(excerpt.lines.iter().map(marked));
    let is_idle = |it: &&str| {
        let it = it.trim_start_matches("call");
        it.is_empty() || ["mpi_win_", "usleep(", "nanosleep(", "sched_yield("].iter().any(|start| it.starts_with(start))
    };
    let statements = Vec::from_iter(lines.iter().flat_map(|line| line.split(';')).filter(|it| !is_idle(it)));
    let (opening, result) = (
        call.to_lowercase() + "(",
        match call {
            "MPI_Fetch_and_op" => 1,
            "MPI_Compare_and_swap" => 2,
            "MPI_Get_accumulate" | "MPI_Rget_accumulate" => 3,
            _ => 0,
        },
    );
    let mut own = statements.iter().enumerate().filter_map(|(place, it)| Some((place, it.split_once(&opening)?)));
    let (Some((place, (head, arguments))), None) = (own.next(), own.next()) else { return false };
    let Some((_, variable)) = arguments.split(',').nth(result).and_then(|it| names(it).next()) else { return false };
    let tests = |it: &str| {
        it.trim_start_matches("do").strip_prefix("while").is_some_and(|it| names(it).any(|name| name.1 == variable))
    };
    let near =
        |distance: isize| place.checked_add_signed(distance).and_then(|it| statements.get(it)).map_or("", |it| *it);
    tests(head)
        || tests(near(-1)) && near(1).starts_with("end")
        || near(-1) == "do" && near(1) == "end" && tests(near(2))
        || head == "do" && tests(near(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_tight(file: &str, text: &str) -> bool {
        let excerpt = Excerpt { first_line: 1, lines: text.lines().map(str::to_owned).collect() };
        is_tight_loop(file, &excerpt, "MPI_Fetch_and_op")
    }

    #[test]
    fn a_loop_is_tight_if_it_only_reads_what_it_tests() {
        let read = "MPI_Fetch_and_op(NULL, &flag, MPI_INT, 0, 0, MPI_NO_OP, win)";
        for (text, expected) in [
            (format!("while (!flag) {read}, MPI_Win_flush(0, win);"), true),
            (format!("while (flag < n) {{\n  {read};\n  MPI_Win_flush(0, win);\n}}"), true),
            (format!("do {{\n  {read}; // look\n  MPI_Win_flush(0, win);\n}} while (flag == 0);"), true),
            (format!("while (!flag) {{\n  {read};\n  steps++;\n}}"), false),
            (format!("while (!flag) {{\n  work();\n  {read};\n}}"), false),
            (format!("while (i < 2) {{\n  {read};\n}}"), false),
            (format!("for (i = 0; i < 2; i++) {{\n  {read};\n}}"), false),
            (format!("{read};\nwhile (flag) work();"), false),
        ] {
            assert_eq!(is_tight("a.c", &text), expected, "{text}");
        }
        assert!(is_tight(
            "a.f90",
            "do while (flag == 0)\n  call MPI_Fetch_and_op(x, flag, t)\n  call MPI_Win_flush(0, w)\nend do"
        ));
    }
}

//! Resolves the stacks of real programs, compiled here.

mod workshop;

use racetrace_analyzer::symbols::Symbols;
use racetrace_trace::{Frame, Module};
use std::fs;
use workshop::Workshop;

const BUILD: &str = "gcc -O2 -g -Wl,--build-id solver.c ./libmpi.so -o app";
const BUILD_WITHOUT_ID: &str = "gcc -O2 -g -Wl,--build-id=none solver.c ./libmpi.so -o app";
const SHIFT_LINES: &str = "sed -i '1i /* a new line */' solver.c";
const SPLIT: &str = "objcopy --only-keep-debug --compress-debug-sections app app.debug
                     objcopy --strip-all --add-gnu-debuglink=app.debug app";
const SOLVER: [&str; 3] = ["fetch solver.c:5", "exchange solver.c:10", "main solver.c:15"];
const UNKNOWN: [&str; 2] = ["? ?", "? ?"];

#[test]
fn inlined_frames_are_expanded_and_library_and_start_up_frames_dropped() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run(BUILD);
    assert_eq!(run.described(), SOLVER);
    let symbols = run.symbols();
    let excerpt = symbols.excerpt(&symbols.path(&run.stack).all()[1]).unwrap();
    assert_eq!(excerpt.first_line, 8);
    assert_eq!(excerpt.lines[2..], ["    fetch();", "    steps++;", "}"]);
}

#[test]
fn cpp_names_are_demangled_and_the_standard_library_is_skipped() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run("g++ -std=c++17 -g grid.cpp ./libmpi.so -o app");
    assert_eq!(run.described(), ["mesh::Grid::halo grid.cpp:7", "main grid.cpp:13"]);
    workshop.shell("strip --strip-debug app");
    assert_eq!(run.described(), ["mesh::Grid::halo ?", "main ?"]);
}

#[test]
fn fortran_names_are_demangled_and_the_compilers_main_is_dropped() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run("gfortran -g wave.f90 ./libmpi.so -o app");
    assert_eq!(run.described()[..2], ["halo::swap wave.f90:4", "step wave.f90:10"]);
    assert!(matches!(&run.described()[2..], [program] if program.ends_with(" wave.f90:14")));
    workshop.shell("strip --strip-debug app");
    assert_eq!(run.described(), ["halo::swap ?", "step ?", "main program ?"]);
}

#[test]
fn rust_names_are_demangled_and_the_runtime_is_skipped() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run("rustc --edition 2024 -g app.rs -L . -l mpi -o app");
    // The middle frame is a closure in `main`.
    assert_eq!(run.described(), ["app::gather app.rs:6", "app::main app.rs:10", "app::main app.rs:10"]);
    workshop.shell("strip --strip-debug app");
    assert_eq!(run.described(), ["app::gather ?", "app::main ?", "app::main ?"]);
}

#[test]
fn without_debug_information_there_is_a_function_or_an_offset_that_addr2line_takes() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run(&format!("{BUILD}; cp app full; strip --strip-debug app"));
    let place = run.symbols().place(&run.stack);
    let offset = place.offset.unwrap();
    assert_eq!(place.to_string(), format!("exchange (app+{offset:#x})"));
    assert!(workshop.shell(&format!("addr2line -e full {offset:#x}")).contains("solver.c:5"));
    workshop.shell("strip app");
    assert_eq!(run.symbols().place(&run.stack).to_string(), format!("app+{offset:#x}"));
    assert_eq!(run.described(), UNKNOWN);
}

#[test]
fn a_separate_debug_file_is_used_only_if_it_is_of_the_same_build() {
    for build in [BUILD, BUILD_WITHOUT_ID] {
        let workshop = Workshop::new();
        let run = workshop.build_and_run(&format!("{build}; {SPLIT}; mkdir .debug; mv app.debug .debug"));
        assert_eq!(run.described(), SOLVER);
        workshop.shell(&format!("{SHIFT_LINES}; {build}2; objcopy --only-keep-debug app2 .debug/app.debug"));
        assert_eq!(run.described(), UNKNOWN);
    }
}

#[test]
fn debug_information_that_arrives_after_the_run_improves_on_what_was_stored() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run(&format!("{BUILD}; {SPLIT}; mv app.debug hidden"));
    Symbols::new().store(&run.folder).unwrap();
    assert_eq!(run.described(), UNKNOWN);
    workshop.shell("mv hidden app.debug");
    assert_eq!(run.described(), SOLVER);
}

#[test]
fn a_rebuilt_program_gives_no_line_rather_than_a_wrong_one() {
    for build in [BUILD, BUILD_WITHOUT_ID] {
        let workshop = Workshop::new();
        let run = workshop.build_and_run(build);
        assert_eq!(run.described(), SOLVER);
        workshop.shell(&format!("{SHIFT_LINES}; {build}"));
        workshop.postdate("app");
        assert_eq!(run.described(), UNKNOWN);
    }
}

#[test]
fn a_source_file_edited_since_the_build_is_not_quoted() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run(BUILD);
    assert_eq!(run.source_line().unwrap(), "print_stack();");
    workshop.shell(SHIFT_LINES);
    workshop.postdate("solver.c");
    assert_eq!(run.source_line(), None);
}

#[test]
fn stored_runs_of_two_builds_read_without_the_program_or_its_sources() {
    for build in [BUILD, BUILD_WITHOUT_ID] {
        let (workshop, symbols) = (Workshop::new(), Symbols::new());
        let runs = [build.to_owned(), format!("{SHIFT_LINES}; {build}")].map(|script| {
            let run = workshop.build_and_run(&script);
            symbols.store(&run.folder).unwrap();
            run
        });
        workshop.shell("rm app solver.c libmpi.so");
        assert_eq!(runs[0].described(), SOLVER);
        let both = runs[0].symbols();
        both.load_stored(&runs[1].folder);
        for (run, line) in runs.iter().zip([5, 6]) {
            assert_eq!(both.place(&run.stack).line, Some(line));
            assert_eq!(run.source_line().unwrap(), "print_stack();");
        }
    }
}

#[test]
fn a_line_mended_in_place_is_quoted_as_each_run_saw_it() {
    let (workshop, recording, analysis) = (Workshop::new(), Symbols::new(), Symbols::new());
    let runs = [BUILD.to_owned(), format!("sed -i '5s/$/ steps--;/' solver.c; {BUILD}")].map(|script| {
        let run = workshop.build_and_run(&script);
        recording.store(&run.folder).unwrap();
        analysis.load_stored(&run.folder);
        run
    });
    let place = analysis.place(&runs[0].stack);
    assert_eq!(analysis.excerpt(&place), None);
    let lines = runs.map(|run| analysis.excerpt_in_run(&run.folder, &place).unwrap().lines.remove(2));
    assert_eq!(lines, ["    print_stack();", "    print_stack(); steps--;"]);
}

#[test]
fn damaged_stored_symbols_give_way_to_the_program() {
    let workshop = Workshop::new();
    let run = workshop.build_and_run(BUILD);
    fs::write(run.folder.join("symbols.json"), "{\"format\": 1, \"places\": [").unwrap();
    assert_eq!(run.described(), SOLVER);
}

#[test]
fn a_stack_is_the_same_wherever_its_program_lies_and_differs_between_builds() {
    let workshop = Workshop::new();
    let first = workshop.build_and_run(BUILD).stack;
    workshop.shell("cp app moved");
    let moved = workshop.run("moved").stack;
    assert_eq!((&first, first.digest()), (&moved, moved.digest()));
    let rebuilt = workshop.build_and_run(&format!("{SHIFT_LINES}; {BUILD}")).stack;
    assert!(first != rebuilt && first.digest() != rebuilt.digest());
}

#[test]
fn a_python_line_replaces_mpi4py_and_the_interpreter() {
    let workshop = Workshop::new();
    let script = workshop.path("ring.py");
    fs::write(&script, "comm.recv()\n").unwrap();
    let run = workshop.record(0, |writer| {
        let mut native = |path: &str| {
            let module = writer.define_module(Module { path: path.to_owned(), build_id: vec![1] }).unwrap();
            Frame::Native { module, return_offset: 9 }
        };
        let python = |file: &str| Frame::Interpreted { function: "<module>".into(), file: file.into(), line: 1 };
        vec![
            native("/packages/mpi4py/MPI.cpython-311-x86_64-linux-gnu.so"),
            native("/usr/bin/python3.11"),
            python("/packages/mpi4py/util/pkl5.py"),
            python(script.to_str().unwrap()),
            python("<frozen runpy>"),
        ]
    });
    Symbols::new().store(&run.folder).unwrap();
    fs::remove_file(script).unwrap();
    assert_eq!(run.described(), ["<module> ring.py:1"]);
    assert_eq!(run.source_line().unwrap(), "comm.recv()");
}

#[test]
fn a_stack_without_frames_still_has_a_place() {
    let workshop = Workshop::new();
    let run = workshop.record(0, |_| Vec::new());
    assert_eq!(run.symbols().place(&run.stack).to_string(), "an unknown place");
}

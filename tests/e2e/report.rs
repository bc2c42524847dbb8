//! `racetrace report`, in a real browser. The runs are constructed, so that the answers are known.

use crate::browser::Browser;
use crate::support::{Mpi, Scratch, mpi_turn};
use racetrace_analyzer::compare::sources::{Confirmation, Effect};
use racetrace_analyzer::pipeline::{Options, analyze};
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_synthetic::{Script, racing_gather, write_manifest, write_run};
use racetrace_trace::{Call, Form, Frame, Mark, Nanos, Operation, Outcome, Site, ThreadId};
use std::fs;
use std::path::PathBuf;

pub const NO_FAULTS: [&str; 0] = [];

/// Each rank waits for the next, whose message has the wrong tag.
pub fn deadlock(ranks: u32) -> impl Fn(u32, &mut Script) {
    move |rank, script| {
        let pattern = script.pattern(Some((rank + 1) % ranks), Some(0));
        script.at(6).send((rank + ranks - 1) % ranks, 9);
        script.at(7).hang("MPI_Recv", Operation::Receive { pattern, form: Form::Blocking });
    }
}

pub fn runs_of<P: Fn(u32, &mut Script)>(ranks: u32, programs: impl IntoIterator<Item = P>) -> Scratch {
    let scratch = Scratch::new();
    for (program, number) in programs.into_iter().zip(1..) {
        write_run(&scratch.path(&format!("runs/run{number:03}")), ranks, program);
    }
    scratch
}

/// The second run parts from the first in round 5, and the third from both in round 2.
pub fn racy() -> Scratch {
    runs_of(4, [racing_gather(4, 12, 0, 1), racing_gather(4, 12, 5, 3), racing_gather(4, 12, 2, 2)])
}

pub fn report(scratch: &Scratch) -> PathBuf {
    assert_eq!(scratch.racetrace(&["report", "runs"]).success().stdout, "runs/report.html\n");
    scratch.path("runs/report.html")
}

pub fn opened(scratch: &Scratch) -> Browser {
    let (page, mut browser) = (report(scratch), Browser::start());
    browser.open(&page);
    browser
}

#[track_caller]
pub fn assert_says(browser: &mut Browser, selector: &str, phrases: &[&str]) {
    let text = browser.text(selector);
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in {selector}: {text}"));
}

fn assert_is_xml(svg: &str) {
    let mut reader = quick_xml::Reader::from_str(svg);
    while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}
}

pub fn marks_in_view(browser: &mut Browser) -> u64 {
    browser.evaluate("$$('#graphs .lanes > circle').length").as_u64().unwrap()
}

#[test]
fn a_reader_can_click_and_type_through_the_report_of_a_race() {
    let scratch = racy();
    let browser = &mut opened(&scratch);
    assert_eq!(browser.text("h1"), "The runs differ: 3 distinct patterns among 3 runs.");
    assert_says(browser, "#sources", &["MPI_Recv at app.c:10", "Name the sender", "racetrace replay runs/run001"]);
    assert_says(
        browser,
        "#distances",
        &["Distances between runs", "Each cell compares two runs", "along the run", "cut at barriers"],
    );
    assert_says(browser, "#timing", &["on 4 ranks", "Where the time goes"]);
    let divergence = ["first differ on rank 0", "run001 it receives from rank 1", "run002 it receives from rank 3"];
    assert_says(browser, "#events-summary", &divergence);

    let ring = browser.locate("#graphs .ring");
    browser.point(ring);
    assert_says(browser, "#tip", &["MPI_Recv at app.c:10", "Sent by MPI_Send at app.c:20", "races", "Event 22 "]);
    browser.drag(ring, (ring.0 + 50.0, ring.1));
    assert!((browser.locate("#graphs .ring").0 - ring.0 - 50.0).abs() < 1.0);
    let at_first = marks_in_view(browser);
    browser.click("#zoom-in");
    assert!(marks_in_view(browser) < at_first);
    browser.click("#show-all");
    assert_eq!(marks_in_view(browser), 2 * (12 * 6 + 1), "in each run, every send and receive and the ring");
    let ring = browser.locate("#graphs .ring");
    browser.zoom_with_wheel(ring);
    assert!(marks_in_view(browser) < 2 * (12 * 6 + 1));
    browser.click("#clock [value=wall]");
    assert_says(browser, "#graphs", &["wall time (µs)"]);

    browser.click("#reset-view");
    browser.press("Tab");
    assert_says(browser, "#tip", &["In run001, rank 0 receives from rank 1"]);
    for (key, phrase) in [("o", "In run002, rank 0 receives from rank 3"), ("Enter", "rank 3 sends to rank 0")] {
        browser.press(key);
        assert_says(browser, "#tip", &[phrase]);
    }
    browser.press("ArrowRight");
    assert_says(browser, "#tip", &["MPI_Barrier at app.c:30"]);

    browser.evaluate("$('#right-run').focus()");
    browser.press("ArrowDown");
    browser.evaluate("$('#left-run').focus()");
    browser.press("ArrowDown");
    assert_says(browser, "#events-summary", &["run002 it receives from rank 1", "run003 it receives from rank 2"]);

    for (section, name, label) in [("#events", "events.svg", "run003"), ("#distances", "distances.svg", "Kernel")] {
        let saved = browser.download(&format!("{section} .save"), name);
        assert!(saved.starts_with("<svg") && saved.contains(label), "{saved}");
        assert_is_xml(&saved);
    }

    let is_dark = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128";
    assert_eq!(browser.evaluate(is_dark), false);
    browser.click("#theme");
    assert_eq!(browser.evaluate(is_dark), true);
    browser.emulate(360, "dark");
    browser.open(&scratch.path("runs/report.html"));
    assert_eq!(browser.evaluate(is_dark), true);
    browser.evaluate("$$('details').forEach((it) => it.open = true)");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    browser.emulate(20, "dark");
    browser.open(&scratch.path("runs/report.html"));
    assert_eq!(browser.faults(), NO_FAULTS);
}

#[test]
fn the_reports_of_a_deterministic_a_hung_and_a_large_case_say_what_happened() {
    let ping = |rank: u32, script: &mut Script| if rank == 0 { script.send(1, 0) } else { script.recv(0, 0) };
    let browser = &mut opened(&runs_of(2, [ping, ping]));
    assert_says(browser, "#verdict", &["deterministic", "The runs communicate alike"]);
    assert_eq!(browser.text("#events-summary"), "run001 and run002 have the same events.");
    assert_eq!(browser.evaluate("$$('#sources, #hangs, .ring').length"), 0);

    browser.open(&report(&runs_of(20, [deadlock(20)])));
    assert_says(browser, "#hangs", &["8 -> 9 -> (9 more ranks) -> 19 -> 0.", "9 more ranks"]);
    browser.open(&report(&runs_of(3, [deadlock(3)])));
    assert_says(browser, "#hangs", &["run001 deadlocked", "0 -> 1 -> 2 -> 0", "would take it but for its tag"]);
    assert_says(browser, "#hangs svg", &["Who waits for whom", "app.c:7"]);
    assert_says(browser, "#verdict", &["deadlocked, with rank 0 in MPI_Recv at app.c:7"]);
    browser.click("#reset-view");
    browser.press("Tab");
    assert_says(browser, "#tip", &["rank 0 is blocked in MPI_Recv"]);
    browser.press("ArrowLeft");
    assert_says(browser, "#tip", &["MPI_Send at app.c:6", "No receive of it"]);

    browser.open(&report(&runs_of(200, [racing_gather(200, 3, 0, 1), racing_gather(200, 3, 1, 177)])));
    assert_says(browser, "#events-summary", &["run002 it receives from rank 177"]);
    assert_says(browser, "#events", &["This is a window", "on 16 of its 200 lanes"]);
    assert_says(browser, "#graphs", &["rank 177"]);
    assert_eq!(browser.faults(), NO_FAULTS);

    let unsound = Scratch::new();
    unsound.write("page.html", "<img src='elsewhere.png'><script>console.error('one'); two()</script>");
    browser.open(&unsound.path("page.html"));
    let faults = browser.faults().concat();
    assert!(["requestWillBeSent", "consoleAPICalled", "exceptionThrown"].iter().all(|it| faults.contains(it)));
}

#[test]
fn users_text_stays_text() {
    const ODD: &str = "</script><!--<i id=odd>\"'&amp;\u{2028}{{x}}";
    let scratch = Scratch::new();
    let name = |early: u32| format!("{}{early}", ODD.replace('/', "|"));
    for early in [1, 2] {
        let folder = scratch.path("runs").join(name(early));
        write_run(&folder, 3, |rank, script| {
            let frames = vec![Frame::Interpreted { function: ODD.to_owned(), file: name(0), line: 1 }];
            let site =
                script.writer().define_site(Site { function: "MPI_Recv".to_owned(), frames: frames.into() }).unwrap();
            let region = script.name(ODD);
            script.mark(Mark::Step(7));
            script.mark(Mark::Begin(region));
            script.clock = Nanos(5_000);
            script.mark(Mark::End);
            for from in [early, 3 - early].into_iter().filter(|_| rank == 0) {
                let operation = Operation::Receive { pattern: script.pattern(None, Some(0)), form: Form::Blocking };
                let (thread, clock, outcome) =
                    (script.thread, script.clock, Outcome::Message(script.envelope(from, 0)));
                script.writer().enter(thread, &Call::new(site, operation), clock).unwrap();
                script.writer().exit(thread, &outcome, clock).unwrap();
            }
            (rank > 0).then(|| script.send(0, 0));
        });
        let (command, parameters) = (vec![ODD.to_owned()], [(ODD.to_owned(), ODD.to_owned())].into());
        write_manifest(&folder, &Manifest { command, parameters, exit: Exit::Code(0), ..Manifest::default() });
    }
    let browser = &mut opened(&scratch);
    let ring = browser.locate("#graphs .ring");
    browser.point(ring);
    for selector in ["#sources h3", "#events-summary", "#tip", "#distances table", "#timing", "#runs"] {
        assert_says(browser, selector, &[ODD]);
    }
    assert_says(browser, "#graphs svg", &[&name(2)]);
    assert_says(browser, "#timing [data-name=steps]", &["step 7"]);
    assert_eq!(browser.evaluate("$$('#odd, i').length"), 0);
    assert_is_xml(&browser.download("#events .save", "events.svg"));
    assert_eq!(shlex::split(&browser.text(".recorded")).unwrap(), [ODD]);
    let replay = browser.evaluate("$$('#sources .command').at(1).textContent");
    assert_eq!(shlex::split(replay.as_str().unwrap()).unwrap()[2], format!("runs/{}", name(1)));
    assert_eq!(browser.faults(), NO_FAULTS);
}

#[test]
fn a_confirmed_source_has_its_effect_and_the_replay_of_its_witness() {
    let scratch = racy();
    let mut analysis = analyze(&[scratch.path("runs")], &Options::default(), &|_, _| ()).unwrap();
    let (account, witness) = (vec!["It aborted.".to_owned()], Some("witnesses/one".into()));
    analysis.sources[0].callers[0].confirmation =
        Some(Confirmation { effect: Effect::Fails, alternatives: 1, account, witness, forced_stack: None });
    analysis.store_findings(&scratch.path("runs"), Vec::new()).unwrap();
    let page = fs::read_to_string(report(&scratch)).unwrap();
    assert!([">fails<", "It aborted.", "racetrace replay runs/witnesses/one<"].iter().all(|it| page.contains(it)));
    assert!(!page.contains("Not tried yet"));
}

#[test]
fn event_graphs_without_traces_have_a_report_too() {
    let (recorded, imported) = (racy(), Scratch::new());
    for run in ["runs/run001", "runs/run002"] {
        fs::create_dir_all(imported.path(run)).unwrap();
        let graph = recorded.racetrace(&["export", run, "--format", "graphml"]).success().stdout;
        imported.write(&format!("{run}/event_graph.graphml"), &graph);
    }
    let browser = &mut opened(&imported);
    assert_says(browser, "#events-summary", &["first differ on rank 0", "run002 it receives from rank 3"]);
    assert_says(browser, "#distances", &["along the run"]);
    assert_eq!(browser.evaluate("$$('#timing').length"), 0);
    assert_eq!(browser.faults(), NO_FAULTS);
}

#[test]
fn the_page_does_not_grow_with_the_number_of_events() {
    let size = |rounds| {
        let scratch = runs_of(3, [racing_gather(3, rounds, 0, 1), racing_gather(3, rounds, 300, 2)]);
        fs::metadata(report(&scratch)).unwrap().len()
    };
    let (short, long) = (size(700), size(4_000));
    assert!(long < short + short / 20 && long < 500_000, "{short} and {long} bytes");
}

/// The kernel adds what a shell's children read to the shell's own count.
#[test]
fn the_report_reads_each_trace_once() {
    let scratch = runs_of(3, [1, 2].map(|early| racing_gather(3, 4_000, 300, early)));
    let [analyze, report] = ["analyze", "report"].map(|verb| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#""$0" "$1" runs && grep rchar /proc/$$/io"#, env!("CARGO_BIN_EXE_racetrace"), verb]);
        let printed = String::from_utf8(shell.current_dir(scratch.path("")).output().unwrap().stdout).unwrap();
        printed.split_once("rchar:").unwrap().1.trim().parse::<u64>().unwrap()
    });
    let runs = racetrace_analyzer::store::find_runs(&scratch.path("runs")).unwrap();
    let traces: u64 = runs.iter().map(|run| run.trace_bytes).sum();
    // Both also read each trace's first block, to find the settings.
    assert!((traces..2 * traces).contains(&analyze), "{analyze} bytes of {traces}");
    // The page is copied into its place, which counts as reading.
    let report = report - scratch.read("runs/report.html").len() as u64;
    assert!(report < analyze + traces / 8, "{report} bytes against {analyze}");
}

#[test]
fn plot_draws_the_events_of_two_runs_where_they_first_part() {
    let scratch = racy();
    assert_eq!(scratch.racetrace(&["plot", "runs", "--kind", "events"]).success().stdout, "runs/events.svg\n");
    let svg = scratch.read("runs/events.svg");
    assert!(["run001", "run002", "on rank 0, in MPI_Recv at app.c:10"].iter().all(|it| svg.contains(it)), "{svg}");
    assert_is_xml(&svg);
    let plot = |runs| scratch.racetrace(&["plot", "runs", "--kind", "events", "--pair", runs]);
    plot("run003,run003").success();
    assert!(scratch.read("runs/events.svg").contains("The runs agree, but there is a race"));
    plot("run001,run9").refused(&["runs", "run9"]);
    plot("run001").refused(&["two runs"]);
}

#[test]
fn a_report_that_cannot_be_written_is_refused_by_name() {
    racy().racetrace(&["report", "runs", "--out", "absent/page.html"]).refused(&["absent/page.html"]);
}

#[test]
fn run_writes_the_report_and_the_plot_and_keeps_their_paths_out_of_json() {
    let (scratch, command) = (Scratch::new(), Mpi::OpenMpi.launch(3, "gather_race.c"));
    let run = |options: &[&str]| {
        let (own, _turn) = (["run", "--payloads", "--runs", "2", "--out", "runs", "--timeout", "120"], mpi_turn());
        let command: Vec<&str> = command.iter().map(String::as_str).collect();
        scratch.racetrace(&[&own, options, &["--"], &command].concat()).success()
    };
    let paths = "Plot:   runs/distances.svg\nReport: runs/report.html\n";
    assert!(run(&[]).stdout.ends_with(paths));
    let ran = run(&["--json"]);
    assert!(ran.stderr.ends_with(paths), "{ran:?}");
    assert_eq!(ran.json()["runs"].as_array().unwrap().len(), 2, "it judges only what it has just recorded");
    assert_is_xml(&scratch.read("runs/distances.svg"));
    let page = scratch.read("runs/report.html");
    assert!(page.contains("run004") && page.contains("MPI_ANY_SOURCE"), "the source line is quoted");
    assert!(page.contains("<h2>Data</h2>"));
}

#[test]
fn each_thread_has_a_lane_of_its_own() {
    let program = |rank: u32, script: &mut Script| {
        for tag in 0..2 {
            script.thread = ThreadId(tag);
            if rank == 0 { script.send(1, tag) } else { script.recv(0, tag) }
        }
    };
    let browser = &mut opened(&runs_of(2, [program, program]));
    assert_says(browser, "#graphs", &["rank 0", "rank 1", "thread 1"]);
    assert_eq!(browser.faults(), NO_FAULTS);
}

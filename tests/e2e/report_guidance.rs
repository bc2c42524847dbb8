//! That the report names the right call, run and command, and can be used with a keyboard, a phone and a printer.

use crate::report::{NO_FAULTS, assert_says, deadlock, opened, racy, report, runs_of};
use crate::support::Scratch;
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_synthetic::{Script, racing_gather, write_manifest, write_run};
use racetrace_trace::{Collective, CollectiveKind, CommId, Form, Nanos, Operation};
use serde_json::json;

/// For each value of `nd`, a run for each rank that is to come first.
fn sweep(settings: &[(&str, &[u32])], program: impl Fn(u32, u32, &mut Script)) -> Scratch {
    let scratch = Scratch::new();
    let runs = settings.iter().flat_map(|&(nd, firsts)| firsts.iter().map(move |&first| (nd, first)));
    for ((nd, first), number) in runs.zip(1..) {
        let folder = scratch.path(&format!("runs/run{number:03}"));
        write_run(&folder, 3, |rank, script| program(first, rank, script));
        let exit = Manifest::read(&folder).unwrap().exit;
        let (command, parameters) = (["app", "--nd", nd].map(String::from).into(), [("nd".into(), nd.into())].into());
        write_manifest(&folder, &Manifest { command, parameters, exit, ..Manifest::default() });
        assert_ne!(exit, Exit::Unobserved);
    }
    scratch
}

#[test]
fn the_event_graphs_name_the_probe_as_the_sources_do() {
    let probing = |order: [u32; 3]| {
        move |rank: u32, script: &mut Script| {
            for from in order.into_iter().filter(|_| rank == 0) {
                script.at(4).iprobe(None, Some(0), Some((from, 0)));
                script.at(5).recv(from, 0);
            }
            (rank > 0).then(|| script.send(0, 0));
        }
    };
    let browser = &mut opened(&runs_of(4, [[1, 2, 3], [2, 1, 3], [3, 1, 2]].map(probing)));
    assert_says(browser, "#sources h3", &["MPI_Iprobe at app.c:4"]);
    assert_says(browser, "#events-summary", &["first differ on rank 0, in MPI_Iprobe at app.c:4"]);
    for picker in ["#right-run", "#left-run"] {
        browser.evaluate(&format!("$('{picker}').focus()"));
        browser.press("ArrowDown");
    }
    assert_says(browser, "#events-summary", &["in MPI_Iprobe at app.c:4 in main. In run002", "run003"]);
    browser.open(&report(&runs_of(4, [probing([1, 2, 3])])));
    assert_says(browser, "#events-summary", &["otherwise on rank 0, in MPI_Iprobe at app.c:4"]);
}

#[test]
fn the_commands_of_a_sweep_belong_to_the_setting_and_the_run_that_went_wrong() {
    let hangs_if_two_is_first = |first: u32, rank: u32, script: &mut Script| {
        racing_gather(3, 1, 0, first)(rank, script);
        (first == 2).then(|| deadlock(3)(rank, script));
    };
    let browser = &mut opened(&sweep(&[("0", &[1, 1]), ("1", &[1, 2])], hangs_if_two_is_first));
    assert_eq!(browser.text(".recorded code"), "app --nd 1");
    let commands = |section| format!("$$('{section} .command').map((it) => it.textContent)");
    let expected = ["racetrace confirm runs", "racetrace replay runs/run004", "racetrace replay runs/run003"];
    assert_eq!(browser.evaluate(&commands("#sources")), json!(expected));
    assert_eq!(browser.evaluate(&commands("#hangs")), json!([expected[1]]));
    assert_eq!(browser.evaluate("$('#answer .command').getBoundingClientRect().bottom < innerHeight"), true);

    let gather = |first, rank, script: &mut Script| racing_gather(3, 4, 1, first)(rank, script);
    browser.open(&report(&sweep(&[("0", &[1, 1]), ("1", &[1, 2])], gather)));
    assert_eq!(browser.text(".recorded code"), "app --nd 1");
    assert_says(browser, "#answer", &["MPI_Recv at app.c:10", "Name the sender", "racetrace confirm runs"]);
    let titles = "const all = $$('.plate svg').map((it) => it.querySelector('text').textContent); [all.length > 5, all.length - new Set(all).size]";
    assert_eq!(browser.evaluate(titles), json!([true, 0]));
    assert_eq!(browser.evaluate("$$('[data-name=scaling]').length"), 0);
    browser.open(&report(&sweep(&[("0", &[1]), ("1", &[1])], gather)));
    assert_says(browser, "h1", &["Each setting has one run"]);
}

#[test]
fn a_blocked_call_is_drawn_once_and_where_it_began_and_a_long_cycle_is_closed() {
    let late = |rank: u32, script: &mut Script| {
        script.barrier();
        script.clock = Nanos(9_000_000);
        if rank == 1 {
            return script.hang(
                "MPI_Recv",
                Operation::Receive { pattern: script.pattern(Some(0), Some(0)), form: Form::Blocking },
            );
        }
        let collective =
            Collective { kind: CollectiveKind::Barrier, comm: CommId::WORLD, root: None, bytes: 0, hears_only: None };
        script.hang("MPI_Barrier", Operation::Collective { collective, form: Form::Blocking });
    };
    let browser = &mut opened(&runs_of(2, [late]));
    browser.click("#clock [value=wall]");
    browser.click("#show-all");
    let places = |kind| format!("$$('#graphs .lanes > .{kind}').map((it) => it.getBoundingClientRect().x)");
    let [blocked, finished] =
        ["blocked", "collective"].map(|it| serde_json::from_value::<Vec<f64>>(browser.evaluate(&places(it))).unwrap());
    assert!(
        blocked.len() == 2 && finished.len() == 2 && blocked.iter().all(|x| x - finished[0] > 500.0),
        "{blocked:?} {finished:?}"
    );
    let barrier = browser.locate("#graphs .lanes > .blocked");
    browser.point(barrier);
    assert_says(browser, "#tip", &["blocked in MPI_Barrier", "never returned"]);

    // Each arrow has one head.
    for (ranks, arrows) in [(10, 10), (40, 12)] {
        browser.open(&report(&runs_of(ranks, [deadlock(ranks)])));
        assert_eq!(browser.evaluate("$$('[data-name=waits] polygon').length"), arrows);
    }
}

#[test]
fn the_view_is_kept_in_the_address_and_across_clocks() {
    let scratch = racy();
    let browser = &mut opened(&scratch);
    let view =
        "[$('#left-run').value, $('#right-run').value, $('#clock :checked').value, $('#events-summary').textContent,
                 $$('#graphs .lanes > circle').length]";
    let at_first = browser.evaluate(view);
    browser.evaluate("$('#right-run').focus()");
    browser.press("ArrowDown");
    assert_ne!(browser.evaluate(view), at_first);
    browser.evaluate("new Promise((done) => { addEventListener('popstate', () => done()); history.back() })");
    assert_eq!(browser.evaluate(view), at_first);

    browser.evaluate("$('#right-run').focus()");
    browser.press("ArrowDown");
    (0..6).for_each(|_| browser.click("#pan-right"));
    let shows_the_ring = "$$('#graphs .ring').some((it) => it.transform.baseVal[0].matrix.e > 0)";
    assert_eq!(browser.evaluate(shows_the_ring), false);
    browser.click("#clock [value=wall]");
    assert_eq!(browser.evaluate(shows_the_ring), false);
    let (chosen, address) = (browser.evaluate(view), browser.evaluate("location.href"));
    assert_eq!([&chosen[1], &chosen[2]], ["run003", "wall"]);
    browser.open_leave_and_return(address.as_str().unwrap());
    assert_eq!(browser.evaluate(view), chosen);
    assert_eq!(browser.faults(), NO_FAULTS);

    let gather = |first, rank, script: &mut Script| racing_gather(3, 2, 1, first)(rank, script);
    browser.open(&report(&sweep(&[("0", &[1, 2]), ("1", &[1, 2])], gather)));
    browser.evaluate("$('#left-run').value = 'run003'; $('#left-run').dispatchEvent(new Event('change'))");
    assert_says(browser, "#events-notice", &["now shows run004", "run002 beside run003"]);
}

#[test]
fn it_works_with_a_keyboard_on_a_phone_and_on_paper() {
    let scratch = runs_of(30, [racing_gather(30, 2, 0, 1), racing_gather(30, 2, 1, 2)]);
    let browser = &mut opened(&scratch);
    browser
        .evaluate("$('#answer a').focus(); addEventListener('copy', () => (window.copied = String(getSelection())))");
    browser.press("Tab");
    browser.press("Enter");
    assert_eq!(
        browser.evaluate("[document.activeElement.textContent, window.copied]"),
        json!(["Copied", "racetrace confirm runs"])
    );

    let hints = "$$('.plate .scroll-hint').filter((it) => !it.hidden).length > 0";
    let hints = format!("new Promise((done) => requestAnimationFrame(() => setTimeout(() => done({hints}))))");
    assert_eq!(browser.evaluate(&hints), false);
    browser.emulate(390, "dark");
    assert_eq!(browser.evaluate(&hints), true);
    browser.click("#reset-view");
    browser.press("Tab");
    for key in ["o"].into_iter().chain(["ArrowDown"; 29]) {
        browser.press(key);
        let is_in_view =
            "const box = $('.cursor circle').getBoundingClientRect(); box.top >= 0 && box.bottom <= innerHeight";
        assert_eq!(browser.evaluate(is_in_view), true);
    }

    let has_dark_ink = "parseInt(getComputedStyle(document.body).color.slice(4)) < 128";
    assert_eq!(browser.evaluate(has_dark_ink), false);
    browser.emulate_printing();
    assert_eq!(browser.evaluate(has_dark_ink), true);
}

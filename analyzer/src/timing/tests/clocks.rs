//! Clocks with offsets and drift.

use super::*;
use crate::causality::{Semantics, Wait};
use crate::matching::{Message, Op, Run};
use crate::store::{Exit, Manifest, RunFolder};
use crate::timing::{Clock, timelines};
use racetrace_synthetic::write_manifest;
use racetrace_trace::{Header, Rank};

pub const SECOND: u64 = 1_000 * MS;

/// One rank's view of true time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Watch {
    pub host: u32,
    pub ahead: u64,
    pub parts_per_million: i64,
    /// It loses this much at once, at 5 s.
    pub setback: u64,
    pub leaves_init: u64,
}

impl Watch {
    fn reads(&self, time: u64) -> Nanos {
        let gained = time as i64 * self.parts_per_million / 1_000_000;
        Nanos(time.saturating_add_signed(gained) - time.saturating_sub(5 * SECOND).min(self.setback))
    }

    /// Like [`Timed::during`], in true nanoseconds.
    pub fn during<'a>(&self, script: &'a mut Script, entry: u64, exit: u64) -> &'a mut Script {
        (script.clock, script.duration) = (self.reads(entry), self.reads(exit).since(self.reads(entry)));
        script
    }
}

pub fn write(watches: &[Watch], program: impl Fn(u32, &Watch, &mut Script)) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (watch, rank) in watches.iter().zip(0..) {
        let (host, world_size) = (format!("node{}", watch.host), watches.len() as u32);
        let header = Header { rank: Rank(rank), world_size, host, monotonic_origin: watch.ahead, ..Header::default() };
        let mut script = Script::starting_at(folder.path(), "1", header, watch.reads(watch.leaves_init));
        program(rank, watch, &mut script);
        script.duration = Nanos(0);
        script.finish();
    }
    write_manifest(folder.path(), &Manifest { exit: Exit::Code(0), ..Manifest::default() });
    folder
}

/// Ten times: rank 0 waits 0.4 s for a message, and rank 1 waits 0.6 s for the answer.
fn ping_pong(other: Watch, latency: u64) -> TempDir {
    write(&[Watch::default(), other], |rank, watch, script| {
        for start in (1..=10).map(|round| round * SECOND) {
            let (ping, pong) = (start + 400 * MS, start + SECOND - latency);
            if rank == 0 {
                watch.during(script, start, ping + latency).recv(1, 0);
                watch.during(script, pong, start + SECOND).send(1, 0);
            } else {
                watch.during(script, ping, ping).send(0, 0);
                watch.during(script, ping, start + SECOND).recv(0, 0);
            }
        }
    })
}

#[track_caller]
fn assert_near(time: Time, expected: u64, tolerance: u64) {
    assert!(time.0.abs_diff(expected) <= tolerance, "{time:?} is not within {tolerance} ns of {expected}");
}

pub fn assert_no_message_arrives_early(folder: &Path) {
    let run = Run::load(&RunFolder::open(folder).unwrap()).unwrap();
    let (job, timeline) = (&run.jobs[0], &timelines(&run)[0]);
    for Message { sender, send, receiver, receive } in job.messages() {
        let received = timeline.exit(receiver, receiver[receive].span.end.unwrap());
        assert!(timeline.entry(sender, sender[send].span.post) <= received);
    }
    for process in job.processes.iter() {
        for part in process.part_ids() {
            let exit = timeline.exit(process, process[part].span.end.unwrap());
            let Wait::Members(instance, members) = Semantics::GUARANTEED.wait(job, process, Op::Part(part)) else {
                continue;
            };
            for (other, part) in members.group_ranks(&instance).into_iter().filter_map(|it| instance.part(it)) {
                assert!(timeline.entry(other, other[part].span.post) <= exit);
            }
        }
    }
}

#[test]
fn ranks_that_read_one_clock_get_no_offset_however_late_they_start() {
    let run = timing_of(ping_pong(Watch { leaves_init: 300 * MS, ..Watch::default() }, MS).path()).runs.remove(0);
    assert_eq!(run.ranks[1].clock, Clock { offset: 0.0, drift: 0.0, uncertainty: Some(Time(0)) });
    assert_eq!((run.startup_skew, run.ranks[0].times.late_sender), (ms(300), ms(4_000)));
}

#[test]
fn a_rank_that_leaves_init_late_is_blamed_for_that() {
    let folder = write(&[Watch::default(), Watch { leaves_init: 30 * MS, ..Watch::default() }], |rank, _, script| {
        script.during(30 * u64::from(rank), 31).barrier();
    });
    assert_eq!(listed(&timing_of(folder.path()).runs[0].blame), [("MPI_Init at app.c:0", on(1, 30))]);
}

#[test]
fn a_skewed_clock_on_the_same_host_is_found_exactly() {
    let other = Watch { ahead: 5 * SECOND, leaves_init: 2 * MS, ..Watch::default() };
    let run = timing_of(ping_pong(other, MS).path()).runs.remove(0);
    assert_eq!(run.ranks[1].clock, Clock { offset: 5.0, drift: 0.0, uncertainty: Some(ms(1)) });
    assert_eq!(run.ranks[0].times.late_sender, ms(4_000));
}

#[test]
fn offset_and_drift_are_found_from_the_messages() {
    for parts_per_million in [-200, 0, 50] {
        let other = Watch { host: 1, ahead: 7 * SECOND, parts_per_million, leaves_init: 2 * MS, setback: 0 };
        let run = timing_of(ping_pong(other, 0).path()).runs.remove(0);
        let (clock, drift) = (run.ranks[1].clock, parts_per_million as f64 / 1e6);
        assert!((clock.offset - (7.0 + drift * 0.002)).abs() < 5e-9 && (clock.drift - drift).abs() < 1e-9, "{clock:?}");
        assert_near(clock.uncertainty.unwrap(), 0, 2);
        assert_near(run.startup_skew, 2 * MS, 2);
        assert_near(run.ranks[0].times.late_sender, 4_000 * MS, 20);
        assert_near(run.ranks[1].times.late_sender, 6_000 * MS, 20);
        assert_near(run.ranks[1].times.wall, 10_998 * MS, 20);
    }
}

#[test]
fn the_stated_uncertainty_covers_the_error() {
    for parts_per_million in [-200, 0, 50] {
        let other = Watch { host: 1, ahead: SECOND, parts_per_million, leaves_init: 2 * MS, setback: 0 };
        let folder = ping_pong(other, 10_000);
        let run = timing_of(folder.path()).runs.remove(0);
        let uncertainty = run.ranks[1].clock.uncertainty.unwrap().0;
        assert!((9_000..=21_000).contains(&uncertainty), "{uncertainty}");
        assert_near(run.ranks[0].times.late_sender, 4_000 * MS, 10 * uncertainty);
        assert_no_message_arrives_early(folder.path());
    }
}

#[test]
fn a_clock_that_no_line_fits_is_set_ahead_where_it_must_be() {
    let folder = ping_pong(Watch { setback: 3 * MS, ..Watch::default() }, 10_000);
    assert_no_message_arrives_early(folder.path());
    let run = timing_of(folder.path()).runs.remove(0);
    assert_adds_up(&run);
    assert_near(run.ranks[0].times.late_sender, 4_000 * MS, 10 * run.ranks[1].clock.uncertainty.unwrap().0);
}

#[test]
fn without_messages_both_ways_the_uncertainty_is_unknown() {
    let folder = write(&[Watch::default(), Watch { host: 1, ahead: SECOND, ..Watch::default() }], |rank, _, script| {
        if rank == 0 { script.during(0, 9).recv(1, 0) } else { script.during(8, 9).send(0, 0) }
    });
    let run = timing_of(folder.path()).runs.remove(0);
    assert_eq!(run.ranks[1].clock, Clock { offset: 1.0, drift: 0.0, uncertainty: None });
    assert_eq!(run.notes[0], TimingNote::OnRanks(JobCaveat::UnboundedClock, Rank(1), 0));
}

//! Files put together byte by byte, as `docs/trace-format.md` describes them.

use racetrace_trace::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use tempfile::TempDir;

/// Fails, and so ends the test, on a request that no sound reading of a tiny file needs.
struct Capped;

// SAFETY: it passes on to the system's allocator, or reports failure.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        if layout.size() > 300 << 20 { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

/// Rank 1 of 2, with empty strings and zeros for the rest.
const HEADER: &[u8] = &[0, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
const SITE: &[u8] = b"\x01\x01\x08MPI_Send\x00";
const HUGE: &[u8] = &[253, 0, 0, 0, 0, 0, 1, 0, 0];

fn file(version: u32, items: &[&[u8]]) -> Vec<u8> {
    let items = items.concat();
    let checksum = items.iter().fold(0x811c_9dc5_u32, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let words = |words: [u32; 2]| words.map(u32::to_le_bytes).concat();
    let zeros = vec![0; if version == 1 { 512 } else { 528 }];
    [b"RACETRC\n".to_vec(), words([version, !version]), zeros, words([items.len() as u32, checksum]), items].concat()
}

fn cause(items: &[&[u8]]) -> DamageCause {
    match parse(Path::new("trace"), &file(2, items)) {
        Err(ReadError::Damaged { damage, .. }) | Ok(Trace { ending: Ending::Damaged(damage), .. }) => damage.cause,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_writer_writes_the_example_of_the_manual() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("trace");
    let mut writer = Writer::create(&path, Header { rank: Rank(1), world_size: 2, ..Header::default() }).unwrap();
    let site = writer.define_site(Site { function: "MPI_Send".to_owned(), frames: [].into() }).unwrap();
    let send = Outgoing { comm: CommId::WORLD, to: Some(Rank(0)), tag: Tag(7), bytes: 4, mode: SendMode::Standard };
    let call = Call::new(site, Operation::Send { send, form: Form::Blocking });
    for (entry, exit) in [(100, 150), (1150, 1200)] {
        writer.enter(ThreadId(0), &call, Nanos(entry)).unwrap();
        writer.exit(ThreadId(0), &Outcome::Done, Nanos(exit)).unwrap();
    }
    writer.finish().unwrap();
    let items =
        [HEADER, SITE, &[3, 0, 3, 0, 1, 0, 7, 4, 0, 0, 0, 0, 0, 0, 100], &[4, 0, 50], &[24, 195, 40], &[25, 50], &[9]];
    assert_eq!(std::fs::read(path).unwrap(), file(2, &items));
}

#[test]
fn format_1_has_a_shorter_header_and_no_death() {
    let trace = parse(Path::new("trace"), &file(1, &[&HEADER[..10], SITE, &[9]])).unwrap();
    assert_eq!(trace.header, Header { rank: Rank(1), world_size: 2, ..Header::default() });
    assert_eq!((trace.sites.len(), trace.ending, trace.death), (1, Ending::Closed, None));
}

#[test]
fn a_death_is_one_sealed_word_that_can_be_written_after_the_end() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("trace");
    let writer = Writer::create(&path, Header { world_size: 1, ..Header::default() }).unwrap();
    let record = writer.death_record().unwrap();
    writer.finish().unwrap();
    for death in [Some(Death::Signal(11)), None, Some(Death::Killed(6)), Some(Death::Exit(0)), Some(Death::Exit(4))] {
        record.set(death);
        assert_eq!(read(&path).unwrap().death, death);
    }
    let mut bytes = std::fs::read(&path).unwrap();
    assert_eq!(bytes[528..536], [3, 4, 0, 0, 0, 0, 0, 7]);
    bytes[529] = 5;
    let damaged = parse(&path, &bytes).unwrap();
    assert!(matches!((damaged.ending, damaged.death), (Ending::Damaged(Damage { offset: 528, .. }), None)));
}

#[test]
fn a_newer_format_is_refused_by_number() {
    let error = parse(Path::new("new.trace"), &file(VERSION + 1, &[HEADER])).unwrap_err();
    assert!(error.to_string().starts_with("new.trace has trace format 3"), "{error}");
}

#[test]
fn sizes_past_the_limits_are_refused_without_taking_the_memory() {
    let most: &[u8] = &[252, 255, 255, 255, 255];
    assert_eq!(cause(&[&[0, 1, 2], HUGE]), DamageCause::Undecodable, "a host name");
    assert_eq!(cause(&[HEADER, &[1, 1, 0], HUGE]), DamageCause::Undecodable, "the frames of a site");
    assert_eq!(cause(&[HEADER, SITE, &[3, 0, 8], HUGE]), DamageCause::Undecodable, "the requests of a Startall");
    assert_eq!(cause(&[HEADER, &[4, 3], HUGE]), DamageCause::Undecodable, "the completions of a Waitall");
    assert_eq!(cause(&[&[0, 1], most, &[0; 11]]), DamageCause::OverLimit, "the size of the job");
    assert_eq!(cause(&[HEADER, &[2], most]), DamageCause::OverLimit, "a thread's number");
    assert_eq!(cause(&[HEADER, &[1, 3, 9, 1, 0, 2], most, &[0]]), DamageCause::Inconsistent, "the size of a group");
}

#[test]
fn records_that_refer_to_nothing_are_refused() {
    assert_eq!(cause(&[SITE]), DamageCause::Inconsistent, "no header");
    assert_eq!(cause(&[HEADER, &[3, 0, 0, 0, 0, 0, 0, 1]]), DamageCause::Inconsistent, "a site");
    assert_eq!(cause(&[HEADER, SITE, &[3, 0, 0, 1, 0, 0, 0, 0, 1]]), DamageCause::Inconsistent, "a datatype");
    assert_eq!(cause(&[HEADER, &[24, 1]]), DamageCause::Inconsistent, "a symbol");
    assert_eq!(cause(&[HEADER, &[16, 0, 1]]), DamageCause::Inconsistent, "the site of a shift");
    assert_eq!(cause(&[HEADER, &[4, 0, 1]]), DamageCause::Inconsistent, "an exit without an entry");
    assert_eq!(cause(&[HEADER, &[7, 0, 0, 1]]), DamageCause::Inconsistent, "a region's name");
}

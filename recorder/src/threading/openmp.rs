//! The parallel regions, barriers and ordered blocks of libgomp.

use super::frontier::Frontier;
use super::past::{Past, SharedPast};
use super::scope::{Body, within};
use crate::host::lock_anyway;
use std::cell::Cell;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

struct Team {
    body: Body,
    data: usize,
    /// What the thread that starts the region knows.
    start: Frontier,
    members: Mutex<Vec<&'static SharedPast>>,
    /// For even and for odd barriers, since one thread may reach the next before another has left the last.
    barriers: [Meeting; 2],
    ordered: Mutex<Frontier>,
}

#[derive(Default)]
struct Meeting {
    frontier: Mutex<Frontier>,
    /// Most barriers have no MPI call since the last, and then nobody takes the lock.
    changes: AtomicU64,
}

/// A thread's part in its innermost team.
#[derive(Clone, Copy)]
struct Membership {
    team: *const Team,
    barriers: usize,
    /// The changes of its own past that it has told of, and those of each meeting that it has heard of.
    told: u64,
    heard: [u64; 2],
}

thread_local! {
    static MEMBERSHIP: Cell<Option<Membership>> = const { Cell::new(None) };
}

/// `run` has a team run the body that it is given, with that argument.
pub fn region(body: Body, data: usize, run: impl FnOnce(Body, usize)) {
    let (start, (members, barriers, ordered)) = (Past::meet(|past| past.frontier.clone()), Default::default());
    let team = Team { body, data, start, members, barriers, ordered };
    let outer = MEMBERSHIP.get();
    run(take_part, ptr::from_ref(&team).expose_provenance());
    MEMBERSHIP.set(outer);
    for member in lock_anyway(&team.members).iter() {
        let frontier = Past::frontier_of(member);
        Past::meet(|past| past.absorb(&frontier));
    }
}

unsafe extern "C-unwind" fn take_part(address: usize) {
    // SAFETY: the team outlives its region.
    let team = unsafe { &*ptr::with_exposed_provenance::<Team>(address) };
    lock_anyway(&team.members).push(Past::own());
    let told = Past::meet(|past| {
        past.frontier.absorb(&team.start);
        past.changes
    });
    let outer = MEMBERSHIP.replace(Some(Membership { team, barriers: 0, told, heard: [0; 2] }));
    // SAFETY: these are what the program passed.
    within(Default::default(), || unsafe { (team.body)(team.data) });
    MEMBERSHIP.set(outer);
}

/// The address of the body that the thread is running, if any.
pub fn current_body() -> Option<usize> {
    current().map(|(team, _)| team.body as usize)
}

pub fn barrier<T>(wait: impl FnOnce() -> T) -> T {
    let Some((team, mut own)) = current() else { return wait() };
    let (parity, meeting) = (own.barriers % 2, &team.barriers[own.barriers % 2]);
    Past::meet(|past| {
        if std::mem::replace(&mut own.told, past.changes) != past.changes {
            lock_anyway(&meeting.frontier).absorb(&past.frontier);
            meeting.changes.fetch_add(1, Ordering::Relaxed);
        }
    });
    let result = wait();
    let changes = meeting.changes.load(Ordering::Relaxed);
    if std::mem::replace(&mut own.heard[parity], changes) != changes {
        Past::meet(|past| past.frontier.absorb(&lock_anyway(&meeting.frontier)));
    }
    MEMBERSHIP.set(Some(Membership { barriers: own.barriers.wrapping_add(1), ..own }));
    result
}

/// A task may run while its thread already waits in a barrier.
pub fn tell_next_barrier(frontier: &Frontier) {
    if let Some(meeting) = current().map(|(team, own)| &team.barriers[own.barriers % 2]) {
        lock_anyway(&meeting.frontier).absorb(frontier);
        meeting.changes.fetch_add(1, Ordering::Relaxed);
    }
}

/// The thread has just entered an ordered block, or is about to leave one.
pub fn pass_ordered_block() {
    if let Some((team, _)) = current() {
        Past::meet(|past| {
            let ordered = &mut *lock_anyway(&team.ordered);
            past.frontier.absorb(ordered);
            ordered.clone_from(&past.frontier);
        });
    }
}

fn current() -> Option<(&'static Team, Membership)> {
    // SAFETY: a thread has a membership only while it runs the team's body.
    MEMBERSHIP.get().map(|own| (unsafe { &*own.team }, own))
}

//! Writes large runs for the speed benchmarks: `generate SHAPE RUNS RANKS EVENTS FOLDER`.
//!
//! EVENTS is about the number of vertices in each run's graph. Every run answers its races differently.

use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{
    CollectiveKind, CommId, Completion, Note, Operation, Outcome, Quorum, Requests, Synchronisation,
};
use rayon::prelude::*;
use std::path::Path;

/// Every rank starts each step at a multiple of this, so that no message arrives before it was sent.
const STEP_NANOS: u64 = 10_000_000;

struct Rank<'a> {
    script: &'a mut Script,
    run: u32,
    rank: u32,
    ranks: u32,
    events: u32,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [shape, runs, ranks, events, folder] = &arguments[..] else { panic!("usage: SHAPE RUNS RANKS EVENTS FOLDER") };
    let [runs, ranks, events] = [runs, ranks, events].map(|number| number.parse::<u32>().expect("a whole number"));
    (0..runs).into_par_iter().for_each(|run| {
        write_run(&Path::new(folder).join(format!("run{:03}", run + 1)), ranks, |rank, script| {
            script.duration.0 = 300;
            let mut rank = Rank { script, run, rank, ranks, events };
            match shape.as_str() {
                "mixed" => rank.mixed(),
                "to-one" => rank.all_to_one(),
                "communicators" => rank.communicators(),
                "requests" => rank.requests(),
                "safe" => rank.safe_wildcards(),
                "puts" => rank.puts(),
                "counter" => rank.counter(),
                _ => panic!("the shapes are mixed, to-one, communicators, requests, safe, puts and counter"),
            }
        });
    });
}

impl Rank<'_> {
    /// A halo exchange, a gather that races, and an allreduce.
    fn mixed(&mut self) {
        for step in 0..self.steps(7 * self.ranks - 2) {
            self.begin(step);
            let neighbours = [self.beside(-1), self.beside(1)];
            let array = neighbours.map(|from| Some(self.script.at(10).irecv(Some(from), Some(1))));
            neighbours.into_iter().for_each(|to| self.script.at(11).send(to, 1));
            let statuses = [0, 1].map(|index| (index, self.script.message(neighbours[index as usize], 1)));
            self.script.at(12).complete("MPI_Waitall", &array, &statuses);
            self.gather(step, 0, self.ranks, step % self.ranks);
            self.script.clock.0 = u64::from(step) * STEP_NANOS + STEP_NANOS / 2;
            self.script.at(13).collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
        }
    }

    /// Nothing holds the senders back, so each receive has a rival from every other.
    fn all_to_one(&mut self) {
        for step in 0..self.steps(2 * self.ranks - 2) {
            self.begin(step);
            self.gather(step, 0, self.ranks, 0);
        }
    }

    /// Each step, each four ranks race and meet on a communicator of their own.
    fn communicators(&mut self) {
        let first = self.rank / 4 * 4;
        let size = 4.min(self.ranks - first);
        for step in 0..self.steps(self.ranks * 5 / 2) {
            self.begin(step);
            self.script.join(CommId(u64::from(step + 1) << 32 | u64::from(first)), first..first + size);
            self.gather(step, first, size, first);
            self.script.clock.0 = u64::from(step) * STEP_NANOS + STEP_NANOS / 2;
            self.script.at(30).barrier();
        }
    }

    /// All of a rank's receives are outstanding at once, and Waitany ends them one by one.
    fn requests(&mut self) {
        let (count, from, to) = (self.steps(2 * self.ranks), self.beside(-1), self.beside(1));
        let array: Vec<_> = (0..count).map(|tag| Some(self.script.at(40).irecv(Some(from), Some(tag)))).collect();
        (0..count).for_each(|tag| self.script.at(41).send(to, tag));
        let mut previous = None;
        for index in self.shuffled(0, count) {
            let requests =
                previous.map_or_else(|| Requests::Listed(array.clone()), |it| Requests::Edited(vec![(it, None)]));
            let request = array[index as usize].expect("the array is full");
            let outcome =
                Outcome::Completed(vec![Completion { index, request, status: self.script.message(from, index) }]);
            self.script.at(42).call(
                "MPI_Waitany",
                Operation::Complete { quorum: Quorum::Any, blocking: true, requests },
                outcome,
            );
            previous = Some(index);
        }
    }

    /// Each rank asks its neighbours in turn, so only a search can prove its wildcards safe.
    fn safe_wildcards(&mut self) {
        for step in 0..self.steps(4 * self.ranks) {
            self.begin(step);
            let direction = if step % 2 == 0 { 1 } else { -1 };
            let (asked, asker) = (self.beside(direction), self.beside(-direction));
            self.script.at(50).send(asked, 1);
            self.script.at(51).recv(asker, 1);
            self.script.at(52).send(asker, 2);
            self.script.at(53).recv_any(asked, 2);
        }
    }

    /// One epoch, in which the ranks write every cell of one window in turns, and all add to its first cell.
    fn puts(&mut self) {
        self.script.create_window(self.ranks);
        self.script.at(60).fence();
        for step in self.shuffled(0, self.steps(2 * self.ranks)) {
            self.script.at(61).put(0, 1 + step * self.ranks + self.rank);
            self.script.at(62).increment(0, 0, false);
        }
        self.script.at(63).fence();
    }

    /// One epoch, in which the ranks draw numbers from one counter.
    fn counter(&mut self) {
        self.script.create_window(self.ranks);
        self.script.at(70).synchronise(Synchronisation::Lock { target: None, is_exclusive: false });
        for step in 0..self.steps(self.ranks) {
            self.begin(step + 1);
            let access = self.script.at(71).increment(0, 0, true);
            self.script.at(72).synchronise(Synchronisation::Flush { target: None, is_local: false });
            let turn = (self.rank + self.run + step) % self.ranks;
            self.script.note(Note::Fetched { access, bits: (step * self.ranks + turn).into() });
        }
        self.script.at(73).synchronise(Synchronisation::Unlock(None));
    }

    fn gather(&mut self, step: u32, first: u32, size: u32, root: u32) {
        if self.rank != root {
            return self.script.at(20).send(root, 0);
        }
        for from in self.shuffled(step, size).into_iter().map(|place| first + place).filter(|&from| from != root) {
            self.script.at(21).recv_any(from, 0);
        }
    }

    fn steps(&self, events_per_step: u32) -> u32 {
        (self.events / events_per_step).max(1)
    }

    fn begin(&mut self, step: u32) {
        self.script.clock.0 = u64::from(step) * STEP_NANOS;
    }

    fn beside(&self, direction: i32) -> u32 {
        (self.rank + self.ranks).wrapping_add_signed(direction) % self.ranks
    }

    fn shuffled(&self, step: u32, count: u32) -> Vec<u32> {
        use std::hash::BuildHasher;
        let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default();
        let mut order: Vec<u32> = (0..count).collect();
        order.sort_by_cached_key(|&place| hasher.hash_one((self.run, self.rank, step, place)));
        order
    }
}

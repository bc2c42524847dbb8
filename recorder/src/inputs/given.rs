//! The recorded readings that a replay has yet to give back, by call stack.

use racetrace_trace::plan::{InputPlan, SiteKey};
use racetrace_trace::{InputKind, InputSite, Readings, Site, SiteId};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub struct Given {
    build: u64,
    pub may_go_back: bool,
    queues: Vec<Queue>,
    /// Positions in `queues`. In another build, a key has no frames.
    by_key: FxHashMap<(InputKind, SiteKey), usize>,
    is_by_function: bool,
    by_site: FxHashMap<SiteId, usize>,
}

struct Queue {
    source: InputSite,
    /// How many of its times, skips and bytes have been given.
    times: usize,
    skips: usize,
    bytes: usize,
    /// How many readings of the current skip have.
    skipped: u64,
}

impl Given {
    pub fn new(InputPlan { build, sites, may_go_back }: InputPlan) -> Self {
        let mut given = Self {
            build,
            may_go_back,
            queues: Vec::new(),
            by_key: FxHashMap::default(),
            is_by_function: false,
            by_site: FxHashMap::default(),
        };
        sites.into_iter().for_each(|site| given.add(site));
        given
    }

    /// A debug build has other call stacks. It gets each function's readings from `MPI_Init` on, in order of time.
    pub fn adapt_to(&mut self, build: u64) {
        if build == self.build {
            return;
        }
        let mut merged: FxHashMap<(InputKind, String), Vec<&Readings>> = FxHashMap::default();
        for InputSite { kind, site, readings, .. } in self.queues.iter().map(|it| &it.source).filter(|it| !it.is_early)
        {
            merged.entry((*kind, site.function.clone())).or_default().push(readings);
        }
        let site = |((kind, function), all): (_, Vec<&Readings>)| InputSite {
            kind,
            site: Site { function, frames: [].into() },
            is_early: false,
            readings: in_order(&all),
        };
        Vec::from_iter(merged.into_iter().map(site)).into_iter().for_each(|site| self.add(site));
        self.is_by_function = true;
    }

    pub fn note_site(&mut self, id: SiteId, kind: InputKind, site: &Site) {
        let frames = if self.is_by_function { [].into() } else { site.frames.clone() };
        let key = SiteKey::of(&Site { function: site.function.clone(), frames });
        self.by_site.extend(self.by_key.get(&(kind, key)).map(|&queue| (id, queue)));
    }

    /// Puts the site's next time and its details into `values`. `false` if there is none.
    pub fn time(&mut self, site: SiteId, values: &mut [i64]) -> bool {
        let Some(queue) = self.by_site.get(&site).map(|&queue| &mut self.queues[queue]) else { return false };
        let (readings, position) = (&queue.source.readings, queue.times);
        let (Some(&time), details) = (readings.times.get(position), readings.details_of(position)) else {
            return false;
        };
        values.iter_mut().zip([&time].into_iter().chain(details)).for_each(|(value, given)| *value = *given);
        match readings.skips.get(queue.skips).filter(|(before, _)| *before as usize == position) {
            Some(&(_, count)) if queue.skipped < count => {
                queue.skipped += 1;
                let start = i128::from(readings.times[position.saturating_sub(1)]);
                values[0] =
                    (start + (i128::from(time) - start) * i128::from(queue.skipped) / (i128::from(count) + 1)) as i64;
            }
            skip => {
                (queue.times, queue.skips, queue.skipped) = (position + 1, queue.skips + usize::from(skip.is_some()), 0)
            }
        }
        true
    }

    /// Past the recorded bytes come others that follow from them, so that replays agree with each other.
    pub fn random(&mut self, site: SiteId, bytes: &mut [u8]) {
        let Some(queue) = self.by_site.get(&site).map(|&queue| &mut self.queues[queue]) else { return };
        let recorded = &queue.source.readings.bytes;
        let seed = xxh3_64(&recorded[..recorded.len().min(64)]);
        for (byte, position) in bytes.iter_mut().zip(queue.bytes..).filter(|_| !recorded.is_empty()) {
            *byte = recorded
                .get(position)
                .copied()
                .unwrap_or_else(|| xxh3_64_with_seed(&position.to_le_bytes(), seed) as u8);
        }
        queue.bytes += bytes.len();
    }

    fn add(&mut self, source: InputSite) {
        self.by_key.insert((source.kind, SiteKey::of(&source.site)), self.queues.len());
        self.queues.push(Queue { source, times: 0, skips: 0, bytes: 0, skipped: 0 });
    }
}

fn in_order(all: &[&Readings]) -> Readings {
    let mut times = Vec::new();
    for readings in all {
        let skipped =
            |at| readings.skips.binary_search_by_key(&at, |it| it.0 as usize).map_or(0, |it| readings.skips[it].1);
        times.extend(readings.times.iter().enumerate().map(|(at, &time)| (time, skipped(at), readings.details_of(at))));
    }
    times.sort_by_key(|&(time, ..)| time);
    Readings {
        times: times.iter().map(|&(time, ..)| time).collect(),
        details: times.iter().flat_map(|&(.., details)| details).copied().collect(),
        skips: (0..).zip(&times).map(|(at, &(_, skipped, _))| (at, skipped)).filter(|it| it.1 > 0).collect(),
        bytes: all.iter().flat_map(|readings| &readings.bytes).copied().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use racetrace_trace::{Clock, Frame, ModuleId};

    const KIND: InputKind = InputKind::Clock(Clock::Monotonic);

    fn site(return_offset: u64) -> Site {
        Site {
            function: "clock_gettime".to_owned(),
            frames: [Frame::Native { module: ModuleId(0), return_offset }].into(),
        }
    }

    /// Its return offset, its times and its skips.
    type Source<'a> = (u64, &'a [i64], &'a [(u32, u64)]);

    fn given(sites: &[Source<'_>]) -> Given {
        let source = |&(offset, times, skips): &Source<'_>| {
            let readings = Readings { times: times.to_vec(), skips: skips.to_vec(), ..Readings::default() };
            InputSite { kind: KIND, site: site(offset), is_early: false, readings }
        };
        Given::new(InputPlan { build: 1, sites: sites.iter().map(source).collect(), may_go_back: false })
    }

    fn drain(given: &mut Given, offset: u64) -> Vec<i64> {
        given.note_site(SiteId(offset as u32), KIND, &site(offset));
        let mut value = [0];
        std::iter::from_fn(|| given.time(SiteId(offset as u32), &mut value).then_some(value[0])).collect()
    }

    #[test]
    fn counted_readings_are_spread_between_the_stored_ones() {
        let mut given = given(&[(1, &[100, 500, 510, 600], &[(1, 3), (3, 1)])]);
        assert_eq!(drain(&mut given, 1), [100, 200, 300, 400, 500, 510, 555, 600]);
        assert_eq!(drain(&mut given, 2), [0; 0]);
    }

    #[test]
    fn another_build_gets_the_readings_of_all_sites_in_order() {
        let mut given = given(&[(1, &[10, 30], &[]), (2, &[20, 40], &[])]);
        given.adapt_to(2);
        assert_eq!(drain(&mut given, 7), [10, 20, 30, 40]);
    }
}

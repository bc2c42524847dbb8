//! Accesses that race, and origin buffers that changed while MPI had them.

use super::collector::Collector;
use super::defect::{DefectKind, Detail, MemoryUse};
use crate::detect::races::WindowRace;
use crate::matching::Job;
use crate::matching::windows::{Side, Touch};

pub(super) fn describe(job: &Job, races: &[WindowRace], collector: &mut Collector<'_>) {
    let call = |touch: &Touch| (&job[touch.rank], touch.post(&job.processes));
    for WindowRace { touches, bytes } in races {
        // Which came first differs between runs, and the finding must not.
        let mut touches = touches.each_ref();
        touches.sort_by_key(|&touch| (touch.is_read(), touch.rank, call(touch).1));
        let owner = touches[0].owner;
        collector.add(touches.map(call), DefectKind::WindowRace, |collector| {
            let describe = |touch: &Touch| MemoryUse {
                at: collector.stop(call(touch)),
                writes: !touch.is_read(),
                is_buffer: touch.side == Side::Buffer,
                element: touch.atomic(&job.processes).map(|it| job[touch.rank].trace.names[it.element.index()].clone()),
            };
            let window = touches.iter().filter(|touch| touch.side == Side::Target).find_map(|touch| {
                let access = job[touch.rank].one_sided(touch.access()?)?;
                job.windows.memories.get(&(access.window, owner)).filter(|it| !it.0.is_dynamic)
            });
            let offsets = window.map(|it| [bytes.start, bytes.end - 1].map(|address| address.wrapping_sub(it.0.base)));
            Detail::WindowRace { uses: Box::new(touches.map(describe)), owner, offsets, bytes: bytes.end - bytes.start }
        });
    }
    for process in job.processes.iter() {
        // Another access may have changed it, and that is the error.
        let has_race = |post| {
            races
                .iter()
                .flat_map(|it| &it.touches)
                .any(|it| it.side == Side::Buffer && call(it).0.stack(call(it).1) == process.stack(post))
        };
        for &(access, end) in process.changed_origins.iter().filter(|it| !has_race(process[it.0].span.post)) {
            let calls = [(process, process[access].span.post), (process, end)];
            collector.add(calls, DefectKind::WindowRace, |it| Detail::ChangedOrigin(calls.map(|call| it.stop(call))));
        }
    }
}

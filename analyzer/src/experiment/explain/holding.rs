//! Holds everything fixed until the result repeats. What it takes for that, and cannot be freed again, is a cause.

use super::explainer::Explainer;
use super::explanation::{Cause, CauseKind, Change};
use crate::compare::payloads::{DataCause, Differences};
use crate::experiment::trial::{Conditions, Launcher, Trial};
use itertools::Itertools;
use racetrace_trace::InputKind;

/// How many replays must agree with the first.
const REPEATS: usize = 2;

impl<L: Launcher> Explainer<'_, L> {
    /// A trial that repeats, if one can be had. Later trials replay it, and not the recording, since it may differ.
    pub(super) fn hold_everything(&mut self) -> Result<Option<Trial>, L::Error> {
        let (mut base, unsteadiness) = self.hold()?;
        let Some(unsteadiness) = unsteadiness else {
            self.note(CauseKind::Reduction, Vec::new());
            self.note_hosts();
            return Ok(Some(base));
        };
        let uses = self.uses_of(InputKind::ProcessId, CauseKind::Process);
        if !uses.is_empty() && self.abilities.process_ids {
            self.replayer.conditions.has_own_process_ids = true;
            let (own, trouble) = self.first_steady(None)?;
            if trouble.is_none() && own.failure.is_some() == base.failure.is_some() {
                // With several such lines, no trial can tell which one matters.
                let has_line = |cause: &&Cause| cause.place().is_some_and(|place| place.line.is_some());
                let sole = uses.iter().filter(has_line).exactly_one().ok().or(uses.iter().exactly_one().ok());
                let cause = sole.cloned().unwrap_or(Cause::new(CauseKind::Process));
                self.found.suspects.extend(uses.iter().filter(|_| sole.is_none()).cloned());
                self.note(CauseKind::Process, vec![Cause { change: Some(unsteadiness), ..cause }]);
                return Ok(Some(own));
            }
            self.replayer.conditions.has_own_process_ids = false;
        }
        let reduction = self.unsteady_reduction(&mut base)?;
        if let Some(cause) = reduction {
            self.note(CauseKind::Reduction, vec![Cause { change: Some(unsteadiness), ..cause }]);
            return Ok(None);
        }
        self.found.ruled_out.insert(CauseKind::Reduction);
        self.found.suspects.extend(uses);
        self.found.suspects.extend(self.uses_of(InputKind::Thread, CauseKind::Threads).into_iter().take(1));
        self.found.suspects.extend((!self.abilities.addresses).then(|| Cause::new(CauseKind::Addresses)));
        self.found.unsteadiness = Some(unsteadiness);
        Ok(None)
    }

    /// A program may fail with one thread, or with a cleared heap. Then that is left free.
    fn hold(&mut self) -> Result<(Trial, Option<Change>), L::Error> {
        let has_threads = !self.uses_of(InputKind::Thread, CauseKind::Threads).is_empty();
        let conditions = &mut self.replayer.conditions;
        (conditions.has_serial_threads, conditions.has_fixed_addresses) = (has_threads, self.abilities.addresses);
        conditions.heap_byte = Some(0);
        // Threads that take turns need longer.
        conditions.timeout = conditions.timeout.map(|timeout| if has_threads { timeout * 4 } else { timeout });
        loop {
            let base = self.replayer.replay(&self.recording, &self.inputs)?;
            let conditions = &mut self.replayer.conditions;
            let is_spoilt = base.failure.is_some() && self.recording.has_succeeded();
            if !is_spoilt
                || !std::mem::take(&mut conditions.has_serial_threads) && conditions.heap_byte.take().is_none()
            {
                return self.first_steady(Some(base));
            }
        }
    }

    /// With how a replay of it differs, if one does.
    fn first_steady(&mut self, base: Option<Trial>) -> Result<(Trial, Option<Change>), L::Error> {
        let mut base = base.map_or_else(|| self.replayer.replay(&self.recording, &self.inputs), Ok)?;
        for _ in 0..REPEATS {
            if let Some(change) = self.change(&mut base, true, |own, base| own.replayer.repeat(base))? {
                return Ok((base, Some(change)));
            }
        }
        Ok((base, None))
    }

    /// A reduction that makes another result of the same inputs.
    fn unsteady_reduction(&mut self, base: &mut Trial) -> Result<Option<Cause>, L::Error> {
        self.replayer.conditions = Conditions { payloads: true, ..self.replayer.conditions.clone() };
        *base = self.replayer.repeat(base)?;
        for _ in 0..REPEATS {
            let again = self.replayer.repeat(base)?;
            let first = Differences::of([&base.analyzed, &again.analyzed]).and_then(|it| it.first(self.symbols));
            if let Some(first) = first.filter(|first| first.cause == DataCause::Reduction) {
                return Ok(Some(Cause {
                    call: first.at.function,
                    stack: Some(first.at.stack),
                    ..Cause::new(CauseKind::Reduction)
                }));
            }
        }
        Ok(None)
    }

    /// The trials run where they are started, so they cannot show what another host would change.
    fn note_hosts(&mut self) {
        let hosts = |run: &crate::store::RunFolder| Vec::from_iter(run.headers().into_iter().map(|header| header.host));
        if self.others.iter().any(|other| hosts(other) != hosts(&self.recording.folder)) {
            self.found.suspects.push(
                self.uses_of(InputKind::HostName, CauseKind::Process)
                    .into_iter()
                    .next()
                    .unwrap_or(Cause::new(CauseKind::Process)),
            );
        } else {
            self.note(CauseKind::Process, Vec::new());
        }
    }
}

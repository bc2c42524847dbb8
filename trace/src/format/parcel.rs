//! A piece of a trace on its way to another process of one analysis. These bytes are never stored.
//!
//! It has one thread, and no payloads, switches or damage.

use super::layout::*;
use crate::model::*;

reads_and_writes! { [AnyFormat] AnyFormat,
    Event { call: u32, outcome: u32, thread: ThreadId, entry: Nanos, exit: Nanos }
    TimedMark { mark: Mark, thread: ThreadId, time: Nanos, events_before: u32 }
    Prelude { events: usize, marks: usize }
}

impl Encode for Trace {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (&self.header, &self.modules, &self.sites, &self.names, &self.communicators, &self.datatypes)
            .encode(encoder)?;
        (&self.layouts, &self.calls, &self.outcomes, &self.events, &self.repeats, &self.overwrites).encode(encoder)?;
        (&self.guesses, &self.notes, self.live_threads, &self.marks, self.prelude).encode(encoder)?;
        (self.ending == Ending::Closed, Death::to_word(self.death)).encode(encoder)
    }
}

impl Decode<()> for Trace {
    fn decode<D: Decoder<Context = ()>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let (decoder, mut it) = (&mut decoder.with_context(Format2), Self::default());
        (it.header, it.modules, it.sites, it.names, it.communicators, it.datatypes) = Decode::decode(decoder)?;
        (it.layouts, it.calls, it.outcomes, it.events, it.repeats, it.overwrites) = Decode::decode(decoder)?;
        (it.guesses, it.notes, it.live_threads, it.marks, it.prelude) = Decode::decode(decoder)?;
        let (is_closed, death) = Decode::decode(decoder)?;
        let ending = if is_closed { Ending::Closed } else { Ending::Open };
        Ok(Self { ending, death: Death::from_word(death).flatten(), ..it })
    }
}

//! Further facts about the call that a thread entered last.

use crate::{CommId, Ranks, Region, Window};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The call has made this window.
    Window(Window),
    /// The call has completed an access that fetched one number. The rank's accesses are counted from 0.
    Fetched { access: u32, bits: u64 },
    /// The call is to complete an access whose origin buffer has changed since it was posted.
    ChangedOrigin { access: u32 },
    /// Memory that the call sends or fills, and that an access may use too.
    Buffer { region: Region, is_received: bool },
    /// Where in the file the shared pointer put the call's data.
    FileOffset(u64),
    /// The constructor was free to order this rank's neighbours, and gave these.
    Neighbours { sources: Ranks, destinations: Ranks },
    /// The constructor was free to reorder the ranks, and gave this one this place. `None` if it left it out.
    Place(Option<u32>),
    /// The program lets messages on this communicator, or accumulates on this window, overtake each other.
    Overtaking(CommId),
}

//! An MPI call in progress: its function, its arguments, and the way on to the library.

mod arguments;
mod direction;
mod forward;
pub mod frame;
mod function;
mod narrow;
mod symbol;

pub use arguments::{Arguments, Blocks};
pub use direction::{Direction, RECEIVED, SENT};
pub use frame::Caller;
pub use function::{Access, Family, Function, Param, WindowCall};
pub use symbol::{Linkage, Symbol};

//! Running native passes inside llc, clang or lld.
//!
//! The C++ in `adapter/` is loaded into the compiler. It inserts the hooks of a [`Plan`] into the pipeline, sends each
//! machine function to a [`Server`], and applies the result to the live function.

mod hook;
mod kept_mir;
mod library;
mod plan;
mod protocol;
mod server;
mod transient_errors;

pub use kept_mir::KeptMir;
pub use library::{Library, compute_source_hash};
pub use plan::{DEFAULT_POINT, Plan, PlanFlags, SplicePoint};
pub use protocol::{Connection, Disconnected, Event};
pub use server::{FinalCodeObserver, Server};
pub use transient_errors::is_tolerated_error;

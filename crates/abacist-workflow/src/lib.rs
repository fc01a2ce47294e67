//! Work that outlasts one program: flows, the plans that become flows, and recipes.
//!
//! Each step of a flow is a run of its own. So masking, limits, the journal of writes and `runs
//! show` need no special case for flows, and resuming only has to find the runs that succeeded.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

pub mod flow;
pub mod recipe;
pub mod saved_inputs;
mod saved_program;

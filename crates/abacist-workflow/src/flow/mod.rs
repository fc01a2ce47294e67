//! Flows: steps in any languages, each a run of its own. `docs/flows.md` gives the format.

mod conversation;
mod file;
mod freshness;
mod keys;
mod plan;
mod resume;
mod run;
mod save;
mod start;

pub(crate) use conversation::conversation_as_flow;
pub use file::Flow;
pub use plan::ask_by_plan;
pub use run::FlowOptions;
pub(crate) use save::flow_as_recipe;
pub use start::{run_flow, run_given_flow};

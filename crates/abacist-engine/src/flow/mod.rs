//! Flows: steps in any languages, each a run of its own. `docs/flows.md` gives the format.

mod file;
mod freshness;
mod keys;
mod plan;
mod resume;
mod run;
mod save;

pub use file::Flow;
pub use run::FlowOptions;

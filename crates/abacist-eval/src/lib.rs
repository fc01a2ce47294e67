//! Evals, the statistics of past runs, and the fitting of a scorer. The solver does not know that
//! it is being scored: an eval only gives it another `SolverSetup`.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod baseline;
mod compare;
mod configuration;
mod history;
mod html;
mod report;
mod results;
mod run;
mod score;
mod set;
pub mod statistics;
pub mod stats;

pub use abacist_solver::setup::Technique;
pub use baseline::Baseline;
pub use compare::Comparison;
pub use history::{PastEval, compare_past_evals, past_evals};
pub use report::EvalReport;
pub use results::{CaseResult, Grade, GradedSample, ResultsFile, read_results};
pub use run::{Eval, fit_scorer};
pub use set::{EvalCase, read_set};

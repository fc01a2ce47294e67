//! Answers a question with a model and an executor.
//!
//! One loop does all the talking. It is `run_loop`, in `solve_loop.rs`:
//!
//! ```text
//! transcript → prompt → model → action ─┬─ answer ───→ run → a value, which ends the sample
//!     ↑                                 ├─ decline, or a plan, which end it too
//!     │                                 └─ look, step or tool call → run ─┐
//!     └──────────────── observation: what it gave, or why it was rejected ┘
//! ```
//!
//! A plain `ask` with its repairs, `--agent` and `--plan` are settings of that loop, in `rules.rs`.
//! Around it, [`Solver`](solver::Solver) takes samples, has the checks weigh each value, holds the
//! vote, and tries the fallbacks.
//!
//! | To add | Start in |
//! |---|---|
//! | An action | `actions/mod.rs` |
//! | A check | `abacist-checks` |
//! | A fix that needs no model | `fixes/` |
//! | A prompt | `templates/`, beside `src/` |
//!
//! The tests in `tests/` run in process, against a scripted model and a scripted executor.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod actions;
mod agent;
pub mod allowance;
mod approach;
mod ask_back;
mod assumptions;
mod briefing;
mod calls;
mod chat;
mod choose;
mod citations;
pub mod client;
mod documents;
pub mod examples;
mod extract;
pub mod fit;
mod fixes;
mod functions;
pub mod glossary;
mod history;
pub mod models;
mod observe;
mod pages;
pub mod plan;
mod prompt;
pub mod question;
pub mod reply;
mod reuse;
pub mod review;
mod rules;
mod sample;
pub mod setup;
mod solve_loop;
pub mod solver;
mod strategy;
pub mod task;
pub mod template;
mod transcript;
mod trial;
mod variants;

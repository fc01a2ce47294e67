//! Runs one program over a user's inputs and grants, and keeps the record of it. No model is called
//! here.
//!
//! [`attach`] opens the files, the database and the grants. [`run::execute`] is the one way in
//! which a program runs on the record: whatever it does to the outside passes the gateway.
//! [`accept`] has the one rule for what counts as its value, and [`commit`] makes or stages its
//! writes.
//!
//! Most functions take a [`RunContext`](context::RunContext), by the name `cx`.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

pub mod accept;
pub mod access;
pub mod attach;
pub mod attached;
pub mod caller;
pub mod carried;
pub mod commit;
pub mod context;
pub mod context_tables;
pub mod database;
pub mod diagnose;
pub mod disk;
pub mod effects;
pub mod exec;
pub mod file_share;
pub mod gateway;
pub mod grants;
pub mod inputs;
pub mod inspect;
pub mod interruption;
mod reading_sandbox;
pub mod recorder;
pub mod replies;
pub mod request;
pub mod run;
pub mod runs;
pub mod session;
pub mod staged;
pub mod tools;
pub mod wanted;
pub mod write_status;

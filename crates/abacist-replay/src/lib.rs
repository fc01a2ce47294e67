//! Runs a recorded or a saved program again: to replay it, to make its writes, to carry it into a
//! session, to lay it out as a workbook, or on new files. No model is called here.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

pub mod apply;
pub mod expected;
pub mod follow_up;
pub mod replay;
mod restore;
pub mod workbook;

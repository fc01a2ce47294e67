//! How far a program's value can be trusted: the checks that raise doubts about it, the scorer that
//! weighs those, and the vote among several values.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

pub mod checks;
pub mod scorer;
pub mod shape;
pub mod vote;
pub mod working;

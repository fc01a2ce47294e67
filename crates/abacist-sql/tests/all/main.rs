//! Each fixed query and each example is run on a real database, and its rows are checked.

#![allow(clippy::unwrap_used)]

mod examples;
mod fixes;
mod logic;
mod shop;

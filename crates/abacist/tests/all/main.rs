//! The real binary, the real sandbox, and a scripted model on loopback. `local_model` alone uses
//! the real model. Whatever is missing is installed on first need.

#![cfg(test)]

mod ask;
mod bad_input;
mod data;
mod databases;
mod eval;
mod examples;
mod exec;
mod fallbacks;
mod faults;
mod languages;
mod library;
mod local_model;
mod postgres;
mod processes;
mod providers;
mod recipes;
mod redaction;
mod results;
mod runs;
mod support;
mod templates;
mod tiers;
mod tree;
mod voting;

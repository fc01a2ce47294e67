//! Downloads and installations, against a hub and a channel on loopback.

#![cfg(test)]

mod conda;
mod downloads;

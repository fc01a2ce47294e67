//! Programs on other machines, by way of NATS JetStream. `docs/deployment.md` has the rules.
//!
//! ```text
//! front ── ticket ──▶ work queue, one for each tier and language ──▶ worker with a free slot
//!   ▲                                                                   │
//!   └───────── line: calls, the proxy's connections, the result ────────┘
//! ```
//!
//! All that a program does to the outside goes down its line, and is carried out by the front. So a
//! worker holds no key, and a program whose line is gone can have no effect.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod broker;
mod front;
mod inputs;
mod line;
mod messages;
mod objects;
mod shelf;
mod worker;

pub use broker::Broker;
pub use front::RemoteExecutor;
pub use messages::Member;
pub use shelf::Shelf;
pub use worker::{Worker, WorkerOptions};

use std::sync::{Mutex, MutexGuard, PoisonError};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One that no other process makes. It is no secret.
fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(()))
}

/// Whether a name from another machine is that of one file.
fn is_a_file_name(name: &str) -> bool {
    std::path::Path::new(name).file_name().is_some_and(|own| own == name)
}

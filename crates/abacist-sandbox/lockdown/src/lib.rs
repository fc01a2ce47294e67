//! The code that runs on the far side of the boundary, and locks itself down.
//!
//! A threaded host cannot enter a user namespace, and an embedder cannot run itself again. So this
//! crate is built twice, as a launcher and as a library that a fork server loads, and
//! `abacist-sandbox` embeds both. It decides nothing: the supervisor sends it plans.
//!
//! ```text
//! supervisor ── control socket ──┐
//!  └ launcher                    │  maps the user, then waits
//!     └ fork server ◄────────────┘  PID 1 of its namespaces; read-only root; allow-list filter
//!        └ init ── status socket ── PID 1 of new namespaces; scratch, limits, Landlock, filter
//!           └ program ── channel (descriptor 3), standard input, output and error
//! ```
//!
//! The fork server ends when the control socket closes, and the kernel then kills all below it.
//! So nothing outlives a supervisor, however that dies.

pub mod keeper;
pub mod launch;
pub mod plan;
pub mod wire;

mod confine;
mod init;
mod root;
#[expect(unsafe_code, reason = "exports a C symbol")]
mod serve;
#[expect(unsafe_code, reason = "the one place for system calls that have no safe wrapper")]
mod sys;

//! The code that runs on the far side of the boundary, and locks itself down.
//!
//! A threaded host cannot enter a user namespace, and an embedder cannot run itself again. So this
//! crate is built twice, as a launcher and as a library that a fork server loads, and
//! `abacist-sandbox` embeds both. It decides nothing: the supervisor sends it plans.
//!
//! ```text
//! supervisor ── control socket ──┐
//!  └ launcher                    │  outlives all below it, and removes what they leave
//!     └ fork server ◄────────────┘  read-only files; allow-list filter
//!        └ init ── status socket ── scratch folder and cgroup; reaps; kills the program's tree
//!           └ program ── channel (descriptor 3), standard input, output and error
//! ```
//!
//! With namespaces, the fork server and each init are PID 1 of their own. With Landlock alone, a
//! program's tree is a process group that it cannot leave. With gVisor, the launcher starts runsc,
//! and the fork server in there is the init of its one program.
//!
//! The launcher kills all below it when the control socket closes. So nothing outlives a
//! supervisor, however that dies.

pub mod collect;
pub mod gauge;
pub mod keeper;
pub mod launch;
pub mod plan;
#[expect(unsafe_code, reason = "exports C symbols")]
pub mod preload;
pub mod streams;
pub mod tidy;
pub mod wire;

mod confine;
mod gate;
mod init;
mod loopback;
mod proc;
mod root;
#[expect(unsafe_code, reason = "exports a C symbol")]
mod serve;
#[expect(unsafe_code, reason = "the one place for system calls that have no safe wrapper")]
mod sys;

pub use init::set_fuse;
pub use proc::field;
pub use serve::abacist_serve;
pub use sys::{cpu_micros_of, set_link, take_link};

//! The fork server's loop, which an interpreter calls once it has loaded its libraries.

use crate::{
    init,
    plan::{ChildPlan, Confinement, During, Report, SetupError, SetupStep as Step},
    sys, wire,
};
use std::{fs, io};

/// Forks a child for each plan that arrives, and exits when the control socket closes.
///
/// It returns only in a child, fully locked down, with its channel on descriptor 3. To the caller
/// it is a `fork`, so an interpreter must run its own fork hooks around it.
#[unsafe(no_mangle)]
pub extern "C" fn abacist_serve() {
    if let Err(error) = serve() {
        if error.kind() != io::ErrorKind::UnexpectedEof {
            eprintln!("fork server: {error}");
        }
        sys::exit_now(1);
    }
}

fn serve() -> io::Result<()> {
    let control = sys::take_link()?;
    let (confinement, _) = wire::receive::<Confinement>(&control)?;
    // Nothing but this loop runs from here on, so the count holds for every fork.
    let threads = fs::read_dir("/proc/self/task")?.count();
    sys::reap_automatically(true);
    loop {
        let (plan, mut fds) = wire::receive::<ChildPlan>(&control)?;
        let status = fds.pop().ok_or(io::ErrorKind::InvalidData)?;
        let forked = if threads == 1 {
            sys::fork_into_namespaces().during(Step::Namespaces)
        } else {
            Err(SetupError { step: Step::Fork, cause: format!("the server has {threads} threads") })
        };
        match forked {
            Ok(Some(_)) => {}
            Ok(None) => {
                drop(control);
                init::start_program(&confinement, &plan, status);
                return Ok(());
            }
            // The supervisor may have stopped waiting, which is no reason to stop serving.
            Err(error) => drop(wire::send(status, &Report::Failed(error), &[])),
        }
    }
}

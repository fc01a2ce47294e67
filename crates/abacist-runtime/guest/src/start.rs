//! The fork server of a runtime that cannot fork: each sandbox starts the command afresh.

use std::{env, io, os::unix::process::CommandExt};

fn main() -> io::Result<()> {
    let mut words = env::args_os().skip(1);
    let program = words.next().ok_or(io::Error::other("usage: start COMMAND..."))?;
    abacist_lockdown::abacist_serve();
    Err(abacist_guest::command(program)?.args(words).exec())
}

//! Starts other programs in the sandbox.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::{self, Read},
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    thread,
};

/// More than the channel takes, so that a value that is cut here is refused there.
const LONGEST_REPORT: u64 = 17 << 20;

/// The folder above the working directory. What is put there is not among the program's own files.
pub fn scratch() -> io::Result<PathBuf> {
    let work = env::current_dir()?;
    Ok(work.parent().unwrap_or(&work).into())
}

/// With no namespaces, each sandbox's scratch folder has a path of its own, which variables follow.
pub fn command(program: impl AsRef<OsStr>) -> io::Result<Command> {
    let (mut command, scratch) = (Command::new(program), scratch()?);
    for (name, value) in env::vars_os() {
        if let Ok(rest) = Path::new(&value).strip_prefix("/scratch") {
            command.env(name, scratch.join(rest));
        }
    }
    Ok(command)
}

/// Returns what the command has written to descriptor 3 by its end, split at each null byte.
pub fn run_reporting(command: &mut Command) -> io::Result<(ExitStatus, Vec<String>)> {
    let (near, far) = UnixStream::pair()?;
    abacist_lockdown::set_link(far.as_fd())?;
    let mut report = Vec::new();
    let status = thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || {
            let _ = (&near).take(LONGEST_REPORT).read_to_end(&mut report);
            io::copy(&mut &near, &mut io::sink())
        })?;
        let status = command.status();
        // A job in the background may still hold the other end.
        near.shutdown(Shutdown::Read).and(status)
    })?;
    abacist_lockdown::set_link(File::open("/dev/null")?.as_fd())?;
    let fields = report.split_inclusive(|&byte| byte == 0);
    Ok((status, fields.map(|field| String::from_utf8_lossy(field).replace('\0', "")).collect()))
}

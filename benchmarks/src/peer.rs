//! The peer: a new bubblewrap sandbox for each program, around the same interpreter.

use crate::Result;
use abacist::{Abacist, Exec};
use std::{path::PathBuf, process::Stdio, time::Duration};
use tokio::process::Command;

pub struct Bubblewrap {
    toolchain: PathBuf,
}

impl Bubblewrap {
    /// Installs the interpreter if need be, and finds it in the cache.
    pub async fn around_the_python_of(abacist: &Abacist) -> Result<Self> {
        abacist.exec(Exec::python("")).await?;
        let cache = std::env::var_os("ABACIST_CACHE")
            .ok_or("set ABACIST_CACHE, so that the peer can find Python")?;
        let folders = std::fs::read_dir(PathBuf::from(cache).join("toolchains"))?
            .flatten()
            .map(|entry| entry.path());
        match &folders.filter(|folder| folder.join("bin/python3").exists()).collect::<Vec<_>>()[..]
        {
            [toolchain] => Ok(Self { toolchain: toolchain.clone() }),
            _ => Err("ABACIST_CACHE must hold one Python".into()),
        }
    }

    /// Whether the program ran without an error, and in time.
    pub async fn run(&self, source: &str, limit: Duration) -> Result<bool> {
        let mut command = Command::new("bwrap");
        command.args(["--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]);
        for path in ["/usr/lib", "/lib", "/lib64"] {
            command.args(["--ro-bind-try", path, path]);
        }
        command.arg("--ro-bind").arg(&self.toolchain).arg("/opt/python");
        command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
        command.args(["/opt/python/bin/python3", "-s", "-c", source]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let Ok(status) = tokio::time::timeout(limit, command.status()).await else {
            return Ok(false);
        };
        Ok(status.map_err(|error| format!("cannot run bwrap: {error}"))?.success())
    }
}

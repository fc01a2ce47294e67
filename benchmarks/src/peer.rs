//! The peers, around the same interpreter as abacist's wherever they take one.

use crate::{Result, cases::Case};
use abacist::{Abacist, Exec};
use serde_json::json;
use std::{path::PathBuf, process::Stdio, time::Duration};
use tokio::{io::AsyncWriteExt, process::Command};

const PEER_PACKAGES: &[&str] =
    &["pydantic-monty==1.7.0", "ipykernel==7.4.0", "jupyter_client==8.10.0"];

/// A command that starts a new sandbox for each program.
#[derive(Clone, Copy, Debug)]
pub enum Wrapper {
    Bubblewrap,
    Gvisor,
}

pub struct Toolchain {
    pub cache: PathBuf,
    folder: PathBuf,
}

impl Toolchain {
    /// Installs the interpreter if need be, and finds it in the cache.
    pub async fn of(abacist: &Abacist) -> Result<Self> {
        abacist.exec(Exec::python("")).await?;
        let cache = std::env::var_os("ABACIST_CACHE");
        let cache =
            PathBuf::from(cache.ok_or("set ABACIST_CACHE, so that the peers can find Python")?);
        let folders =
            std::fs::read_dir(cache.join("toolchains"))?.flatten().map(|entry| entry.path());
        match &folders.filter(|folder| folder.join("bin/python3").exists()).collect::<Vec<_>>()[..]
        {
            [folder] => Ok(Self { cache, folder: folder.clone() }),
            _ => Err("ABACIST_CACHE must hold one Python".into()),
        }
    }

    /// What the program printed, if it ran without an error and in time.
    pub async fn run(
        &self,
        wrapper: Wrapper,
        source: &str,
        limit: Duration,
    ) -> Result<Option<String>> {
        let mut command = match wrapper {
            Wrapper::Bubblewrap => self.bubblewrap(),
            Wrapper::Gvisor => {
                let mut command = Command::new("runsc");
                command
                    .args(["--rootless", "--network=none", "do"])
                    .arg(self.folder.join("bin/python3"));
                command.env("OPENBLAS_NUM_THREADS", "1");
                command
            }
        };
        command.args(["-s", "-c", source]).stdin(Stdio::null()).kill_on_drop(true);
        let Ok(output) = tokio::time::timeout(limit, command.output()).await else {
            return Ok(None);
        };
        let output = output.map_err(|error| format!("cannot run {wrapper:?}: {error}"))?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into()))
    }

    fn bubblewrap(&self) -> Command {
        let mut command = Command::new("bwrap");
        command.args(["--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]);
        for path in ["/usr/lib", "/lib", "/lib64"] {
            command.args(["--ro-bind-try", path, path]);
        }
        command.arg("--ro-bind").arg(&self.folder).arg("/opt/python");
        command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
        command.args(["--setenv", "OPENBLAS_NUM_THREADS", "1", "/opt/python/bin/python3"]);
        command
    }

    /// Has `peers.py` time `peer`. Returns the milliseconds of each program that it got right.
    pub async fn time_in_python(
        &self,
        peer: &str,
        cases: &[Case],
        pause: Duration,
    ) -> Result<Vec<f64>> {
        let (mut command, folder) =
            (Command::new(self.peers_python().await?), tempfile::tempdir()?);
        command.args(["-c", include_str!("../peers.py")]).current_dir(&folder);
        let mut driver = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let programs: Vec<_> = cases.iter().map(|case| &case.source).collect();
        let job = json!({"peer": peer, "programs": programs, "pause_ms": pause.as_millis()});
        driver.stdin.take().ok_or("no pipe")?.write_all(job.to_string().as_bytes()).await?;
        let timed: Vec<(f64, String)> =
            serde_json::from_slice(&driver.wait_with_output().await?.stdout)?;
        let right = timed.into_iter().zip(cases).filter(|((_, text), case)| case.is_right(text));
        Ok(right.map(|((millis, _), _)| millis).collect())
    }

    async fn peers_python(&self) -> Result<PathBuf> {
        let environment = self.cache.join("benchmark-peers");
        let python = environment.join("bin/python3");
        let mut make = Command::new(self.folder.join("bin/python3"));
        make.args(["-m", "venv", "--system-site-packages"]).arg(&environment);
        let mut install = Command::new(&python);
        install
            .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
            .args(PEER_PACKAGES);
        let is_made = python.exists() || make.status().await?.success();
        if is_made && install.status().await?.success() {
            Ok(python)
        } else {
            Err("cannot install the peers".into())
        }
    }
}

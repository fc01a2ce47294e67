//! A real PostgreSQL server, for one test.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub const PASSWORD: &str = "pg-secret-71c4";
const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: tempfile::TempDir,
    port: u16,
}

/// Debian keeps the server's commands off `PATH`. They refuse to run as root.
fn command(name: &str, folder: &Path) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let found = versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max();
    let mut command = Command::new(found.unwrap_or(PathBuf::from(name)));
    if rustix::process::geteuid().is_root() {
        chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder).stdout(Stdio::null());
    command
}

impl Postgres {
    /// `script` runs as the superuser `admin`. The role `analyst` owns nothing.
    pub fn start(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let run = |name, args: &[&str]| {
            assert!(
                command(name, folder.path())
                    .args(args)
                    .status()
                    .expect("PostgreSQL's server must be installed")
                    .success(),
                "{name}"
            )
        };
        run(
            "initdb",
            &[
                "data",
                "--no-sync",
                "--username=admin",
                "--auth-local=trust",
                "--auth-host=md5",
                "--encoding=UTF8",
                "--no-locale",
            ],
        );
        let sockets = folder.path().to_str().unwrap();
        let starts_on = |port: &u16| {
            let options = format!("-F -h 127.0.0.1 -p {port} -k {sockets}");
            let args = ["start", "-D", "data", "-l", "log", "-o", &options];
            command("pg_ctl", folder.path()).args(args).status().unwrap().success()
        };
        // Another test can take a free port before the server has bound it.
        let free_port = |_| TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let port = (0..3).map(free_port).find(starts_on).expect("PostgreSQL does not start");
        let number = port.to_string();
        let roles = format!(
            "ALTER ROLE admin PASSWORD '{PASSWORD}'; CREATE ROLE analyst LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"
        );
        run(
            "psql",
            &[
                "-h",
                sockets,
                "-p",
                &number,
                "-U",
                "admin",
                "-c",
                &format!("{roles}; {script}"),
                "postgres",
            ],
        );
        Self { folder, port }
    }

    pub fn url(&self, role: &str) -> String {
        format!("postgres://{role}:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = command("pg_ctl", self.folder.path())
            .args(["stop", "-D", "data", "-m", "immediate"])
            .status();
    }
}

//! Real CPython in the real sandbox. The first test to run installs it.

#![cfg(test)]

mod containment;
mod errors;
mod host;
mod limits;
mod values;

use abacist_runtime::{Executor, LocalExecutor, RuntimeOptions};
use abacist_toolchain::Cache;
use abacist_types::{ExecRequest, Execution, Language, Observer, Program};
use std::path::{Path, PathBuf};

fn cache() -> PathBuf {
    std::env::var_os("ABACIST_CACHE")
        .map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), PathBuf::from)
}

struct Python(LocalExecutor);

impl Python {
    fn new() -> Self {
        Self::with(RuntimeOptions { spares: 1, ..RuntimeOptions::default() })
    }

    fn with(options: RuntimeOptions) -> Self {
        let conda_mirror =
            std::env::var("ABACIST_CONDA_MIRROR").ok().map(|url| url.parse().unwrap());
        Self(LocalExecutor::new(
            Cache { root: cache(), conda_mirror, observer: Observer::silent() },
            options,
        ))
    }

    async fn run(&self, source: &str, adjust: impl FnOnce(&mut ExecRequest)) -> Execution {
        let mut request = request(source);
        adjust(&mut request);
        self.0.execute(&request, &()).await.unwrap()
    }

    /// The text of a program's value.
    async fn text(&self, source: &str) -> String {
        let execution = self.run(source, |_| {}).await;
        execution.result.clone().unwrap_or_else(|| panic!("{source}\n{execution:#?}")).to_string()
    }

    /// Runs `source` outside any sandbox, to show what a test has planted is there to be found.
    async fn unconfined(&self, source: &str) -> String {
        self.text("0").await;
        let toolchains = std::fs::read_dir(cache().join("toolchains")).unwrap();
        let python = toolchains
            .map(|entry| entry.unwrap().path().join("bin/python3"))
            .find(|path| path.exists());
        let output = std::process::Command::new(python.unwrap())
            .args(["-B", "-c", source])
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap().trim().into()
    }
}

fn request(source: &str) -> ExecRequest {
    let mut request = ExecRequest::new(Program::new(Language::Python, source));
    // A busy machine must not turn a test's program into a timeout.
    request.limits.timeout_ms = 60_000;
    request
}

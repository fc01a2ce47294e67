//! The executor's seam: calls to the host, events, cancellation and refusals.

use crate::{Sandboxes, cache, request};
use abacist_runtime::{ExecEvent, Executor, Host, RuntimeOptions};
use abacist_types::{ErrorKind, ExecRequest, Value};
use async_trait::async_trait;
use std::time::Duration;
use tokio::sync::Notify;

#[derive(Default)]
struct SlowDoubler {
    printed: Notify,
}

#[async_trait]
impl Host for SlowDoubler {
    fn on_event(&self, _: ExecEvent<'_>) {
        self.printed.notify_one();
    }

    async fn call(&self, _: &str, arguments: Vec<Value>) -> Result<serde_json::Value, String> {
        let number = arguments[0].as_i64().ok_or("a number is needed")?;
        tokio::time::sleep(Duration::from_millis(2500)).await;
        Ok((number * 2).into())
    }
}

#[tokio::test]
async fn a_program_calls_the_host_off_its_own_clock() {
    let python = Sandboxes::new();
    let run = async |source| {
        let mut request = request(source);
        request.limits.timeout_ms = 2000;
        request.grants.functions = vec!["double".into()];
        python.executor.execute(&request, &SlowDoubler::default()).await.unwrap()
    };
    assert_eq!(run("double(21)").await.result.unwrap().text(), "42");
    assert_eq!(run("double('a')").await.error.unwrap().message, "a number is needed");
    let ungranted =
        run("from _abacist.program import host_function\nhost_function('triple')(1)").await;
    assert_eq!(ungranted.error.unwrap().message, "triple was not granted");
}

#[tokio::test]
async fn output_reaches_the_host_while_the_program_runs() {
    let (python, host) = (Sandboxes::new(), SlowDoubler::default());
    let request = request("import time\nprint(1)\ntime.sleep(50)");
    tokio::select! {
        ended = python.executor.execute(&request, &host) => panic!("{ended:?}"),
        () = host.printed.notified() => {}
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_honoured_is_refused() {
    let mut with_grant = request("1");
    with_grant.grants.hosts = vec!["localhost".into()];
    for request in [with_grant, ExecRequest { session: Some("a".into()), ..request("1") }] {
        assert_eq!(
            Sandboxes::new().executor.execute(&request, &()).await.unwrap_err().kind,
            ErrorKind::Usage
        );
    }
}

#[tokio::test]
async fn the_users_own_interpreter_runs_in_the_same_sandbox() {
    let folder = tempfile::tempdir_in(cache().parent().unwrap()).unwrap();
    let venv = folder.path().join("venv");
    Sandboxes::new()
        .unconfined(&format!("import venv\nvenv.create({venv:?}, symlinks=True)"))
        .await;
    let libraries = std::fs::read_dir(venv.join("lib"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("site-packages");
    // An editable install of the folder that holds the environment, and a library with a thread.
    let threaded = "import threading, time\nthreading.Thread(target=time.sleep, args=[60], daemon=True).start()\n__version__ = 42";
    std::fs::write(libraries.join("project.pth"), folder.path().to_str().unwrap()).unwrap();
    std::fs::write(libraries.join("sympy.py"), threaded).unwrap();
    std::fs::write(folder.path().join("private"), "").unwrap();
    let python = Sandboxes::with(RuntimeOptions {
        python: Some(venv.join("bin/python")),
        ..RuntimeOptions::default()
    });
    let source = "import os, sympy, sys\n[sympy.__version__, os.getpid(), os.path.exists(sys.prefix + '/../private')]";
    assert_eq!(python.text(source).await, "[42, 2, false]");
}

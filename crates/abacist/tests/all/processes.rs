//! However a command ends, none of its processes stays.

use crate::{
    support::{Ran, User, program},
    tree::{self, any_alive, eventually, send},
};
use rustix::process::Signal;
use std::{fs, time::Duration};
use tokio::process::Child;

fn descendants(child: &Child) -> Vec<u32> {
    tree::descendants(child.id().unwrap())
}

async fn signal(child: Child, signal: Signal) -> Ran {
    send(signal, child.id().unwrap());
    child.wait_with_output().await.unwrap().into()
}

/// Starts a program that starts another, and returns once all are there.
async fn busy(user: &User) -> (Child, Vec<u32>) {
    user.write(
        "busy.py",
        "import subprocess\nsubprocess.run(['sleep', '600'], start_new_session=True)",
    );
    let child = user.command(&["exec", "busy.py", "--timeout", "600s"]).spawn().unwrap();
    let is_sleep = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "sleep\n")
    };
    eventually("the program starts", async || descendants(&child).iter().any(is_sleep)).await;
    let below = descendants(&child);
    (child, below)
}

#[tokio::test]
async fn ctrl_c_during_a_program_is_recorded_and_leaves_no_process() {
    let user = User::new([]).await;
    let (child, below) = busy(&user).await;
    signal(child, Signal::INT).await.fails(130, "interrupted");
    assert!(!any_alive(&below));
    assert_eq!(
        user.run(&["runs", "list", "--json"]).await.json(0)["runs"][0]["status"],
        "interrupted"
    );
}

#[tokio::test]
async fn ctrl_c_while_the_model_writes_leaves_no_process() {
    let user = User::new([program("1").set_delay(Duration::from_secs(600))]).await;
    let child = user.command(&["ask", "q"]).spawn().unwrap();
    // The launcher, the fork server, init and the waiting program: the sandbox warms meanwhile.
    eventually("the model is asked", async || {
        user.sent().await.len() == 1 && descendants(&child).len() == 4
    })
    .await;
    let below = descendants(&child);
    signal(child, Signal::INT).await.fails(130, "interrupted");
    assert!(!any_alive(&below));
}

#[tokio::test]
async fn ctrl_c_during_an_installation_leaves_none_of_it() {
    let user = User::new([]).await;
    let stall = wiremock::ResponseTemplate::new(404).set_delay(Duration::from_secs(600));
    wiremock::Mock::given(wiremock::matchers::any()).respond_with(stall).mount(&user.server).await;
    let mut command = user.command(&["setup", "python"]);
    let child = command
        .env("ABACIST_CACHE", user.home.path())
        .env("ABACIST_CONDA_MIRROR", user.server.uri())
        .spawn()
        .unwrap();
    eventually("the mirror is asked", async || {
        !user.server.received_requests().await.unwrap().is_empty()
    })
    .await;
    let folders = || {
        fs::read_dir(user.home.path().join("toolchains"))
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .count()
    };
    assert_eq!(folders(), 1);
    signal(child, Signal::INT).await.fails(130, "interrupted");
    assert_eq!(folders(), 0);
}

#[tokio::test]
async fn a_killed_command_takes_its_sandbox_with_it() {
    let user = User::new([]).await;
    let (child, below) = busy(&user).await;
    signal(child, Signal::KILL).await;
    eventually("the sandbox ends", async || !any_alive(&below)).await;
    assert_eq!(
        user.run(&["runs", "list", "--json"]).await.json(0)["runs"][0]["status"],
        "unfinished"
    );
}

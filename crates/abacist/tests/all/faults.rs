//! Whatever is killed, and whenever, the pool recovers and nothing remains.

use crate::{
    support::{Ran, User, cache},
    tree::{all_processes, any_alive, claims_of, descendants, eventually, send},
};
use abacist::{Abacist, ErrorKind, Exec, FailureKind};
use rustix::process::Signal;
use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};
use tokio::{process::Child, time::sleep};

macro_rules! in_each_tier {
    ($($test:ident),*) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn namespaces() {
                super::$test("namespaces").await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn landlock() {
                super::$test("landlock").await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs runsc"]
            async fn gvisor() {
                super::$test("gvisor").await;
            }
        }
    )*};
}

in_each_tier![
    abacist_can_be_killed_at_any_moment,
    a_deadline_holds_while_abacist_is_suspended,
    the_next_command_clears_what_a_killed_launcher_left,
    the_pool_recovers_from_a_kill_at_any_moment
];

/// It makes eight processes that would last a minute.
const FORKS: &str = "import os, time\nfor _ in range(3): os.fork() or os.setsid()\ntime.sleep(60)";

/// A user with a cache of their own, by whose path their launchers can be told from others'.
async fn user_apart() -> User {
    let user = User::new([]).await;
    user.pipe("1", &["exec"]).await.prints("1");
    std::os::unix::fs::symlink(cache().join("toolchains"), user.home.path().join("toolchains"))
        .unwrap();
    user.write("untidy.py", format!("open('a', 'w').close()\n{FORKS}"));
    user
}

/// The user's launchers, each followed by all below it.
fn sandbox_processes(user: &User) -> Vec<u32> {
    let is_launcher = |pid: &u32| {
        fs::read_link(format!("/proc/{pid}/exe"))
            .is_ok_and(|file| file.starts_with(user.home.path()))
    };
    let launchers = all_processes().into_iter().filter(is_launcher);
    launchers.flat_map(|launcher| [vec![launcher], descendants(launcher)].concat()).collect()
}

fn start_untidy(user: &User, tier: &str, timeout: &str) -> Child {
    let mut command =
        user.command(&["exec", "untidy.py", "--isolation", tier, "--timeout", timeout]);
    command.env("ABACIST_CACHE", user.home.path()).spawn().unwrap()
}

/// Returns the sandbox's processes, once it has all that it will have.
async fn until_settled(user: &User) -> Vec<u32> {
    // Every tier has three of its own. gVisor has seven, before the program has started.
    until_steady(user, 3 + 8).await
}

async fn until_steady(user: &User, least: usize) -> Vec<u32> {
    let mut seen = Vec::new();
    eventually("the processes start", async || {
        sleep(Duration::from_millis(300)).await;
        let before = std::mem::replace(&mut seen, sandbox_processes(user));
        seen.len() >= least && seen == before
    })
    .await;
    seen
}

async fn library(user: &User, tier: &str) -> Abacist {
    let settings = Abacist::builder().home(user.home.path()).cache(user.home.path());
    // gVisor can hang when one of its processes is killed, until the deadline ends it.
    settings.timeout(Duration::from_secs(10)).set("isolation", tier).build().await.unwrap()
}

fn mounts() -> String {
    fs::read_to_string("/proc/self/mountinfo").unwrap()
}

async fn abacist_can_be_killed_at_any_moment(tier: &str) {
    let (user, mounts_before) = (user_apart().await, mounts());
    let mut has_claimed = false;
    for pause in [None].into_iter().chain((0..20).map(|step| Some(step * step))) {
        let mut command = start_untidy(&user, tier, "60s");
        let id = command.id().unwrap();
        match pause {
            Some(millis) => sleep(Duration::from_millis(millis)).await,
            None => {
                has_claimed = !until_settled(&user).await.is_empty() && !claims_of(id).is_empty()
            }
        }
        let below = sandbox_processes(&user);
        command.kill().await.unwrap();
        let has_gone = async || !any_alive(&below) && sandbox_processes(&user).is_empty();
        tokio::time::timeout(Duration::from_secs(30), eventually("", has_gone)).await.unwrap();
        assert_eq!(claims_of(id), [] as [&Path; 0], "killed after {pause:?} ms");
    }
    // With namespaces and no cgroup, a sandbox has nothing on the host to leave.
    assert!(has_claimed || tier == "namespaces");
    assert_eq!(mounts(), mounts_before);
}

async fn the_next_command_clears_what_a_killed_launcher_left(tier: &str) {
    let user = user_apart().await;
    let mut command = start_untidy(&user, tier, "60s");
    let (id, below) = (command.id().unwrap(), until_settled(&user).await);
    send(Signal::STOP, id);
    send(Signal::KILL, below[0]);
    command.kill().await.unwrap();
    let has_gone = eventually("", async || !any_alive(&below));
    tokio::time::timeout(Duration::from_secs(30), has_gone).await.unwrap();
    user.pipe("1", &["exec", "--isolation", tier]).await.prints("1");
    assert_eq!(claims_of(id), [] as [&Path; 0]);
}

async fn the_pool_recovers_from_a_kill_at_any_moment(tier: &str) {
    let user = user_apart().await;
    let abacist = library(&user, tier).await;
    let value = async |source: &str| {
        abacist
            .exec(Exec::python(source))
            .await
            .map(|ran| (ran.result.and_then(|value| value.as_i64()), ran.error))
    };
    let (mut random, mut seen, mut claims, mut hits) =
        (fastrand::Rng::with_seed(3), Vec::new(), Vec::new(), 0);
    for _ in 0..if tier == "gvisor" { 6 } else { 40 } {
        // A process that is still dying can take one more program with it.
        let _ = value("").await;
        assert_eq!(value("6 * 7").await, Ok((Some(42), None)));
        let kill = async {
            sleep(Duration::from_millis(random.u64(0..30))).await;
            let processes = sandbox_processes(&user);
            seen.extend(&processes);
            let shows = |pid: &u32| {
                ["cgroup", "cmdline"]
                    .map(|file| {
                        fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
                    })
                    .concat()
                    + &fs::read_link(format!("/proc/{pid}/cwd"))
                        .unwrap_or_default()
                        .to_string_lossy()
            };
            let shown: String = processes.iter().map(shows).collect();
            let is_ours =
                |claim: &PathBuf| shown.contains(&*claim.file_name().unwrap().to_string_lossy());
            claims.extend(claims_of(std::process::id()).into_iter().filter(is_ours));
            random.choice(processes).into_iter().for_each(|victim| send(Signal::KILL, victim));
        };
        // A run that is hit says so. It never gives another value.
        let outcome = tokio::join!(value("import time\ntime.sleep(0.1)\n6 * 7"), kill).0;
        hits += usize::from(outcome != Ok((Some(42), None)));
        match outcome {
            Ok((Some(42), None)) => {}
            Ok((None, Some(failure))) => {
                assert_eq!((failure.kind, &*failure.name), (FailureKind::Runtime, "Killed"))
            }
            other => assert_eq!(other.map_err(|error| error.kind), Err(ErrorKind::Setup)),
        }
    }
    drop(abacist);
    assert!(hits > 0 || tier == "gvisor", "no kill came during a run");
    let has_gone = eventually("", async || {
        !any_alive(&seen)
            && sandbox_processes(&user).is_empty()
            && !claims.iter().any(|claim| claim.exists())
    });
    tokio::time::timeout(Duration::from_secs(30), has_gone).await.unwrap();
}

/// Without namespaces, sandboxes outlive their fork server until its launcher comes to kill them.
#[tokio::test(flavor = "multi_thread")]
async fn no_program_goes_to_a_sandbox_whose_fork_server_has_died() {
    let user = user_apart().await;
    let abacist = library(&user, "landlock").await;
    abacist.exec(Exec::python("")).await.unwrap();
    // Two sandboxes wait, each with its init.
    let [launcher, server, ..] = until_steady(&user, 2 + 2 * 2).await[..] else { unreachable!() };
    send(Signal::STOP, launcher);
    send(Signal::KILL, server);
    eventually("the server dies", async || !any_alive(&[server])).await;
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(300));
        send(Signal::CONT, launcher);
    });
    let ran = abacist.exec(Exec::python("import time\ntime.sleep(1)\n6 * 7")).await.unwrap();
    assert_eq!(ran.result.and_then(|value| value.as_i64()), Some(42));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_sandboxes_that_waited_beside_a_killed_one_are_replaced() {
    let user = user_apart().await;
    let abacist = library(&user, "namespaces").await;
    let kill_its_init = async {
        let processes = until_steady(&user, 2 + 2 * 2 + 1 + 8).await;
        let init = processes[2..].iter().find(|&&pid| descendants(pid).len() == 8).unwrap();
        send(Signal::KILL, *init);
        processes
    };
    let (hit, processes) = tokio::join!(abacist.exec(Exec::python(FORKS)), kill_its_init);
    assert_eq!(hit.err().map(|error| error.kind), Some(ErrorKind::Setup));
    let have_gone = eventually("", async || !any_alive(&processes[2..]));
    tokio::time::timeout(Duration::from_secs(30), have_gone).await.unwrap();
    let ran = abacist.exec(Exec::python("6 * 7")).await.unwrap();
    assert_eq!(ran.result.and_then(|value| value.as_i64()), Some(42));
}

async fn a_deadline_holds_while_abacist_is_suspended(tier: &str) {
    let user = user_apart().await;
    if tier == "gvisor" {
        // Init stays to hand over a file, and gVisor keeps all its host processes until init ends.
        user.write("untidy.py", FORKS);
    }
    let command = start_untidy(&user, tier, "8s");
    let (id, below) = (command.id().unwrap(), until_settled(&user).await);
    send(Signal::STOP, id);
    let has_gone = eventually("", async || !any_alive(&below[3..]));
    tokio::time::timeout(Duration::from_secs(40), has_gone).await.unwrap();
    send(Signal::CONT, id);
    Ran::from(command.wait_with_output().await.unwrap()).fails(1, "time limit of 8s");
}

#[tokio::test]
async fn a_scratch_folder_on_the_host_goes_however_it_was_left() {
    let user = User::new([]).await;
    let source = "import os\nos.mkdir('closed', 0o300)\nopen('closed/a', 'w').close()\nfor _ in range(3000):\n    os.mkdir('deep')\n    os.chdir('deep')";
    user.write("deep.py", source);
    let command = user.command(&["exec", "deep.py", "--isolation", "landlock"]).spawn().unwrap();
    let id = command.id().unwrap();
    Ran::from(command.wait_with_output().await.unwrap()).fails(1, "FileLimit");
    assert_eq!(claims_of(id), [] as [&Path; 0]);
}

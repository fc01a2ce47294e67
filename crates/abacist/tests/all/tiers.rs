//! Which tier runs a program, on hosts that refuse some of them, and what `doctor` says there.

use crate::support::{Ran, User, cache, finish, program};
use serde_json::{Value as Json, json};

/// Runs a command in a user namespace of the test's own, within which only `$0` more can be made.
const FEW_NAMESPACES: &str = "echo $0 > /proc/sys/user/max_user_namespaces && exec \"$@\"";
/// Runs a command under a filter that answers `landlock_create_ruleset` with `ENOSYS`.
const NO_LANDLOCK: &str = "
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])";

async fn with_namespaces(user: &User, most: &str, args: &[&str]) -> Ran {
    let wrapper = ["unshare", "--user", "--map-root-user", "sh", "-c", FEW_NAMESPACES, most];
    finish(&mut user.command_under(&wrapper, args), "6 * 7").await
}

async fn with_no_tier(user: &User, args: &[&str]) -> Ran {
    user.pipe("1", &["exec"]).await.prints("1");
    let toolchains = std::fs::read_dir(cache().join("toolchains")).unwrap();
    let python = toolchains
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("python-"))
        .map(|entry| entry.path().join("bin/python3"))
        .find(|path| path.exists());
    let python = python.unwrap().display().to_string();
    let wrapper = [
        "unshare",
        "--user",
        "--map-root-user",
        "sh",
        "-c",
        FEW_NAMESPACES,
        "0",
        &python,
        "-c",
        NO_LANDLOCK,
    ];
    finish(&mut user.command_under(&wrapper, args), "open('ran', 'w')").await
}

#[tokio::test]
async fn the_command_line_steps_down_to_landlock_with_a_notice() {
    // With one namespace, the fork server starts, and only its first child is refused.
    for most in ["0", "1"] {
        let user = User::with_programs(&["6 * 7"]).await;
        for args in [&["exec", "--json"][..], &["ask", "q", "--json"]] {
            let ran = with_namespaces(&user, most, args).await;
            let record = ran.says("programs run in the weaker landlock tier").json(0);
            assert_eq!([&record["isolation"], &record["result"]["text"]], ["landlock", "42"]);
        }
    }
}

#[tokio::test]
async fn a_tier_that_is_required_is_never_replaced() {
    let user = User::new([program("1")]).await;
    for tier in ["namespaces", "landlock"] {
        assert_eq!(
            user.pipe("1", &["exec", "--json", "--isolation", tier]).await.json(0)["isolation"],
            tier
        );
    }
    let refused = with_namespaces(&user, "0", &["exec", "--isolation", "namespaces"]).await;
    refused.fails(4, "cannot create namespaces").says("sysctl user.max_user_namespaces");
    user.write("config.toml", "runsc = './runsc'");
    user.pipe("1", &["exec", "--isolation", "gvisor"])
        .await
        .fails(4, "cannot use")
        .says("2022-12-19 or later");
    user.write("runsc", "#!/bin/sh\necho runsc version release-20210720.0");
    let anyones = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(user.home.path().join("runsc"), anyones).unwrap();
    user.pipe("1", &["exec", "--isolation", "gvisor"]).await.fails(4, "its release is 20210720");
}

/// The library, which a server is built on, in a copy of this process that can make no namespace.
#[tokio::test]
async fn the_library_steps_down_only_when_told_to() {
    const NAME: &str = "tiers::the_library_steps_down_only_when_told_to";
    let home = tempfile::tempdir().unwrap();
    if std::env::var_os("HAS_NO_NAMESPACES").is_none() {
        let mut copy = tokio::process::Command::new("unshare");
        copy.args(["--user", "--map-root-user", "sh", "-c", FEW_NAMESPACES, "0"]);
        copy.arg(std::env::current_exe().unwrap()).args(["--exact", NAME]);
        let ran = Ran::from(copy.env("HAS_NO_NAMESPACES", "1").output().await.unwrap());
        return assert!(ran.stdout.contains("1 passed"), "{ran:#?}");
    }
    let settings = abacist::Abacist::builder().home(home.path()).cache(cache());
    let run = async |settings: abacist::Builder| {
        settings.build().await?.exec(abacist::Exec::python("1")).await
    };
    let refusal = run(settings.clone()).await.unwrap_err();
    assert!(refusal.hint.as_ref().unwrap().ends_with("isolation = \"landlock\""), "{refusal:?}");
    assert_eq!(
        run(settings.set("isolation", "landlock")).await.unwrap().isolation,
        abacist::Isolation::Landlock
    );
}

#[tokio::test]
async fn with_no_tier_nothing_runs() {
    let user = User::new([]).await;
    with_no_tier(&user, &["exec"]).await.fails(4, "cannot enforce Landlock");
    assert!(!user.home.path().join("ran").exists());
}

#[tokio::test]
async fn a_cgroup_that_is_named_is_never_done_without() {
    let user = User::new([]).await;
    user.write("config.toml", format!("cgroup = {:?}", user.home.path()));
    user.pipe("1", &["exec"]).await.fails(4, "is not a cgroup with memory limits");
}

fn statuses(diagnosis: &Json) -> Json {
    let checks = diagnosis["checks"].as_array().unwrap().iter();
    checks.map(|check| (check["name"].as_str().unwrap(), check["status"].clone())).collect()
}

#[tokio::test]
async fn doctor_says_what_holds_and_how_to_mend_the_rest() {
    let user = User::new([]).await;
    user.write("config.toml", "runsc = './missing'\ncgroup = 'off'");
    let mut expected = json!({
        "store": "ok", "model": "ok", "namespaces": "ok", "landlock": "ok", "gvisor": "warning", "cgroup": "warning",
    });
    let whole = user.run(&["doctor", "--json"]).await.json(0);
    assert_eq!((&whole["isolation"], statuses(&whole)), (&json!("namespaces"), expected.clone()));
    user.run(&["doctor", "--json", "--isolation", "gvisor"]).await.json(4);

    let weaker = with_namespaces(&user, "0", &["doctor"]).await;
    assert_eq!(weaker.code, Some(0));
    for words in
        ["remedy: raise the limit: `sudo sysctl user.max", "Programs run in the landlock tier."]
    {
        assert!(weaker.stdout.contains(words), "{weaker:#?}");
    }

    let none = with_no_tier(&user, &["doctor", "--json"]).await.json(4);
    (expected["namespaces"], expected["landlock"]) = ("warning".into(), "failed".into());
    assert_eq!((&none["isolation"], statuses(&none)), (&Json::Null, expected));
    assert!(user.sent().await.is_empty());
}

#[tokio::test]
async fn the_apparmor_profile_names_this_binary() {
    let profile = User::new([]).await.run(&["doctor", "--apparmor-profile"]).await.stdout;
    let binary = std::fs::canonicalize(env!("CARGO_BIN_EXE_abacist")).unwrap();
    assert!(
        profile.contains(&format!("profile abacist {binary:?} flags=(unconfined)")),
        "{profile}"
    );
}

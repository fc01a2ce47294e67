//! A shell stands in for the program.

#![cfg(test)]

use abacist_staging::{Changes, Replica, Survey};
use abacist_types::{Failure, Mount};
use std::{path::Path, process::Command};

const START: &str = "mkdir -p mount/old/deep elsewhere; cd mount; echo a >a; echo b >old/deep/b; echo c >c; \
    ln -s ../elsewhere out; touch -d 2020-01-02 a; echo kept >../elsewhere/x";
const LIST: &str = r"find . -mindepth 1 \( -type f -printf '%p %m %TY ' -exec cat {} \; \) -o -printf '%p %y %l\n' | sort";

fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The folder, and the changes with the tree that they should lead to.
fn stage(script: &str) -> (tempfile::TempDir, Result<Changes, Failure>, String) {
    let home = tempfile::tempdir().unwrap();
    shell(home.path(), START);
    let (mount, parent) =
        (Mount { path: home.path().join("mount"), is_writable: true }, home.path().join("staged"));
    let replica = Replica::of(&mount, &parent).unwrap();
    let expected = shell(&replica.path(), &format!("sleep 0.02; {script}; {LIST}"));
    let changes = Changes::gather(&[replica], &parent, 1 << 20).unwrap();
    (home, changes, expected)
}

#[test]
fn applied_changes_give_the_tree_that_the_program_left() {
    for script in [
        "echo more >>c; mkdir -p new/er; mv a new/er/",
        "rm -r old; echo now a file >old",
        "rm a; mkdir a; echo in >a/b; chmod 600 c; ln -s a/b near",
        "rm out; mkdir out; echo own >out/x",
        "rm -r old c; echo odd >\"$(printf 'new\\tname')\"",
    ] {
        let (home, changes, expected) = stage(script);
        let (mount, kept) = (home.path().join("mount"), home.path().join("staged/run"));
        assert_ne!(shell(&mount, LIST), expected);
        changes.unwrap().keep(&kept).unwrap();
        Changes::open(&kept).unwrap().apply().unwrap();
        assert_eq!(shell(&mount, LIST), expected, "{script}");
        assert_eq!(shell(home.path(), "cat elsewhere/*; ls -A staged"), "kept\n");
    }
}

#[test]
fn nothing_is_applied_over_what_has_changed_meanwhile() {
    for (meanwhile, culprit) in [
        ("echo newer >>c", "mount/c"),
        ("echo mine >new", "mount/new"),
        ("echo mine >old/deep/late", "deep/late"),
        ("rm -r old; ln -s ../elsewhere old", "mount/old"),
    ] {
        let (home, changes, _) = stage("echo more >>c; echo n >new; rm -r old/deep");
        let mount = home.path().join("mount");
        let before = shell(&mount, &format!("{meanwhile}; {LIST}"));
        let refusal = changes.unwrap().apply().unwrap_err().message;
        assert!(refusal.contains(&format!("{culprit} has changed")), "{refusal}");
        assert_eq!(shell(&mount, LIST), before);
    }
}

#[test]
fn only_plain_changes_are_staged() {
    assert!(stage("mv a b; mv b a; cat c >/dev/null").1.unwrap().is_empty());
    for (script, name) in [
        ("ln -s /etc/passwd x", "BlockedChange"),
        ("ln -s ../elsewhere x", "BlockedChange"),
        ("mkfifo x", "BlockedChange"),
        ("truncate -s 2M x", "DiskLimit"),
    ] {
        assert_eq!(stage(script).1.err().unwrap().name, name, "{script}");
    }
}

#[test]
fn a_folder_with_a_socket_is_shown_as_a_copy_without_it() {
    let home = tempfile::tempdir().unwrap();
    shell(home.path(), "umask 022; mkdir mount; echo a >mount/a");
    let mount = Mount { path: home.path().join("mount"), is_writable: false };
    assert!(!Survey::of(&mount).unwrap().needs_a_copy);
    let _socket = std::os::unix::net::UnixListener::bind(mount.path.join("agent")).unwrap();
    assert!(Survey::of(&mount).unwrap().needs_a_copy);
    assert_eq!(
        shell(&Replica::of(&mount, &home.path().join("staged")).unwrap().path(), "ls"),
        "a\n"
    );
}

#[test]
fn a_program_that_lives_on_cannot_swap_a_link_in() {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    let home = tempfile::tempdir().unwrap();
    shell(home.path(), &format!("{START}; chmod 555 ../elsewhere"));
    let (mount, parent) =
        (Mount { path: home.path().join("mount"), is_writable: true }, home.path().join("staged"));
    let replicas = [Replica::of(&mount, &parent).unwrap()];
    let (own, link) = (replicas[0].path().join("own"), home.path().join("link"));
    shell(home.path(), &format!("mkdir {own:?}; echo mine >{own:?}/x; ln -s $PWD/elsewhere link"));
    let mut staged = 0;
    std::thread::scope(|scope| {
        let swap = || renameat_with(CWD, &own, CWD, &link, RenameFlags::EXCHANGE).unwrap();
        let swapping = scope.spawn(move || (0..100_000).for_each(|_| swap()));
        while !swapping.is_finished() || staged == 0 {
            if let Ok(_changes) = Changes::gather(&replicas, &parent, 1 << 20).unwrap() {
                assert_eq!(shell(&parent, "cat .tmp*/[0-9]"), "mine\n");
                staged += 1;
            }
        }
    });
    assert_eq!(
        shell(home.path(), "cat elsewhere/x; stat -c %a elsewhere; chmod 755 elsewhere"),
        "kept\n555\n"
    );
}

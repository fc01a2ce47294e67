//! Host files by grant.

use crate::support::User;
use std::fs;

async fn user_with(programs: &[&str]) -> User {
    let user = User::with_programs(programs).await;
    ["notes", "other"].iter().for_each(|name| fs::create_dir(user.home.path().join(name)).unwrap());
    user.write("notes/a.txt", "one");
    user.write("other/b.txt", "two");
    user
}

fn read(user: &User, name: &str) -> Option<String> {
    fs::read_to_string(user.home.path().join(name)).ok()
}

#[tokio::test]
async fn a_mount_is_read_only_and_no_link_leads_out_of_it() {
    let user = user_with(&[]).await;
    user.write("t.csv", "n\n3\n");
    std::os::unix::fs::symlink(user.home.path().join("t.csv"), user.home.path().join("notes/link"))
        .unwrap();
    let run = async |source| {
        user.pipe(
            source,
            &["exec", "--mount", "notes", "--mount", "other", "-f", "t.csv", "--out", "got"],
        )
        .await
    };
    run("open('../out/c.txt', 'w').write('3')\nopen('a.txt').read() + open('../other/b.txt').read() * t.n[0]").await.prints("onetwotwotwo");
    assert_eq!(read(&user, "got/c.txt").as_deref(), Some("3"));
    // Else the file's own mode could be what refuses.
    let for_all = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    fs::set_permissions(user.home.path().join("notes/a.txt"), for_all).unwrap();
    run("open('a.txt', 'a')").await.fails(1, "Read-only file system");
    run("open('link').read()").await.fails(1, "FileNotFoundError");
}

#[tokio::test]
async fn changes_are_staged_and_applied_once_unless_the_files_have_changed() {
    let user = user_with(&[]).await;
    let stage = async || {
        let source = "import os\nprint(os.urandom(4).hex(), end='', file=open('a.txt', 'a'))\nos.rename('a.txt', 'b.txt')\nopen('b.txt').read()";
        let ran = user
            .pipe(source, &["exec", "--mount", "notes:rw", "--json"])
            .await
            .says("not made yet")
            .json(0);
        assert_eq!([0, 1].map(|index| ran["changes"][index]["kind"].clone()), ["added", "removed"]);
        (
            ran["result"]["text"].as_str().map(String::from),
            user.run(&["runs", "show", "--json"]).await.json(0)["id"].as_str().unwrap().to_owned(),
        )
    };
    let (_, stale) = stage().await;
    user.write("notes/a.txt", "newer");
    user.run(&["runs", "apply", &stale]).await.fails(2, "a.txt has changed since the program ran");
    let (content, id) = stage().await;
    assert_eq!(read(&user, "notes/b.txt"), None);
    user.run(&["runs", "apply", &id]).await.says("are applied");
    assert_eq!((read(&user, "notes/a.txt"), read(&user, "notes/b.txt")), (None, content));
    for again in [&*id, "last"] {
        user.run(&["runs", "apply", again]).await.fails(2, "has been applied already");
    }
}

#[tokio::test]
async fn a_failed_attempt_leaves_no_mark() {
    let append =
        "import pathlib\nfile = pathlib.Path('a.txt')\nfile.write_text(file.read_text() + '!')";
    let user = user_with(&[&format!("{append}\n1 / 0"), append]).await;
    user.run(&["ask", "Shout", "--mount", "notes:rw", "--apply"]).await.says("changed ");
    assert_eq!(read(&user, "notes/a.txt").as_deref(), Some("one!"));
    assert!(user.asked().await[0].contains("In the working directory: a.txt"));
    assert_eq!(fs::read_dir(user.home.path().join("staged")).unwrap().count(), 0);
}

#[tokio::test]
async fn what_a_program_writes_to_a_mount_counts_against_its_disk() {
    let user = user_with(&[]).await;
    for opening in ["open('big', 'wb')", "tempfile.TemporaryFile(dir='.')"] {
        let source = format!(
            "import tempfile, time\nfile = {opening}\nfile.write(bytes(8 << 20))\ntime.sleep(5)"
        );
        user.pipe(&source, &["exec", "--mount", "notes:rw", "--disk", "1M", "--apply"])
            .await
            .fails(1, "DiskLimit");
    }
    assert_eq!(read(&user, "notes/big"), None);
}

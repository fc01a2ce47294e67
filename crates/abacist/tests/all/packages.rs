use crate::support::User;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};

#[tokio::test]
async fn a_python_package_is_added_allowed_told_of_and_removed() {
    let user =
        User::with_programs(&["import more_itertools\nanswer = more_itertools.ilen('abc')"]).await;
    user.run(&["packages", "add", "no-such-package-here"]).await.fails(4, "has no package");
    user.run(&["packages", "add", "--", "-x/y"]).await.fails(2, "is no package");

    let mut command = user.command(&["packages", "add", "more-itertools"]);
    let mut killed = command.stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(killed.stderr.take().unwrap()).lines().next_line().await.unwrap();
    killed.kill().await.unwrap();
    assert_eq!(said.as_deref(), Some("Finding more-itertools"));
    user.run(&["packages", "list"]).await.says("No package");

    let added = user.run(&["packages", "add", "more-itertools", "pillow", "--json"]).await.json(0);
    let [new, built_in] = [0, 1].map(|index| &added["packages"][index]);
    assert!(new["pins"][0].as_str().unwrap().contains(" sha256:"), "{new}");
    assert_eq!((&built_in["modules"][0], built_in["pins"].get(0)), (&"PIL".into(), None));
    user.run(&["ask", "How many letters has abc?", "-l", "python"]).await.prints("3");
    assert!(user.sent().await[0].to_string().contains("more_itertools, PIL."));

    user.run(&["packages", "remove", "more-itertools"]).await.prints_nothing();
    user.run(&["packages", "remove", "more-itertools"]).await.fails(2, "was added");
    user.pipe("import more_itertools", &["exec"]).await.fails(1, "not installed");
    user.pipe("import PIL\n1", &["exec", "--policy", "strict"]).await.prints("1");
}

#[tokio::test]
async fn to_remove_a_package_keeps_what_another_needs() {
    let user = User::new([]).await;
    let packages = async |words: &[&str]| {
        user.run(&[&["packages"], words, &["-l", "js", "--json"]].concat()).await
    };
    packages(&["add", "is-odd@3.0.1", "is-number@6.0.0"]).await.json(0);
    packages(&["remove", "is-number"]).await.json(0);
    let listed = packages(&["list"]).await.json(0);
    assert_eq!(listed["packages"].as_array().unwrap().len(), 1);
    user.pipe("require('is-odd')(3)", &["exec", "-l", "js"]).await.prints("true");
}

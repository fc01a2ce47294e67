//! Secrets reach no output, record or repair prompt, and control codes reach no terminal.

use crate::support::{Ran, User, finish};
use std::fs;

const PASSWORD: &str = "correct horse";
const CARD: &str = "4111111111111111";
const CONFIG: &str =
    "redact_variables = ['DB_PASSWORD']\nredact_patterns = ['card-number', 'EMP-\\d{4,6}']";

/// One of each kind. The key is put together here, so that no scanner takes it for a leak.
fn secrets() -> [String; 4] {
    [PASSWORD.into(), CARD.into(), "EMP-31415".into(), format!("ghp_{}", "a1B2".repeat(9))]
}

async fn run(user: &User, input: &str, args: &[&str]) -> Ran {
    finish(user.command(args).env("DB_PASSWORD", PASSWORD), input).await
}

fn stored(user: &User) -> String {
    let read = |name| fs::read(user.home.path().join(name)).unwrap_or_default();
    String::from_utf8_lossy(&["store.sqlite", "store.sqlite-wal"].map(read).concat()).into()
}

fn found_in(text: &str) -> Vec<bool> {
    secrets().iter().map(|secret| text.contains(secret)).collect()
}

#[tokio::test]
async fn secrets_are_masked_in_outputs_and_records() {
    let all = secrets().join(" ");
    let source = format!(
        "import sys\nprint(input(), sys.argv[1])\nprint('{all}', file=sys.stderr)\n{{'all': '{all}', 'card': {CARD}}}"
    );
    let args = ["exec", "program.py", "--stdin", "-", "--", &all];
    let everything = async |user: &User| {
        user.write("program.py", &source);
        let mut shown = String::new();
        for args in [
            &args[..],
            &[&["--json"], &args[..]].concat(),
            &["runs", "show"],
            &["runs", "replay", "--json"],
        ] {
            let ran = run(user, &all, args).await;
            shown += &format!("{}{}", ran.stdout, ran.stderr);
        }
        (found_in(&shown), found_in(&stored(user)))
    };
    let unasked = vec![true, true, true, false];
    assert_eq!(everything(&User::new([]).await).await, (unasked.clone(), unasked));
    let user = User::new([]).await;
    user.write("config.toml", CONFIG);
    assert_eq!(everything(&user).await, (vec![false; 4], vec![false; 4]));
    let masked = r#"{"all": "[redacted] [redacted] [redacted] [redacted]", "card": "[redacted]"}"#;
    run(&user, &all, &args).await.prints(masked).says("the value held a secret");
}

#[tokio::test]
async fn secrets_are_masked_in_repair_prompts() {
    let failing = format!("raise ValueError('{}')", secrets().join(" "));
    let user = User::with_programs(&[&failing, "len('[redacted]')", "6 * 7"]).await;
    user.write("config.toml", CONFIG);
    let ran = run(&user, "", &["ask", "q"]).await;
    ran.prints("42").says("which stands for a secret");
    let sent = format!("{:?}", user.sent().await);
    assert!(sent.contains("ValueError on line 1: [redacted] [redacted]"), "{sent}");
    assert_eq!(found_in(&[sent, ran.stderr, stored(&user)].concat()), [false; 4]);
}

#[tokio::test]
async fn a_masked_answer_is_not_taken_for_another_nor_scored_as_wrong() {
    let user = User::with_programs(&["54329", "54329"]).await;
    user.write("config.toml", "redact_patterns = ['5432']");
    user.run(&["ask", "q", "--type", "integer"]).await.prints("[redacted]9");
    user.write("set.jsonl", r#"{"input": "q", "target": 54329}"#);
    let report = user.run(&["eval", "set.jsonl", "--json"]).await.json(0);
    assert_eq!(
        (&report["right"], &report["items"][0]["result"]["text"]),
        (&1.into(), &"[redacted]9".into())
    );
}

#[tokio::test]
async fn a_secret_that_the_output_limit_cuts_is_masked() {
    let user = User::new([]).await;
    user.write("config.toml", CONFIG);
    let ran =
        run(&user, &format!("print('{PASSWORD}')"), &["exec", "--max-output", "10", "--json"])
            .await;
    assert_eq!(ran.json(1)["stdout"], "[redacted]");
}

#[tokio::test]
async fn a_pattern_that_matches_too_much_spoils_no_record() {
    let user = User::new([]).await;
    user.write("config.toml", "redact_patterns = ['\\w+']");
    user.pipe("input()", &["exec", "--stdin", "config.toml"]).await.says("masked");
    assert_eq!(user.run(&["runs", "show", "--json"]).await.json(0)["steps"][2]["step"], "finished");
}

#[tokio::test]
async fn control_codes_reach_only_a_file() {
    let user = User::new([]).await;
    let source =
        "import sys\ncodes = '\\x1b]0;x\\x07\\x9b2J\\u202e'\nprint(codes, file=sys.stderr)\ncodes";
    user.write("codes.py", source);
    let has_codes = |text: &str| text.contains(['\x1b', '\x07', '\u{9b}']);
    for args in [
        &["exec", "codes.py"][..],
        &["exec", "codes.py", "--json"],
        &["runs", "list"],
        &["runs", "show"],
    ] {
        let ran = user.run(args).await;
        assert!(
            ran.stdout.contains("2J") && !has_codes(&ran.stdout) && !has_codes(&ran.stderr),
            "{ran:#?}"
        );
    }
    let exact = "\x1b]0;x\x07\u{9b}2J\u{202e}";
    assert_eq!(user.run(&["exec", "codes.py", "--json"]).await.json(0)["result"]["text"], exact);
    let file = user.home.path().join("value");
    let mut command = user.command(&["exec", "codes.py"]);
    finish(command.stdout(fs::File::create(&file).unwrap()), "").await;
    assert_eq!(fs::read_to_string(file).unwrap(), format!("{exact}\n"));
}

//! Choosing, installing and adding to a language, from the command line.

use crate::support::{User, finish, reply};
use serde_json::{Value as Json, json};
use std::{fs, path::Path};

async fn user_with(replies: &[&str]) -> User {
    User::new(replies.iter().map(|text| reply(text))).await
}

fn choice(record: &Json) -> [&Json; 4] {
    [
        &record["result"]["text"],
        &record["program"]["language"],
        &record["language_reason"],
        &record["usage"]["model_calls"],
    ]
}

#[tokio::test]
async fn a_rule_chooses_with_no_model_call_and_the_record_says_why() {
    let user = user_with(&["```sql\nSELECT TOP 1 42\n```", "SELECT 6 * 7;"]).await;
    let record = user.run(&["ask", "// language: sql\nSix sevens?", "--json"]).await.json(0);
    assert_eq!(json!(choice(&record)), json!(["42", "sql", "the question asks for it", 2]));
    let system = user.sent().await[0]["messages"][0]["content"].to_string();
    assert!(system.contains("DuckDB") && !system.contains("instead"), "{system}");
    let repair = &user.asked().await[1];
    assert!(repair.contains("ParserError on line 1") && repair.contains("DuckDB 1.5"), "{repair}");
    assert!(
        user.run(&["runs", "show"])
            .await
            .stdout
            .contains("Language: sql, since the question asks for it")
    );
    user.run(&["runs", "replay"]).await.prints("42");
}

#[tokio::test]
async fn the_model_may_choose_among_those_on_offer_unless_the_flag_has() {
    let formula = "```excel\n=6 * 7\n```";
    let user = user_with(&[formula, formula]).await;
    let record = user.run(&["ask", "Six sevens?", "--json"]).await.json(0);
    assert_eq!(json!(choice(&record)), json!(["42", "formula", "the model chose it", 1]));
    assert!(
        user.sent().await[0]["messages"][0]["content"]
            .to_string()
            .contains("javascript, sql, bash")
    );
    user.run(&["ask", "Six sevens?", "-l", "python", "--attempts", "1"])
        .await
        .fails(1, "holds no program");
}

#[tokio::test]
async fn nothing_large_is_installed_unasked_and_with_no_network_the_error_names_the_setup() {
    let user = user_with(&["```julia\n6 * 7\n```"]).await;
    let offline = async |args: &[&str]| {
        let mut command = user.command(args);
        command
            .env("ABACIST_CACHE", user.home.path().join("cache"))
            .env("ABACIST_CONDA_MIRROR", user.server.uri());
        finish(&mut command, "=6 * 7").await
    };
    let heavy = "How many primes are there below 2 billion?";
    offline(&["ask", heavy, "--dry-run", "--attempts", "1"])
        .await
        .fails(1, "holds no program")
        .says("Language: python");
    assert!(!user.sent().await[0]["messages"][0]["content"].to_string().contains("julia"));
    offline(&["ask", "Six sevens, using Julia?"]).await.fails(4, "run `abacist setup julia`");
    offline(&["exec", "-l", "c++"]).await.fails(4, "run `abacist setup cpp`");
    offline(&["exec", "-l", "formula"]).await.prints("42");
}

#[tokio::test]
async fn an_unknown_language_lists_the_known_ones_and_an_extension_names_one() {
    let user = User::new([]).await;
    for args in [
        &["exec", "-l", "cobol"][..],
        &["ask", "1", "-l", "cobol"],
        &["ask", "// language: cobol"],
        &["setup", "cobol"],
    ] {
        user.run(args)
            .await
            .fails(2, "python, javascript, sql, bash, powershell, cpp, julia, formula");
    }
    user.write("six.js", "[6].map((n) => n * 7)[0]");
    user.run(&["exec", "six.js"]).await.prints("42");
}

#[tokio::test]
async fn a_timeout_is_repaired_with_the_loop_that_caused_it() {
    let user = user_with(&["```js\nlet n = 0;\nwhile (true) n++;\n```", "```js\n42\n```"]).await;
    user.run(&["ask", "Six sevens?", "-l", "js", "--timeout", "2s"]).await.prints("42");
    assert!(user.asked().await[1].contains("the loop on line 2 has no exit"));
}

#[tokio::test]
async fn packages_are_added_to_node_and_bash_once_each_is_pinned() {
    for (language, key, package, source, expected) in [
        (
            "javascript",
            "node_packages",
            "is-odd 3.0.1",
            "import odd from 'is-odd';\nodd(3) && require('is-number')(1)",
            "true",
        ),
        ("bash", "bash_packages", "tree", "mkdir a; tree -J | jq '.[1].directories > 0'", "true"),
    ] {
        let user = User::new([]).await;
        user.write("config.toml", format!("{key} = [{package:?}]"));
        let refused = user.pipe(source, &["exec", "-l", language]).await;
        refused.fails(4, "must be pinned by its hash");
        let pins: String =
            refused.stderr.lines().filter(|line| line.starts_with("    \"")).collect();
        // No file has this hash.
        let (end, _) = pins.rmatch_indices(|c: char| c.is_ascii_hexdigit()).nth(9).unwrap();
        let wrong = format!(
            "{}{}{}",
            &pins[..end],
            if &pins[end..=end] == "0" { 1 } else { 0 },
            &pins[end + 1..]
        );
        user.write("config.toml", format!("{key} = [{wrong}]"));
        user.pipe(source, &["exec", "-l", language]).await.fails(4, "hash");
        user.write("config.toml", format!("{key} = [{pins}]"));
        user.pipe(source, &["exec", "-l", language]).await.prints(expected);
    }
}

#[tokio::test]
async fn each_example_of_mathematics_gets_its_template_and_its_program_gives_the_target() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/mathematics");
    let set = folder.join("questions.jsonl");
    let topic = |line: &str| {
        serde_json::from_str::<Json>(line).unwrap()["topic"].as_str().unwrap().to_owned()
    };
    let topics: Vec<_> = fs::read_to_string(&set).unwrap().lines().map(topic).collect();
    let programs: Vec<_> = topics
        .iter()
        .map(|topic| fs::read_to_string(folder.join(format!("{topic}.py"))).unwrap())
        .collect();
    let user = User::with_programs(&programs.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let report = user.run(&["eval", set.to_str().unwrap(), "--json"]).await.json(0);
    assert_eq!(report["right"], 8, "{report:#}");
    for (item, topic) in report["items"].as_array().unwrap().iter().zip(topics) {
        let shown = user.run(&["runs", "show", item["run"].as_str().unwrap()]).await.stdout;
        assert!(shown.contains(&format!("template {topic} v")), "{shown}");
    }
}

#[tokio::test]
async fn a_question_about_a_folder_is_warned_that_programs_see_none() {
    let user = user_with(&["```bash\nfind . -name '*.csv' | wc -l\n```"]).await;
    let record =
        user.run(&["ask", "How many .csv files are in this folder?", "--json"]).await.json(0);
    assert!(record["warnings"][0].as_str().unwrap().contains("sees none"), "{record}");
}

#[tokio::test]
async fn a_template_for_one_language_gives_way_when_another_is_asked_for() {
    let user = user_with(&["```sql\nSELECT 42\n```"]).await;
    user.write("own.toml", "format = 1\nname = 'own'\nversion = 1\nextends = 'python'");
    user.run(&["ask", "q", "-l", "sql", "--template", "own.toml"])
        .await
        .prints("42")
        .says("is for python");
    assert!(user.sent().await[0]["messages"][0]["content"].to_string().contains("DuckDB"));
}

#[tokio::test]
async fn a_printed_nan_is_repaired() {
    let replies = ["```python\nprint('a,b\\nx,nan')\n```", "```python\n42\n```"];
    let user = user_with(&replies).await;
    user.run(&["ask", "q"]).await.prints("42").says("gave NaN");
}

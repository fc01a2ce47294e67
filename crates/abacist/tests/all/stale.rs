//! Nothing stale is passed off as fresh: by reuse, a recipe, a resumed flow or a session.

use crate::{
    answers::user_with,
    databases::make_sqlite,
    network::{methods, site},
    postgres::Postgres,
    support::{User, program, reply},
};
use std::fs;

const MONTHS: &str = "month,sales\nJan,10\nFeb,20\n";

#[tokio::test]
async fn a_program_that_holds_a_value_of_the_data_is_reused_only_for_that_data() {
    let user = User::with_programs(&[
        "t[t.month == 'Feb'].sales.sum()",
        "t.sales.iloc[2]",
        "t.sales.iloc[-1]",
    ])
    .await;
    let ask = async |more_rows: &str| {
        user.write("t.csv", format!("{MONTHS}{more_rows}"));
        user.run(&["ask", "Sales in the latest month?", "-f", "t.csv"]).await
    };
    ask("").await.prints("20");
    user.run(&["recipe", "save", "last", "latest"]).await.says("`Feb` written in");
    ask("").await.prints("20").says("Reusing");
    ask("Mar,30\n").await.prints("30");
    ask("Mar,30\nApr,40\n").await.prints("40");
    ask("Mar,30\nApr,40\nMay,50\n").await.prints("50").says("Reusing");
    user.run(&["recipe", "run", "latest", "-f", "t.csv"]).await.says("`Feb` written in");
}

#[tokio::test]
async fn a_program_that_holds_a_value_of_a_database_is_not_reused_once_that_changes() {
    let sales_of = |month| format!("SELECT sales FROM t WHERE month = '{month}'");
    let user = user_with(&[("sql", &sales_of("Feb")), ("sql", &sales_of("Mar"))]).await;
    make_sqlite(&user, "t.db", "CREATE TABLE t (month, sales); INSERT INTO t VALUES ('Feb', 20)")
        .await;
    let ask = async || user.run(&["ask", "Sales in the latest month?", "--db", "t.db"]).await;
    ask().await.prints("20");
    ask().await.prints("20").says("Reusing");
    let insert = ["exec", "-l", "sql", "--db", "t.db", "--allow-write"];
    user.pipe("INSERT INTO t VALUES ('Mar', 30)", &insert).await.says("committed");
    ask().await.prints("30");
}

#[tokio::test]
async fn a_recipes_month_is_a_parameter_and_its_zero_is_explained() {
    for (language, source) in [
        ("python", "t[(t.day.dt.year == 2026) & (t.day.dt.month == 11)].n.sum()"),
        (
            "sql",
            "SELECT coalesce(sum(n), 0) FROM t WHERE day >= '2026-11-01' AND day < '2026-12-01'",
        ),
    ] {
        let user = user_with(&[(language, source)]).await;
        user.write("t.csv", "day,n\n2026-11-03,5\n");
        user.write("december.csv", "day,n\n2026-12-31,7\n2027-01-01,9\n");
        user.run(&["ask", "Total sales in November 2026?", "-f", "t.csv"]).await.prints("5");
        user.run(&["recipe", "save", "last", "total"]).await.says("month=11 year=2026");
        let run = async |more: &[&str]| {
            user.run(&[&["recipe", "run", "total", "-f", "december.csv"], more].concat()).await
        };
        run(&[]).await.prints("0").says("if no row matched").says("from 2026-12-31 to 2027-01-01");
        assert_eq!(run(&["--set", "month=December"]).await.prints("7").stderr, "");
        run(&["--set", "month=1", "--set", "year=2027"]).await.prints("9");
    }
}

#[tokio::test]
async fn a_saved_plan_has_its_month_as_a_parameter_too() {
    let plan = reply("1. total (python): Sum November 2026.");
    let user =
        User::new([plan, program("t[t.day.dt.strftime('%Y-%m') == '2026-11'].n.sum()")]).await;
    user.write("t.csv", "day,n\n2026-11-03,5\n2026-12-03,7\n");
    user.run(&["ask", "--plan", "Sum it", "-f", "t.csv"]).await.prints("5");
    user.run(&["recipe", "save", "last", "total"]).await.says("total_month=11");
    let run =
        async |month| user.run(&["recipe", "run", "total", "-f", "t.csv", "--set", month]).await;
    run("total_month=12").await.prints("7");
    run("total_month=1").await.prints("0").says("if no row matched");
    run("total_month=13").await.fails(2, "from 1 to 12");
}

#[tokio::test]
async fn a_recipe_reads_a_column_as_it_was_saved_unless_that_merges_codes() {
    let user = User::new([]).await;
    let recipe = |kind: &str| {
        let input = format!("[[input]]\nname = 't'\ncolumns.t.sku = '{kind}'");
        user.write(
            "r.toml",
            format!("format = 1\nlanguage = 'python'\nprogram = 't.sku.max() * 2'\n{input}"),
        );
    };
    let run = async |cells: &str| {
        user.write("t.csv", format!("sku\n{cells}"));
        user.run(&["recipe", "run", "r.toml", "-f", "t.csv"]).await
    };
    recipe("integer");
    run("007\n012\n").await.prints("24").says("is read as integer");
    run("007\n7\n").await.fails(2, "it is text, and the program needs integer");
    recipe("text");
    run("7\n12\n").await.prints("77");
}

/// A flow whose last step fails until `parts` is set.
fn flow_of(steps: &[(&str, &str, &str)], last: &str) -> String {
    let step = |(name, language, source): &(&str, &str, &str)| {
        format!("[[step]]\nname = '{name}'\nlanguage = '{language}'\nprogram = {source:?}\n")
    };
    let last = ("last", "python", &*format!("({last}) // {{{{parts}}}}"));
    "parameters.parts = 0\n".to_owned() + &steps.iter().chain([&last]).map(step).collect::<String>()
}

#[tokio::test]
async fn a_resumed_step_runs_again_once_its_mount_has_changed() {
    let (user, (server, host)) = (User::new([]).await, site().await);
    fs::create_dir(user.home.path().join("in")).unwrap();
    let run = async |more: &[&str]| {
        let flow = ["flow", "run", "flow.toml", "--mount", "in", "--allow-host", &host];
        user.run(&[&flow, more].concat()).await
    };
    user.write("in/n.txt", "1");
    let read = ("n", "bash", "cat n.txt");
    user.write("flow.toml", flow_of(&[read], "n"));
    run(&[]).await.fails(1, "in the step last");
    run(&[]).await.says("Step n: reused");
    user.write("in/n.txt", "2");
    run(&["--set", "parts=1"]).await.prints("2");

    let post = format!("curl -s -d x {host}/n");
    user.write("flow.toml", flow_of(&[read, ("sent", "bash", &post)], "n + sent"));
    run(&[]).await.fails(1, "in the step last");
    user.write("in/n.txt", "3");
    run(&["--set", "parts=1"]).await.fails(2, "the step sent has written");
    user.write("in/n.txt", "2");
    run(&["--set", "parts=1"]).await.prints("44").says("a step that writes is not run again");
    assert_eq!(methods(&server).await, ["POST"]);
}

#[tokio::test]
async fn a_resumed_step_runs_again_once_its_database_has_changed() {
    let script = "CREATE TABLE t (n integer); INSERT INTO t VALUES (1)";
    let (user, server) = (User::new([]).await, Postgres::start(script));
    make_sqlite(&user, "t.db", script).await;
    let (count, insert) = ("SELECT count(*) FROM t", "INSERT INTO t VALUES (1)");
    for database in ["t.db", &server.url("admin")] {
        let flags = ["--db", database, "--allow-write"];
        let run = async |more: &[&str]| {
            user.run(&[&["flow", "run", "flow.toml"], &flags[..], more].concat()).await
        };
        user.write("flow.toml", flow_of(&[("before", "sql", count)], "before"));
        run(&[]).await.says("in the step last");
        user.pipe(insert, &[&["exec", "-l", "sql"], &flags[..]].concat()).await.says("committed");
        run(&["--set", "parts=1"]).await.prints("2");

        // The flow's own write does not spoil what it had read before.
        let steps = [("before", "sql", count), ("add", "sql", insert), ("later", "sql", count)];
        user.write("flow.toml", flow_of(&steps, "before * 10 + later"));
        run(&[]).await.says("in the step last");
        run(&["--set", "parts=1"]).await.prints("23");
    }
}

#[tokio::test]
async fn on_a_later_day_a_step_reads_the_clock_again_and_does_not_write_again() {
    let (user, (server, host)) = (User::new([]).await, site().await);
    let run = async |more: &[&str]| {
        user.run(&[&["flow", "run", "flow.toml", "--allow-host", &host], more].concat()).await
    };
    let post = format!("curl -s -d {{{{today}}}} {host}/n");
    let steps = [("sent", "bash", &*post), ("day", "bash", "echo $(date +%F)")];
    user.write("flow.toml", flow_of(&steps, "sent"));
    run(&["--set", "today=2020-06-15"]).await.fails(1, "in the step last");
    let noon = jiff::civil::date(2020, 6, 15).at(12, 0, 0, 0);
    let noon = noon.to_zoned(jiff::tz::TimeZone::system()).unwrap().timestamp();
    let backdate = format!(
        "import sqlite3; sqlite3.connect('store.sqlite').executescript(\"UPDATE runs SET started_at = '{noon}'\")"
    );
    let mut python = std::process::Command::new("python3");
    assert!(python.args(["-c", &backdate]).current_dir(&user.home).status().unwrap().success());
    run(&["--set", "parts=1"]).await.fails(2, "the step sent has written");
    run(&["--set", "parts=1", "--set", "today=2020-06-15"]).await.prints("42").says("Step day: ok");
    assert_eq!(methods(&server).await, ["POST"]);
}

#[tokio::test]
async fn a_write_that_was_applied_is_remembered_through_every_resumption() {
    let (server, host) = site().await;
    let post = format!("import requests\nrequests.post('http://{host}/n').json()");
    let user = User::with_programs(&[&post]).await;
    user.write(
        "flow.toml",
        "step = [{ name = 'a', question = 'Post' }, { name = 'b', program = '1 / 0' }]",
    );
    let run = async |csv, more: &[&str]| {
        user.write("t.csv", csv);
        let flow = ["flow", "run", "flow.toml", "-f", "t.csv", "--allow-host", &host];
        user.run(&[&flow, more].concat()).await
    };
    run("n\n1\n", &[]).await.fails(1, "waits until");
    run("n\n1\n", &["--apply"]).await.fails(1, "in the step b");
    run("n\n2\n", &["--apply"]).await.fails(2, "the step a has written");
    assert_eq!(methods(&server).await, ["POST"]);
}

#[tokio::test]
async fn a_reply_continues_the_question_that_lacked_facts() {
    let lacking = || reply("MISSING FACTS: the tax rate");
    let answer = || program("t.sales.sum() * 0.5");
    let user = User::new([lacking(), answer(), lacking(), answer(), reply("Hm."), answer()]).await;
    user.write("t.csv", MONTHS);
    user.pipe("x = 1", &["exec", "--session", "older"]).await;
    for (question, flags, reply) in [
        ("What is the tax?", &[][..], "Asked back: the tax rate"),
        ("And the levy?", &["--session", "named"], "Asked back: the tax rate"),
        ("And the duty?", &["--attempts", "1"], "I found no answer"),
    ] {
        assert_eq!(
            user.run(&[&["ask", question, "-f", "t.csv"], flags].concat()).await.code,
            Some(1)
        );
        let ran = user.run(&["ask", "-c", "It is 50%"]).await;
        ran.prints("15").says("Continuing the session").says(&format!("after: {question}"));
        let prompt = user.sent().await.pop().unwrap().to_string();
        assert!(
            prompt.contains(&format!("Problem: {question}")) && prompt.contains(reply),
            "{prompt}"
        );
    }
    assert_eq!(
        user.run(&["sessions", "show", "older", "--json"]).await.json(0)["turns"][1],
        serde_json::json!(null)
    );
}

#[tokio::test]
async fn an_eval_does_not_resume_on_other_data() {
    let user = User::with_programs(&["len(t)"]).await;
    user.write("set.jsonl", r#"{"input": "Rows?", "files": ["t.csv"], "target": 2}"#);
    let eval = async |csv| {
        user.write("t.csv", csv);
        user.run(&["eval", "set.jsonl", "--results", "results.jsonl", "--resume"]).await
    };
    for _ in 0..2 {
        assert!(eval(MONTHS).await.stdout.contains("(1 of 1)"));
    }
    eval("n\n1\n").await.fails(2, "t.csv has changed since line 1 was scored");
}

#[tokio::test]
async fn a_turn_says_that_its_file_has_changed() {
    let user = User::new([]).await;
    let total = async |more: &[&str]| {
        user.pipe("t.sales.sum()", &[&["exec", "--session", "s"], more].concat()).await
    };
    user.write("t.csv", MONTHS);
    total(&["-f", "t.csv"]).await.prints("30");
    assert_eq!(total(&[]).await.prints("30").stderr, "");
    user.write("t.csv", format!("{MONTHS}Mar,30\n"));
    total(&[]).await.says("t.csv has changed since the session read it");
    assert_eq!(total(&["-f", "t.csv"]).await.prints("60").stderr, "");
}

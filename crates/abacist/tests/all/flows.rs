//! Steps in several languages.

use crate::{
    network::{methods, site},
    support::{User, program, reply},
};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use wiremock::{Mock, Request, ResponseTemplate, matchers::path};

/// This text must never change: it is format 1.
const TYPED: &str = r#"
format = 1
question = "Types"
parameters = { rate = 0.10 }

[[step]]
name = "rate"
program = "from decimal import Decimal; import os; os.mkdir('sub'); open('sub/a.txt', 'w').write('a'); Decimal('{{rate}}')"

[[step]]
name = "items"
language = "sql"
needs = []
database = false
program = "SELECT '007' AS sku, DATE '2027-01-02' AS sold, 2 AS n"

[[step]]
name = "shell"
needs = ["rate"]
file = "step.sh"
policy = "open"
type = "text"

[[step]]
name = "joined"
needs = ["items", "shell"]
program = "[rate * 3, items.sku[0], items.sold[0].year, shell, open('sub/a.txt').read()]"
"#;

#[tokio::test]
async fn steps_share_files_and_typed_values() {
    let user = User::new([]).await;
    user.write("flow.toml", TYPED);
    user.write("step.sh", "printf b >>sub/a.txt; jq .rate state.json");
    user.run(&["flow", "run", "flow.toml", "--set", "rate=0.25", "--out", "out"])
        .await
        .prints(r#"[0.75, "007", 2027, "0.25", "ab"]"#);
    assert_eq!(std::fs::read_to_string(user.home.path().join("out/sub/a.txt")).unwrap(), "ab");
    user.write("flow.toml", TYPED.replace("needs = []", "needs = ['joined']"));
    user.run(&["flow", "run", "flow.toml"])
        .await
        .fails(2, "flow.toml, line 13: the steps wait for each other");
    assert_eq!(
        user.run(&["runs", "list", "--json"]).await.json(0)["runs"].as_array().unwrap().len(),
        5
    );
}

#[tokio::test]
async fn independent_steps_run_side_by_side() {
    let (user, (server, host), arrived) = (User::new([]).await, site().await, AtomicU32::new(0));
    let count = move |request: &Request| {
        let more = u32::from(request.url.query().is_some());
        ResponseTemplate::new(200)
            .set_body_string((arrived.fetch_add(more, SeqCst) + more).to_string())
    };
    Mock::given(path("/meet")).respond_with(count).mount(&server).await;
    // Each ends well only if the other has started.
    let meet = format!(
        "curl -s {host}/meet?here >/dev/null; for _ in $(seq 200); do [ $(curl -s {host}/meet) = 2 ] && exit; sleep 0.1; done; exit 1"
    );
    let step = |name| {
        format!("[[step]]\nname = '{name}'\nneeds = []\nlanguage = 'bash'\nprogram = '{meet}'\n")
    };
    user.write("flow.toml", step("one") + &step("two"));
    user.run(&["flow", "run", "flow.toml", "--allow-host", &host])
        .await
        .says("Step one: ok")
        .says("Step two: ok");
}

fn posting(host: &str, first: &str, second: &str) -> String {
    format!(
        "[[step]]\nname = 'post'\nlanguage = 'bash'\nprogram = 'curl -s -d x {host}/n{first}'\n[[step]]\nname = 'half'\n{second}"
    )
}

#[tokio::test]
async fn a_stopped_flow_resumes_and_repeats_no_write() {
    let (user, (server, host)) = (User::with_programs(&["post / 2"]).await, site().await);
    let run = async |more: &[&str]| {
        user.run(&[&["flow", "run", "flow.toml", "--allow-host", &host], more].concat()).await
    };
    user.write("flow.toml", posting(&host, "", "program = 'post / 0'"));
    run(&[]).await.fails(1, "division by zero (in the step half)");
    run(&["--repair"]).await.prints("21").says("Step post: reused");
    assert!(
        user.asked().await[0].contains("post / 0") && user.asked().await[0].contains("post = 42")
    );
    assert_eq!(methods(&server).await, ["POST"]);

    user.write("flow.toml", posting(&host, "; false", "program = '1'"));
    run(&["--repair"]).await.fails(1, "in the step post");
    run(&[]).await.fails(2, "after it had begun to write");
    run(&[]).await.fails(2, "after it had begun to write");
    assert_eq!((methods(&server).await.len(), user.sent().await.len()), (2, 1));
}

#[tokio::test]
async fn a_plan_waits_for_its_writes_and_then_goes_on() {
    let (server, host) = site().await;
    let plan = reply("1. post (python): Post it.\n2. half (python): Halve post.");
    let post = program(&format!("import requests\nrequests.post('http://{host}/n').json()"));
    let user = User::new([
        reply("1. a (python; after b): Hm."),
        plan,
        post,
        program("post / 0"),
        program("post / 2"),
    ])
    .await;
    let ask = async || user.run(&["ask", "--plan", "Post, and halve", "--allow-host", &host]).await;
    for _ in 0..2 {
        ask()
            .await
            .fails(1, "waits until the writes of post are applied")
            .says("abacist runs apply");
    }
    assert!(methods(&server).await.is_empty() && user.asked().await[1].contains("no earlier step"));
    user.run(&["runs", "apply", "last"]).await.prints("42");
    ask().await.prints("21");
    assert_eq!((methods(&server).await.len(), user.sent().await.len()), (1, 5));
}

#[tokio::test]
async fn a_step_that_wrote_is_not_run_again_because_its_data_has_changed() {
    let (user, (server, host)) = (User::new([]).await, site().await);
    user.write("flow.toml", posting(&host, "", "program = 'post // int(t.n[0])'"));
    let run = async |csv, more: &[&str]| {
        user.write("t.csv", csv);
        user.run(
            &[&["flow", "run", "flow.toml", "-f", "t.csv", "--allow-host", &host], more].concat(),
        )
        .await
    };
    run("n\n0\n", &[]).await.fails(1, "in the step half");
    run("n\n2\n", &[]).await.fails(2, "the step post has written");
    assert_eq!(methods(&server).await, ["POST"]);
    run("n\n2\n", &["--fresh"]).await.prints("21");
}

#[tokio::test]
async fn a_step_whose_files_are_half_applied_is_finished_first() {
    let user = User::new([]).await;
    std::fs::create_dir(user.home.path().join("notes")).unwrap();
    user.write("flow.toml", "[[step]]\nname = 'a'\nlanguage = 'bash'\nprogram = 'echo 1 >x; echo 2 >y'\n[[step]]\nname = 'b'\nlanguage = 'bash'\nprogram = 'paste -d+ x y'");
    let run = ["flow", "run", "flow.toml", "--mount", "notes:rw"];
    user.run(&run).await.fails(1, "waits until");
    // As 69b5ad6 leaves an apply that is killed.
    let staged =
        std::fs::read_dir(user.home.path().join("staged")).unwrap().next().unwrap().unwrap().path();
    std::fs::rename(&staged, staged.with_extension("applying")).unwrap();
    user.write("notes/x", "1\n");
    user.write("notes/.abacist-a1B2c3", "2\n");
    user.run(&run).await.fails(1, "waits until");
    user.run(&[&run[..], &["--apply"]].concat()).await.prints("1+2");
    assert_eq!(std::fs::read_dir(user.home.path().join("notes")).unwrap().count(), 2);
}

#[tokio::test]
async fn no_step_gets_masked_data_and_no_private_prompt_a_pivots_names() {
    let user = User::with_programs(&["len(wide.columns)"]).await;
    user.write("t.csv", "day,who,n\n1,Alice,2\n1,Bruno,3\n");
    user.write("flow.toml", r#"step = [
        { name = "wide", program = "t.to_csv(t.who[0]); t.pivot(index='day', columns='who', values='n').reset_index()" },
        { name = "count", question = "How many columns?", language = "python" },
    ]"#);
    let run = async || user.run(&["flow", "run", "flow.toml", "-f", "t.csv", "--private"]).await;
    run().await.prints("3");
    let asked = &user.asked().await[0];
    assert!(asked.contains("wide") && !asked.contains("Alice"), "{asked}");
    user.write("config.toml", "redact_patterns = ['Bruno']");
    run().await.fails(2, "what the step wide gave held a secret");
}

use crate::support::{KEY, User, program, refusal, reply};

#[tokio::test]
async fn every_step_of_a_run_is_kept() {
    let user = User::new([
        program("1 / 0"),
        reply("```python\nrate = 3\n```\n```python\nprint(rate*14)\n```"),
    ])
    .await;
    user.write("notes.txt", "abc");
    let answer = user
        .run(&["ask", "How many?", "--context", "notes.txt", "--seed", "7", "--json"])
        .await
        .json(0);
    let id = answer["id"].as_str().unwrap();
    let record = user.run(&["runs", "show", &id[..6], "--json"]).await.json(0);
    let steps = record["steps"].as_array().unwrap();
    let kinds: Vec<_> = steps.iter().map(|step| step["step"].as_str().unwrap()).collect();
    assert_eq!(
        kinds.join(" "),
        "started chose prompted replied extracted executed rejected prompted replied extracted executed weighed finished"
    );
    assert_eq!(steps[0]["seed"], 7);
    assert_eq!(
        steps[0]["inputs"][0]["sha256"],
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    assert_eq!(steps[7]["prompt"]["messages"], user.sent().await[1]["messages"]);
    assert_eq!([&record["timing"], &record["usage"]], [&answer["timing"], &answer["usage"]]);
    let shown = user.run(&["runs", "show", "last"]).await.stdout;
    for words in [
        "How many?",
        "ZeroDivisionError",
        "2 python blocks, joined in order",
        "python 3.",
        "template python v",
        "Outcome (answered): 42",
    ] {
        assert!(shown.contains(words), "no {words:?} in {shown}");
    }
    let listed = user.run(&["runs", "list"]).await.stdout;
    assert!(
        listed.lines().nth(1).is_some_and(|row| row.starts_with(id) && row.contains("answered")),
        "{listed}"
    );
}

#[tokio::test]
async fn a_replay_needs_no_model_and_says_whether_the_value_is_the_same() {
    let user = User::with_programs(&["answer = random.random()"]).await;
    let value = user.run(&["ask", "q"]).await.stdout;
    user.run(&["runs", "replay", "last"]).await.prints(value.trim()).says("The value is the same");
    assert_eq!(user.sent().await.len(), 1);

    user.write("input.txt", "2");
    user.pipe(
        "import sys\nint(input()) ** int(sys.argv[1])",
        &["exec", "--stdin", "input.txt", "--", "80"],
    )
    .await;
    user.write("input.txt", "3");
    user.run(&["runs", "replay", "last"]).await.prints("1208925819614629174706176");

    user.pipe("import time\ntime.time_ns()", &["exec"]).await;
    assert_eq!(user.run(&["runs", "replay", "last", "--json"]).await.json(1)["same"], false);
}

#[tokio::test]
async fn a_key_reaches_neither_the_store_nor_the_screen() {
    let user = User::new([
        refusal(401, &format!("Incorrect API key provided: {KEY}")),
        program(&format!("len('{KEY}')")),
    ])
    .await;
    let ran = user.run(&["ask", "a needle of a question"]).await;
    assert!(!ran.fails(3, "check the key in OPENAI_API_KEY").stderr.contains(KEY));
    assert_eq!(user.sent().await.len(), 1);
    user.run(&["ask", &format!("How long is {KEY}?")]).await.prints("18");
    let files = std::fs::read_dir(&user.home)
        .unwrap()
        .flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>()).into_owned();
    assert!(stored.contains("a needle of a question") && !stored.contains(KEY));
}

#[tokio::test]
async fn a_store_moves_to_postgresql_and_its_session_goes_on() {
    let (user, server) = (User::new([]).await, crate::postgres::Postgres::start(""));
    let url = server.url("admin");
    user.pipe("x = 6\nx", &["exec", "--session", "work"]).await.prints("6");
    let head = user.run(&["runs", "verify"]).await.stdout;
    user.run(&["runs", "export", "whole.jsonl"]).await.says("Runs exported: 1.");
    user.run(&["runs", "import", "whole.jsonl", "--store", &url]).await.prints(head.trim());
    user.pipe("x * 7", &["exec", "--session", "work", "--store", &url]).await.prints("42");
    user.run(&["runs", "verify", "--head", head.trim(), "--store", &url])
        .await
        .says("recorded: 2.");
    user.run(&["runs", "verify", "--head", "0"]).await.fails(1, "the chain has no link 0");

    user.run(&["runs", "prune", "--older-than", "6m"]).await.fails(2, "90d or 6months");
    user.run(&["runs", "prune", "--older-than", "1d", "--store", &url]).await.says("pruned: 0.");
    user.run(&["runs", "prune", "--older-than", "0s", "--store", &url]).await.says("pruned: 2.");
    let refused = user.run(&["runs", "list", "--store", &url.replace("admin", "nobody")]).await;
    assert!(
        !refused
            .fails(4, "cannot open the store postgres://127.0.0.1")
            .stderr
            .contains(crate::postgres::PASSWORD)
    );
}

use crate::support::{User, fenced, program, reply, reply_ending};
use serde_json::json;

#[tokio::test]
async fn the_value_alone_goes_to_standard_output() {
    let user = User::with_programs(&["print('debugging')\nanswer = 1284 * 37.50"]).await;
    let ran = user.run(&["ask", "1,284 chairs at 7.50 each?"]).await;
    ran.prints("48150")
        .says("Question: 1,284 chairs at 7.50 each?\n")
        .says("answer = 1284 * 37.50")
        .says("Not confident");
    assert_eq!(ran.stderr.matches(&format!("Model: {}", user.model())).count(), 1);
}

#[tokio::test]
async fn the_record_has_the_promised_shape() {
    let mut record =
        User::with_programs(&["answer = 2**80"]).await.run(&["ask", "q", "--json"]).await.json(0);
    let fields = record.as_object_mut().unwrap();
    let [id, model, timing] = ["id", "model", "timing"].map(|name| fields.remove(name).unwrap());
    assert!(id.is_string() && model.is_string());
    assert!(
        ["generation_ms", "execution_ms", "overhead_ms"]
            .iter()
            .all(|part| timing[part].as_f64() > Some(0.0))
    );
    let big = "1208925819614629174706176";
    let expected = json!({
        "status": "answered", "result": {"type": "integer", "value": big, "text": big},
        "program": {"language": "python", "source": "answer = 2**80"},
        "language_reason": "no rule suggests another", "agreement": {"for": 1, "of": 1}, "confident": false, "candidates": [], "session": null,
        "confidence_reason": "one program gave this value, and nothing else confirms it", "assumptions": [], "asks": null,
        "doubts": [{"check": "stray_number", "detail": "it uses 80, which the question does not give"}],
        "isolation": "namespaces", "review": null, "artifacts": [], "warnings": [], "error": null,
        "usage": {"model_calls": 1, "input_tokens": 500, "cached_input_tokens": 400, "cache_write_tokens": 0, "output_tokens": 100, "cost_usd": null},
    });
    assert_eq!(record, expected);
}

#[tokio::test]
async fn these_replies_are_answered_with_one_call() {
    for (text, value) in [
        ("```\nmultiply six by seven\n```\n```python\nprint(6*7)\n```", "42"),
        ("```python\nrate = 3\n```\nand\n```python\nprint(rate*14)\n```", "42"),
        (
            "<think>\n```python\nraise SystemExit(1)\n```\n</think>\n```python\nanswer = 42\n```",
            "42",
        ),
        ("```python\nprint(len('a=1\\nb=2'.splitlines()))\n```", "2"),
        ("```python\nprint(6*7)\n```\n```output\n41\n```\nThe answer is 41.", "42"),
        ("```python\nprint(math.comb(6, 2))\n```", "15"),
        ("```python\ndef f(n):\n    return n and n + f(n - 1)\nanswer = f(3)\n```", "6"),
        (
            "```python\nfrom decimal import Decimal\nanswer = Decimal('0.10') + Decimal('0.20')\n```",
            "0.30",
        ),
        ("```python\n# no os, no subprocess\ncosts = 42\nanswer = costs\n```", "42"),
    ] {
        User::new([reply(text)]).await.run(&["ask", "q"]).await.prints(value);
    }
}

#[tokio::test]
async fn what_is_no_answer_is_repaired_from_its_cause() {
    for (first, cause) in [
        (reply("42"), "holds no program"),
        (program("x = 6 * 2 = 12"), "SyntaxError on line 1"),
        (program("total = 1\nanswer = totl"), "Did you mean 'total'?"),
        (program("n = 0\nanswer = 1 / n"), "line 2: answer = 1 / n"),
        (
            program("import subprocess"),
            "`subprocess` is blocked by the strict policy; the allow_imports setting",
        ),
        (program("import no_such_module"), "is not installed"),
        (program("total = 42"), "no variable named `answer`"),
        (program("answer = float('nan')"), "NaN"),
        (program("print('The mean is', float('nan'))"), "NaN"),
        (program("answer = f'{float(\"nan\"):.2f} a day'"), "NaN"),
        (program("answer = str(None)"), "no value"),
        (program("print('Error: no rows')"), "an error's text"),
        (
            program("try:\n    1 / 0\nexcept Exception as e:\n    answer = str(e)"),
            "ZeroDivisionError",
        ),
    ] {
        let user = User::new([first, reply("answer = 6 * 7")]).await;
        user.run(&["ask", "q"]).await.prints("42").says("Attempt 1 failed");
        let asked = user.asked().await;
        assert!(asked[1].contains(cause), "{asked:?}");
    }
}

#[tokio::test]
async fn a_wanted_type_is_asked_for_and_checked() {
    let user =
        User::with_programs(&["print('3 boxes hold 42')", "print('They hold $1,042.00 in all')"])
            .await;
    let record = user.run(&["ask", "q", "--type", "integer", "--json"]).await.json(0);
    assert_eq!(record["result"], json!({"type": "integer", "value": 1042, "text": "1042"}));
    assert!(user.asked().await.iter().all(|asked| asked.contains("integer")));
    User::with_programs(&["print(str(4 / 2))"])
        .await
        .run(&["ask", "q", "-t", "text"])
        .await
        .prints("2.0");
    let user = User::with_programs(&["print('2026-01-31')"]).await;
    user.run(&["ask", "q", "-t", "date"]).await.prints("2026-01-31");
    assert!(user.asked().await[0].ends_with("of type date (a datetime.date)."));
}

#[tokio::test]
async fn a_cut_reply_never_runs_and_the_next_has_more_room() {
    let cut = || reply_ending("```python\nanswer = 120", "length");
    let user = User::new([cut(), program("answer = 1200")]).await;
    user.run(&["ask", "q"]).await.prints("1200");
    let sent = user.sent().await;
    assert!(sent[1]["max_tokens"].as_u64() > sent[0]["max_tokens"].as_u64());
    let user = User::new([cut(), reply_ending("answer = 120", "model_length"), cut()]).await;
    user.run(&["ask", "q", "--attempts", "2"]).await.fails(1, "cut off");
    user.run(&["ask", "q", "--max-tokens", "900"]).await.fails(3, "the budget ran out during");
}

#[tokio::test]
async fn attempts_are_bounded() {
    let user = User::with_programs(&["1 / 0", "[][0]", "{}[0]", "42"]).await;
    let record = user.run(&["ask", "q", "--json"]).await.json(1);
    assert_eq!(
        [&record["status"], &record["result"], &record["error"]["name"]],
        [&json!("failed"), &json!(null), &json!("KeyError")]
    );
    assert_eq!(user.sent().await.len(), 3);
}

#[tokio::test]
async fn a_repeated_program_brings_a_fresh_start_and_then_a_stop() {
    let user = User::with_programs(&["1 / 0", "# fixed\n1 / 0", "1 / 0", "42"]).await;
    user.run(&["ask", "q", "--attempts", "9"])
        .await
        .fails(1, "ZeroDivisionError")
        .says("the same failing program");
    let sent = user.sent().await;
    let length = |call: usize| sent[call]["messages"].as_array().unwrap().len();
    assert_eq!((sent.len(), length(1), length(2)), (3, length(0) + 2, length(0)));
    assert!(sent[2]["temperature"].as_f64() > sent[1]["temperature"].as_f64());
    assert_eq!(user.run(&["runs", "show"]).await.stdout.matches("Ran in").count(), 1);
}

#[tokio::test]
async fn what_varies_comes_after_the_stable_prefix_and_stays_text() {
    let user = User::with_programs(&["1", "2"]).await;
    user.write("notes.txt", b"The caf\xe9 has {{ 7 * 7 }} seats.");
    let days = || jiff::Zoned::now().date().to_string();
    user.write("config.toml", "examples = 0");
    let before = days();
    user.run(&["ask", "first?", "--system", "Round {% down %}."]).await.prints("1");
    user.run(&[
        "ask",
        "second?",
        "--system",
        "Round {% down %}.",
        "--context",
        "notes.txt",
        "-t",
        "number",
    ])
    .await
    .prints("2");
    let sent = user.sent().await;
    let [first, second] =
        [0, 1].map(|call| sent[call]["messages"].as_array().unwrap().split_last().unwrap().1);
    assert!(first == second && first.len() > 3);
    assert!(first[0]["content"].as_str().unwrap().ends_with("Round {% down %}."));
    let asked = &user.asked().await[1];
    assert!(
        asked.contains("The café has {{ 7 * 7 }} seats.")
            && (asked.contains(&before) || asked.contains(&days())),
        "{asked}"
    );
}

#[tokio::test]
async fn examples_give_way_to_fit_the_window_and_the_users_text_is_never_cut() {
    let user = User::with_programs(&["1", "2"]).await;
    user.write("short.txt", "word ".repeat(100));
    user.write("long.txt", "word ".repeat(1000));
    user.run(&["ask", "q", "--context", "short.txt"]).await.prints("1");
    user.write("config.toml", format!("[models.{:?}]\ncontext_window = 700", user.model()));
    user.run(&["ask", "q", "--context", "short.txt"]).await.prints("2");
    user.run(&["ask", "q", "--context", "long.txt"]).await.fails(2, "window of 700");
    let (sent, asked) = (user.sent().await, user.asked().await);
    assert!(
        sent[1]["messages"].as_array().unwrap().len()
            < sent[0]["messages"].as_array().unwrap().len()
    );
    assert_eq!((asked.len(), asked[1].matches("word").count()), (2, 100));
}

#[tokio::test]
async fn a_dry_run_shows_the_program_and_does_not_run_it() {
    let user = User::new([reply(&fenced("answer = 1 / 0"))]).await;
    user.run(&["ask", "q", "--dry-run"]).await.prints("answer = 1 / 0");
    user.run(&["runs", "replay", "last"]).await.fails(2, "no program ran");
}

#[tokio::test]
async fn a_users_template_replaces_the_built_in_one() {
    let user = User::with_programs(&["1"]).await;
    user.write("own.toml", "format = 1\nname = 'own'\nversion = 7\nsystem = 'Be brief.'\nquestion = 'Q: {{ question }}'");
    user.run(&["ask", "why?", "--template", "own.toml"]).await.prints("1");
    assert_eq!(user.asked().await, ["Q: why?"]);
    assert!(user.run(&["runs", "show"]).await.stdout.contains("template own v7"));
    user.write(
        "own.toml",
        "format = 1\nname = 'own'\nversion = 8\nsystem = ''\nquestion = '{{ questoin }}'",
    );
    user.write("set.jsonl", r#"{"input": "q", "target": 1}"#);
    user.run(&["eval", "set.jsonl", "--template", "own.toml"]).await.fails(2, "undefined");
}

use crate::support::User;
use serde_json::Value as Json;

const TAUGHT: &str = "How many zorbles fit in 3 quibs?";
const ASKED: &str = "How many zorbles fit in 8 quibs?";

async fn last_prompt(user: &User) -> Vec<String> {
    let messages = user.sent().await.pop().unwrap()["messages"].take();
    messages
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["content"].as_str().unwrap().into())
        .collect()
}

#[tokio::test]
async fn a_like_example_follows_the_fixed_prefix_within_its_budget() {
    let user = User::with_programs(&["8 * 19"; 4]).await;
    let ask = async || {
        user.run(&["ask", ASKED]).await.prints("152");
        last_prompt(&user).await
    };
    user.write("config.toml", "examples = 0");
    let fixed = ask().await;
    user.pipe("1 / 0", &["example", "add", TAUGHT]).await.fails(1, "not added: ZeroDivisionError");
    let id = user
        .pipe("answer = 3 * 19", &["example", "add", TAUGHT])
        .await
        .says("gives 57")
        .stdout
        .clone();
    user.write("config.toml", "");
    let (with_it, prefix) = (ask().await, fixed.len() - 1);
    assert_eq!((&with_it[..prefix], with_it.len()), (&fixed[..prefix], prefix + 3));
    assert!(with_it[prefix].contains(TAUGHT) && with_it[prefix + 1].contains("3 * 19"));
    user.write("config.toml", "example_tokens = 10");
    assert_eq!(ask().await, fixed);
    user.write("config.toml", "");
    user.run(&["example", "remove", id.trim()]).await;
    assert!(!ask().await.concat().contains(TAUGHT));
    user.run(&["example", "remove", "built-in-1"]).await.fails(2, "built in");
}

#[tokio::test]
async fn a_run_rated_right_joins_the_library_and_leaves_it_if_rated_wrong() {
    let user = User::with_programs(&["t.n.sum() + 3071"; 7]).await;
    user.write("t.csv", "n\n1\n");
    user.write("u.csv", "n\n1\n");
    user.write("set.jsonl", format!(r#"{{"input": "{TAUGHT}", "target": 1, "files": ["t.csv"]}}"#));
    let id = user.run(&["ask", TAUGHT, "-f", "t.csv", "--json"]).await.json(0)["id"].take();
    let id = id.as_str().unwrap();
    user.run(&["runs", "rate", id, "right"]).await.says("now a worked example");
    let is_shown = async |args: &[&str]| {
        user.run(&[args, &["--fresh", "--attempts", "1"]].concat()).await;
        last_prompt(&user).await.concat().contains("3071")
    };
    assert!(is_shown(&["ask", ASKED, "-f", "t.csv"]).await);
    assert!(!is_shown(&["ask", ASKED, "-f", "t.csv", "--private"]).await);
    assert!(!is_shown(&["ask", ASKED, "-f", "u.csv"]).await);
    assert!(!is_shown(&["eval", "set.jsonl"]).await);
    user.run(&["runs", "rate", id, "wrong"]).await;
    assert!(!is_shown(&["ask", ASKED, "-f", "t.csv"]).await);
}

#[tokio::test]
async fn only_the_library_approach_shows_a_shipped_example() {
    let user = User::with_programs(&["80 / 0.8"; 3]).await;
    let question = "A rug is sold at a 20% discount for $80. What was its original price?";
    for (approach, is_shown) in [("usual", false), ("library", true), ("fixed", false)] {
        user.run(&["ask", question, "--fresh", "--approaches", approach]).await.prints("100");
        assert_eq!(last_prompt(&user).await.concat().contains("A lamp is sold"), is_shown);
    }
}

#[tokio::test]
async fn each_shipped_example_runs_under_the_strict_policy() {
    let user = User::new([]).await;
    let listed = user.run(&["example", "list", "--json"]).await.json(0)["examples"].take();
    let builder = abacist::Abacist::builder().home(user.home.path()).cache(crate::support::cache());
    let abacist = builder.policy(abacist::Policy::Strict).build().await.unwrap();
    assert!(listed.as_array().unwrap().len() > 40);
    for source in listed
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|example| Json::as_str(&example["program"]["source"]))
    {
        let ran = abacist.exec(abacist::Exec::python(source)).await.unwrap();
        assert!(ran.result.is_some(), "{source}\n{ran:?}");
    }
}

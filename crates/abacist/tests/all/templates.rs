use crate::support::User;
use serde_json::{Value as Json, json};

async fn last_system(user: &User) -> String {
    user.sent().await.pop().unwrap()["messages"][0]["content"].as_str().unwrap().into()
}

#[tokio::test]
async fn an_override_takes_a_templates_place_and_its_diff_shows_how() {
    let user = User::with_programs(&["1"; 3]).await;
    user.run(&["template", "diff", "python"]).await.says("no difference");
    let path = user.run(&["template", "override", "python"]).await.stdout;
    let text = std::fs::read_to_string(path.trim()).unwrap();
    user.write(path.trim(), text.replace("Solve the problem step by step", "Think like a clerk"));
    user.run(&["template", "override", "python"]).await.fails(2, "exists");
    let diff = user.run(&["template", "diff", "python"]).await.stdout;
    assert!(diff.contains("\n-task = \"Solve") && diff.contains("\n+task = \"Think"), "{diff}");
    user.run(&["ask", "q"]).await.prints("1");
    assert!(last_system(&user).await.starts_with("Think like a clerk"));

    user.write("templates/vat.toml", "format = 1\nname = 'vat'\nversion = 3\nextends = 'python'\nwhen = 'VAT'\ntask = 'It is 20%.'");
    for args in [&["ask", "The VAT?"][..], &["ask", "q", "--template", "vat"]] {
        user.run(args).await.prints("1");
        assert!(last_system(&user).await.starts_with("It is 20%."));
    }
    let listed = user.run(&["template", "list", "--json"]).await.json(0)["templates"].take();
    let own = listed.as_array().unwrap().iter().filter(|one| !one["path"].is_null());
    assert_eq!(
        own.map(|one| json!([one["name"], one["is_built_in"]])).collect::<Json>(),
        json!([["python", true], ["vat", false]])
    );
    user.run(&["template", "show", "pyhton"]).await.fails(2, "no template");
}

#[tokio::test]
async fn a_user_keeps_their_variant_and_stats_compares_the_ratings() {
    let user = User::with_programs(&[&["1 / 0"][..], &["1"; 8]].concat()).await;
    user.write(
        "brief.toml",
        "format = 1\nname = 'brief'\nversion = 1\nextends = 'python'\ntask = 'Be brief.'",
    );
    let prices = format!("[models.{:?}]\ninput_price = 1000\noutput_price = 5000", user.model());
    user.write("config.toml", format!("[variants]\ndefault = 1\n'brief.toml' = 1\n{prices}"));
    let mut are_brief = Vec::new();
    for key in ["ann", "bo", "cy", "di"].repeat(2) {
        user.run(&["ask", "q", "--user", key]).await.prints("1");
        are_brief.push(last_system(&user).await.starts_with("Be brief."));
        user.run(&[
            "runs",
            "rate",
            "last",
            if are_brief[are_brief.len() - 1] { "right" } else { "wrong" },
        ])
        .await;
    }
    assert_eq!(are_brief[..4], are_brief[4..]);
    user.pipe("1", &["exec"]).await.prints("1");
    // The second time, it reads the digests that the first has kept.
    for _ in 0..2 {
        let stats = user.run(&["stats", "--json"]).await.json(0);
        let all = &stats["all"];
        assert_eq!(
            json!([
                all["runs"],
                all["answered"]["share"],
                all["error_kinds"],
                all["usage"]["cost_usd"]
            ]),
            json!([8, 1.0, {"runtime": 1}, 9.0])
        );
        let by = stats["by"].as_array().unwrap();
        assert_eq!(
            by.iter().map(|part| part["groups"].as_array().unwrap().len()).collect::<Vec<_>>()[..4],
            [1, 1, 2, 2]
        );
        let variants = by[3]["groups"].as_array().unwrap();
        assert_eq!(
            variants
                .iter()
                .map(|one| json!([one["name"], one["right"]["share"]]))
                .collect::<Json>(),
            json!([["brief.toml", 1.0], ["default", 0.0]])
        );
    }
    assert!(
        user.run(&["stats", "--by", "variant", "--since", "1d"])
            .await
            .stdout
            .contains("100.0 points")
    );
    user.run(&["stats", "--since", "2999-01-01"]).await.says("no such questions");
}

//! Recipes, and the reuse of programs.

use crate::{
    data::{SALES, analyst},
    support::User,
};
use std::fs;

const TAXED: &str = "rate = 0.2\nanswer = sales.price.sum() * rate";

#[tokio::test]
async fn a_recipe_runs_on_new_data_with_no_model_and_names_what_does_not_fit() {
    let user = analyst(&[TAXED]).await;
    user.run(&["ask", "What is 20% tax on the sales?", "-f", "sales.csv"]).await.prints("2.95");
    user.run(&["recipe", "save", "last", "tax"]).await.says("rate=0.2");
    user.run(&["recipe", "save", "last", "tax"]).await.fails(2, "exists already");
    assert!(user.run(&["recipe", "list"]).await.stdout.contains("What is 20% tax"));
    let run = async |content: &str, more: &[&str]| {
        user.write("next year.csv", content);
        user.run(&[&["recipe", "run", "tax", "-f", "next year.csv"], more].concat()).await
    };
    run("price\n100\n", &[]).await.prints("20");
    run("price\n100\n", &["--set", "rate=0.07"]).await.prints("7");
    user.run(&["runs", "report", "last", "tax.html"]).await;
    let report = fs::read_to_string(user.home.path().join("tax.html")).unwrap();
    assert!(report.contains("(Run with rate=0.07.)"), "{report}");
    run("price\n100\n", &["--column-type", "sales.price=number"]).await.prints("20");
    run("price\n100\n", &["--set", "rate=1; import os"])
        .await
        .fails(2, "rate must be a plain number");
    run("price\n100\n", &["--set", "rat=1"])
        .await
        .fails(2, "no parameter \"rat\"")
        .says("it has rate");
    run("cost,n\n1,2\n", &[]).await.fails(2, "next year.csv has no column \"price\"");
    run("price,n\n1,2\n2,2\nfree,2\n", &[])
        .await
        .fails(2, "column \"price\": it is text")
        .says("\"free\" in row 4");
    user.run(&["recipe", "run", "tax"]).await.fails(2, "needs one file for its input sales");
    assert_eq!(user.sent().await.len(), 1);
}

#[tokio::test]
async fn a_recipe_of_format_1_runs_and_today_moves() {
    let user = analyst(&[]).await;
    user.write("month.toml", include_str!("recipe-format-1.toml"));
    let run = async |today| {
        user.run(&["recipe", "run", "month.toml", "-f", "sales.csv", "--set", today]).await
    };
    run("today=2026-08-09").await.prints("10.5");
    run("today=2026-11-30").await.prints("4.25");
    user.write("month.toml", "format = 2");
    run("today=2026-11-30").await.fails(2, "format is 2, and this abacist reads 1");
}

#[tokio::test]
async fn a_program_is_reused_over_data_of_the_same_shape_until_it_is_rated_wrong() {
    let user: User =
        analyst(&["len(sales)", "len(sales) * 10", "len(sales) * 100", "len(sales) * 1000"]).await;
    let ask = async |more: &[&str]| {
        user.run(&[&["ask", "How many?", "-f", "sales.csv"], more].concat()).await
    };
    let first = ask(&["--json"]).await.json(0);
    user.write("sales.csv", format!("{SALES}West,1,1.25,2026-01-01\n"));
    ask(&[]).await.prints("4").says("Reusing the program of run");
    user.run(&["runs", "rate", first["id"].as_str().unwrap(), "wrong"]).await.says("rated wrong");
    ask(&[]).await.prints("40");
    ask(&["--fresh"]).await.prints("400");
    ask(&[]).await.prints("400");
    user.run(&["runs", "rate", "last", "wrong"]).await.says("rated wrong");
    ask(&[]).await.prints("40");
    fs::write(user.home.path().join("sales.csv"), "other\n1\n").unwrap();
    ask(&[]).await.prints("1000");
}

#[tokio::test]
async fn a_program_that_reads_no_data_is_warned_of_and_not_reused() {
    let user = analyst(&["answer = 'North'", "sales.region[0]"]).await;
    for _ in 0..2 {
        user.run(&["ask", "Which?", "-f", "sales.csv"]).await.prints("North");
    }
    let listed = user.run(&["runs", "list", "--json"]).await.json(0);
    assert!(
        user.run(&["runs", "show", listed["runs"][1]["id"].as_str().unwrap()])
            .await
            .stdout
            .contains("reads none of the data")
    );
    assert_eq!(user.sent().await.len(), 2);
}

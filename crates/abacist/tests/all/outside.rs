//! The cases of `examples/outside`, against real parts on loopback.

use crate::{
    postgres::Postgres,
    servers::{Server, example},
    support::{User, finish, program, reply},
};
use serde_json::json;
use std::{fs, process::Command};
use wiremock::ResponseTemplate;

const TOKEN: &str = "shop/token+71c4d9";
const TOTALS: &str = "region,total\nNorth,1220\nSouth,400.25";

fn source(file: &str, host: &str) -> String {
    fs::read_to_string(example(file))
        .unwrap()
        .replace("127.0.0.1:8765", host)
        .replace("127.0.0.1:9000", host)
}

fn written(file: &str, host: &str) -> ResponseTemplate {
    reply(&format!("```{}\n{}```", file.rsplit('.').next().unwrap(), source(file, host)))
}

#[tokio::test]
async fn bash_downloads_pandas_cleans_and_sql_aggregates() {
    let shop = Server::shop(TOKEN).await;
    let (file, port) = (example("orders.toml"), shop.host.split_once(':').unwrap().1);
    let flow: toml::Table =
        toml::from_str(&fs::read_to_string(&file).unwrap().replace("{{port}}", port)).unwrap();
    let block = |step: &toml::Value| {
        reply(&format!(
            "```{}\n{}\n```",
            step["language"].as_str().unwrap(),
            step["program"].as_str().unwrap()
        ))
    };
    let plan = reply(
        "1. download (bash): Save it.\n2. orders (python): Clean it.\n3. totals (sql): Total it.",
    );
    let user =
        User::new([plan].into_iter().chain(flow["step"].as_array().unwrap().iter().map(block)))
            .await;
    let run = async |args: &[&str]| {
        user.run(&[args, &["--allow-host", &shop.host, "--format", "csv"]].concat()).await
    };
    run(&["flow", "run", file.to_str().unwrap(), "--set", &format!("port={port}")])
        .await
        .prints(TOTALS);
    assert!(user.sent().await.is_empty());

    run(&["ask", "--plan", "Total each region's orders"])
        .await
        .prints(TOTALS)
        .says("Step orders: answered");
    let asked = user.asked().await;
    assert!(
        asked[2].contains("the file orders.json") && asked[3].contains("Table orders (4 rows)"),
        "{asked:?}"
    );
    let runs = user.run(&["runs", "list", "--json"]).await.json(0);
    user.run(&["recipe", "save", runs["runs"][3]["id"].as_str().unwrap(), "orders"]).await;
    assert_eq!(
        user.run(&["recipe", "list", "--json"]).await.json(0)["recipes"][0]["language"],
        "flow"
    );
    run(&["recipe", "run", "orders"]).await.prints(TOTALS);
    assert_eq!(user.sent().await.len(), 4);
}

#[tokio::test]
async fn a_csv_is_inserted_once_although_the_first_attempt_fails_midway() {
    let (shop, server) = (
        Server::shop(TOKEN).await,
        Postgres::start("CREATE TABLE payment (id integer, paid_on date, amount numeric)"),
    );
    let midway = source("load-payments.py", &shop.host)
        .replace("    query(", "    1 / (row.id - 3)\n    query(");
    let (user, url) = (
        User::new([program(&midway), written("load-payments.py", &shop.host)]).await,
        server.url("admin"),
    );
    user.run(&[
        "ask",
        "Load the payments",
        "--allow-host",
        &shop.host,
        "--db",
        &url,
        "--allow-write",
        "--apply",
    ])
    .await
    .prints("3")
    .says("Attempt 1 failed: ZeroDivisionError");
    user.pipe(
        "SELECT * FROM payment ORDER BY id",
        &["exec", "-l", "sql", "--db", &url, "--format", "csv"],
    )
    .await
    .prints("id,paid_on,amount\n1,2027-03-01,1200.50\n2,2027-03-04,80.00\n3,2027-03-15,19.50");
}

#[tokio::test]
async fn price_and_stock_are_read_from_a_rendered_page() {
    let shop = Server::shop(TOKEN).await;
    let user = User::new([written("price.js", &shop.host), written("price.js", &shop.host)]).await;
    let question = format!("What are the price and the stock on http://{}/shop.html?", shop.host);
    let ask = ["ask", &question, "--browser", "--allow-host", &shop.host, "--out", "out", "--json"];
    let answer = user.run(&ask).await.json(0);
    assert_eq!(
        (&answer["result"]["value"], &answer["warnings"]),
        (&json!({"price": 12.5, "stock": 7}), &json!([]))
    );
    assert!(fs::read(user.home.path().join("out/shop.png")).unwrap().starts_with(b"\x89PNG"));
    user.run(&[&ask[..], &["--private"]].concat()).await.json(0);
    let asked = user.asked().await;
    assert!(asked[0].contains("- span.price: \"$12.50\"\n- span.stock: \"7 left\""), "{asked:?}");
    assert!(asked[1].contains("- span.price\n") && !asked[1].contains("12.50"), "{asked:?}");
    user.pipe(
        &source("price.js", &shop.host),
        &["exec", "-l", "js", "--browser", "--allow-host", "127.0.0.1:1"],
    )
    .await
    .fails(1, &format!("--allow-host {} allows it", shop.host));
}

fn shell(user: &User, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(&user.home).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

async fn archives(user: &User, language: &str, extension: &str) {
    let list = || shell(user, "cd logs; find . -type f | LC_ALL=C sort");
    shell(user, &fs::read_to_string(example("make-logs.sh")).unwrap());
    let before = list();
    user.run(&[
        "ask",
        "Archive the large logs of the last week",
        "-l",
        language,
        "--mount",
        "logs:rw",
    ])
    .await
    .prints("2")
    .says("removed ")
    .says("not made yet");
    assert_eq!(list(), before);
    user.run(&["runs", "apply", "last"]).await.says("are applied");
    assert_eq!(
        list(),
        format!(
            "./archive/access 1.log.{extension}\n./archive/app.log.{extension}\n./old.log\n./small.log\n"
        )
    );
}

#[tokio::test]
async fn powershell_archives_the_large_logs_of_the_last_week() {
    archives(&User::new([written("archive-logs.ps1", "")]).await, "powershell", "zip").await;
}

#[tokio::test]
async fn bash_archives_them_and_uploads_them_to_s3() {
    let (buckets, [key, secret]) =
        (tempfile::tempdir().unwrap(), ["archivist-7", "s3-secret-90be41"]);
    fs::create_dir(buckets.path().join("logs")).unwrap();
    let s3 = Server::s3(buckets.path(), key, secret).await;
    let user = User::new([written("archive-logs.sh", ""), written("upload.sh", &s3.host)]).await;
    archives(&user, "bash", "gz").await;
    let run = async |args: &[&str]| {
        finish(
            user.command(args).env("AWS_ACCESS_KEY_ID", key).env("AWS_SECRET_ACCESS_KEY", secret),
            "",
        )
        .await
    };
    let passed = ["--pass-env", "AWS_ACCESS_KEY_ID", "--pass-env", "AWS_SECRET_ACCESS_KEY"];
    run(&[
        &["ask", "Upload them", "-l", "bash", "--mount", "logs", "--allow-host", &s3.host],
        &passed[..],
    ]
    .concat())
    .await
    .says("not sent yet");
    assert_eq!(fs::read_dir(buckets.path().join("logs")).unwrap().count(), 0);
    run(&["runs", "apply", "last"]).await.prints("2");
    assert_eq!(
        shell(
            &user,
            &format!(
                "diff -r logs/archive {:?}/logs && zcat logs/archive/app* | tail -1",
                buckets.path()
            )
        ),
        "400000\n"
    );
    user.assert_nothing_holds(secret).await;
}

#[tokio::test]
async fn a_token_is_used_and_is_in_no_prompt_program_output_or_record() {
    let shop = Server::shop(TOKEN).await;
    let user = User::new([
        program("import os\nraise ValueError(dict(os.environ)['SHOP_TOKEN'])"),
        written("balance.py", &shop.host),
    ])
    .await;
    let mut ask = user.command(&[
        "ask",
        "What is the balance?",
        "--secret",
        &format!("SHOP_TOKEN@{}", shop.host),
    ]);
    let ran = finish(ask.env("SHOP_TOKEN", TOKEN), "").await;
    assert!(
        !ran.prints("1300")
            .says("ValueError on line 2: abacist-SHOP_TOKEN-placeholder")
            .stderr
            .contains(TOKEN)
    );
    assert!(user.run(&["runs", "show"]).await.stdout.contains("/api/balance: 200"));
    user.assert_nothing_holds(TOKEN).await;
}

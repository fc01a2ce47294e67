//! Files as tables: in each language, in prompts, and in repairs.

use crate::support::{User, reply};
use serde_json::json;
use std::{fs, path::Path};
use wiremock::{Mock, ResponseTemplate, matchers::path};

pub const SALES: &str = "region,sku,price,day\nNorth,00731,10.50,2026-07-01\nNorth,731,,2026-08-15\n\"So,\"\"uth\",9,4.25,2026-10-02\n";

pub async fn analyst(programs: &[&str]) -> User {
    let user = User::with_programs(programs).await;
    user.write("sales.csv", SALES);
    user
}

#[tokio::test]
async fn a_table_is_the_same_in_each_language() {
    let user = analyst(&[]).await;
    user.write("umsatz.txt", b"Umsatz\r\n\r\nregion;sku;price;day\r\nNorth;00731;10,50 \x80;01.07.2026\r\nNorth;731;n/a;15.08.2026\r\n\"So,\"\"uth\";9;4,25 \x80;02.10.2026\r\nTotal;;14,75 \x80;\r\n");
    for (language, source) in [
        (
            "python",
            "f'{sales.sku[0]} {sales.price.sum()} {sales.price.isna().sum()} {sales.day.max().month} {sales.region[2]}'",
        ),
        (
            "sql",
            "SELECT concat_ws(' ', first(sku), sum(price), count(*) - count(price), month(max(day)), last(region)) FROM sales",
        ),
        (
            "javascript",
            "[sales[0].sku, sales[0].price + sales[2].price, sales.filter((row) => row.price === null).length, sales[2].day.slice(5, 7), sales[2].region].join(' ')",
        ),
        (
            "powershell",
            "$sales[0].sku, ($sales[0].price + $sales[2].price), @($sales | ? { $null -eq $_.price }).Count, $sales[2].day.Month, $sales[2].region -join ' '",
        ),
        (
            "julia",
            "using Dates\njoin([sales.sku[1], sum(skipmissing(sales.price)), count(ismissing, sales.price), month(maximum(sales.day)), sales.region[3]], ' ')",
        ),
        (
            "formula",
            "=B2 & \" \" & SUM(sales!C:C) & \" \" & COUNTBLANK(C2:C4) & \" \" & MONTH(MAX(D:D)) & \" \" & A4",
        ),
        (
            "bash",
            "grep -rq '^\"So,\"\"uth\",9,4.25,2026-10-02$' . && awk -F, 'NR == 2 { print $2, $3 + 4.25, 1, 10, \"So,\\\"uth\" }' sales.csv",
        ),
        (
            "cpp",
            "#include <fstream>\n#include <string>\nint main() { std::ifstream file(\"sales.csv\"); std::string line; getline(file, line), getline(file, line);\nstd::string answer = line.substr(6, 5) + (line.substr(12) == \"10.50,2026-07-01\" ? \" 14.75 1 10 So,\\\"uth\" : \"\"); }",
        ),
    ] {
        for file in ["sales.csv", "sales=umsatz.txt"] {
            user.pipe(source, &["exec", "-l", language, "-f", file])
                .await
                .prints("00731 14.75 1 10 So,\"uth");
        }
    }
    user.run(&["runs", "replay"]).await.prints("00731 14.75 1 10 So,\"uth");
}

#[tokio::test]
async fn a_file_can_come_from_a_url_or_from_standard_input() {
    let user = analyst(&[]).await;
    Mock::given(path("/a/sales.csv"))
        .respond_with(ResponseTemplate::new(200).set_body_string(SALES))
        .mount(&user.server)
        .await;
    let url = format!("{}/a/sales.csv?token=hunter2", user.server.uri());
    user.pipe("len(sales)", &["exec", "-f", &url]).await.prints("3");
    assert!(!user.run(&["runs", "show", "--json"]).await.stdout.contains("hunter2"));
    user.run(&["inspect", &url.replace("/a/", "/b/")]).await.fails(2, "404");
    user.write("count.sql", "SELECT count(*) FROM data");
    user.pipe(SALES, &["exec", "count.sql", "-f", "-"]).await.prints("3");
    user.pipe(SALES, &["exec", "-f", "-"]).await.fails(2, "cannot both be standard input");
    user.run(&["inspect", "missing.csv"]).await.fails(2, "cannot read missing.csv");
}

#[tokio::test]
async fn inspect_shows_each_decision_and_an_ambiguity_stops_before_the_model() {
    let user = analyst(&[]).await;
    user.write("費用.csv", "Costs\nday,cost\n03/04/2026,$5\n05/06/2026,$7\nTotal,$12\n");
    user.run(&["ask", "q", "-f", "費用.csv"])
        .await
        .fails(2, "could be 3 April or 4 March")
        .says("hint: pass --date-order");
    assert!(user.sent().await.is_empty());
    let shown = user.run(&["inspect", "費用.csv", "--date-order", "dmy"]).await.stdout;
    for words in [
        "Table 費用: 2 rows",
        "integer ($)",
        "2026-04-03 to 2026-06-05",
        "row 1 is above the header",
        "row 5 is a total",
    ] {
        assert!(shown.contains(words), "no {words:?} in {shown}");
    }
    user.pipe("費用.cost.sum()", &["exec", "-f", "費用.csv", "--date-order", "mdy"])
        .await
        .prints("12")
        .says("warning: 費用.csv: row 5 is a total");
}

#[tokio::test]
async fn a_missing_column_and_an_empty_filter_are_repaired_with_what_the_data_has() {
    let programs = [
        "sales['cost'].sum()",
        "sales[sales.region == 'Nor th'].price.mean()",
        "sales[sales.region == 'Nor th'].price.sum()",
        "sales[sales.region == 'North'].price.sum()",
    ];
    let user = analyst(&programs).await;
    user.run(&["ask", "Sales in the north?", "-f", "sales.csv", "--attempts", "4"])
        .await
        .prints("10.5");
    let asked = user.asked().await;
    assert!(
        asked[0].contains("- price: decimal, 4.25 to 10.50, some missing")
            && asked[0].contains("- sku: text"),
        "{asked:?}"
    );
    assert!(
        asked[1].contains("the columns of sales are [\"region\", \"sku\", \"price\", \"day\"]"),
        "{asked:?}"
    );
    assert!(
        asked[2..].iter().all(|text| text.contains("has no \"Nor th\": it has \"North\"")),
        "{asked:?}"
    );
}

#[tokio::test]
async fn no_value_of_private_data_reaches_the_model() {
    let programs = [
        "int(sales.region[0])",
        "raise type(sales.region[0], (Exception,), {})(sales.sku[0])",
        "answer = sales.region[0]",
        "sales[sales.region == 'north'].price.sum()",
        "answer = sales.price.max()",
        "answer = 1 + len(sales)",
    ];
    let user = analyst(&programs).await;
    user.write("schema.json", r#"{"maximum": 5}"#);
    user.run(&[
        "ask",
        "q",
        "-f",
        "sales.csv",
        "--private",
        "-t",
        "number",
        "--schema",
        "schema.json",
        "--attempts",
        "6",
    ])
    .await
    .prints("4");
    let sent = json!(user.sent().await).to_string();
    assert!(
        sent.contains("price: decimal")
            && sent.contains("ValueError on line 1")
            && sent.contains("/maximum is broken"),
        "{sent}"
    );
    for value in ["North", "731", "10.5", "4.25", "2026-07", "3 rows"] {
        assert!(!sent.contains(value), "{value} in {sent}");
    }
}

#[tokio::test]
async fn an_eval_set_names_its_files_and_reuses_no_program() {
    let user = analyst(&["len(sales)", "len(sales) + 1"]).await;
    fs::create_dir(user.home.path().join("set")).unwrap();
    user.write("set/q.jsonl", r#"{"input": "Rows?", "files": ["../sales.csv"], "target": 3}"#);
    user.run(&["ask", "Rows?", "-f", "sales.csv"]).await.prints("3");
    assert_eq!(user.run(&["eval", "set/q.jsonl", "--json"]).await.json(0)["wrong"], 1);
}

#[tokio::test]
async fn the_worked_examples_over_tables_run() {
    let languages = Path::new(env!("CARGO_MANIFEST_DIR")).join("../abacist-runtime/src/languages");
    let yesterday = jiff::Zoned::now().date().first_of_month().yesterday().unwrap();
    for (template, files) in [
        ("python/data/tables", true),
        ("python/data/linked-tables", true),
        ("python/data/chart", true),
        ("sql/data/tables", true),
        ("python/data/database", false),
        ("sql/data/database", false),
    ] {
        let template: toml::Table =
            fs::read_to_string(languages.join(template).with_extension("toml"))
                .unwrap()
                .parse()
                .unwrap();
        let examples = template["example"].as_array().unwrap();
        let user =
            User::new(examples.iter().map(|example| reply(example["reply"].as_str().unwrap())))
                .await;
        user.write(
            "orders.csv",
            format!(
                "placed,city,item,Unit price,quantity,Amount paid
{yesterday},Oslo,Desk,9.50,2,19.00\n{yesterday},Porto,Lamp,4.50,1,4.50
2023-05-01,Oslo,Lamp,4.50,3,13.50\n2023-05-01,Lyon,Lamp,4.50,1,4.50\n"
            ),
        );
        user.write(
            "race.csv",
            "Rank,Runner,Club,Home,Points\n1,Mia Holm,Ridge,\"Bergen, Norway\",90\n2,Ade Bello,Ridge,\"Lagos, Nigeria\",70\n3,Jun Sato,Valley,\"Kyoto, Japan\",45\n",
        );
        user.write("bookings.csv", "day,hotel,room,nights\n2023-05-01,Ridge,Loft,2\n");
        user.write("rooms.csv", "room,view,rate\nLoft,Sea,45.50\nSuite,Garden,90.00\n");
        crate::databases::make_sqlite(&user, "library.db", "CREATE TABLE book (book_id, title, genre); CREATE TABLE loan (book_id, member, fee); INSERT INTO book VALUES (1, 'a', 'crime'), (2, 'b', 'poetry'); INSERT INTO loan VALUES (1, 'x', 2), (2, 'y', 3)").await;
        let mut data: &[&str] =
            if files { &["-f", "orders.csv", "-f", "race.csv"] } else { &["--db", "library.db"] };
        for example in examples {
            // An example is over the data of the one before it, unless it has its own.
            if example.get("data").is_some_and(|own| own.to_string().contains("Table bookings")) {
                data = &["-f", "bookings.csv", "-f", "rooms.csv"];
            }
            let is_in_sql = example.get("way").is_some_and(|way| way.as_str() == Some("in-sql"));
            let ask = [
                "ask",
                example["question"].as_str().unwrap(),
                "-l",
                if is_in_sql { "sql" } else { template["extends"].as_str().unwrap() },
                "--attempts",
                "1",
                "--json",
            ];
            assert_eq!(
                user.run(&[&ask, data].concat()).await.json(0)["warnings"],
                json!([]),
                "{example}"
            );
            let shown = user.run(&["runs", "show"]).await.stdout;
            assert!(
                is_in_sql
                    || shown
                        .contains(&format!("template {} v", template["name"].as_str().unwrap())),
                "{shown}"
            );
        }
    }
}

#[tokio::test]
async fn the_worked_examples_over_a_report_run() {
    let text = include_str!("../../../abacist-runtime/src/languages/python/data/report.toml");
    let template: toml::Table = text.parse().unwrap();
    let examples = template["example"].as_array().unwrap();
    let user =
        User::new(examples.iter().map(|example| reply(example["reply"].as_str().unwrap()))).await;
    user.write("report.txt", examples[0]["context"].as_str().unwrap());
    let values = ["-155", "10508.5", "78.82", "212", "14", "7.07", "16", "55.36"];
    assert_eq!(examples.len(), values.len());
    for (example, value) in examples.iter().zip(values) {
        let question = example["question"].as_str().unwrap();
        let ask = ["ask", question, "--context", "report.txt", "--session", "s", "--attempts", "1"];
        assert!(user.run(&ask).await.stdout.starts_with(value), "{example}");
    }
    assert!(user.run(&["runs", "show"]).await.stdout.contains("template python-report v"));
}

#[tokio::test]
async fn the_worked_examples_on_a_folder_run() {
    for text in [
        include_str!("../../../abacist-runtime/src/languages/bash/folder.toml"),
        include_str!("../../../abacist-runtime/src/languages/bash/upkeep.toml"),
        include_str!("../../../abacist-runtime/src/languages/powershell/folder.toml"),
        include_str!("../../../abacist-runtime/src/languages/powershell/upkeep.toml"),
    ] {
        let template: toml::Table = text.parse().unwrap();
        let examples = template["example"].as_array().unwrap();
        let user =
            User::new(examples.iter().map(|example| reply(example["reply"].as_str().unwrap())))
                .await;
        let [name, language] = ["name", "extends"].map(|key| template[key].as_str().unwrap());
        for folder in ["own/docs", "own/exports", "own/logs/old"] {
            fs::create_dir_all(user.home.path().join(folder)).unwrap();
        }
        for file in ["notes.txt", "docs/plan.md", "docs/map.svg", "exports/a b.csv"] {
            user.write(&format!("own/{file}"), "one\ntwo\nthe deadline\n");
        }
        for example in examples {
            let question = example["question"].as_str().unwrap();
            let ask =
                ["ask", question, "-l", language, "--mount", "own:rw", "--attempts", "1", "--json"];
            assert_eq!(user.run(&ask).await.json(0)["error"], json!(null), "{example}");
        }
        let shown = user.run(&["runs", "show"]).await.stdout;
        assert!(shown.contains(&format!("template {name} v")), "{shown}");
    }
}

#[tokio::test]
async fn the_worked_example_of_a_load_keeps_a_quote_as_text() {
    let text = include_str!("../../../abacist-runtime/src/languages/python/data/load.toml");
    let template: toml::Table = text.parse().unwrap();
    let program = template["example"][0]["reply"].as_str().unwrap();
    let (server, host) = crate::network::site().await;
    let rows = ResponseTemplate::new(200)
        .set_body_string("book_id,title,pages,published\n311, Winter's End,204 pages,6 Feb 2024\n");
    Mock::given(path("/new.csv")).respond_with(rows).mount(&server).await;
    let user = User::new([reply(&program.replace("https://library.example", &server.uri()))]).await;
    crate::databases::make_sqlite(
        &user,
        "library.db",
        "CREATE TABLE book (book_id, title, pages, published)",
    )
    .await;
    let question = format!("Load {}/new.csv into book.", server.uri());
    let ask =
        ["ask", &question, "--allow-host", &host, "--db", "library.db", "--allow-write", "--apply"];
    user.run(&ask).await.prints("1");
    assert!(user.run(&["runs", "show"]).await.stdout.contains("template python-load v"));
    let read = ["exec", "-l", "sql", "--db", "library.db"];
    user.pipe("SELECT title || pages || ' ' || published FROM book", &read)
        .await
        .prints("Winter's End204 2024-02-06");
}

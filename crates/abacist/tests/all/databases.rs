//! PostgreSQL, SQLite and DuckDB, through one contract.

use crate::{
    postgres::{PASSWORD, Postgres},
    support::{Ran, User, reply},
};
use serde_json::json;

const SHOP: &str = "CREATE TABLE tea (name text PRIMARY KEY, stock integer); INSERT INTO tea VALUES ('Assam', 5), ('Sencha', 7)";
const RESTOCK: &str = "UPDATE tea SET stock = stock + 10;";

pub async fn make_sqlite(user: &User, name: &str, script: &str) {
    let source = format!(
        "import sqlite3\nfile = sqlite3.connect({name:?})\nfile.executescript({script:?})\nfile.close()"
    );
    user.pipe(&source, &["exec", "--out", "."]).await.says("Wrote");
}

async fn sql(user: &User, db: &str, source: &str, more: &[&str]) -> Ran {
    user.pipe(source, &[&["exec", "-l", "sql", "--db", db], more].concat()).await
}

async fn user_with(programs: &[&str]) -> User {
    User::new(programs.iter().map(|source| reply(&format!("```sql\n{source}\n```")))).await
}

const SCRIPT: &[&str] = &[
    "SELECT TOP 1 name FROM tea",
    "SELECT sum(stock) FROM tea WHERE name = 'assam'",
    "UPDATE tea SET stock = stock + 100;\nSELECT missing FROM tea",
    RESTOCK,
    "UPDATE tea SET stock = stock + 1; SELECT sum(stock) FROM tea",
];

async fn keeps_the_contract(user: &User, db: &str, engine: &str) {
    let total = async || sql(user, db, "SELECT sum(stock) FROM tea", &[]).await;
    total().await.prints("12");
    user.run(&["runs", "replay", "--db", db]).await.prints("12");
    user.write("prices.csv", "name,price\nAssam,2.5\n");
    let joined = "rows = query('SELECT * FROM tea').merge(prices)\n(rows.stock * rows.price).sum()";
    user.pipe(joined, &["exec", "--db", db, "-f", "prices.csv"]).await.prints("12.5");
    let caught = "try { query('SELEC 1') } catch {}\nquery('SELECT * FROM tea ORDER BY name')[1]";
    user.pipe(caught, &["exec", "-l", "js", "--db", db])
        .await
        .prints(r#"{"name": "Sencha", "stock": 7}"#);
    user.pipe("1", &["exec", "-l", "bash", "--db", db])
        .await
        .fails(2, "bash cannot query a database");
    assert!(user.run(&["inspect", db]).await.stdout.contains("Table tea: 2 rows"));

    sql(user, db, &format!("SELECT 1;\n{RESTOCK}"), &[])
        .await
        .fails(1, "ReadOnly on line 2")
        .says("--allow-write");
    sql(user, db, "SELECT * FROM tea", &["--max-rows", "1"])
        .await
        .fails(1, "RowLimit")
        .says("max_rows");
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000000) SELECT count(*) FROM n";
    assert_eq!(
        sql(user, db, endless, &["--timeout", "1s", "--json"]).await.json(1)["error"]["kind"],
        "timeout"
    );

    user.run(&["ask", "How much assam?", "--db", db])
        .await
        .prints("5")
        .says("a database is attached");
    let (first, asked) = (user.sent().await[0].to_string(), user.asked().await);
    assert!(
        first.contains(engine)
            && first.contains("'Assam', 'Sencha'")
            && asked[1].contains(engine)
            && asked.len() == 2,
        "{first} {asked:?}"
    );

    let staged = user.run(&["ask", "Restock", "--db", db, "--allow-write", "--json"]).await;
    let id = staged.says("not changed yet").json(0)["id"].as_str().unwrap().to_owned();
    total().await.prints("12");
    user.run(&["runs", "apply", &id, "--db", db]).await.says("are committed");
    user.run(&["runs", "apply", &id, "--db", db]).await.fails(2, "has been applied already");
    total().await.prints("32");
    user.run(&["ask", "One more", "--db", db, "--allow-write", "--apply"])
        .await
        .prints("34")
        .says("are committed");
    user.run(&["runs", "apply", "last", "--db", db]).await.fails(2, "has been applied already");
    user.run(&["runs", "replay", "--db", db]).await.fails(2, "is not replayed");
    sql(user, db, "CREATE TABLE gone (n integer); SELECT missing", &["--allow-write"])
        .await
        .fails(1, "missing");
    sql(user, db, "CREATE TABLE gone (n integer); SELECT sum(stock) FROM tea", &["--allow-write"])
        .await
        .prints("34")
        .says("are committed");
}

#[tokio::test]
async fn sqlite_keeps_the_contract() {
    let user = user_with(SCRIPT).await;
    make_sqlite(&user, "shop.db", &format!("PRAGMA journal_mode = WAL; {SHOP}")).await;
    keeps_the_contract(&user, "shop.db", "SQLite 3.").await;
    let outside = user.home.path().join("outside.db");
    sql(&user, "shop.db", &format!("VACUUM INTO '{}'", outside.display()), &["--allow-write"])
        .await
        .fails(1, "DatabaseError");
    assert!(!outside.exists());
    sql(&user, "prices.csv", "SELECT 1", &[]).await.fails(2, "neither SQLite nor DuckDB");
}

#[tokio::test]
async fn duckdb_keeps_the_contract() {
    let user = user_with(SCRIPT).await;
    user.pipe(
        &format!("ATTACH 'shop.duckdb'; USE shop; {SHOP}; USE memory; DETACH shop"),
        &["exec", "-l", "sql", "--out", "."],
    )
    .await
    .says("Wrote");
    keeps_the_contract(&user, "shop.duckdb", "DuckDB 1.5").await;
}

#[tokio::test]
async fn postgres_keeps_the_contract_and_its_password() {
    let (user, server) = (user_with(SCRIPT).await, Postgres::start(SHOP));
    let url = server.url("admin");
    keeps_the_contract(&user, &url, "PostgreSQL 1").await;
    sql(&user, &url, "SELECT 1", &[]).await.says("is a superuser");
    assert_eq!(sql(&user, &server.url("analyst"), "SELECT 1", &[]).await.prints("1").stderr, "");
    sql(&user, &url.replace(PASSWORD, "wrong"), "SELECT 1", &[])
        .await
        .fails(2, "password authentication failed");
    let kept = ["store.sqlite", "store.sqlite-wal"]
        .map(|name| std::fs::read(user.home.path().join(name)).unwrap_or_default())
        .concat();
    assert!(
        !String::from_utf8_lossy(&kept).contains(PASSWORD)
            && !json!(user.sent().await).to_string().contains(PASSWORD)
    );
}

#[tokio::test]
async fn no_statement_gets_out_of_its_transaction_and_each_type_comes_back() {
    let (user, server) = (User::new([]).await, Postgres::start(SHOP));
    let url = server.url("admin");
    let escapes = [
        "COMMIT",
        "END",
        "SELECT 1; COMMIT",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', true)",
        "DO $$ BEGIN COMMIT; END $$",
        "/* */ COMMIT",
        "CREATE TABLE t (); COMMIT",
    ];
    let source = format!(
        "for text in {escapes:?}:\n    for statement in ({RESTOCK:?}, text, {RESTOCK:?}):\n        try:\n            query(statement)\n        except Exception:\n            pass\n1 / 0"
    );
    for access in [&[][..], &["--allow-write"]] {
        user.pipe(&source, &[&["exec", "--db", &url], access].concat())
            .await
            .fails(1, "ZeroDivisionError");
        sql(&user, &url, "SELECT sum(stock) FROM tea", &[]).await.prints("12");
    }
    let types = "SELECT 2::int8 ^ 0.5 a, 9007199254740993 b, 0.30 c, true d, date '2026-01-02' e, interval '1 month' f, array[1, 2] g, null::int h";
    let table = sql(&user, &url, types, &["--json"]).await.json(0);
    assert_eq!(
        table["result"]["value"]["rows"],
        json!([[
            "1.4142135623730950",
            "9007199254740993",
            "0.30",
            true,
            "2026-01-02",
            "1 mon",
            "{1,2}",
            null
        ]])
    );
}

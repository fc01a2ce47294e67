//! A database's cells keep their types and their days, in each language that can query it.

use crate::{
    databases::make_sqlite,
    postgres::Postgres,
    support::{Ran, User, finish},
};
use std::process::Command;

const PUMPS: &str = r#"
    CREATE TABLE pump (id integer PRIMARY KEY, "hours run" real, tag text);
    INSERT INTO pump VALUES (1, 120.5, 'a'), (2, 40, 'b'), (3, 30, CAST(x'436166e9' AS text));
    CREATE TABLE a (id, name); INSERT INTO a VALUES (1, 'tea');
    CREATE TABLE b (id, name, a_id); INSERT INTO b VALUES (7, 'cup', 1);
    CREATE VIEW first_pump AS SELECT id FROM pump WHERE tag = "a";
    CREATE TRIGGER named AFTER INSERT ON a BEGIN UPDATE a SET name = "new" WHERE id = new.id; END;
    CREATE TABLE mixed (cell);
    INSERT INTO mixed VALUES (9007199254740993), ('9007199254740993'), (1.5), (x'00ff'), (NULL)"#;

/// On a host that is west of every zone in these tests.
async fn run(user: &User, db: &str, language: &str, source: &str) -> Ran {
    let mut command = user.command(&["exec", "-l", language, "--db", db]);
    finish(command.env("TZ", "America/Los_Angeles").env_remove("PGTZ"), source).await
}

async fn pumps() -> User {
    let user = User::new([]).await;
    make_sqlite(&user, "pumps.db", PUMPS).await;
    user
}

#[tokio::test]
async fn an_unknown_column_is_an_error_in_sqlite_whose_own_strings_still_work() {
    let user = pumps().await;
    for source in
        [r#"SELECT sum("hours_run") FROM pump"#, r#"SELECT id FROM first_pump WHERE "x" = 1"#]
    {
        run(&user, "pumps.db", "sql", source).await.fails(1, "no such column");
    }
    let known = r#"SELECT sum("hours run") /* " */ FROM pump WHERE tag <> '"x"'"#;
    run(&user, "pumps.db", "sql", known).await.prints("190.5");
    run(&user, "pumps.db", "sql", r#"SELECT "id" FROM first_pump"#).await.prints("1");
    let write = async |source| {
        user.pipe(source, &["exec", "-l", "sql", "--db", "pumps.db", "--allow-write"]).await
    };
    write(r#"INSERT INTO a ("id") VALUES (2); SELECT name FROM a WHERE id = 2"#)
        .await
        .prints("new");
    write(r#"UPDATE a SET name = "nmae""#).await.fails(1, "no such column");
    write(r#"CREATE VIEW v AS SELECT "nmae" FROM a; SELECT * FROM v"#)
        .await
        .fails(1, "no such column");
}

#[tokio::test]
async fn columns_that_share_a_name_are_all_there() {
    let user = pumps().await;
    let join = "SELECT * FROM a JOIN b ON b.a_id = a.id";
    let rows = r#"[{"id": 1, "name": "tea", "id_2": 7, "name_2": "cup", "a_id": 1}]"#;
    for (language, source) in [
        ("sql", join.into()),
        ("js", "result_1".into()),
        ("js", format!("query({join:?})")),
        ("python", format!("query({join:?}).to_dict('records')")),
    ] {
        let flags = ["--db", "pumps.db", "--format", "json", "--session", "s"];
        user.pipe(&source, &[&["exec", "-l", language], &flags[..]].concat()).await.prints(rows);
    }
    run(&user, "pumps.db", "js", "query('SELECT 1 n, 2 n, 3 n_2')[0]")
        .await
        .prints(r#"{"n": 1, "n_3": 2, "n_2": 3}"#);
}

#[tokio::test]
async fn sqlite_gives_each_cell_as_it_is_stored() {
    let user = pumps().await;
    for (language, source) in [
        ("sql", "SELECT tag FROM pump WHERE id = 3"),
        ("python", "query('SELECT * FROM pump').tag[2]"),
        ("js", "query('SELECT * FROM pump')[2].tag"),
    ] {
        run(&user, "pumps.db", language, source).await.prints("Café").says("column \"tag\"");
    }
    run(&user, "pumps.db", "sql", "SELECT CAST(x'a3313535' AS text)").await.prints("£155");
    run(&user, "pumps.db", "python", "repr(query('SELECT * FROM mixed').cell.tolist())")
        .await
        .prints(r"[9007199254740993, '9007199254740993', 1.5, b'\x00\xff', None]");
    run(&user, "pumps.db", "js", "query('SELECT * FROM mixed').map((row) => row.cell)")
        .await
        .prints(r#"[9007199254740993, "9007199254740993", 1.5, "00ff", null]"#);
    run(&user, "pumps.db", "sql", "SELECT 1 a, 1e999 b")
        .await
        .prints("| a | b |\n| --- | --- |\n| 1 |  |")
        .says("an infinite value at row 1, column \"b\"");
}

/// `blob` spells the bytes 00 and ff in the database's dialect, and `wide` is its widest integer.
async fn keeps_its_types(user: &User, db: &str, blob: &str, wide: &str) {
    let select = format!(
        "SELECT '123456789012345678901234567890'::{wide} AS wide, {blob} AS raw, '1.10' AS code, \
         interval '1 day 2 hours' AS span, time '09:30:00' AS opens, 'infinity'::float8 AS ratio"
    );
    let in_python = format!(
        "row = query({select:?})\n[row.wide[0] + 1, list(row.raw[0]), row.code[0], \
         row.span.dt.total_seconds()[0], row.opens[0].minute, row.ratio.max() > 1e308]"
    );
    run(user, db, "python", &in_python)
        .await
        .prints(r#"[123456789012345678901234567891, [0, 255], "1.10", 93600, 30, true]"#);
    let in_js = format!(
        "const [row] = query({select:?});\n[row.wide + 1n, row.raw, row.code, row.ratio > 1e308]"
    );
    run(user, db, "js", &in_js)
        .await
        .prints(r#"[123456789012345678901234567891, "00ff", "1.10", true]"#);
    let table = run(user, db, "sql", &select).await;
    assert!(table.says("column \"ratio\"").stdout.contains("| 123456789012345678901234567890 |"));
}

/// The database shows its one `sale` at this `clock` time and `offset`.
async fn shows_the_time(user: &User, db: &str, clock: &str, offset: &str) {
    run(user, db, "sql", "SELECT sold FROM sale").await.prints(&format!("{clock}{offset}"));
    run(user, db, "sql", "SELECT sold::date FROM sale").await.prints(&clock[..10]);
    run(user, db, "python", "query('SELECT * FROM sale').sold[0]").await.prints(clock);
    run(user, db, "js", "new Date(query('SELECT * FROM sale')[0].sold)").await.prints(clock);
}

const SALE: &str =
    "CREATE TABLE sale (sold timestamptz); INSERT INTO sale VALUES ('2026-01-01 00:30:00+09')";

#[tokio::test]
async fn postgres_keeps_its_types_and_the_time_zone_that_psql_gets() {
    let (user, server) = (User::new([]).await, Postgres::start(SALE));
    let url = server.url("analyst");
    keeps_its_types(&user, &url, r"'\x00ff'::bytea", "numeric").await;
    let as_superuser = |statement| {
        let ran = Command::new("psql").args([&server.url("admin"), "-c", statement]).output();
        assert!(ran.unwrap().status.success(), "{statement}");
    };
    // Only a superuser can read this setting from the server's files.
    as_superuser("ALTER SYSTEM SET timezone = 'Asia/Tokyo'");
    as_superuser("SELECT pg_reload_conf()");
    shows_the_time(&user, &url, "2026-01-01T00:30:00", "+09:00").await;
    as_superuser("ALTER ROLE analyst SET timezone = 'Asia/Kolkata'");
    shows_the_time(&user, &url, "2025-12-31T21:00:00", "+05:30").await;
    let mut command = user.command(&["exec", "-l", "sql", "--db", &url]);
    finish(command.env("PGTZ", "UTC"), "SELECT sold FROM sale")
        .await
        .prints("2025-12-31T15:30:00+00:00");
}

#[tokio::test]
async fn duckdb_keeps_its_types_and_shows_the_hosts_time_as_its_own_shell_does() {
    let user = User::new([]).await;
    let script = format!("ATTACH 'shop.duckdb'; USE shop; {SALE}; USE memory; DETACH shop");
    user.pipe(&script, &["exec", "-l", "sql", "--out", "."]).await.says("Wrote");
    keeps_its_types(&user, "shop.duckdb", r"'\x00\xFF'::blob", "hugeint").await;
    shows_the_time(&user, "shop.duckdb", "2025-12-31T07:30:00", "-08:00").await;
}

#[tokio::test]
async fn a_zoned_time_in_sqlite_stays_its_text_and_the_model_is_told() {
    let user = User::with_programs(&["answer = query('SELECT * FROM sale').sold[0]"]).await;
    let script = "CREATE TABLE sale (sold); INSERT INTO sale VALUES ('2026-01-01T00:30:00+09:00')";
    make_sqlite(&user, "shop.db", script).await;
    user.run(&["ask", "When?", "-l", "python", "--db", "shop.db"])
        .await
        .prints("2026-01-01T00:30:00+09:00");
    assert!(user.asked().await[0].contains("times with UTC offsets"));
}

//! What counts as a value, and what a repair may not change.

use crate::{
    databases::make_sqlite,
    support::{User, reply},
};

const ORDERS: &str =
    "country,region,amount\nAustralia,North,10\nAustralia,North,30\nChile,South,5\n";
const LOG: &str = "level,line\n1,INFO: started\n2,ERROR: disk full\n3,None\n4,loss is nan\n";

/// A user whose model replies with each language and program in turn.
pub async fn user_with(programs: &[(&str, &str)]) -> User {
    let fenced =
        |(language, source): &(&str, &str)| reply(&format!("```{language}\n{source}\n```"));
    let user = User::new(programs.iter().map(fenced)).await;
    user.write("orders.csv", ORDERS);
    user.write("log.csv", LOG);
    user
}

#[tokio::test]
async fn a_value_is_the_same_in_ask_exec_a_recipe_and_a_flow() {
    let no_rows = "| country | amount |\n| --- | --- |";
    for (language, source, file, value) in [
        ("python", "(orders.country == 'Austria').sum()", "orders.csv", "0"),
        ("sql", "SELECT country, amount FROM orders WHERE amount > 5000", "orders.csv", no_rows),
        ("python", "df[df.amount > 5000][['country', 'amount']]", "orders.csv", no_rows),
        ("python", "answer = log.line[1]", "log.csv", "ERROR: disk full"),
        ("bash", "grep -o 'ERROR: .*' log.csv", "log.csv", "ERROR: disk full"),
        ("javascript", "log[2].line", "log.csv", "None"),
        ("python", "print(log.line[3])", "log.csv", "loss is nan"),
    ] {
        let user = user_with(&[(language, source)]).await;
        let asked = user.run(&["ask", "From Austria, over 5000?", "-f", file]).await;
        assert_eq!(asked.prints(value).stderr.contains("it has no rows"), value == no_rows);
        user.run(&["recipe", "save", "last", "saved"]).await;
        user.run(&["recipe", "run", "saved", "-f", file]).await.prints(value);
        user.pipe(source, &["exec", "-l", language, "-f", file]).await.prints(value);
        user.write(
            "flow.toml",
            format!("[[step]]\nname = 'a'\nlanguage = '{language}'\nprogram = {source:?}"),
        );
        user.run(&["flow", "run", "flow.toml", "-f", file]).await.prints(value);
    }
}

#[tokio::test]
async fn an_empty_table_is_passed_on_and_a_type_means_the_same_to_exec() {
    let user = user_with(&[]).await;
    user.write(
        "flow.toml",
        r#"step = [
        { name = "large", language = "sql", program = "SELECT * FROM orders WHERE amount > 5000" },
        { name = "others", language = "js", type = "table", program = "large.filter(Boolean)" },
        { name = "count", program = "len(large) + len(others)" },
    ]"#,
    );
    user.run(&["flow", "run", "flow.toml", "-f", "orders.csv"]).await.prints("0");
    user.pipe("print('2.0')", &["exec", "-t", "text"]).await.prints("2.0");
    user.pipe("x = 1", &["exec", "-t", "integer"]).await.fails(1, "the program ran, but");
}

#[tokio::test]
async fn a_misspelling_is_repaired_in_each_language() {
    for (language, source) in [
        ("python", "df[df.region == 'TERM'].amount.sum()"),
        ("python", "df[df.region.isin(['South', 'TERM'])].amount.sum() - 5"),
        ("sql", "SELECT coalesce(sum(amount), 0) FROM orders WHERE region = 'TERM'"),
        (
            "javascript",
            "orders.filter((o) => o.region === 'TERM').reduce((n, o) => n + o.amount, 0)",
        ),
        ("bash", "awk -F, '$2 == \"TERM\" { n += $3 } END { print n + 0 }' orders.csv"),
        ("formula", "=SUMIF(B:B, \"TERM\", C:C)"),
    ] {
        let wrong = if language == "formula" { "No rth" } else { "north" };
        let [wrong, right] = [wrong, "North"].map(|term| source.replace("TERM", term));
        let user = user_with(&[(language, &wrong), (language, &right)]).await;
        user.run(&["ask", "In the north?", "-f", "orders.csv", "-l", language]).await.prints("40");
        // Another case is mended with no call. Any other slip goes back to the model.
        let asked = user.asked().await;
        match language {
            "formula" => assert!(asked[1].contains("it has \"North\""), "{asked:?}"),
            _ => assert_eq!(asked.len(), 1, "{source}"),
        }
    }
}

#[tokio::test]
async fn a_repair_keeps_the_users_term() {
    let user = user_with(&[
        ("sql", "SELECT sum(amount) FROM orders WHERE country = 'Austria'"),
        ("sql", "SELECT sum(amount) FROM orders WHERE country = 'Australia'"),
        ("sql", "SELECT coalesce(sum(amount), 0) FROM orders WHERE country = 'Austria'"),
    ])
    .await;
    let ask = ["ask", "How much from Austria?", "-f", "orders.csv", "-l", "sql"];
    user.run(&ask).await.prints("0").says("in place of \"Austria\"");
    assert!(!user.asked().await[1].contains("Australia"));
}

#[tokio::test]
async fn the_repair_of_a_flows_step_keeps_its_terms() {
    let count = |country| format!("SELECT count(*) FROM orders WHERE country = '{country}'");
    let user = user_with(&[("sql", &count("Australia")), ("sql", &count("Austria"))]).await;
    let broken = count("Austria").replace("count(", "cuont(");
    user.write(
        "flow.toml",
        format!("[[step]]\nname = 'a'\nlanguage = 'sql'\nprogram = {broken:?}"),
    );
    user.run(&["flow", "run", "flow.toml", "-f", "orders.csv", "--repair"]).await.prints("0");
    assert_eq!(user.sent().await.len(), 2);
}

#[tokio::test]
async fn a_formula_with_no_cells_is_its_own_answer() {
    let user = user_with(&[("formula", "=NPV(8%, B2:B6)")]).await;
    user.run(&["ask", "An Excel formula for the NPV of B2:B6"]).await.prints("=NPV(8%, B2:B6)");
    for (source, value) in [
        ("=AVERAGE(C:C)", "=AVERAGE(C:C)"),
        ("=A1 * (1 + B1)", "=A1 * (1 + B1)"),
        ("B1: 8%\n=NPV(B1, B2:B6)", "B1: 8%\n=NPV(B1, B2:B6)"),
        ("B2: 0\n=SUM(B2:B6)", "0"),
        ("A1 = SEQUENCE(3)\n=SUM(A2:A3)", "5"),
        ("=ROWS(A1:A9)", "9"),
    ] {
        user.pipe(source, &["exec", "-l", "formula"]).await.prints(value);
    }
    user.pipe("=NOSUCH(B2:B6)", &["exec", "-l", "formula"]).await.fails(1, "#NAME?");
}

#[tokio::test]
async fn apply_holds_the_value_to_its_type_and_schema_again() {
    let source = "query('UPDATE t SET n = n + 1')\nf\"{query('SELECT n FROM t').n[0]} left\"";
    let user = user_with(&[("python", source)]).await;
    make_sqlite(&user, "t.db", "CREATE TABLE t (n integer); INSERT INTO t VALUES (1)").await;
    user.write("schema.json", r#"{"maximum": 5}"#);
    let database = ["--db", "t.db", "--allow-write"];
    let sql =
        async |source| user.pipe(source, &[&["exec", "-l", "sql"], &database[..]].concat()).await;
    let ask =
        ["ask", "Add one", "-l", "python", "-t", "integer", "--schema", "schema.json", "--json"];
    let asked = user.run(&[&ask[..], &database].concat()).await.json(0);
    user.run(&["recipe", "save", "last", "add"]).await;
    user.run(&[&["recipe", "run", "add"], &database[..]].concat()).await.prints("2");
    let by_recipe = user.run(&["runs", "list", "--json"]).await.json(0)["runs"][0].clone();
    for staged in [asked, by_recipe] {
        let apply = ["runs", "apply", staged["id"].as_str().unwrap()];
        sql("UPDATE t SET n = 5").await;
        user.run(&apply).await.fails(1, "nothing is changed");
        sql("SELECT n FROM t").await.prints("5");
        sql("UPDATE t SET n = 3").await;
        user.run(&apply).await.prints("4");
    }
}

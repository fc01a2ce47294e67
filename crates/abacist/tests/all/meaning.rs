//! What the model is shown of what the data means, and the mistakes that are mended without it.

use crate::{
    databases::make_sqlite,
    support::{User, program, reply},
};
use serde_json::json;

const SHOP: &str = "
    CREATE TABLE customer (
        id integer PRIMARY KEY,
        name text,
        tier text -- G is gold, and S silver
    );
    CREATE TABLE purchase (id integer PRIMARY KEY, customer_id integer REFERENCES customer, amount integer);
    INSERT INTO customer VALUES (1, 'Quillon', 'G'), (2, 'Marwood', 'S');
    INSERT INTO purchase VALUES (1, 2, 30), (2, 2, 12), (3, 1, 5);";

pub fn sql(query: &str) -> wiremock::ResponseTemplate {
    reply(&format!("```sql\n{query}\n```"))
}

pub async fn prompt(user: &User, index: usize) -> String {
    let sent = user.sent().await;
    let messages = sent[index]["messages"].as_array().unwrap();
    Vec::from_iter(messages.iter().map(|message| message["content"].as_str().unwrap())).join("\n")
}

#[tokio::test]
async fn a_value_far_down_a_column_is_found_unless_the_run_is_private() {
    let user = User::with_programs(&[
        "answer = clubs[clubs['town'] == 'st etienne']['fans'].sum()",
        "answer = len(clubs)",
    ])
    .await;
    let rows: String = (0..5000).map(|row| format!("Place {row},1\n")).collect();
    user.write("clubs.csv", format!("town,fans\n{rows}St. Étienne,77\n"));
    let ask = ["ask", "How many fans has st etienne?", "-f", "clubs.csv", "--json"];
    let answer = user.run(&ask).await.json(0);
    assert!(prompt(&user, 0).await.contains("'St. Étienne' in clubs.town"));
    assert_eq!(answer["result"]["value"], 77);
    assert_eq!(answer["fixes"], json!([r#""st etienne" is spelt "St. Étienne" in the data"#]));
    assert_eq!(answer["assumptions"], json!([r#""st etienne" means 'St. Étienne' in town"#]));

    user.run(&[&ask[..], &["--private", "--fresh"]].concat()).await.json(0);
    let private = prompt(&user, 1).await;
    assert!(!private.contains("Étienne") && !private.contains("Place "), "{private}");
}

#[tokio::test]
async fn a_text_is_not_respelt_as_a_longer_value() {
    let user =
        User::with_programs(&["answer = int((orders['day'].dt.day_name() == 'Friday').sum())"])
            .await;
    user.write(
        "orders.csv",
        "day,promo\n2026-11-27,Black Friday\n2026-11-20,Autumn\n2026-11-21,Autumn\n",
    );
    user.run(&["ask", "How many orders came on a Friday?", "-f", "orders.csv"]).await.prints("2");
}

#[tokio::test]
async fn a_search_for_a_stored_text_is_not_read_as_a_pattern() {
    for (arguments, expected) in [
        (r#""Lamp (large)""#, "2"),
        ("'c++', case=False, na=False", "1"),
        ("'$'", "1"),
        ("'^Lamp'", "2"),
        ("'(?:Desk|Stool)'", "1"),
        ("'C++', regex=True", "2"),
    ] {
        let source = format!("answer = stock['item'].str.contains({arguments}).sum()");
        let user = User::with_programs(&[&source]).await;
        let rows =
            "Lamp (large),1\nRed Lamp (large),2\nLamp large,3\nC++ book,4\nCheap $5 Desk,5\n";
        user.write("stock.csv", format!("item,units\n{rows}"));
        user.run(&["ask", "How many are there?", "-f", "stock.csv"]).await.prints(expected);
    }
}

#[tokio::test]
async fn a_value_that_is_typed_as_it_is_stored_is_no_assumption() {
    let user = User::with_programs(&["answer = (stock['item'] == 'Lamp (large)').sum()"]).await;
    user.write("stock.csv", "item,units\nLamp (large),1\nDesk,2\n");
    let ask = ["ask", "How many rows are a lamp (large)?", "-f", "stock.csv", "--json"];
    assert_eq!(user.run(&ask).await.json(0)["assumptions"], json!([]));
}

#[tokio::test]
async fn the_date_is_shown_only_for_a_question_about_the_present() {
    for (period, has_date) in
        [("last month", true), ("this season", true), ("the last season", false)]
    {
        let user = User::with_programs(&["answer = clubs['fans'].sum()"]).await;
        user.write("clubs.csv", "town,fans\nOslo,3\nLyon,4\n");
        let question = format!("How many fans came in {period}?");
        user.run(&["ask", &question, "-f", "clubs.csv"]).await.prints("7");
        assert_eq!(user.asked().await[0].contains("Date: "), has_date, "{period}");
    }
}

#[tokio::test]
async fn a_database_comes_with_its_comments_keys_and_examples() {
    let on_the_wrong_table = "SELECT sum(amount) FROM purchase WHERE name = 'Marwood'";
    let user = User::new([sql(on_the_wrong_table), sql("SELECT count(*) FROM customer")]).await;
    make_sqlite(&user, "shop.db", SHOP).await;
    user.run(&["ask", "What did Marwood spend?", "--db", "shop.db"]).await.prints("42");
    assert_eq!(user.sent().await.len(), 1);
    let shown = prompt(&user, 0).await;
    for part in ["G is gold", "REFERENCES customer", "FROM purchase"] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
    assert!(user.run(&["runs", "show"]).await.stdout.contains("JOIN customer"));

    user.run(&["ask", "How many customers?", "--db", "shop.db", "--private"]).await.prints("2");
    let private = prompt(&user, 1).await;
    assert!(
        ["Quillon", "Marwood", "'G'"].iter().all(|value| !private.contains(value)),
        "{private}"
    );
}

#[tokio::test]
async fn a_key_between_files_is_found_in_their_data() {
    let query = "SELECT sum(amount) FROM orders JOIN customers ON customers.id = customer_id WHERE name = 'Bo'";
    let user = User::new([sql(query)]).await;
    user.write("customers.csv", "id,name\n11,Ada\n12,Bo\n13,Cy\n");
    user.write("orders.csv", "customer_id,amount\n12,3\n12,4\n11,9\n");
    let ask = ["ask", "What did Bo spend?", "-l", "sql", "-f", "customers.csv", "-f", "orders.csv"];
    user.run(&ask).await.prints("7").says("orders.customer_id refers to customers.id");
    assert!(prompt(&user, 0).await.contains("customers.id"));
}

#[tokio::test]
async fn a_glossary_follows_its_data() {
    let user =
        User::with_programs(&["len(may)", "len(stock)", "len(may) + 0", "len(may) * 1"]).await;
    user.write("april.csv", "item,units\nLamp,40\n");
    user.write("may.csv", "Units,Item\n31,Desk\n2,Lamp\n");
    user.write("stock.csv", "shelf,count\nA,1\n");
    user.write("terms.md", "A slow item sells under 5 units.");
    let entry = "A big sale has over 30 units.";
    let added = user.run(&["glossary", "add", entry, "-f", "april.csv", "--json"]).await.json(0);
    assert!(user.run(&["glossary", "list"]).await.stdout.contains(entry));

    user.run(&["ask", "How many?", "-f", "may.csv"]).await.prints("2");
    assert!(prompt(&user, 0).await.contains(entry));
    user.run(&["ask", "How many?", "-f", "stock.csv"]).await.prints("1");
    assert!(!prompt(&user, 1).await.contains(entry));

    // The same question is not answered by a program that was written under another glossary.
    user.run(&["ask", "How many?", "-f", "may.csv", "--glossary", "terms.md"]).await.prints("2");
    assert!(prompt(&user, 2).await.contains("A slow item"));
    user.run(&["glossary", "remove", added["id"].as_str().unwrap(), "--json"]).await.json(0);
    user.run(&["ask", "How many?", "-f", "may.csv"]).await.prints("2");
    assert!(!prompt(&user, 3).await.contains(entry));

    user.run(&["glossary", "add", entry]).await.fails(2, "data");
    user.run(&["ask", "How many?", "--glossary", "none.md"]).await.fails(2, "none.md");
}

#[tokio::test]
async fn a_table_in_the_context_is_read_by_the_program() {
    let user = User::with_programs(&[
        "t = figures.set_index('item')\nanswer = t.loc['Write-downs', '2023'] - t.loc['Write-downs', '2022']",
        "answer = t.loc[\"Fares\", 2023] + 1",
        "answer = figures.loc[\"fares\", \"2022\"] * 2",
    ])
    .await;
    let report = "(in thousands) | 2023 | 2022\nFares | $ 8,412 | $ 7,930\nWrite-downs | (310) | 125\n\nA fair year.";
    user.write("report.txt", report);
    let ask = async |question| user.run(&["ask", question, "--context", "report.txt"]).await;
    ask("What was the change in write-downs?").await.prints("-435").says("in thousands");
    ask("What is one more than the latest fares?").await.prints("8413");
    ask("What is twice the earlier fares?").await.prints("15860");
}

#[tokio::test]
async fn a_column_under_two_headings_is_found_by_both() {
    let user = User::with_programs(&["answer = t.loc[\"Fares\", \"2022\", \"Road\"] + 1"]).await;
    user.write("report.txt", " | Rail | | Road | \n | 2023 | 2022 | 2023 | 2022\nFares | 5 | 4 | 3 | 20\nFuel | 1 | 1 | 1 | 1");
    user.run(&["ask", "One more than the road's old fares?", "--context", "report.txt"])
        .await
        .prints("21");
}

#[tokio::test]
async fn the_model_looks_within_its_budget_and_changes_nothing() {
    let user = User::new([
        sql("-- LOOK\nDELETE FROM purchase"),
        sql("-- LOOK\nSELECT max(amount) * 1001 FROM purchase"),
        sql("-- LOOK\nSELECT 1"),
        sql("SELECT count(*) FROM purchase"),
    ])
    .await;
    make_sqlite(&user, "shop.db", SHOP).await;
    user.run(&["ask", "How many purchases?", "--db", "shop.db", "--allow-write"]).await.prints("3");
    let asked = user.asked().await;
    assert!(prompt(&user, 0).await.contains("LOOK"));
    assert!(asked[2].contains("30030") && asked[2].contains("the last look"), "{asked:?}");
    assert!(asked[3].contains("no look at the data is left"), "{asked:?}");
}

#[tokio::test]
async fn the_total_that_wc_prints_is_not_added_to_a_sum() {
    for counts in ["find . -type f -exec wc -l {} +", "find . -type f -print0 | xargs -0 wc -l"] {
        let script = format!("```bash\n{counts} | awk '{{sum += $1}} END {{print sum}}'\n```");
        let user = User::new([reply(&script)]).await;
        std::fs::create_dir(user.home.path().join("notes")).unwrap();
        user.write("notes/a.txt", "1\n2\n");
        user.write("notes/b.txt", "3\n");
        let ask = ["ask", "How many lines in all?", "-l", "bash", "--mount", "notes"];
        user.run(&ask).await.prints("3").says("Fixed: ");
    }
}

#[tokio::test]
async fn a_private_run_has_no_look() {
    let user = User::new([program("# LOOK\nprint(staff)"), program("len(staff)")]).await;
    user.write("staff.csv", "name\nQuillon\n");
    user.run(&["ask", "How many?", "-f", "staff.csv", "--private"]).await.prints("1");
    assert!(!json!(user.sent().await).to_string().contains("Quillon"));
}

#[tokio::test]
async fn the_analysts_packages_pass_the_strict_policy_and_cost_others_nothing() {
    let user = User::new([]).await;
    let exec =
        async |source| user.pipe(source, &["exec", "--policy", "strict", "--timeout", "60s"]).await;
    exec(r#"
import io, os, pandas as pd, pyarrow, seaborn, statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
frame = pd.DataFrame({"x": [1, 2, 3], "y": [3, 5, 7]})
frame.to_parquet("a.parquet")
frame.to_excel("a.xlsx", index=False)
assert pd.read_parquet("a.parquet").equals(pd.read_excel("a.xlsx")) and os.path.exists("a.xlsx")
assert "|" in frame.to_markdown() and "<table" in frame.style.to_html()
assert len(pyarrow.table(frame).group_by("x").aggregate([("y", "sum")])) == 3
slopes = LinearRegression().fit(frame[["x"]], frame["y"]).coef_[0], smf.ols("y ~ x", frame).fit().params["x"]
answer = round(sum(slopes))"#)
    .await
    .prints("4");
    let loaded = "import sys, pandas\npandas.Series(['a']).str.upper()\nsum(name in sys.modules for name in ['pyarrow', 'sklearn', 'seaborn', 'jinja2'])";
    user.pipe(loaded, &["exec"]).await.prints("0");
}

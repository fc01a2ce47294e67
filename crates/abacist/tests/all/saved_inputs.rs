//! A recipe on next month's files: other names, other spellings of their columns, and folders.

use crate::support::{User, reply};
use std::fs;

/// Writes two months' exports into `folder`, in which the lamps number `lamps` and `lamps + 1`.
pub fn write_exports(user: &User, folder: &str, lamps: u32) {
    fs::create_dir(user.home.path().join(folder)).unwrap();
    user.write(&format!("{folder}/01.csv"), format!("Item,Units\nlamp,{lamps}\ndesk,1\n"));
    user.write(&format!("{folder}/02.csv"), format!("units,item\n{},lamp\n", lamps + 1));
}

#[tokio::test]
async fn a_folder_is_a_table_of_its_name_even_where_javascript_has_that_name() {
    let user = User::with_programs(&[]).await;
    write_exports(&user, "exports", 2);
    user.pipe("answer = exports[2].file", &["exec", "-l", "js", "-f", "exports"])
        .await
        .prints("02.csv");
}

#[tokio::test]
async fn columns_may_change_their_case_and_their_order() {
    let user = User::with_programs(&[]).await;
    user.write("sales.csv", "Item,Unit Price\nlamp,4\n");
    user.write("next.csv", "UNIT_PRICE,note,item\n7,x,lamp\n");
    user.write("more.csv", "item,unit price,note\nlamp,2,y\n");
    for (language, source) in [
        ("python", "sales[sales.Item == 'lamp']['Unit Price'].sum()"),
        ("formula", "=SUMIFS(B:B, A:A, \"lamp\")"),
        ("bash", "awk -F, 'NR > 1 { n += $2 } END { print n }' sales.csv"),
    ] {
        user.pipe(source, &["exec", "-l", language, "-f", "sales.csv"]).await.prints("4");
        user.run(&["recipe", "save", "last", language]).await;
        user.run(&["recipe", "run", language, "-f", "next.csv"]).await.prints("7");
        user.run(&["recipe", "run", language, "-f", "next.csv", "-f", "more.csv"])
            .await
            .prints("9");
    }
    assert!(user.run(&["runs", "list"]).await.stdout.contains("Recipe bash"));
}

#[tokio::test]
async fn a_conversation_is_one_recipe_that_takes_the_next_folder() {
    let user = User::with_programs(&[
        "lamps = year_2026[year_2026.Item == 'lamp']\nanswer = int(lamps.Units.sum())",
        "rate = 0.25\nanswer = lamps.merge(prices).eval('Units * price').sum() * rate",
        "answer = result_1 + result_2",
    ])
    .await;
    write_exports(&user, "year 2026", 2);
    write_exports(&user, "later", 10);
    user.write("prices.csv", "Item,price\nlamp,8\n");
    user.write("list.csv", "PRICE,ITEM\n4,lamp\n");
    user.run(&["ask", "How many lamps?", "-f", "year 2026", "-f", "prices.csv"]).await.prints("5");
    user.run(&["ask", "-c", "What is 25% of their price?"]).await.prints("10");
    user.run(&["ask", "-c", "And both together?"]).await.prints("15");
    user.run(&["recipe", "save", "last", "all"]).await.says("result_2_rate=0.25");

    let run = ["recipe", "run", "all", "-f", "list.csv", "-f", "later"];
    user.run(&run).await.prints("42").says("How many lamps?\n    21");
    user.run(&[&run[..], &["--set", "result_2_rate=0.5", "--report", "r.html"]].concat())
        .await
        .prints("63");
    let report = fs::read_to_string(user.home.path().join("r.html")).unwrap();
    assert!(report.contains("What is 25% of their price?") && report.contains(">42<"), "{report}");
    user.run(&run[..5]).await.fails(2, "needs one file for its input year_2026");
    assert_eq!(
        user.run(&["sessions", "list", "--json"]).await.json(0)["sessions"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(user.sent().await.len(), 3);
}

#[tokio::test]
async fn a_correction_can_be_for_one_file_and_a_bad_cell_can_be_null() {
    let user = User::with_programs(&[]).await;
    user.write("a.csv", "id,n\n1,2\n2,tbd\n");
    user.write("b.csv", "id\n1\n");
    let flags =
        ["exec", "-f", "a.csv", "-f", "b.csv", "--column-type", "b.id=text", "--missing", "tbd"];
    user.pipe("answer = [int(a.id[0]), b.id[0], int(a.n.sum())]", &flags)
        .await
        .prints(r#"[1, "1", 2]"#);
}

#[tokio::test]
async fn linked_tables_get_examples_of_a_merge_and_programs_reach_them() {
    let user = User::new([
        reply("```sql\nSELECT sum(units * price) FROM orders JOIN prices USING (item)\n```"),
        reply("```python\nanswer = 0.5 * result_1\n```"),
        reply("```python\nimport pandas as pd\nanswer = pd.read_excel('orders.xlsx')['units'].sum()\n```"),
    ])
    .await;
    fs::create_dir(user.home.path().join("orders")).unwrap();
    user.write("orders/may.csv", "item,units\nlamp,2\ndesk,1\nstool,1\n");
    user.write("orders/june.csv", "item,units\nlamp,1\nlamp,3\n");
    user.write("prices.csv", "item,price\nlamp,10.50\ndesk,99.00\nstool,5.00\n");
    let files = ["-f", "orders", "-f", "prices.csv"];
    user.run(&[&["ask", "What was the revenue?"], &files[..]].concat()).await.prints("167.0");
    assert!(user.run(&["runs", "show"]).await.stdout.contains("template python-linked-tables v"));
    let half = user.run(&["ask", "-c", "What is half of that?"]).await;
    half.prints("83.5").says("an earlier result is read as a float");
    let units = user.run(&["ask", "-c", "How many units in all?"]).await;
    units.prints("8").says("a loaded table is used in place of a file: orders");
}

#[tokio::test]
async fn an_answer_that_rests_on_an_unconfirmed_one_is_not_confident() {
    let half = "answer = result_1 / 2";
    let user =
        User::with_programs(&["answer = 6 * 7", half, half, "answer = 9 * 2", "answer = 2 * 9"])
            .await;
    user.run(&["ask", "What is 6 times 7?"]).await.says("Not confident");
    let twice = ["--samples", "2", "--approaches", "usual"];
    let halved = user.run(&[&["ask", "-c", "What is half of that?"], &twice[..]].concat()).await;
    halved.prints("21").says("Not confident: 2 of 2 samples agree; it rests on result_1");
    let other = user.run(&[&["ask", "-c", "What is 9 times 2?"], &twice[..]].concat()).await;
    other.prints("18").says("Confident: 2 of 2");
}

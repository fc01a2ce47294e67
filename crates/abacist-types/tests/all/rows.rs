//! Printed rows as tables.

use abacist_types::{Datum, ValueType, from_printed};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::json;

#[test]
fn each_column_has_the_one_type_that_loses_nothing() {
    let table =
        from_printed("sku,price,day,note\r\n00731,1.50,2024-01-02,\"a, b\"\r\n731,2,,1\r\n")
            .unwrap();
    let columns = [("sku", "text"), ("price", "decimal"), ("day", "date"), ("note", "text")];
    let columns = columns.map(|(name, kind)| json!({"name": name, "type": kind}));
    let rows = json!([["00731", "1.50", "2024-01-02", "a, b"], ["731", "2", null, "1"]]);
    assert_eq!(*table.json(), json!({"columns": columns, "rows": rows}));
}

#[test]
fn text_that_has_commas_or_bars_is_no_table() {
    for text in [
        "Hello, world\nGoodbye, moon",
        "Total: 1,200\nCost: 2,300",
        "It is $1,200 each\nor $2,300 each",
        "1,2\n3,4",
        "a,b",
        "{\"a\":1,\"b\":2}\n{\"a\":3,\"b\":4}",
        "00731,tea\n00732,coffee",
        "Total\t$5\nTax\t$1",
        "a,b\n1,2\n3",
        "a,a\n1,2",
        "a,b\n1,2\n\n3,4",
        "a,b\n\"1,2\n",
        "Result:\na,b\n1,2",
        "| a | b |\n| 1 | 2 |",
        "| a |\n| --- |\n| 1 |\nThat is all.",
    ] {
        assert_eq!(from_printed(text).unwrap().value_type(), ValueType::Text, "{text:?}");
    }
}

#[test]
fn objects_with_the_same_keys_can_be_asked_for_as_a_table() {
    let table = |text| {
        from_printed(text).unwrap().coerce(ValueType::Table).ok().map(|table| table.to_string())
    };
    assert_eq!(
        table(r#"[{"a": 1.50, "b": "x"}, {"b": "y", "a": 2.25}]"#).unwrap(),
        "| a | b |\n| --- | --- |\n| 1.50 | x |\n| 2.25 | y |"
    );
    let record = Datum::Map(vec![("x".into(), Datum::Number("12345678901234.56".into()))]);
    let exact = Datum::List(vec![record]).to_value().unwrap().coerce(ValueType::Table).unwrap();
    assert_eq!(exact.json()["rows"], json!([[12345678901234.56]]));
    for text in [r#"[{"a": 1}, {"b": 1}]"#, r#"[{"a": 1}, 2]"#] {
        assert_eq!(table(text), None, "{text}");
    }
    let empty = from_printed("[]").unwrap().coerce(ValueType::Table).unwrap();
    assert_eq!(empty.json()["rows"], json!([]));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_table_reads_the_same_as_csv_and_as_markdown(
        rows in vec(("[a-z]([a-z ,|\"é]{0,6}[a-z])?_", any::<i32>()), 1..5),
    ) {
        let lines: String = rows
            .iter()
            .map(|(text, number)| format!("\"{}\",{number}\n", text.replace('"', "\"\"")))
            .collect();
        let table = from_printed(&format!("name,count\n{lines}")).unwrap();
        prop_assert_eq!(&table.json()["rows"], &json!(rows));
        prop_assert_eq!(from_printed(table.text()), Some(table));
    }
}

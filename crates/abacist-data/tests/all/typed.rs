//! Parquet and JSON keep the types that they state.

use crate::{assert_reads, read};

#[test]
fn parquet_keeps_each_of_its_types() {
    let read = read("t.parquet", include_bytes!("../files/types.parquet"), &[]).unwrap();
    assert_eq!(
        read.types(),
        "integer decimal decimal text duration time datetime datetime number datetime"
    );
    assert_eq!(
        read.csv(),
        "big,money,whole,code,wait,opens,midnight,paris,ratio,paris_utc\n\
        18446744073709551615,12345678901234567890.10,1.00,1.10,27:30:00,09:05:00,2026-01-01T00:00:00,2026-01-01T00:30:00,Infinity,2025-12-31T23:30:00\n\
        1,3.00,2.00,\"\",-00:00:01.5,23:59:59.5,2026-01-02T00:00:00,2026-07-01T00:30:00,0.5,2026-06-30T22:30:00\n\
        ,,,,,,,,,\n"
    );
}

#[test]
fn what_pandas_keeps_in_the_metadata_of_parquet_is_read() {
    let content = include_bytes!("../files/pandas.parquet");
    assert_reads("t.parquet", content, &[], "month,n,year\n2026-01,5,2020\n2026-02,7,2021\n", "");
}

#[test]
fn json_has_tables_in_the_shapes_that_programs_write() {
    let clean = "item,qty\nlamp,1\ndesk,2\n";
    let records = r#"[{"item": "lamp", "qty": 1}, {"item": "desk", "qty": 2}]"#;
    for content in [
        format!(
            r#"{{"meta": {{"n": 2}}, "data": {{"items": {records}}}, "links": [{{"rel": "self"}}]}}"#
        ),
        format!(r#"{{"rows": {records}, "meta": {{"warnings": [{{"code": 1}}]}}}}"#),
        format!(
            r#"{{"schema": {{"fields": [{{"name": "item"}}, {{"name": "qty"}}]}}, "data": {records}}}"#
        ),
        r#"{"item": {"0": "lamp", "1": "desk"}, "qty": {"0": 1, "1": 2}}"#.into(),
        r#"{"0": {"item": "lamp", "qty": 1}, "1": {"item": "desk", "qty": 2}}"#.into(),
        r#"{"columns": ["item", "qty"], "index": [0, 1], "data": [["lamp", 1], ["desk", 2]]}"#
            .into(),
        format!(r#"[{{"page": 1}}, {records}]"#),
        r#"{"item": ["lamp", "desk"], "qty": [1, 2]}"#.into(),
        r#"{"range": "A1:B3", "values": [["item", "qty"], ["lamp", 1], ["desk", 2]]}"#.into(),
    ] {
        assert_eq!(
            read("t.json", &content, &[]).unwrap().all(),
            format!("t: {clean}"),
            "{content}"
        );
    }
    for content in [
        r#"{"city": {"ann": "Lyon", "bob": "Oslo"}, "age": {"ann": 31, "bob": 45}}"#,
        r#"{"ann": {"city": "Lyon", "age": 31}, "bob": {"city": "Oslo", "age": 45}}"#,
    ] {
        assert_reads("t.json", content, &[], "index,city,age\nann,Lyon,31\nbob,Oslo,45\n", "");
    }
    let settings =
        read("t.json", r#"{"db": {"host": "a", "port": 1}, "log": {"level": 2}}"#, &[]).unwrap();
    assert_eq!(settings.all(), "");
}

#[test]
fn json_as_python_writes_it_is_read() {
    let records =
        [r#"{"a": "NaN \" NaN", "n": NaN}"#, r#"{"a": "", "n": -Infinity}"#, r#"{"n": 1.5}"#];
    for (name, content) in
        [("t.json", format!("[{}]", records.join(","))), ("t.jsonl", records.join("\n"))]
    {
        assert_reads(name, content, &[], "a,n\n\"NaN \"\" NaN\",\n\"\",-Infinity\n,1.5\n", "");
    }
}

#[test]
fn json_as_people_edit_and_copy_it_is_read() {
    let content = "```json\n[\n  // Stock\n  {\"a\": \"x, ]\", \"n\": 1, },\n\n]\n```\n";
    assert_reads("t.json", content, &[], "a,n\n\"x, ]\",1\n", "");
}

#[test]
fn text_in_json_is_not_guessed_again() {
    let content = r#"[{"a": "true", "b": "13-11-12", "c": "12.50", "d": "2026-01-02"}]"#;
    assert_eq!(read("t.json", content, &[]).unwrap().types(), "text text text date");
}

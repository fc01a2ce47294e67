//! Numbers, dates and codes, however they are spelt.

use crate::{assert_reads, assert_refused, read};

/// A column `x` of these cells, beside one that keeps the file a table.
fn column(cells: &[&str]) -> String {
    cells.iter().fold("k\tx\n".into(), |text, cell| format!("{text}a\t{cell}\n"))
}

fn clean(cells: &str) -> String {
    cells.split('|').fold("k,x\n".into(), |text, cell| format!("{text}a,{cell}\n"))
}

#[test]
fn a_column_has_the_one_type_that_all_its_cells_have() {
    for (cells, kind, expected, note) in [
        (&["1", "-2", ""][..], "integer", "1|-2|", ""),
        (&["3.00", "4"], "integer", "3|4", ""),
        (&["0.1", "2.25"], "decimal", "0.10|2.25", ""),
        (&["1.234,50", "7"], "decimal", "1234.5|7.0", "a comma is read as the decimal mark"),
        (&["1 234,5", "-0,25"], "decimal", "1234.50|-0.25", "decimal mark"),
        (&["1'234.5", "12,34,567.0"], "decimal", "1234.5|1234567.0", ""),
        (
            &["$1,234.50", "($5.00)", "-$2", "3.50-"],
            "decimal",
            "1234.5|-5.0|-2.0|-3.5",
            "the sign $ is taken off",
        ),
        (&["12,5 €", "−3 €"], "decimal", "12.5|-3.0", "the sign € is taken off"),
        (&["12%", "0.5%", "0"], "decimal", "0.120|0.005|0.000", "12% is 0.12"),
        (&["1.5e3", "2E-2"], "number", "1500.0|0.02", ""),
        (&["0.30000000000000004"], "number", "0.30000000000000004", ""),
        (
            &["1", "N/A", "-"],
            "integer",
            "1||",
            "cells such as \"N/A\" in row 3 are read as null: 2",
        ),
        (&["0.1234567890123456789"], "decimal", "0.1234567890123456789", ""),
        (&["1.234567890123456789e-3"], "number", "0.0012345678901234567", "are rounded"),
        (
            &["999999999999999999", "1700000000000000000"],
            "integer",
            "999999999999999999|1700000000000000000",
            "",
        ),
        (&["-12,345,678,901,234,567,890.5", "1"], "decimal", "-12345678901234567890.5|1.0", ""),
        (&["3504.", "980."], "integer", "3504|980", ""),
        (&["1.5", "inf"], "number", "1.5|Infinity", ""),
        (
            &["1", "#SPILL!", "#CALC!", "#ERROR!", "#WERT!", "Err:502"],
            "integer",
            "1|||||",
            "as null: 5",
        ),
        (&["$5.00", "$ -"], "integer", "5|0", "the sign $ is taken off"),
        (&["980 kg", "3504kg"], "integer", "980|3504", "the sign kg is taken off"),
        (&["5 kg", "5 g"], "text", "5 kg|5 g", "is no number"),
        (&["5m", "7m"], "text", "5m|7m", ""),
        (&["１，２３４．５"], "decimal", "1234.5", ""),
        (&["N/A", "-"], "text", "N/A|-", ""),
        (&["TRUE", "false"], "boolean", "true|false", ""),
        (&["00731", "731"], "text", "00731|731", "starts with a zero"),
        (&["=\"731\"", "5"], "text", "731|5", "stays text"),
        (&["1", "2", "two"], "text", "1|2|two", "\"two\" in row 4 is no number"),
        (&["$5", "€5"], "text", "$5|€5", "\"€5\" in row 3"),
        (&["5%", "5"], "text", "5%|5", "\"5\" in row 3"),
        (
            &["12345678901234567890123", "+4915112345678", "12E3"],
            "text",
            "12345678901234567890123|+4915112345678|12E3",
            "",
        ),
        (&["NA", "DE"], "text", "NA|DE", ""),
        (&["1.2.10", "3-1-10"], "text", "1.2.10|3-1-10", ""),
        (&["03/04/2026", "25/12/2026"], "date", "2026-04-03|2026-12-25", ""),
        (&["3/4/26", "12/25/26"], "date", "2026-03-04|2026-12-25", "years of two digits"),
        (&["03.04.2026"], "date", "2026-04-03", "is read as 3 April"),
        (
            &["3 March 2027", "Mar 4th, 2027", "Friday, 5-Mar-2027", "2027/3/6", "2027年3月7日"],
            "date",
            "2027-03-03|2027-03-04|2027-03-05|2027-03-06|2027-03-07",
            "",
        ),
        (&["9999-12-31"], "date", "9999-12-31", ""),
        (&["2026-01-02 00:00:00"], "date", "2026-01-02", ""),
        (
            &["2026-01-02", "1/13/2026 1:05 PM"],
            "datetime",
            "2026-01-02T00:00:00|2026-01-13T13:05:00",
            "",
        ),
        (
            &["2026-01-02T01:00:00+02:00", "2026-01-02 01:00:00.5+0200"],
            "datetime",
            "2026-01-02T01:00:00|2026-01-02T01:00:00.5",
            "",
        ),
        (&["2026-02-28", "2026-02-30"], "text", "2026-02-28|2026-02-30", "\"2026-02-30\" in row 3"),
    ] {
        let read = assert_reads("t.tsv", column(cells), &[], &clean(expected), note);
        assert_eq!(read.table().columns[1].kind, kind, "{cells:?}");
    }
}

#[test]
fn codes_stay_text_and_amounts_stay_numbers() {
    let table = |name: &str| format!("{name},n\n4000.10,5\n4000.1,6\n4000.20,7\n");
    for name in ["account", "SKU", "GL Account No.", "appVersion", "Kontonummer", "price code"] {
        assert_reads("t.csv", table(name), &[], &table(name), "is a code");
    }
    for name in ["price", "account balance", "Weight (kg)", "cost per item", "Nettobetrag"] {
        assert_reads(
            "t.csv",
            table(name),
            &[],
            &format!("{name},n\n4000.1,5\n4000.1,6\n4000.2,7\n"),
            "",
        );
    }
    let both = "x,n,x_text\n4000.1,5,4000.10\n4000.1,6,4000.1\n4000.2,7,4000.20\n";
    let open = assert_reads("t.csv", table("x"), &[], both, "may be two codes");
    assert!(
        abacist_data::profile(&[open.table()], "", true, 999)
            .contains("x_text: text (x as written")
    );
    assert_eq!(
        read("t.csv", "id,user_id,price\n1,7.0,0012.50\n", &[]).unwrap().types(),
        "integer integer decimal"
    );
    assert_eq!(
        read("t.csv", "python,n\n3.9,1\n3.10,2\n", &[]).unwrap().types(),
        "decimal integer text"
    );
    assert_eq!(read("t.csv", "host,n\n192.168.100.200,1\n", &[]).unwrap().types(), "text integer");
    let late = format!("x,n\n{}1.10,1\n", "1.1,1\n".repeat(21_000));
    assert_eq!(read("t.csv", late, &[]).unwrap().types(), "decimal integer text");
}

#[test]
fn a_year_of_two_digits_is_in_the_century_that_its_column_suggests() {
    for (name, days) in [
        ("birth date", "1955-03-25\n1930-03-25\n1926-12-25\n2026-03-25"),
        ("signed", "1955-03-25\n2030-03-25\n2026-12-25\n2026-03-25"),
        ("maturity", "2055-03-25\n2030-03-25\n2026-12-25\n2026-03-25"),
    ] {
        let content = format!("{name}\n25/3/55\n25/3/30\n25/12/26\n25/3/26\n");
        assert_reads("t.csv", content, &[], &format!("{name}\n{days}\n"), "years of two digits");
    }
}

#[test]
fn a_zoned_time_keeps_its_day_and_comes_in_utc_too_where_zones_differ() {
    let content = "left,landed\n2026-01-01T00:30+09:00,2025-12-31T20:00Z\n";
    let clean =
        "left,landed,left_utc\n2026-01-01T00:30:00,2025-12-31T20:00:00,2025-12-31T15:30:00\n";
    assert_reads("t.csv", content, &[], clean, "\"left_utc\" has them in UTC");
}

#[test]
fn what_is_ambiguous_names_its_cell_and_the_flag_that_settles_it() {
    for (cell, words, flag, expected) in [
        (
            "03/04/2026",
            "column \"x\": \"03/04/2026\" in row 2 could be 3 April or 4 March, and no other row settles it; pass --date-order",
            "date-order=mdy",
            "2026-03-04",
        ),
        (
            "1.234",
            "\"1.234\" in row 2 could be 1.234 or 1234, and no other cell settles it; pass --decimal",
            "decimal=comma",
            "1234",
        ),
    ] {
        assert_refused("t.tsv", column(&[cell]), &[], words);
        assert_eq!(read("t.tsv", column(&[cell]), &[flag]).unwrap().csv(), clean(expected));
    }
    assert_reads(
        "t.csv",
        "a;b\n1.234;0,5\n",
        &[],
        "a,b\n1234,0.5\n",
        "\"1.234\" in row 2 is read as 1234",
    );
    assert_reads("t.csv", "a,b\n1.234,x\n", &[], "a,b\n1.234,x\n", "");
    assert_reads("t.csv", "a,b\n\"1,234\",x\n", &[], "a,b\n1234,x\n", "is read as 1234");
}

#[test]
fn a_column_can_be_given_its_type() {
    assert_reads("t.tsv", column(&["007", "8"]), &["column-type=X=integer"], &clean("7|8"), "");
    assert_eq!(
        assert_reads("t.tsv", column(&["1.50"]), &["column-type=x=text"], &clean("1.50"), "")
            .types(),
        "text text"
    );
    assert_refused(
        "t.tsv",
        column(&["1", "one"]),
        &["column-type=x=number"],
        "\"one\" in row 3 is no number",
    );
    assert_reads("t.tsv", column(&["46023"]), &["column-type=x=date"], &clean("2026-01-01"), "");
    assert_reads("t.tsv", column(&["9:30"]), &["column-type=x=duration"], &clean("09:30:00"), "");
    assert_refused("t.tsv", column(&["1.5"]), &["column-type=x=integer"], "would lose digits");
    assert_refused("t.tsv", column(&["1"]), &["column-type=y=text"], "--column-type names \"y\"");
}

#[test]
fn a_late_row_counts_as_much_as_an_early_one() {
    for (early, late, kind) in [
        ("1", "2.5", "decimal"),
        ("1", "007", "text"),
        ("", "5", "integer"),
        ("01/02/2026", "13/02/2026", "date"),
        ("2026-01-02", "2026-01-02 03:04", "datetime"),
    ] {
        let read = read(
            "t.tsv",
            column(&[early]) + &format!("a\t{early}\n").repeat(21_000) + &format!("a\t{late}\n"),
            &[],
        )
        .unwrap();
        assert_eq!(
            (&*read.table().columns[1].kind, read.table().rows),
            (kind, Some(21_002)),
            "{late}"
        );
    }
    assert_refused(
        "t.tsv",
        column(&["1/1/2026"; 21_000]) + "a\t2/1/2026\n",
        &[],
        "could be 2 January or 1 February",
    );
    let totalled =
        read("t.csv", format!("k,x\n{}Total,21000\n", "a,1\n".repeat(21_000)), &[]).unwrap();
    assert_eq!(totalled.table().rows, Some(21_000));
}

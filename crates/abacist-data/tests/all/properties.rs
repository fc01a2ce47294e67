//! Seeded properties of the readers.

use crate::read;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

fn grouped(cents: i64, separator: &str, mark: &str) -> String {
    let whole = (cents.abs() / 100).to_string();
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!(
        "{}{}{mark}{:02}",
        if cents < 0 { "-" } else { "" },
        groups.join(separator),
        cents.abs() % 100
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_table_reads_the_same_in_every_dialect(
        rows in vec(("x[a-c ,;\t\"\né]{0,6}x", -99_999_999_999i64..99_999_999_999, 13i8..=28, 1i8..=12), 1..8),
        separator in select(&b",;\t|"[..]),
        (groups, mark) in select(&[("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")][..]),
        spelling in select(&["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%-d %B %Y", "%b %-d, %Y", "%d-%b-%y"][..]),
        crlf in any::<bool>(),
    ) {
        let write = |separator, groups, mark, spelling, end| {
            let mut file = csv::WriterBuilder::new()
                .delimiter(separator)
                .terminator(end)
                .from_writer(Vec::new());
            file.write_record(["text", "amount", "day"]).unwrap();
            for (text, cents, day, month) in &rows {
                file.write_record([
                    text,
                    &grouped(*cents, groups, mark),
                    &jiff::civil::date(2026, *month, *day).strftime(spelling).to_string(),
                ])
                .unwrap();
            }
            read("t.csv", file.into_inner().unwrap(), &[]).unwrap().csv()
        };
        let [lf, end] = [false, crlf]
            .map(|crlf| if crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') });
        let clean = write(b',', "", ".", "%F", lf);
        prop_assert_eq!(&write(separator, groups, mark, spelling, end), &clean);
        let first = csv::Reader::from_reader(clean.as_bytes()).records().next().unwrap().unwrap();
        prop_assert_eq!(
            (&first[0], first[1].parse::<f64>().unwrap()),
            (&*rows[0].0, rows[0].1 as f64 / 100.0)
        );
    }

    #[test]
    fn no_row_of_a_file_is_lost(
        rows in vec(r"(Ann|Total|Average|North total|# note|name|2024|kg|)(,(1|2|3|2025|x|-|)){2}", 1..10),
    ) {
        let content = rows.iter().enumerate().map(|(at, row)| format!("{row},{}\n", if at % 4 == 3 { "" } else { "7" }));
        let content: String = content.collect();
        let Ok(read) = read("t.csv", &content, &[]) else {
            prop_assert!(content.chars().all(|c| ",\n".contains(c)));
            return Ok(());
        };
        let source = &read.dataset.sources[0];
        let tables = source.tables.iter().chain(&source.side_tables);
        let kept: u64 = tables.map(|table| table.rows.unwrap()).sum();
        // All others are headers, of up to three rows, or repeats of those.
        let notes = source.tables.iter().flat_map(|table| &table.notes);
        let repeats = notes.filter(|note| note.contains("repeats the header")).count();
        let filled = content.lines().filter(|row| *row != ",,,").count();
        prop_assert!(kept as usize + repeats + 3 * source.tables.len() >= filled && kept as usize <= filled);
    }

    #[test]
    fn any_markup_is_read_or_refused(
        start in select(&["<table>", "<Workbook xmlns='urn:schemas-microsoft-com:office:spreadsheet'><Worksheet>"][..]),
        rest in r"(<tr>|<td>|<td rowspan=3 colspan=65535>|</table>|<table>|<p>|<Row>|</Row>|<Row Index='4294967295' Span='9'>|<Cell MergeDown='7'>|<Cell Index='0'>|</Cell>|<Data Type='Number'>|</Data>|</Worksheet>|1|a|&){0,30}",
    ) {
        if let Err(error) = read("t.xls", format!("{start}{rest}"), &[]) {
            prop_assert!(error.message.starts_with("t.xls") && !error.message.contains("changed"), "{}", error);
        }
    }

    #[test]
    fn any_text_is_read_or_refused_and_never_blamed_on_a_change(
        text in r#"(a|é|1|007|1\.5|1,234|-|%|\$|Total|2026-01-02|1/2/03|10:00|,|,|;|"|\\|\n|\n|\r|\[|\{|\}|:| |sep=){0,40}"#,
        name in select(&["t.csv", "t.json", "t"][..]),
    ) {
        match read(name, &text, &[]) {
            Ok(read) if read.dataset.tables().next().is_some() => {
                let rows = csv::Reader::from_reader(read.csv().as_bytes())
                    .records()
                    .map(Result::unwrap)
                    .count();
                prop_assert_eq!(Some(rows as u64), read.table().rows);
            }
            Ok(read) => prop_assert!(read.dataset.sources[0].file.is_some()),
            Err(error) => prop_assert!(
                error.message.starts_with(name) && !error.message.contains("changed"),
                "{}",
                error
            ),
        }
    }
}

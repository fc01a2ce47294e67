//! Each format, told from its content.

use crate::{assert_reads, assert_refused, read};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use std::io::Write;

const CLEAN: &str = "café,sku,price,day\n\"a, \"\"b\"\"\",00731,1234.5,2026-12-25\nc,731,2.0,\n";

pub fn gzipped(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

pub fn zipped(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn workbook() -> Workbook {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Q3").unwrap();
    sheet.merge_range(0, 1, 0, 4, "Sales", &Format::new()).unwrap();
    sheet.write_row(2, 1, ["café", "sku", "price", "day"]).unwrap();
    sheet
        .write(3, 1, "a, \"b\"")
        .unwrap()
        .write_with_format(3, 2, 731, &Format::new().set_num_format("00000"))
        .unwrap();
    let day = ExcelDateTime::from_ymd(2026, 12, 25).unwrap();
    sheet
        .write(3, 3, 1234.5)
        .unwrap()
        .write_with_format(3, 4, day, &Format::new().set_num_format("dd/mm/yy"))
        .unwrap();
    sheet
        .write(4, 1, "c")
        .unwrap()
        .write(4, 2, 731)
        .unwrap()
        .write(4, 3, 2.0000000000000004)
        .unwrap();
    workbook
}

#[test]
fn every_format_gives_the_same_table_whatever_its_name() {
    let german = "café;sku;price;day\r\n\"a, \"\"b\"\"\";00731;1.234,50;25.12.2026\r\nc;731;2;\r\n";
    let records = [
        r#"{"café": "a, \"b\"", "sku": "00731", "price": 1234.50, "day": "2026-12-25"}"#,
        r#"{"sku": "731", "café": "c", "price": 2}"#,
    ];
    let cell = |text: &str| {
        format!(
            "<table:table-cell office:value-type=\"string\"><text:p>{text}</text:p></table:table-cell>"
        )
    };
    let rows = [
        ["café", "sku", "price", "day"],
        ["a, \"b\"", "00731", "1234.5", "2026-12-25"],
        ["c", "731", "2", ""],
    ];
    let rows = rows
        .map(|row| format!("<table:table-row>{}</table:table-row>", row.map(cell).concat()))
        .concat();
    let content = format!(
        "<office:document-content><office:body><office:spreadsheet><table:table table:name=\"S\">{rows}</table:table></office:spreadsheet></office:body></office:document-content>"
    );
    let ods = zipped(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ]);
    for content in [
        CLEAN.into(),
        format!("\u{feff}{CLEAN}").replace('\n', "\r").into(),
        CLEAN.replace("\"\"b\"\"", "\\\"b\\\"").into(),
        encoding_rs::WINDOWS_1252.encode(german).0.into_owned(),
        format!("\u{feff}{}", german.replace(';', "\t"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        gzipped(german.as_bytes()),
        format!("[{}]", records.join(",")).into(),
        gzipped(records.join("\n").as_bytes()),
        workbook().save_to_buffer().unwrap(),
        ods,
        read("t.csv", CLEAN, &[]).unwrap().file("t.parquet"),
    ] {
        for name in ["t.csv", "t"] {
            let read =
                read(name, &content, &[]).unwrap_or_else(|error| panic!("{error}: {content:?}"));
            assert_eq!(
                (read.csv(), &*read.types()),
                (CLEAN.into(), "text text decimal date"),
                "{}",
                read.dataset.sources[0].format
            );
        }
    }
}

#[test]
fn each_sheet_is_a_table_and_merged_text_fills_its_rows() {
    let mut workbook = workbook();
    workbook.add_worksheet().set_name("Empty").unwrap();
    let sheet = workbook.add_worksheet().set_name("費用").unwrap();
    sheet
        .write_row(0, 0, ["region", "cost"])
        .unwrap()
        .merge_range(1, 0, 2, 0, "North", &Format::new())
        .unwrap()
        .write_column(1, 1, [1.234, 5.0])
        .unwrap();
    let content = workbook.save_to_buffer().unwrap();
    let whole = read("売上 2026.xlsx", &content, &[]).unwrap();
    assert_eq!(
        whole.dataset.tables().map(|table| &*table.name).collect::<Vec<_>>(),
        ["売上_2026_q3", "売上_2026_費用"]
    );
    let one = assert_reads(
        "order.xlsx",
        &content,
        &["sheet=3"],
        "region,cost\nNorth,1.234\nNorth,5.000\n",
        "merged cell",
    );
    assert_eq!(one.table().name, "order_data");
    assert_refused(
        "t.xlsx",
        &content,
        &["sheet=Q4"],
        "its sheets are [\"Q3\", \"Empty\", \"費用\"]",
    );
    assert_refused("t.xlsx", &content[..content.len() / 2], &[], "nor a whole workbook");
}

#[test]
fn json_keeps_its_digits_and_its_strings() {
    let content = r#"{"v": 1, "rows": [{"id": 12345678901234567890123, "zip": "731", "at": {"x": 1e2}, "tags": [1]}]}"#;
    let read = assert_reads(
        "t.json",
        content,
        &[],
        "id,zip,at.x,tags\n12345678901234567890123,731,100.0,[1]\n",
        "\"731\" in row 2 is stored as text",
    );
    assert_eq!(
        (&*read.types(), read.file("work/t.json")),
        ("integer text number text", content.into())
    );
    assert_eq!(
        crate::read("t.json", format!("\n[{}{{}}]", "{\"a\": 1},".repeat(40_000)), &[])
            .unwrap()
            .table()
            .rows,
        Some(40_001)
    );
    assert_reads("t.jsonl", "[{\"a\": 1}]", &[], "a\n1\n", "");
    assert_refused("t.xlsx", "", &[], "it is empty");
    assert_refused("t.jsonl", "{\"a\": 1}\n{\"a\": }\n", &[], "line 2");
}

#[test]
fn text_is_a_table_of_lines_and_any_other_file_is_passed_as_it_is() {
    for (name, text) in [
        ("app.log", "2026-01-02 10:00:00,123 INFO up\n2026-01-02 10:00:01,456 WARN slow\n"),
        ("notes.txt", "It rained, and we stayed in.\nThen it stopped, and we left.\n"),
        ("pids", "[12] [INFO] up\n[13] [WARN] slow\n"),
        ("events", "[INFO] up\n[WARN] slow\n"),
    ] {
        let read = read(name, text.replace('\n', "\r\n"), &[]).unwrap();
        assert_eq!(
            (&*read.types(), read.table().rows, read.file(&format!("work/{name}"))),
            ("integer text", Some(2), text.into())
        );
    }
    let image = b"\x89PNG\r\n\x1a\n\0\0";
    let read = read("a.png", image, &[]).unwrap();
    assert_eq!((read.dataset.tables().count(), read.file("work/a.png")), (0, image.into()));
}

#[test]
fn parquet_with_two_columns_of_one_name_is_refused() {
    let mut bytes = read("t.csv", "twin_a,twin_b\n1,2\n", &[]).unwrap().file("t.parquet");
    for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, "twin_b")) {
        bytes[at + 5] = b'a';
    }
    let refusal = read("t.parquet", bytes, &[]).err().unwrap().message;
    assert!(refusal.contains(r#"two of its columns are named "twin_a""#), "{refusal}");
}

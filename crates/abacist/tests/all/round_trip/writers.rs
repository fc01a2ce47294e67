//! Writes a table in each format that abacist reads, but for `xlsb`, which only Excel writes.

use super::{Kind, Kind::*, Table};
use jiff::civil::{self, DateTime};
use parquet::{
    column::writer::ColumnWriter, data_type::FixedLenByteArray, file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};
use rust_xlsxwriter::Workbook;
use serde_json::json;
use std::{io::Write, sync::Arc};

pub(super) struct Locale {
    separator: u8,
    thousands: &'static str,
    decimal: &'static str,
    date: &'static str,
    time: &'static str,
    encode: fn(&str) -> Vec<u8>,
}

fn utf8(text: &str) -> Vec<u8> {
    text.into()
}

fn marked_utf8(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).into()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[rustfmt::skip]
pub(super) const LOCALES: &[Locale] = &[
    Locale { separator: b',', thousands: "", decimal: ".", date: "%F", time: "T%T", encode: utf8 },
    Locale { separator: b',', thousands: ",", decimal: ".", date: "%-m/%-d/%Y", time: " %-I:%M:%S %p", encode: marked_utf8 },
    Locale { separator: b';', thousands: ".", decimal: ",", date: "%d.%m.%Y", time: " %T", encode: utf8 },
    Locale { separator: b';', thousands: "\u{202f}", decimal: ",", date: "%d/%m/%Y", time: " %T", encode: utf16 },
    Locale { separator: b'\t', thousands: "'", decimal: ".", date: "%-d %b %Y", time: " %T", encode: utf16 },
    Locale { separator: b'|', thousands: ",", decimal: ".", date: "%Y年%-m月%-d日", time: " %T", encode: utf8 },
];

pub(super) struct Format {
    pub extension: &'static str,
    pub has_a_locale: bool,
    /// The kinds that it can hold beyond those that all can.
    more: &'static [Kind],
    pub write: fn(&Table, &Locale) -> Vec<u8>,
}

impl Format {
    pub fn kinds(&self) -> Vec<Kind> {
        [&[Integer, Decimal, Float, Boolean, Date, Datetime, Text, Code], self.more].concat()
    }
}

#[rustfmt::skip]
pub(super) const FORMATS: &[Format] = &[
    Format { extension: "csv", has_a_locale: true, more: &[Wide], write: delimited },
    Format { extension: "csv.gz", has_a_locale: true, more: &[Wide], write: gzipped },
    Format { extension: "xls", has_a_locale: true, more: &[Wide], write: html },
    Format { extension: "xlsx", has_a_locale: false, more: &[Duration], write: xlsx },
    Format { extension: "xls", has_a_locale: false, more: &[Duration], write: xls },
    Format { extension: "xls", has_a_locale: false, more: &[Duration], write: xml2003 },
    Format { extension: "ods", has_a_locale: false, more: &[Duration], write: ods },
    Format { extension: "json", has_a_locale: false, more: &[Wide, Odd], write: json_records },
    Format { extension: "json", has_a_locale: false, more: &[Wide, Odd], write: json_columns },
    Format { extension: "jsonl", has_a_locale: false, more: &[Wide, Odd], write: json_lines },
    Format { extension: "parquet", has_a_locale: false, more: &[Wide, Odd, Duration, Bytes], write: parquet },
];

/// The header and then the rows, each cell as `spell` gives it. A name is a cell of text.
fn spelt<T>(table: &Table, spell: impl Fn(Kind, Option<&str>) -> T) -> Vec<Vec<T>> {
    let header = table.columns.iter().map(|(name, _)| spell(Text, Some(name))).collect();
    let row = |cells: &Vec<Option<String>>| {
        cells
            .iter()
            .zip(&table.columns)
            .map(|(cell, &(_, kind))| spell(kind, cell.as_deref()))
            .collect()
    };
    [header].into_iter().chain(table.rows.iter().map(row)).collect()
}

fn moment(plain: &str) -> DateTime {
    plain.parse().unwrap()
}

fn localised(kind: Kind, plain: &str, locale: &Locale) -> String {
    match kind {
        Integer | Wide | Decimal => {
            let (sign, size) = plain.split_at(usize::from(plain.starts_with('-')));
            let (whole, fraction) = size.split_at(size.find('.').unwrap_or(size.len()));
            let groups: Vec<_> =
                whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            format!(
                "{sign}{}{}",
                groups.join(locale.thousands),
                fraction.replace('.', locale.decimal)
            )
        }
        Float => plain.replace('.', locale.decimal),
        Date => moment(plain).strftime(locale.date).to_string(),
        Datetime => moment(plain).strftime(&format!("{}{}", locale.date, locale.time)).to_string(),
        _ => plain.into(),
    }
}

fn delimited(table: &Table, locale: &Locale) -> Vec<u8> {
    let mut file = csv::WriterBuilder::new().delimiter(locale.separator).from_writer(Vec::new());
    for row in spelt(table, |kind, cell| {
        cell.map_or(String::new(), |plain| localised(kind, plain, locale))
    }) {
        file.write_record(row).unwrap();
    }
    (locale.encode)(&String::from_utf8(file.into_inner().unwrap()).unwrap())
}

fn gzipped(table: &Table, locale: &Locale) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&delimited(table, locale)).unwrap();
    encoder.finish().unwrap()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

fn within(tag: &str, rows: Vec<Vec<String>>) -> String {
    rows.iter().map(|cells| format!("<{tag}>{}</{tag}>\n", cells.concat())).collect()
}

fn html(table: &Table, locale: &Locale) -> Vec<u8> {
    let rows = spelt(table, |kind, cell| {
        let text = cell.map_or(String::new(), |plain| localised(kind, plain, locale));
        format!("<td>{}</td>", escaped(&text).replace('\n', "<br>"))
    });
    (locale.encode)(&format!("<html><body><table>{}</table></body></html>", within("tr", rows)))
}

/// A cell as a spreadsheet holds it.
enum Held {
    Empty,
    Text(String),
    Boolean(bool),
    /// With its number format.
    Number(f64, &'static str),
}

const DATE_FORMAT: &str = "m/d/yy h:mm";
const DURATION_FORMAT: &str = "[h]:mm:ss";

fn held(kind: Kind, cell: Option<&str>) -> Held {
    let Some(plain) = cell else { return Held::Empty };
    match kind {
        Integer | Decimal | Float => Held::Number(plain.parse().unwrap(), "General"),
        Date | Datetime => {
            let since = moment(plain).duration_since(civil::datetime(1899, 12, 30, 0, 0, 0, 0));
            Held::Number(since.as_secs_f64() / 86_400.0, DATE_FORMAT)
        }
        Duration => Held::Number(plain.parse::<f64>().unwrap() / 86_400.0, DURATION_FORMAT),
        Boolean => Held::Boolean(plain == "true"),
        _ => Held::Text(plain.into()),
    }
}

fn xlsx(table: &Table, _: &Locale) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    for (cells, row) in spelt(table, held).into_iter().zip(0..) {
        for (cell, column) in cells.into_iter().zip(0..) {
            match cell {
                Held::Empty => continue,
                Held::Text(text) => sheet.write(row, column, text),
                Held::Boolean(truth) => sheet.write(row, column, truth),
                Held::Number(number, format) => {
                    let format = rust_xlsxwriter::Format::new().set_num_format(format);
                    sheet.write_with_format(row, column, number, &format)
                }
            }
            .unwrap();
        }
    }
    workbook.save_to_buffer().unwrap()
}

/// The few records of [MS-XLS] that a sheet needs: `BOF`, `XF`, `BoundSheet8`, `Label`, `BoolErr`, `Number` and `EOF`.
fn xls(table: &Table, _: &Locale) -> Vec<u8> {
    let words = |words: &[u16]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let record = |kind: u16, body: Vec<u8>| [words(&[kind, body.len() as u16]), body].concat();
    let start = |kind| record(0x809, words(&[0x600, kind, 0, 0, 0, 0, 0, 0]));
    let formats = [("General", 0), (DATE_FORMAT, 22), (DURATION_FORMAT, 46)];
    let styles =
        formats.map(|(_, built_in)| record(0xe0, words(&[0, built_in, 0, 0, 0, 0, 0, 0, 0, 0])));
    let globals = |sheet_at: usize| {
        let sheet = record(0x85, [words(&[sheet_at as u16, 0, 0]), vec![1, 0, b'S']].concat());
        [start(5), styles.concat(), sheet, record(0x0a, Vec::new())].concat()
    };
    let mut stream = [globals(globals(0).len()), start(0x10)].concat();
    for (cells, row) in spelt(table, held).into_iter().zip(0..) {
        for (cell, column) in cells.into_iter().zip(0..) {
            let at = |style: usize| words(&[row, column, style as u16]);
            stream.extend(match cell {
                Held::Empty => continue,
                Held::Text(text) => {
                    let units = Vec::from_iter(text.encode_utf16());
                    record(
                        0x204,
                        [at(0), words(&[units.len() as u16]), vec![1], words(&units)].concat(),
                    )
                }
                Held::Boolean(truth) => record(0x205, [at(0), vec![truth.into(), 0]].concat()),
                Held::Number(number, format) => {
                    let style = formats.iter().position(|(own, _)| *own == format).unwrap();
                    record(0x203, [at(style), number.to_le_bytes().into()].concat())
                }
            });
        }
    }
    stream.extend(record(0x0a, Vec::new()));
    // Excel pads a short stream, so that it is not kept in the container's mini stream.
    stream.resize(stream.len().max(4096), 0);
    let mut file =
        cfb::CompoundFile::create_with_version(cfb::Version::V3, std::io::Cursor::new(Vec::new()))
            .unwrap();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.into_inner().into_inner()
}

fn xml2003(table: &Table, locale: &Locale) -> Vec<u8> {
    let rows = spelt(table, |kind, cell| {
        let (style, own_type, text) = match (held(kind, cell), cell.unwrap_or_default()) {
            (Held::Empty, _) => return "<Cell/>".into(),
            (Held::Text(text), _) => ("plain", "String", escaped(&text).replace('\n', "&#10;")),
            (Held::Boolean(truth), _) => ("plain", "Boolean", u8::from(truth).to_string()),
            (Held::Number(_, DATE_FORMAT), plain) => {
                ("plain", "DateTime", format!("{}.000", moment(plain)))
            }
            (Held::Number(days, DURATION_FORMAT), _) => ("hours", "Number", days.to_string()),
            (Held::Number(..), plain) => ("plain", "Number", plain.into()),
        };
        format!("<Cell ss:StyleID='{style}'><Data ss:Type='{own_type}'>{text}</Data></Cell>")
    });
    let namespace = "urn:schemas-microsoft-com:office:spreadsheet";
    (locale.encode)(&format!(
        "<Workbook xmlns='{namespace}' xmlns:ss='{namespace}'><Styles><Style ss:ID='hours'><NumberFormat ss:Format='{DURATION_FORMAT}'/></Style></Styles>\
        <Worksheet ss:Name='S'><Table>{}</Table></Worksheet></Workbook>",
        within("Row", rows)
    ))
}

fn ods(table: &Table, _: &Locale) -> Vec<u8> {
    let rows = spelt(table, |kind, cell| {
        let Some(plain) = cell else { return "<table:table-cell/>".into() };
        let (own_type, attribute, value) = match kind {
            Integer | Decimal | Float => ("float", "value", plain.into()),
            Date | Datetime => ("date", "date-value", plain.into()),
            Duration => ("time", "time-value", format!("PT{plain}S")),
            Boolean => ("boolean", "boolean-value", plain.into()),
            _ => {
                let lines = escaped(plain).replace('\n', "</text:p><text:p>");
                return format!(
                    "<table:table-cell office:value-type='string'><text:p>{lines}</text:p></table:table-cell>"
                );
            }
        };
        format!("<table:table-cell office:value-type='{own_type}' office:{attribute}='{value}'/>")
    });
    let rows = within("table:table-row", rows).replace('\n', "");
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        (
            "content.xml",
            &format!(
                "<office:document-content><table:table table:name='S'>{rows}</table:table></office:document-content>"
            ),
        ),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn json_cells(table: &Table) -> Vec<Vec<String>> {
    spelt(table, |kind, cell| match (kind, cell) {
        (Integer | Wide | Decimal | Float | Boolean, Some(plain)) => plain.into(),
        (_, text) => json!(text).to_string(),
    })
}

fn json_object<'a>(fields: impl Iterator<Item = (String, &'a String)>) -> String {
    format!(
        "{{{}}}",
        fields.map(|(key, value)| format!("{key}: {value}")).collect::<Vec<_>>().join(", ")
    )
}

fn records(table: &Table) -> Vec<String> {
    let cells = json_cells(table);
    cells[1..].iter().map(|row| json_object(cells[0].iter().cloned().zip(row))).collect()
}

fn json_records(table: &Table, locale: &Locale) -> Vec<u8> {
    (locale.encode)(&format!(r#"{{"data": {{"items": [{}]}}}}"#, records(table).join(",\n")))
}

fn json_lines(table: &Table, locale: &Locale) -> Vec<u8> {
    (locale.encode)(&records(table).join("\n"))
}

/// As pandas writes it by default.
fn json_columns(table: &Table, locale: &Locale) -> Vec<u8> {
    let cells = json_cells(table);
    let column = |at: usize| {
        json_object(
            cells[1..].iter().zip(0..).map(|(row, index)| (format!("\"{index}\""), &row[at])),
        )
    };
    let columns: Vec<_> = (0..table.columns.len()).map(column).collect();
    (locale.encode)(&json_object(cells[0].iter().cloned().zip(&columns)))
}

fn parquet(table: &Table, _: &Locale) -> Vec<u8> {
    let field = |(name, kind): &(String, Kind)| {
        let (physical, logical) = match kind {
            Integer => ("int64", ""),
            Wide => ("fixed_len_byte_array(16)", "(DECIMAL(38,0))"),
            Decimal => ("int64", "(DECIMAL(18,2))"),
            Float => ("double", ""),
            Boolean => ("boolean", ""),
            Date => ("int32", "(DATE)"),
            Datetime => ("int64", "(TIMESTAMP(MILLIS,false))"),
            Text | Code | Odd => ("binary", "(STRING)"),
            Duration => ("fixed_len_byte_array(12)", "(INTERVAL)"),
            Bytes => ("binary", ""),
        };
        format!("optional {physical} {name} {logical};")
    };
    let schema = parse_message_type(&format!(
        "message t {{ {} }}",
        table.columns.iter().map(field).collect::<String>()
    ));
    let mut file =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (at, &(_, kind)) in table.columns.iter().enumerate() {
        let levels: Vec<_> = table.rows.iter().map(|row| i16::from(row[at].is_some())).collect();
        let (levels, cells) =
            (Some(&*levels), table.rows.iter().filter_map(|row| row[at].as_deref()));
        let seconds =
            |plain| moment(plain).duration_since(civil::datetime(1970, 1, 1, 0, 0, 0, 0)).as_secs();
        let whole = |plain| {
            if kind == Datetime {
                seconds(plain) * 1000
            } else {
                plain.replace('.', "").parse().unwrap()
            }
        };
        let bytes = |plain: &str| match kind {
            Wide => plain.parse::<i128>().unwrap().to_be_bytes().into(),
            Duration => [0, 0, plain.parse::<u32>().unwrap() * 1000].map(u32::to_le_bytes).concat(),
            Bytes => hex::decode(plain).unwrap(),
            _ => Vec::from(plain),
        };
        let mut column = group.next_column().unwrap().unwrap();
        match column.untyped() {
            ColumnWriter::BoolColumnWriter(own) => {
                own.write_batch(&Vec::from_iter(cells.map(|cell| cell == "true")), levels, None)
            }
            ColumnWriter::Int32ColumnWriter(own) => own.write_batch(
                &Vec::from_iter(cells.map(|cell| (seconds(cell) / 86_400) as i32)),
                levels,
                None,
            ),
            ColumnWriter::Int64ColumnWriter(own) => {
                own.write_batch(&Vec::from_iter(cells.map(whole)), levels, None)
            }
            ColumnWriter::DoubleColumnWriter(own) => own.write_batch(
                &Vec::from_iter(cells.map(|cell| cell.parse().unwrap())),
                levels,
                None,
            ),
            ColumnWriter::ByteArrayColumnWriter(own) => {
                own.write_batch(&Vec::from_iter(cells.map(|cell| bytes(cell).into())), levels, None)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(own) => own.write_batch(
                &Vec::from_iter(cells.map(|cell| FixedLenByteArray::from(bytes(cell)))),
                levels,
                None,
            ),
            _ => unreachable!("the schema has no other"),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

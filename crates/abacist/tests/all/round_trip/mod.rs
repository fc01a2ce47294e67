//! Seeded random tables, written in each format and locale, come back cell for cell in each language.

mod writers;

use crate::support::User;
use fastrand::Rng;
use jiff::{ToSpan, civil};
use serde_json::Value as Json;
use writers::{FORMATS, LOCALES};

const SEED: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Integer,
    /// Past 64 bits.
    Wide,
    Decimal,
    Float,
    Boolean,
    Date,
    Datetime,
    Text,
    Code,
    /// Text that only a typed format keeps: empty, with spaces at its ends, or like a number.
    Odd,
    Duration,
    Bytes,
}

struct Table {
    columns: Vec<(String, Kind)>,
    /// Each cell in its plain spelling: digits with a point, ISO 8601, seconds, or hexadecimal.
    rows: Vec<Vec<Option<String>>>,
}

/// In the first row, a number's decimals and a date's day are such that its locale can be told.
fn cell(kind: Kind, is_first: bool, random: &mut Rng) -> String {
    let first_day = if is_first { 13 } else { 1 };
    let day = civil::date(random.i16(1950..2100), random.i8(1..=12), random.i8(first_day..=28));
    let sign = if random.bool() { "-" } else { "" };
    let word = |random: &mut Rng, parts: &[&str]| -> String {
        (0..random.usize(..5)).map(|_| parts[random.usize(..parts.len())]).collect()
    };
    match kind {
        Kind::Integer => {
            let limit = 10i64.pow(if is_first { 14 } else { random.u32(1..14) });
            random.i64(-limit..limit).to_string()
        }
        Kind::Wide => format!("{sign}{}", random.u128(1 << 64..10u128.pow(37))),
        Kind::Decimal => {
            format!("{sign}{}.{}{}", random.u32(..), random.u8(..10), random.u8(1..10))
        }
        Kind::Float => format!(
            "{sign}{}.{:09}1e{}",
            random.u8(1..10),
            random.u32(..1_000_000_000),
            random.i8(-9..-3)
        ),
        Kind::Boolean => random.bool().to_string(),
        Kind::Date => day.to_string(),
        Kind::Datetime => (day.at(0, 0, 0, 0) + random.i32(1..86_400).seconds()).to_string(),
        Kind::Text => format!(
            "é{}ü",
            word(random, &["a b", ",", ";", "\"", "\n", "<i>", "&", "'", "ß", "Total"])
        ),
        Kind::Code if is_first => "1.10".into(),
        Kind::Code => format!("{}.{}", random.u8(1..3), ["1", "10", "100"][random.usize(..3)]),
        Kind::Odd => word(random, &[" ", "7", "NA", "\0", "東", "\r", "😀"]),
        Kind::Duration => random.u32(86_400..999_999).to_string(),
        Kind::Bytes => {
            (0..random.usize(..4)).map(|_| format!("{:02x}", random.u8(..3) * 127)).collect()
        }
    }
}

fn table(kinds: &[Kind], random: &mut Rng) -> Table {
    let mut kinds = kinds.to_vec();
    random.shuffle(&mut kinds);
    let name = |kind: Kind| {
        if kind == Kind::Code { "sku".into() } else { format!("c_{kind:?}").to_lowercase() }
    };
    let mut columns = vec![("n".to_owned(), Kind::Integer)];
    columns.extend(kinds.iter().map(|&kind| (name(kind), kind)));
    let row = |number: usize, random: &mut Rng| {
        let cells = kinds.iter().map(|&kind| {
            (number == 0 || random.u8(..5) > 0).then(|| cell(kind, number == 0, random))
        });
        [Some(number.to_string())].into_iter().chain(cells).collect()
    };
    let rows = (0..random.usize(3..12)).map(|number| row(number, random)).collect();
    Table { columns, rows }
}

/// Each program gives every cell of `TABLES` as the kind of its type in that language, and its spelling.
const PYTHON: &str = r#"
import pandas as pd
def told(cell):
    if pd.isna(cell): return None
    if isinstance(cell, pd.Timestamp): return ["date", cell.isoformat()]
    if isinstance(cell, pd.Timedelta): return ["duration", str(cell.total_seconds())]
    if isinstance(cell, bytes): return ["bytes", cell.hex()]
    kind = {bool: "boolean", int: "integer", float: "number", str: "text"}[type(cell)]
    return [kind, str(cell).lower() if kind == "boolean" else str(cell)]
[[[told(cell) for cell in row.values()] for row in table.to_dict("records")] for table in [TABLES]]
"#;
const JAVASCRIPT: &str = r#"
const told = (cell) => cell === null ? null
  : [{ string: "text", bigint: "integer" }[typeof cell] ?? typeof cell, String(cell)];
[TABLES].map((table) => table.map((row) => Object.values(row).map(told)))
"#;

fn sql(tables: &[(String, Table)]) -> String {
    let told = |(name, kind): &(String, Kind)| {
        let spelling = match kind {
            Kind::Duration => format!("epoch({name})"),
            Kind::Bytes => format!("lower(hex({name}))"),
            Kind::Datetime => format!("strftime({name}, '%Y-%m-%dT%H:%M:%S')"),
            _ => name.clone(),
        };
        format!("if({name} IS NULL, NULL, [typeof({name}), {spelling}::VARCHAR])")
    };
    let rows = |(name, table): &(String, Table)| {
        let cells: Vec<_> = table.columns.iter().map(told).collect();
        format!("(SELECT list([{}] ORDER BY n) FROM {name})", cells.join(", "))
    };
    format!("SELECT [{}]", tables.iter().map(rows).collect::<Vec<_>>().join(", "))
}

fn is_the_same(kind: Kind, written: &str, language: &str, (own_type, own): (&str, &str)) -> bool {
    let as_floats = || own.parse::<f64>().is_ok_and(|own| written.parse() == Ok(own));
    // JavaScript has one type for numbers, and none for dates or bytes.
    let (types, is_equal) = match kind {
        Kind::Integer | Kind::Wide if language == "javascript" => {
            ("integer number", own == written)
        }
        Kind::Date | Kind::Datetime | Kind::Bytes if language == "javascript" => {
            ("text", own == written)
        }
        Kind::Integer | Kind::Wide => ("integer BIGINT HUGEINT", own == written),
        Kind::Decimal => ("number DECIMAL(18,2)", as_floats()),
        Kind::Float => ("number DOUBLE", as_floats()),
        Kind::Boolean => ("boolean BOOLEAN", own == written),
        Kind::Date => ("date DATE", own.trim_end_matches("T00:00:00") == written),
        Kind::Datetime => ("date TIMESTAMP", own == written),
        Kind::Text | Kind::Code | Kind::Odd => ("text VARCHAR", own == written),
        Kind::Duration => ("duration number INTERVAL", as_floats()),
        Kind::Bytes => ("bytes BLOB", own == written),
    };
    is_equal && types.split(' ').any(|name| name == own_type)
}

#[tokio::test]
async fn every_cell_of_a_random_table_comes_back() {
    let (user, mut random) = (User::with_programs(&[]).await, Rng::with_seed(SEED));
    let (mut tables, mut files) = (Vec::new(), Vec::new());
    for format in FORMATS {
        for locale in if format.has_a_locale { LOCALES } else { &LOCALES[..2] } {
            let (name, table) = (format!("t{}", tables.len()), table(&format.kinds(), &mut random));
            let file = format!("{name}.{}", format.extension);
            user.write(&file, (format.write)(&table, locale));
            files.push(file);
            tables.push((name, table));
        }
    }
    let names = tables.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ");
    for (language, program) in [
        ("python", PYTHON.replace("TABLES", &names)),
        ("javascript", JAVASCRIPT.replace("TABLES", &names)),
        ("sql", sql(&tables)),
    ] {
        let mut flags = vec!["exec", "--json", "-l", language];
        flags.extend(files.iter().flat_map(|file| ["-f", file]));
        let record = user.pipe(&program, &flags).await.json(0);
        let returned: Vec<Vec<Vec<Json>>> =
            serde_json::from_value(record["result"]["value"].clone()).unwrap();
        assert_eq!(returned.len(), tables.len());
        for (((_, table), rows), file) in tables.iter().zip(returned).zip(&files) {
            let sizes = |rows: &[Vec<Json>]| Vec::from_iter(rows.iter().map(Vec::len));
            assert_eq!(
                sizes(&rows),
                vec![table.columns.len(); table.rows.len()],
                "{file} in {language}"
            );
            let cells = table.rows.iter().flatten().zip(rows.iter().flatten());
            for ((written, own), (name, kind)) in cells.zip(table.columns.iter().cycle()) {
                let told = own[0].as_str().zip(own[1].as_str());
                let is_right = match (written, told) {
                    (Some(written), Some(told)) => is_the_same(*kind, written, language, told),
                    (written, _) => written.is_none() && own.is_null(),
                };
                assert!(is_right, "{file} in {language}, column {name}: {written:?} came as {own}");
            }
        }
    }
}

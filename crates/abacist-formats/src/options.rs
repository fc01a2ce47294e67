//! What a user can say to settle how a file is read.

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
/// The types that a table's column can have.
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ColumnType {
    Integer,
    Decimal,
    Number,
    Boolean,
    Date,
    Datetime,
    Time,
    Duration,
    Text,
    Bytes,
}

/// The order of day, month and year in a date that is written in figures.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// The columns of a table, as a saved program knows them.
#[derive(Clone, Debug)]
pub struct KnownColumns {
    pub names: Vec<String>,
    /// Whether the program finds a column by its position, and so needs them in this order.
    pub is_ordered: bool,
}

/// The user's flags for reading files. Their `Debug` text is part of a cache key.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub encoding: Option<&'static Encoding>,
    pub sheets: Vec<String>,
    /// The header's row, counted from 1. With 0, the file has no header.
    pub header_row: Option<u64>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    pub column_types: Vec<(String, ColumnType)>,
    /// Totals and remarks stay in the table, and a sheet is one table.
    pub keeps_rows: bool,
    /// A cell that has one of these texts is null.
    pub missing: Vec<String>,
    /// A table that has these columns in another case or order gets them as they are here.
    pub known_columns: Vec<KnownColumns>,
}

impl ReadOptions {
    /// Sets one flag, named without its dashes. The error says what values the flag takes.
    pub fn set(&mut self, flag: &str, text: &str) -> Result<(), String> {
        let invalid = |takes: &str| format!("--{flag} must be {takes}, not {text:?}");
        match flag {
            "encoding" => self.encoding = Some(crate::text::encoding_named(text)?),
            "sheet" => self.sheets.push(text.into()),
            "header-row" => {
                self.header_row =
                    Some(text.parse().map_err(|_| invalid("a row's number, or 0 for none"))?);
            }
            "date-order" => {
                self.date_order = Some(text.parse().map_err(|_| invalid("dmy, mdy or ymd"))?)
            }
            "decimal" => {
                self.decimal = Some(match text {
                    "." | "point" | "dot" | "period" => DecimalMark::Point,
                    "," | "comma" => DecimalMark::Comma,
                    _ => return Err(invalid("point or comma")),
                });
            }
            "column-type" => {
                let pair = text
                    .rsplit_once(['=', ':'])
                    .and_then(|(name, kind)| Some((name.into(), kind.parse().ok()?)));
                let takes =
                    format!("COLUMN=TYPE, with a type of {}", ColumnType::VARIANTS.join(", "));
                self.column_types.push(pair.ok_or_else(|| invalid(&takes))?);
            }
            "missing" => self.missing.push(text.trim().into()),
            "keep-rows" => self.keeps_rows = text.parse().map_err(|_| invalid("true or false"))?,
            _ => return Err(format!("there is no flag --{flag} for reading files")),
        }
        Ok(())
    }

    /// The options for the file that programs know as `name`. To it, `--column-type NAME.COLUMN`
    /// means that column.
    pub fn for_file(&self, name: &str) -> Self {
        let mut own = self.clone();
        for (qualified, kind) in &self.column_types {
            if let Some((file, column)) = qualified.split_once('.')
                && file.eq_ignore_ascii_case(name)
            {
                own.column_types.push((column.into(), *kind));
            }
        }
        own
    }

    /// Whether the user has said where the table is, so that no others are looked for beside it.
    pub fn fixes_the_layout(&self) -> bool {
        self.header_row.is_some() || self.keeps_rows
    }

    /// The type that `--column-type` gives this column, if it names it.
    pub fn type_of(&self, column: &str) -> Option<ColumnType> {
        self.column_types
            .iter()
            .rfind(|(name, _)| name.eq_ignore_ascii_case(column))
            .map(|&(_, kind)| kind)
    }
}

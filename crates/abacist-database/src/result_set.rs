//! The rows that a statement gave, in the form in which a program's harness gets them.

use abacist_formats::text;
use abacist_types::{harness::MAX_MESSAGE_BYTES, shorten};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

/// The columns and rows that one statement returned.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ResultSet {
    pub columns: Vec<ResultColumn>,
    /// Each cell is null, or in the form that its column's type says.
    pub rows: Vec<Vec<Json>>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ResultColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: CellType,
}

/// The type of a result's column, which says how its cells are written in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellType {
    /// A JSON number, or its digits in a string.
    Integer,
    /// A JSON number, or a string such as `1.5`, `NaN` or `-Infinity`.
    Number,
    /// A string of the exact digits.
    Decimal,
    Boolean,
    Text,
    /// An ISO 8601 date or timestamp. One with a zone has the database's clock time and offset.
    Date,
    /// A time of day, as the database spells it.
    Time,
    /// An interval, as the database spells it.
    Duration,
    /// Hexadecimal digits, after `\x` if they come from PostgreSQL.
    Bytes,
    /// Each cell names its own type, as a harness's `Datum` does. These are lists and structs, and
    /// the columns in which SQLite has stored values of several types.
    Tagged,
}

impl ResultSet {
    /// Adds a row from a server, unless that passes a limit. `bytes` is the size of the rows so far.
    /// The error is for the program.
    pub fn push_within_limits(
        &mut self,
        cells: Vec<Json>,
        most_rows: u64,
        bytes: &mut usize,
    ) -> Result<(), String> {
        *bytes += cells.iter().map(|cell| cell.as_str().map_or(0, str::len) + 4).sum::<usize>();
        if self.rows.len() as u64 == most_rows {
            return Err(format!(
                "RowLimit: the query gives more than {most_rows} rows, which is the max_rows setting: aggregate or filter in SQL"
            ));
        } else if *bytes > MAX_MESSAGE_BYTES {
            return Err(
                "RowLimit: the query's result is over 16M: aggregate or filter in SQL".into()
            );
        }
        self.rows.push(cells);
        Ok(())
    }

    /// Parses the JSON that a database file's sandbox sent, which is untrusted. The error is for
    /// the program.
    pub fn parse(json: &str) -> Result<Self, String> {
        let broken = || "DatabaseError: the database's reply cannot be read".to_owned();
        let mut result: Self = serde_json::from_str(json).map_err(|_| broken())?;
        if result.rows.iter().any(|row| row.len() != result.columns.len()) {
            return Err(broken());
        }
        result.decode_legacy_text();
        Ok(result)
    }

    /// SQLite stores whatever bytes it was given as text. Those that are not UTF-8 come as
    /// `{"undecoded": HEX}`, and are read in the encoding that suits them all best.
    fn decode_legacy_text(&mut self) {
        let mut undecoded = Vec::new();
        for (row, cells) in self.rows.iter().enumerate() {
            for (column, cell) in cells.iter().enumerate() {
                if let Some(Ok(bytes)) = cell["undecoded"].as_str().map(hex::decode) {
                    undecoded.push((row, column, bytes));
                }
            }
        }
        let Some(&(first_row, first_column, _)) = undecoded.first() else { return };
        // Each cell goes after a line break, so that its first bytes are not taken for a byte order
        // mark.
        let mut lines = Vec::new();
        for (_, _, bytes) in &undecoded {
            lines.push(b'\n');
            lines.extend(bytes);
        }
        let encoding = text::encoding_of(&lines[..], None).expect("a slice can be read");
        for (row, column, bytes) in &undecoded {
            let (text, _) = encoding.decode_without_bom_handling(bytes);
            self.rows[*row][*column] = match self.columns[*column].kind {
                CellType::Tagged => json!({"text": text}),
                _ => json!(text),
            };
        }
        self.warnings.push(format!(
            "text that is not UTF-8 is read as {}, as in row {}, column {:?} of a query's result: {}",
            encoding.name(),
            first_row + 1,
            shorten(&self.columns[first_column].name, 100),
            undecoded.len(),
        ));
    }
}

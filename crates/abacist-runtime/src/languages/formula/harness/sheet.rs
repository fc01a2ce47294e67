//! The one sheet on which a program is evaluated.

use crate::{
    columns::narrowed,
    dates::{Dates, date_text},
    references::{Area, areas_read_by},
    statements::{Statement, Target},
};
use abacist_guest::Raised;
use ironcalc_base::{
    Model,
    cell::CellValue,
    expressions::utils::number_to_column,
    formatter::lexer::is_likely_date_number_format,
    types::{Cell, CellType, FormulaValue},
};
use serde_json::{Value as Json, json};
use std::collections::HashMap;

pub const NAME: &str = "Sheet1";
/// Names and lone formulas get cells from here on, so that `=SUM(A:A)` is not inside its own range.
pub const FIRST_SPARE_COLUMN: i32 = 4096;
pub const DATETIME_FORMAT: &str = "yyyy-mm-dd hh:mm:ss";

/// A row and a column.
pub type Place = (i32, i32);

pub struct Sheet {
    pub model: Model<'static>,
    /// The cell in which each statement was evaluated.
    pub places: Vec<Place>,
    /// The number format that suits a table's column, by its sheet and its number.
    pub column_formats: HashMap<(u32, i32), String>,
    spare_column: i32,
    dates: Dates,
    /// The row at which whole columns end.
    height: i32,
    has_narrowed: bool,
}

fn refused(why: String) -> Raised {
    Raised::runtime("Error", why)
}

/// It is in the host's time zone, since a formula's "today" must be the prompt's.
pub fn new_model() -> Result<Model<'static>, String> {
    let link = std::fs::read_link("/etc/localtime").unwrap_or_default();
    let linked = link.to_str().and_then(|path| Some(path.split_once("zoneinfo/")?.1.to_owned()));
    let zone = std::env::var("TZ").ok().or(linked).unwrap_or_default();
    let open = |zone| Model::new_empty("program", "en", zone, "en");
    open(zone.leak().trim_start_matches(':')).or_else(|_| open("UTC"))
}

/// The statement that gives the value: `answer`, or else the last formula that stands alone, or else
/// the last formula.
pub fn answer_index(statements: &[Statement]) -> Option<usize> {
    let is_answer = |own: &Statement| matches!(&own.target, Target::Name(name) if name.eq_ignore_ascii_case("answer"));
    let lone = statements.iter().rposition(|own| matches!(own.target, Target::Result));
    let last = statements.iter().rposition(|own| own.input.starts_with('='));
    statements.iter().position(is_answer).or(lone).or(last)
}

/// The number format for a column of this type, whose first cell is `text`.
fn number_format(kind: &str, text: &str) -> String {
    match (kind, text.split_once('.')) {
        ("decimal", Some((_, fraction))) => format!("#,##0.{}", "0".repeat(fraction.len())),
        ("integer", _) => "0".into(),
        ("date", _) => "yyyy-mm-dd".into(),
        ("datetime", _) => DATETIME_FORMAT.into(),
        ("time" | "duration", _) => "[h]:mm:ss".into(),
        _ => "General".into(),
    }
}

impl Sheet {
    pub fn new() -> Result<Self, Raised> {
        Ok(Self {
            model: new_model().map_err(refused)?,
            places: Vec::new(),
            column_formats: HashMap::new(),
            spare_column: FIRST_SPARE_COLUMN,
            dates: Dates::default(),
            height: 0,
            has_narrowed: false,
        })
    }

    /// Fills the sheet from A1. What is given stays data: it is never taken for a formula.
    pub fn load_csv(&mut self, csv: &[u8]) -> Result<(), Raised> {
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(csv);
        for (record, row) in reader.records().zip(1..) {
            let record = record
                .map_err(|error| refused(format!("the input is not CSV in UTF-8: {error}")))?;
            for (text, column) in record.iter().zip(1..) {
                let is_signed_text = text.starts_with(['+', '-'])
                    && text[1..].contains(|c: char| !c.is_ascii_digit() && !".,%eE$".contains(c));
                let is_code = text.len() > 1
                    && text.starts_with('0')
                    && text.bytes().all(|byte| byte.is_ascii_digit());
                let quote = if text.starts_with(['=', '\'', '#']) || is_signed_text || is_code {
                    "'"
                } else {
                    ""
                };
                self.type_in((row, column), format!("{quote}{text}")).map_err(refused)?;
            }
        }
        Ok(())
    }

    /// The first goes on this sheet, and each that `source` refers to on a sheet of its name.
    pub fn load_tables(&mut self, tables: &[String], source: &str) -> Result<(), Raised> {
        let mut sheets = 0;
        for (index, table) in tables.iter().enumerate() {
            let (name, types) = table.split_once(' ').unwrap_or((table, ""));
            if index == 0 {
                self.load_table(0, name, types).map_err(refused)?;
            }
            if source
                .to_lowercase()
                .replace('\'', "")
                .contains(&format!("{}!", name.to_lowercase()))
            {
                sheets += 1;
                self.model
                    .add_sheet(name)
                    .and_then(|()| self.load_table(sheets, name, types))
                    .map_err(refused)?;
            }
        }
        Ok(())
    }

    fn load_table(&mut self, sheet: u32, name: &str, types: &str) -> Result<(), String> {
        let reader =
            csv::ReaderBuilder::new().has_headers(false).from_path(format!("../{name}.csv"));
        for (record, row) in reader.map_err(|error| error.to_string())?.records().zip(1..) {
            let record = record.map_err(|error| error.to_string())?;
            for ((text, kind), column) in record
                .iter()
                .zip(types.split(' '))
                .zip(1..)
                .filter(|((text, _), _)| !text.is_empty())
            {
                let input = match kind {
                    _ if row == 1 || ["text", "raw_text", "bytes"].contains(&kind) => {
                        format!("'{text}")
                    }
                    // To a spreadsheet these are parts of a day.
                    "time" | "duration" => {
                        let sign = if text.starts_with('-') { "-" } else { "" };
                        let seconds = text
                            .trim_start_matches('-')
                            .replacen(':', "*3600+", 1)
                            .replacen(':', "*60+", 1);
                        format!("={sign}({seconds})/86400")
                    }
                    "number" if text.ends_with("Infinity") => "#NUM!".into(),
                    "datetime" => format!(
                        "=DATEVALUE(\"{}\") + TIMEVALUE(\"{}\")",
                        &text[..10],
                        &text[11..19]
                    ),
                    _ => text.into(),
                };
                self.model.set_user_input(sheet, row, column, input)?;
                if row > 1 {
                    self.column_formats
                        .entry((sheet, column))
                        .or_insert_with(|| number_format(kind, text));
                }
                if sheet == 0 && row > 1 && kind.starts_with("date") {
                    self.dates.cells.insert((row, column));
                }
            }
        }
        Ok(())
    }

    /// The value of the statement at [`answer_index`].
    pub fn evaluate(
        &mut self,
        statements: &[Statement],
        least_height: i32,
        steps: Option<&mut Vec<(u32, String, Json)>>,
    ) -> Result<Option<Json>, Raised> {
        self.height = self.last_row().max(least_height);
        let mut placed = Vec::new();
        for statement in statements {
            placed.push((
                statement,
                self.enter(statement).map_err(|why| refused(why).on_line(statement.line))?,
            ));
        }
        self.model.evaluate();
        self.places = placed.iter().map(|&(_, place)| place).collect();
        if let Some(steps) = steps {
            let formulas = placed.iter().filter(|(statement, _)| statement.input.starts_with('='));
            let name = |statement: &Statement| match &statement.target {
                Target::Cell(row, column) => {
                    format!("{}{row}", number_to_column(*column).unwrap_or_default())
                }
                Target::Name(name) => name.clone(),
                Target::Result => "result".into(),
            };
            steps.extend(formulas.filter_map(|&(statement, place)| {
                Some((statement.line, name(statement), self.datum(place).ok()?))
            }));
        }
        let Some((statement, place)) = answer_index(statements).map(|at| placed[at]) else {
            return Ok(None);
        };
        self.datum(place).map(Some).map_err(|error| {
            // An error spreads from the first cell that has it.
            let has_it = |place| self.datum(place).is_err_and(|own| own.name == error.name);
            let origin = placed
                .iter()
                .find(|&&(_, place)| has_it(place))
                .map_or(statement, |(origin, _)| origin);
            error.on_line(origin.line)
        })
    }

    /// Whether the formulas, once evaluated, had nothing to compute over: all their ranges are empty,
    /// or they have no range, and all their single cells are.
    pub fn lacks_cells_for(&self, statements: &[Statement]) -> bool {
        let mut areas: Vec<_> = statements.iter().flat_map(areas_read_by).collect();
        if !areas.iter().all(Area::is_one_cell) {
            areas.retain(|area| !area.is_one_cell());
        }
        // Only a statement that names a cell fills one, and it fills all that it spills to.
        let is_filled = |area: &Area| {
            statements.iter().any(|statement| {
                let Target::Cell(top, left) = statement.target else { return false };
                let (width, height) = self.extent((top, left));
                (top..top + height).any(|row| area.rows.contains(&row))
                    && (left..left + width).any(|column| area.columns.contains(&column))
            })
        };
        !areas.is_empty() && !areas.iter().any(is_filled)
    }

    fn last_row(&self) -> i32 {
        self.model
            .workbook
            .worksheets
            .iter()
            .map(|sheet| sheet.dimension().max_row)
            .max()
            .unwrap_or(1)
    }

    /// The height that whole columns need, if cells were filled below where they were ended.
    pub fn outgrown(&self) -> Option<i32> {
        self.has_narrowed.then(|| self.last_row()).filter(|&last| last > self.height)
    }

    fn enter(&mut self, statement: &Statement) -> Result<Place, String> {
        let (row, column) = match statement.target {
            Target::Cell(row, column) => (row, column),
            _ => (1, self.spare_column),
        };
        let input = narrowed(&statement.input, self.height);
        self.has_narrowed |= input != statement.input;
        self.type_in((row, column), input)?;
        if self.dates.is_given_by(&statement.tokens()) {
            self.dates.cells.insert((row, column));
        }
        if !matches!(statement.target, Target::Cell(..)) {
            self.model.evaluate();
            let (width, height) = self.extent((row, column));
            self.spare_column += width;
            if let Target::Name(name) = &statement.target {
                let corner = |row, column| {
                    format!("${}${row}", number_to_column(column).unwrap_or_default())
                };
                let end = format!(":{}", corner(height, column + width - 1));
                let range = format!(
                    "{NAME}!{}{}",
                    corner(1, column),
                    if width * height > 1 { &end } else { "" }
                );
                self.model.new_defined_name(name, None, &range)?;
                if self.dates.cells.contains(&(row, column)) {
                    self.dates.names.insert(name.to_uppercase());
                }
            }
        }
        Ok((row, column))
    }

    fn type_in(&mut self, (row, column): Place, input: String) -> Result<(), String> {
        let is_formula = input.starts_with('=');
        self.model.set_user_input(0, row, column, input)?;
        let format = self.model.get_style_for_cell(0, row, column)?.num_fmt;
        if !is_formula && is_likely_date_number_format(&format) {
            self.dates.cells.insert((row, column));
        }
        Ok(())
    }

    fn raw(&self, (row, column): Place) -> Option<Cell> {
        Some(self.model.workbook.worksheet(0).ok()?.cell(row, column)?.into_owned())
    }

    /// The width and height to which a formula spills.
    pub fn extent(&self, place: Place) -> (i32, i32) {
        match self.raw(place) {
            Some(Cell::ArrayFormula { r, .. }) => r,
            _ => (1, 1),
        }
    }

    pub fn is_date(&self, place: Place) -> bool {
        self.dates.cells.contains(&place)
    }

    /// A row or a column is a list, and a block a list of rows.
    fn datum(&self, (top, left): Place) -> Result<Json, Raised> {
        let (width, height) = self.extent((top, left));
        let is_date = self.is_date((top, left));
        let row =
            |row| (left..left + width).map(|column| self.cell((row, column), is_date)).collect();
        let mut rows = (top..top + height).map(row).collect::<Result<Vec<Vec<_>>, _>>()?;
        Ok(match (width, height) {
            (1, 1) => rows.remove(0).remove(0),
            (1, _) | (_, 1) => json!({"list": rows.concat()}),
            _ => json!({"list": rows.iter().map(|row| json!({"list": row})).collect::<Vec<_>>()}),
        })
    }

    fn cell(&self, (row, column): Place, is_date: bool) -> Result<Json, Raised> {
        let value = self.model.get_cell_value_by_index(0, row, column).map_err(refused)?;

        Ok(match value {
            CellValue::String(name)
                if self.model.get_cell_type(0, row, column) == Ok(CellType::ErrorValue) =>
            {
                return Err(Raised::runtime(&name, self.reason((row, column))));
            }
            CellValue::String(text) => json!({"text": text}),
            CellValue::Boolean(truth) => json!({"boolean": truth}),
            CellValue::Number(days) if is_date && let Some(date) = date_text(days) => {
                json!({"date": date})
            }
            CellValue::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                json!({"integer": (number as i64).to_string()})
            }
            CellValue::Number(number) => json!({"number": format!("{number:e}")}),
            CellValue::None => json!("null"),
        })
    }

    fn reason(&self, place: Place) -> String {
        match self.raw(place) {
            Some(
                Cell::CellFormula { v: FormulaValue::Error { d, .. }, .. }
                | Cell::ArrayFormula { v: FormulaValue::Error { d, .. }, .. },
            ) => d.m,
            _ => String::new(),
        }
    }
}

//! Puts a program's cells on a sheet, evaluates its formulas with IronCalc, and reports the value.

mod check;
mod columns;
mod dates;
mod layout;
mod references;
mod sheet;
mod statements;
mod workbook;

use abacist_guest::{Channel, Raised, Report, Request, serve};
use serde_json::json;
use sheet::Sheet;
use statements::Statement;
use std::io::{self, Read};

const TOOLCHAIN: &str = "ironcalc 0.9";
/// Room for what most programs fill, so that they are evaluated once.
const FIRST_HEIGHT: i32 = 1000;

fn main() -> io::Result<()> {
    // This loads the tables of locales and functions once, for every sandbox to come.
    Sheet::new().map_err(|error| io::Error::other(error.message))?;
    serve(TOOLCHAIN, run)
}

fn run(request: &Request, channel: &mut Channel) -> io::Result<Report> {
    if request.source.is_empty() && request.args == [workbook::ARGUMENT] {
        return workbook::run();
    }
    let statements = match statements::parse(&request.source) {
        Ok(statements) => statements,
        Err(error) => return Ok(error.into()),
    };
    if request.is_strict() && !channel.note(&check::check(&statements))? {
        return Ok(Report::blocked());
    }
    let mut given = Vec::new();
    io::stdin().read_to_end(&mut given)?;
    let (has_data, mut steps) = (!given.is_empty() || !request.tables.is_empty(), Vec::new());
    let mut evaluate = || -> Result<_, Raised> {
        let mut height = FIRST_HEIGHT;
        loop {
            let mut sheet = Sheet::new()?;
            sheet.load_csv(&given)?;
            sheet.load_tables(&request.tables, &request.source)?;
            steps.clear();
            let value = sheet.evaluate(&statements, height, request.explains.then_some(&mut steps));
            match sheet.outgrown() {
                Some(needed) => height = needed,
                None if request.args == [layout::ARGUMENT] => {
                    if let Some(answer) = sheet::answer_index(&statements)
                        && (has_data || !sheet.lacks_cells_for(&statements))
                    {
                        let first_table =
                            request.tables.first().and_then(|own| own.split(' ').next());
                        let laid_out = layout::lay_out(&sheet, &statements, answer, first_table);
                        std::fs::write(layout::FILE, laid_out.to_string())
                            .map_err(|error| Raised::runtime("Error", error.to_string()))?;
                    }
                    return value;
                }
                None if has_data || !sheet.lacks_cells_for(&statements) => return value,
                // A function that does not exist is a fault over any cells.
                None if value.as_ref().is_err_and(|error| error.name == "#NAME?") => return value,
                None => {
                    steps.clear();
                    return Ok(Some(json!({"text": as_written(&statements, &request.source)})));
                }
            }
        }
    };
    let report =
        evaluate().map_or_else(Report::from, |value| Report { value, ..Report::default() });
    steps.iter().try_for_each(|(line, name, datum)| channel.step(*line, name, datum))?;
    Ok(report)
}

/// The answer to a request for a formula: the formula alone, or with the lines that it builds on.
fn as_written<'a>(statements: &'a [Statement], source: &'a str) -> &'a str {
    match statements {
        [only] => &only.input,
        _ => source.trim(),
    }
}

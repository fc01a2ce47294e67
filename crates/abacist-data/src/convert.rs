//! Takes one grid through all the stages, from finding its header to writing its files.

use crate::{
    column::{CellParser, Conventions},
    header::{self, TableHeader},
    known_columns,
    plan::{ConversionPlan, plan},
    survey::{GridSurvey, survey},
    table::Table,
    write::write,
};
use abacist_formats::{
    grid::{Grid, GridRows},
    options::ReadOptions,
};
use abacist_types::{Error, ErrorKind::Usage, Result};
use jiff::civil::Date;
use std::path::Path;

/// A larger table is converted by what this many rows show, and surveyed to its end only if a later
/// row contradicts that. The result is the same either way.
const ROWS_SURVEYED_FIRST: u64 = 20_000;

/// A table that has been written, with what was decided on the way.
pub(crate) struct Converted {
    pub table: Table,
    pub header: TableHeader,
    pub survey: GridSurvey,
    pub plan: ConversionPlan,
}

impl Converted {
    /// Whether a year has only two digits, so that the table may read differently on another day.
    pub fn has_short_years(&self) -> bool {
        let is_short = |parser| matches!(parser, CellParser::Dates(dates) if dates.has_short_years);
        self.plan.outputs.iter().any(|output| is_short(output.parser))
    }
}

/// Writes a grid's table to the files whose path starts with `stem`. `None` if it is empty.
pub(crate) fn convert(
    grid: &Grid,
    options: &ReadOptions,
    today: Date,
    conventions: Option<Conventions>,
    stem: &Path,
) -> Result<Option<Converted>> {
    let Some(mut header) = header::find(grid, options)? else { return Ok(None) };
    let known = known_columns::respell(&mut header.names, &options.known_columns);
    let attempt = |most_rows| {
        let survey = survey(grid, &header, options, today, most_rows)?;
        // Whether a row is a total depends on all the rows after it.
        if survey.last_seen.is_some() && survey.has_held_rows {
            return Ok(None);
        }
        let mut plan = plan(grid, &header, &survey, conventions)?;
        if let Some(known) = known {
            known_columns::reorder(&mut plan.outputs, known);
        }
        Ok::<_, Error>(write(grid, &header, &plan, stem)?.map(|table| (table, survey, plan)))
    };
    let quick = match grid.cells {
        GridRows::File { .. } => attempt(ROWS_SURVEYED_FIRST).ok().flatten(),
        GridRows::Memory(_) => None,
    };
    let (table, survey, plan) = match quick {
        Some(done) => done,
        None => attempt(u64::MAX)?.ok_or_else(|| Usage.error("it changed while it was read"))?,
    };
    Ok(Some(Converted { table, header, survey, plan }))
}

//! Turns a survey into the columns that a program gets: the file's own, and those that abacist adds.

use crate::{
    column::{
        CellParser, ColumnDecision, ColumnEvidence, Conventions, DateParser, DecimalWidths, Offsets,
    },
    header::TableHeader,
    survey::GridSurvey,
};
use abacist_formats::{
    grid::{Grid, Layout},
    names::distinct,
    options::DecimalMark,
};
use abacist_types::Result;
use jiff::tz::Offset;
use std::collections::HashSet;

/// The hint on a table whose totals stay in it.
pub(crate) const HAS_TOTALS: &str = "Some rows are totals of others: do not add them to those";

/// How a grid is to be converted: its output columns, and the rows to leave out.
pub(crate) struct ConversionPlan {
    pub outputs: Vec<OutputColumn>,
    /// The numbers of rows that are not data.
    pub set_apart: HashSet<u64>,
    /// If the survey stopped early, the last row that it saw.
    pub last_seen: Option<u64>,
    /// How the table's cells write their numbers and dates.
    pub conventions: Conventions,
    pub notes: Vec<String>,
    pub hints: Vec<String>,
}

/// One column of the clean table.
pub(crate) struct OutputColumn {
    pub name: String,
    pub source: ColumnSource,
    pub parser: CellParser,
    pub unit: Option<String>,
    pub hint: Option<String>,
    /// Whether two decimal marks or two date orders fit the column, and have agreed so far.
    pub is_unsettled: bool,
    /// The decimal widths so far, for a column in which a later cell may clash with an earlier
    /// one's spelling.
    pub widths: Option<DecimalWidths>,
}

/// Where an output column's cells come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ColumnSource {
    /// This column of the grid.
    Column(usize),
    /// This column of the grid a second time, in another form, such as text or UTC.
    Copy(usize),
    /// This column of the grid, which has neither a name nor a value. It is left out, as long as it
    /// stays empty.
    Margin(usize),
    /// Whether the sheet hides the row.
    IsHidden,
}

impl OutputColumn {
    fn new(name: String, source: ColumnSource, parser: CellParser, hint: Option<String>) -> Self {
        Self { name, source, parser, unit: None, hint, is_unsettled: false, widths: None }
    }
}

/// Decides the output columns from a survey. For a side table, `known` has the conventions of the
/// table to which it belongs.
pub(crate) fn plan(
    grid: &Grid,
    header: &TableHeader,
    survey: &GridSurvey,
    known: Option<Conventions>,
) -> Result<ConversionPlan> {
    let conventions = known.unwrap_or_else(|| conventions_of(grid, &survey.columns));
    let rows = survey.totals.iter().chain(&survey.remarks).map(|row| row.number);
    let mut plan = ConversionPlan {
        outputs: Vec::new(),
        set_apart: rows.chain(survey.repeats.iter().copied()).collect(),
        last_seen: survey.last_seen,
        conventions,
        notes: survey.notes.clone(),
        hints: Vec::new(),
    };
    if survey.is_a_statement {
        plan.hints.push(HAS_TOTALS.into());
    }
    let mut clashes = Vec::new();
    for (column, (evidence, name)) in survey.columns.iter().zip(&header.names).enumerate() {
        let ColumnDecision { parser, notes, hint, clash, widths } =
            evidence.decide(survey.last_seen.is_none(), conventions)?;
        plan.notes.extend(notes.iter().map(|note| format!("column {name:?}: {note}")));
        let is_a_margin = !header.is_named[column] && parser == CellParser::Empty;
        let source =
            if is_a_margin { ColumnSource::Margin(column) } else { ColumnSource::Column(column) };
        let unit = match parser {
            CellParser::Numbers(numbers) if !numbers.unit.is_empty() => Some(numbers.unit.into()),
            CellParser::Numbers(_) => header.unit_of(column),
            _ => None,
        };
        plan.outputs.push(OutputColumn {
            unit,
            is_unsettled: evidence.is_unsettled(),
            widths: if clash.is_none() { widths } else { None },
            ..OutputColumn::new(name.clone(), source, parser, hint)
        });
        clashes.extend(clash.map(|clash| (column, clash)));
    }
    let mut taken = header.names.iter().map(|name| name.to_lowercase()).collect();
    for (column, clash) in clashes {
        plan.add_text_copy(column, clash, &mut taken);
    }
    plan.add_zones(&mut taken);
    plan.add_what_is_hidden(grid, header, &mut taken)?;
    Ok(plan)
}

/// The value that all the votes are for, if there are any.
pub(crate) fn agreed<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}

pub(crate) fn conventions_of(grid: &Grid, columns: &[ColumnEvidence]) -> Conventions {
    // Those who write a decimal comma separate cells with something else.
    let by_separator =
        if grid.layout == Layout::Lines(b',') { Some(DecimalMark::Point) } else { None };
    Conventions {
        mark: agreed(columns.iter().filter_map(ColumnEvidence::only_mark)).or(by_separator),
        order: agreed(columns.iter().filter_map(ColumnEvidence::only_order)),
        has_amounts_as_text: grid.layout == Layout::Sheet,
    }
}

impl ConversionPlan {
    /// Adds a copy of a column as text. Nothing shows whether it holds amounts or codes, so a
    /// program gets it as both.
    fn add_text_copy(
        &mut self,
        column: usize,
        [one, other]: [String; 2],
        taken: &mut HashSet<String>,
    ) {
        let original = self.outputs[column].name.clone();
        let name = distinct(&format!("{original}_text"), taken);
        self.notes.push(format!(
            "column {original:?}: {one:?} and {other:?} may be two codes, so column {name:?} has each cell as it is written (--column-type settles it)"
        ));
        let hint = format!(
            "{original} as written, where trailing zeros differ: use it if these are codes"
        );
        self.outputs.push(OutputColumn::new(
            name,
            ColumnSource::Copy(column),
            CellParser::TEXT,
            Some(hint),
        ));
    }

    /// Adds hints on time zones, and a copy in UTC where zones differ. A time stays as its source
    /// shows it, and so keeps its day, but times in different zones cannot be compared in that
    /// form.
    fn add_zones(&mut self, taken: &mut HashSet<String>) {
        let zoned = |(column, output): (usize, &OutputColumn)| match output.parser {
            CellParser::Dates(dates) if dates.has_time && dates.offsets != Offsets::Same(None) => {
                Some((column, dates))
            }
            _ => None,
        };
        let zoned: Vec<_> = self.outputs.iter().enumerate().filter_map(zoned).collect();
        let has_several = zoned.iter().any(|(_, dates)| {
            dates.offsets == Offsets::Several || dates.offsets != zoned[0].1.offsets
        });
        for (column, dates) in zoned {
            let original = self.outputs[column].name.clone();
            self.outputs[column].hint = Some(match dates.offsets {
                Offsets::Same(Some(seconds)) if seconds != 0 => {
                    format!(
                        "local time, at UTC{}",
                        Offset::from_seconds(seconds).unwrap_or(Offset::UTC)
                    )
                }
                Offsets::Same(_) => "in UTC".into(),
                Offsets::Several => "local time".into(),
            });
            if has_several && dates.offsets != Offsets::Same(Some(0)) {
                let name = distinct(&format!("{original}_utc"), taken);
                self.notes.push(format!(
                    "column {original:?}: its times stay as the file shows them, and since zones differ, column {name:?} has them in UTC"
                ));
                let parser = CellParser::Dates(DateParser { is_in_utc: true, ..dates });
                let hint = format!("{original} in UTC: use it to order times or subtract them");
                self.outputs.push(OutputColumn::new(
                    name,
                    ColumnSource::Copy(column),
                    parser,
                    Some(hint),
                ));
            }
        }
    }

    /// Flags the hidden sheet, columns and rows. They count in the sheet's own sums, and so they
    /// stay.
    fn add_what_is_hidden(
        &mut self,
        grid: &Grid,
        header: &TableHeader,
        taken: &mut HashSet<String>,
    ) -> Result<()> {
        if grid.facts.is_hidden {
            self.notes.push("the sheet is hidden".into());
            self.hints
                .push("It is from a hidden sheet: use it only if the question asks for it".into());
        }
        for output in &mut self.outputs {
            if let ColumnSource::Column(column) = output.source
                && grid.facts.hidden_columns.contains(&(grid.left + column))
            {
                self.notes.push(format!("column {:?} is hidden", output.name));
                let others = output.hint.iter().map(|hint| format!(", {hint}")).collect::<String>();
                output.hint = Some(format!("hidden in the sheet{others}"));
            }
        }
        if grid.facts.hidden_rows.is_empty() {
            return Ok(());
        }
        let (mut rows, mut row, mut hidden) = (grid.rows()?, Default::default(), Vec::new());
        while rows.next(&mut row)? {
            let is_data = row.number > header.last_row && !self.set_apart.contains(&row.number);
            if is_data && grid.facts.hidden_rows.contains(&row.number) {
                hidden.push(row.number);
            }
        }
        if let [first, ..] = hidden[..] {
            let name = distinct("row_hidden", taken);
            self.notes.push(format!(
                "rows that are hidden or filtered out are kept, and column {name:?} tells them: {}, from row {first}",
                hidden.len()
            ));
            let hint = "true for a row that is hidden or filtered out in the sheet".into();
            self.outputs.push(OutputColumn::new(
                name,
                ColumnSource::IsHidden,
                CellParser::Boolean,
                Some(hint),
            ));
        }
        Ok(())
    }
}

//! Reads a grid to decide which rows are data, and what each column holds.

use crate::{
    column::{Custom, Evidence, Reading},
    grid::{Grid, Layout, Row},
    header::Header,
    options::{DecimalMark, ReadOptions},
    rows::{Kind, kind_of},
};
use abacist_types::{ErrorKind::Usage, Result};
use std::collections::HashSet;

const MOST_NOTES_ON_ROWS: usize = 10;
/// More rows of one cell than this are no remarks under the table.
const MOST_REMARKS: usize = 20;

pub(crate) struct Plan {
    pub readings: Vec<Reading>,
    /// The numbers of rows that are not data.
    pub set_aside: HashSet<u64>,
    /// If the survey stopped early, the last row that it saw.
    pub last_seen: Option<u64>,
    /// The columns that it has found to fit two spellings, which so far agree.
    pub unsettled: Vec<usize>,
    pub notes: Vec<String>,
}

struct Survey<'a> {
    header: &'a Header,
    columns: Vec<Evidence>,
    set_aside: HashSet<u64>,
    notes: Vec<String>,
    /// Rows of one cell, which are data if any follows, each with whether it stands apart.
    lone: Vec<(Row, bool)>,
    short_rows: Vec<u64>,
}

/// Looks at no more than `most_rows`.
pub(crate) fn survey(
    grid: &Grid,
    header: &Header,
    options: &ReadOptions,
    most_rows: u64,
) -> Result<Plan> {
    let evidence = |(column, name): (usize, &String)| {
        Evidence::new(
            options.type_of(name).or(grid.declared.get(column).copied().flatten()),
            options,
        )
    };
    let columns = header.names.iter().enumerate().map(evidence).collect();
    let mut survey = Survey {
        header,
        columns,
        set_aside: HashSet::new(),
        notes: Vec::new(),
        lone: Vec::new(),
        short_rows: Vec::new(),
    };
    let (mut rows, mut row, mut follows_the_end, mut last_seen) =
        (grid.rows()?, Row::default(), false, None);
    while last_seen.is_none() && rows.next(&mut row)? {
        if row.number <= header.last_row {
            continue;
        }
        follows_the_end |= row.gap > 0;
        match kind_of(&row, header, grid.layout) {
            Kind::Empty => follows_the_end = true,
            _ if options.keeps_rows => survey.add(&row)?,
            Kind::RepeatedHeader => survey.skip(&row, "repeats the header"),
            kind @ (Kind::Total | Kind::Mean | Kind::Unlabelled)
                if survey.is_totalled_by(&row, kind) =>
            {
                survey.skip(&row, "is a total of the rows above it");
                survey.columns.iter_mut().for_each(Evidence::start_a_section);
                follows_the_end = true;
            }
            Kind::Lone if survey.lone.len() < MOST_REMARKS => {
                survey.lone.push((row.clone(), follows_the_end || row.cells.len() == 1));
            }
            kind => {
                if kind == Kind::Total {
                    survey.note(
                        &row,
                        "has a total's label, but not the sum of the rows above it, and is kept",
                    );
                }
                survey.add(&row)?;
                follows_the_end = false;
            }
        }
        last_seen = (row.number - header.last_row >= most_rows).then_some(row.number);
    }
    if last_seen.is_none() {
        survey.skip_remarks();
    }
    survey.take_lone_rows()?;
    survey.into_plan(grid, last_seen)
}

impl Survey<'_> {
    fn note(&mut self, row: &Row, what: &str) {
        match self.notes.len() {
            ..MOST_NOTES_ON_ROWS => {
                self.notes.push(format!("row {} {what}: {}", row.number, row.quoted()))
            }
            MOST_NOTES_ON_ROWS => self.notes.push(format!("and so on, from row {}", row.number)),
            _ => {}
        }
    }

    fn skip(&mut self, row: &Row, why: &str) {
        self.note(row, &format!("{why}, and is left out (--keep-rows keeps it)"));
        self.set_aside.insert(row.number);
    }

    /// With a label, a third of its numbers must add up, since others may be years or rates.
    fn is_totalled_by(&self, row: &Row, kind: Kind) -> bool {
        let least_rows = if kind == Kind::Total { 1.0 } else { 2.0 };
        let verdicts = self.columns.iter().zip(&row.cells).filter_map(|(column, cell)| {
            column.is_totalled_by(cell, kind == Kind::Mean, least_rows)
        });
        let (matching, others): (Vec<bool>, _) = verdicts.partition(|&adds_up| adds_up);
        let has_labels = || self.columns.iter().any(Evidence::has_labels);
        !matching.is_empty()
            && if kind == Kind::Unlabelled {
                others.is_empty() && has_labels()
            } else {
                matching.len() * 2 >= others.len()
            }
    }

    fn skip_remarks(&mut self) {
        let first =
            self.lone.iter().position(|&(_, stands_apart)| stands_apart).unwrap_or(self.lone.len());
        for (row, _) in self.lone.split_off(first) {
            self.skip(&row, "is a remark under the table");
        }
    }

    fn take_lone_rows(&mut self) -> Result<()> {
        std::mem::take(&mut self.lone).iter().try_for_each(|(row, _)| self.add(row))
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        self.take_lone_rows()?;
        let width = self.columns.len();
        if row.cells.len() > width && row.extent() > width {
            return Err(Usage
                .error(format!(
                    "row {} has {} cells, and the header has {width}: {}",
                    row.number,
                    row.extent(),
                    row.quoted()
                ))
                .or_hint(
                    "put quotes around a cell that holds the separator, or pass --header-row",
                ));
        }
        self.short_rows.extend((row.cells.len() < width).then_some(row.number));
        self.columns
            .iter_mut()
            .zip(&row.cells)
            .for_each(|(column, cell)| column.add(row.number, cell));
        Ok(())
    }

    fn into_plan(mut self, grid: &Grid, last_seen: Option<u64>) -> Result<Plan> {
        fn agreed<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
            votes.next().filter(|first| votes.all(|vote| vote == *first))
        }
        if let [first, ..] = self.short_rows[..]
            && grid.layout == Layout::Lines
        {
            self.notes.push(format!(
                "rows with too few cells end in nulls: {}, from row {first}",
                self.short_rows.len()
            ));
        }
        let customs = || self.columns.iter().map(Evidence::custom);
        // Those who write a decimal comma separate cells with something else.
        let by_separator = (grid.layout == Layout::Lines && grid.dialect.separator == b',')
            .then_some(DecimalMark::Point);
        let custom = Custom {
            mark: agreed(customs().filter_map(|custom| custom.mark)).or(by_separator),
            order: agreed(customs().filter_map(|custom| custom.order)),
        };
        let decide = |(column, name): (&Evidence, &String)| {
            column.decide(name, last_seen.is_none(), custom, &mut self.notes)
        };
        let readings =
            self.columns.iter().zip(&self.header.names).map(decide).collect::<Result<_>>()?;
        let unsettled =
            (0..self.columns.len()).filter(|&column| self.columns[column].is_unsettled()).collect();
        Ok(Plan { readings, unsettled, set_aside: self.set_aside, last_seen, notes: self.notes })
    }
}

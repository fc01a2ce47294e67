//! One table of one file, read as far as it can be without the other files.

use crate::{
    column::{CellParser, Conventions},
    header,
    plan::conventions_of,
    survey::survey,
};
use abacist_formats::{
    context::DecodeContext,
    grid::{DeclaredType, Grid, Layout, Row},
    names::column_key,
    options::ReadOptions,
};
use abacist_types::Result;
use jiff::civil::Date;
use std::collections::{BTreeSet, HashSet};

pub(super) struct Part {
    /// The index of its file among the members of the set.
    pub file: usize,
    pub sheet: Option<String>,
    /// What tells it from other tables of its file that have the same columns. Otherwise empty.
    pub label: String,
    pub columns: Vec<PartColumn>,
    /// Its rows of data, each with its number in the file and then a cell for each column. They are
    /// on the disk, so that a thousand files need no more memory than one.
    pub rows: Grid,
    pub layout: Layout,
    pub conventions: Conventions,
    pub hidden_rows: BTreeSet<u64>,
    /// The titles, units, remarks and totals that are no data.
    pub set_apart: Vec<Row>,
    pub is_a_statement: bool,
    pub notes: Vec<String>,
}

pub(super) struct PartColumn {
    pub name: String,
    /// What it is matched by. A unit is part of it, since grams must not be added to kilograms.
    pub key: String,
    pub unit: Option<String>,
    pub declared: Option<DeclaredType>,
    /// How it would be read if its file were the only one.
    pub parser: Result<CellParser>,
}

impl Part {
    /// `None` if the grid is empty.
    pub fn read(
        file: usize,
        grid: &Grid,
        options: &ReadOptions,
        today: Date,
        work: DecodeContext,
    ) -> Result<Option<Self>> {
        let Some(header) = header::find(grid, options)? else { return Ok(None) };
        let survey = survey(grid, &header, options, today, u64::MAX)?;
        let conventions = conventions_of(grid, &survey.columns);

        let (mut columns, mut places, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        for (place, (name, evidence)) in header.names.iter().zip(&survey.columns).enumerate() {
            let parser = evidence.decide(true, conventions).map(|decision| decision.parser);
            // A separator at the end of each line gives a column with neither a name nor a value.
            if !header.is_named[place] && matches!(parser, Ok(CellParser::Empty)) {
                continue;
            }
            let unit = header.unit_of(place);
            let mut key = column_key(name);
            if !keys.insert(key.clone()) {
                key.clone_from(name);
            }
            key.extend(unit.iter().map(|unit| format!(" ({unit})")));
            let declared = grid.declared.get(place).copied().flatten();
            columns.push(PartColumn { name: name.clone(), key, unit, declared, parser });
            places.push(place);
        }

        let not_data = survey.totals.iter().chain(&survey.remarks).map(|row| row.number);
        let not_data: HashSet<_> = not_data.chain(survey.repeats).collect();
        let rows = Grid::write(work, Layout::Records, |add| {
            let (mut rows, mut row) = (grid.rows()?, Row::default());
            let mut cells = vec![String::new(); places.len() + 1];
            while rows.next(&mut row)? {
                let is_empty = row.extent() == 0 && grid.layout != Layout::Records;
                if row.number <= header.last_row || is_empty || not_data.contains(&row.number) {
                    continue;
                }
                cells[0] = row.number.to_string();
                for (cell, &place) in cells[1..].iter_mut().zip(&places) {
                    row.cells.get(place).unwrap_or_default().clone_into(cell);
                }
                add(&cells)?;
            }
            Ok(())
        })?;

        let mut notes = [&*grid.notes, &header.notes, &survey.notes].concat();
        if grid.facts.is_hidden {
            notes.push("the sheet is hidden".into());
        }
        Ok(Some(Self {
            file,
            sheet: grid.sheet.clone(),
            label: String::new(),
            columns,
            rows,
            layout: grid.layout,
            conventions,
            hidden_rows: grid.facts.hidden_rows.clone(),
            set_apart: [header.above, header.units, survey.totals, survey.remarks].concat(),
            is_a_statement: survey.is_a_statement,
            notes,
        }))
    }

    pub fn keys(&self) -> BTreeSet<&str> {
        self.columns.iter().map(|column| &*column.key).collect()
    }
}

/// Labels those tables of one file that have the same columns, such as the sheets `Sales` and
/// `Returns`. Each is then joined only with its like in the other files.
pub(super) fn label_lookalikes(parts: &mut [Part]) {
    for index in 0..parts.len() {
        let is_alike = |other: &&Part| other.keys() == parts[index].keys();
        if parts.iter().filter(is_alike).count() > 1 {
            let sheet = &parts[index].sheet;
            let earlier = parts[..index].iter().filter(is_alike).filter(|own| own.sheet == *sheet);
            let sheet = sheet.as_deref().unwrap_or_default().to_lowercase();
            parts[index].label = format!("{sheet} {}", earlier.count());
        }
    }
}

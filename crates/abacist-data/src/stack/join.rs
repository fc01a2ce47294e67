//! Writes the rows of a group's tables as one table. Its columns get their types only then, so that
//! one file's `13/01/2026` settles another's `01/02/2026`.

use super::part::{Part, PartColumn};
use crate::{
    column::{CellParser, Conventions, DateParser, NumberParser},
    file_set::{Member, in_file},
    plan::{HAS_TOTALS, agreed},
    read::TableConverter,
    table::Table,
};
use abacist_formats::{
    cell::{NUMBER_MARK, cell_text, date},
    context::DecodeContext,
    grid::{DeclaredType, Grid, Layout, Row, SheetFacts},
    names::distinct,
    options::{ColumnType, DecimalMark, ReadOptions},
};
use abacist_types::{ErrorKind::Usage, Result, pattern};
use indexmap::IndexMap;
use std::collections::HashSet;

/// The columns of all the parts by their keys, each as the first part that has it spells it.
type Columns<'a> = IndexMap<&'a str, &'a PartColumn>;

pub(super) fn join(
    converter: &mut TableConverter,
    parts: &[&Part],
    members: &[Member],
    options: &ReadOptions,
    work: DecodeContext,
) -> Result<Table> {
    let mut columns = Columns::new();
    for column in parts.iter().flat_map(|part| &part.columns) {
        columns.entry(&column.key).or_insert(column);
    }
    let mut taken = HashSet::new();
    let mut names: Vec<_> = columns.values().map(|own| distinct(&own.name, &mut taken)).collect();
    let file_column =
        distinct(if taken.contains("file") { "source_file" } else { "file" }, &mut taken);
    names.push(file_column.clone());

    let marks = || parts.iter().filter_map(|part| part.conventions.mark);
    let orders = || parts.iter().filter_map(|part| part.conventions.order);
    let (mark, order) = (agreed(marks()), agreed(orders()));
    let do_disagree =
        mark.is_none() && marks().count() > 0 || order.is_none() && orders().count() > 0;
    let conventions = Conventions {
        mark: if do_disagree { Some(DecimalMark::Point) } else { mark },
        order,
        has_amounts_as_text: parts.iter().any(|part| part.conventions.has_amounts_as_text),
    };

    // For each row that is written, its file and its number there.
    let mut sources = Vec::<(usize, u64)>::new();
    let mut facts = SheetFacts::default();
    let are_records = parts.iter().all(|part| part.layout == Layout::Records);
    let layout = if are_records { Layout::Records } else { Layout::Arrays };
    let mut grid = Grid::write(work, layout, |add| {
        add(&names)?;
        for part in parts {
            let name = &members[part.file].name;
            let places = part.columns.iter().filter_map(|own| columns.get_index_of(&*own.key));
            let places: Vec<_> = places.collect();
            let mut cells = vec![String::new(); columns.len()];
            cells.push(name.clone());
            let (mut rows, mut row) = (part.rows.rows()?, Row::default());
            while rows.next(&mut row)? {
                let own_cells = row.cells.iter().skip(1).zip(&part.columns);
                for ((cell, column), &place) in own_cells.zip(&places) {
                    if do_disagree {
                        let parser = column.parser.clone().map_err(|error| in_file(error, name))?;
                        cells[place] = in_plain_spelling(cell, parser);
                    } else {
                        cell.clone_into(&mut cells[place]);
                    }
                }
                add(&cells)?;
                let number = row.text(0).parse().unwrap_or_default();
                sources.push((part.file, number));
                if part.hidden_rows.contains(&number) {
                    facts.hidden_rows.insert(sources.len() as u64 + 1);
                }
            }
        }
        Ok(())
    })?;
    grid.facts = facts.into();
    grid.declared = columns.keys().map(|key| declared_type(parts, key)).collect();
    grid.declared.push(Some(ColumnType::Text.into()));

    let locate = |text: &mut String| *text = with_files_of_rows(text, &sources, members);
    let mut options = ReadOptions { header_row: Some(1), keeps_rows: true, ..options.clone() };
    if do_disagree {
        options.decimal = None;
    }
    let converted = converter.convert_next(&grid, &options, Some(conventions));
    let converted = converted.map_err(|mut error| {
        locate(&mut error.message);
        error
    })?;
    let mut table = converted.ok_or_else(|| Usage.error("its files have no columns"))?.table;
    table.notes.iter_mut().for_each(locate);
    for column in &mut table.columns {
        let own = columns.values().find(|own| own.name == column.name);
        if column.name == file_column {
            column.hint = Some("where the row came from; all are loaded".into());
        } else if column.unit.is_none() && column.is_number() {
            column.unit = own.and_then(|own| own.unit.clone());
        }
    }
    if parts.iter().any(|part| part.is_a_statement) {
        table.hints.push(HAS_TOTALS.into());
    }
    table.notes.splice(..0, notes_on_absent_columns(parts, &columns, members));
    Ok(table)
}

/// The type that every file with this column states for it, if there is one.
fn declared_type(parts: &[&Part], key: &str) -> Option<DeclaredType> {
    let columns = parts.iter().flat_map(|part| &part.columns).filter(|column| column.key == key);
    let declared: Vec<_> = columns.map(|column| column.declared).collect::<Option<_>>()?;
    let scale = declared.iter().map(|own| own.scale).max()?;
    Some(DeclaredType { kind: agreed(declared.iter().map(|own| own.kind))?, scale })
}

/// The cell with a decimal point, or as an ISO date, for files that write these in different ways.
fn in_plain_spelling(cell: &str, parser: CellParser) -> String {
    match parser {
        CellParser::Numbers(NumberParser { mark: DecimalMark::Comma, .. })
            if !cell.starts_with(NUMBER_MARK) && cell.contains(|c: char| c.is_ascii_digit()) =>
        {
            let swapped = |letter| match letter {
                ',' => '.',
                '.' => ',',
                other => other,
            };
            cell.chars().map(swapped).collect()
        }
        CellParser::Dates(DateParser { order, latest, has_time, .. })
            if let Some(parsed) = date::parse(cell_text(cell), order, latest) =>
        {
            let time = date::to_civil(parsed.micros);
            match parsed.offset {
                _ if !has_time => time.date().to_string(),
                None => time.to_string(),
                Some(seconds) => {
                    let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
                    format!("{time}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
                }
            }
        }
        _ => cell.into(),
    }
}

/// Rewrites each `in row 900` of the joined table as `in row 7 of march.csv`.
fn with_files_of_rows(text: &str, sources: &[(usize, u64)], members: &[Member]) -> String {
    let mut located = text.to_owned();
    for found in
        pattern(r"\b(in|from) row (\d+)").captures_iter(text).collect::<Vec<_>>().iter().rev()
    {
        // The header is row 1.
        let index = found[2].parse::<usize>().ok().and_then(|number| number.checked_sub(2));
        if let Some((&(file, row), number)) = index.and_then(|at| sources.get(at)).zip(found.get(2))
        {
            located.replace_range(number.range(), &format!("{row} of {}", members[file].name));
        }
    }
    located
}

fn notes_on_absent_columns(parts: &[&Part], columns: &Columns, members: &[Member]) -> Vec<String> {
    let mut notes = Vec::new();
    for (key, PartColumn { name, .. }) in columns {
        let (with, without): (Vec<&Part>, Vec<&Part>) =
            parts.iter().partition(|part| part.columns.iter().any(|column| column.key == *key));
        let names = |parts: &[&Part]| {
            parts.iter().map(|part| &*members[part.file].name).collect::<Vec<_>>().join(", ")
        };
        if with.len() < without.len() {
            notes.push(format!(
                "column {name:?} is only in {}, and is null elsewhere",
                names(&with)
            ));
        } else if !without.is_empty() {
            notes.push(format!("column {name:?} is not in {}, and is null there", names(&without)));
        }
    }
    notes
}

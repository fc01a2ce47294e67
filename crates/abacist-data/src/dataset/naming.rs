//! Names the tables of one file.

use crate::{
    read::{SheetTable, SideKind, SideTable},
    table::Table,
};
use abacist_formats::names::{distinct, identifier};
use std::collections::HashSet;

/// A table is named after its title only if that is this short. A longer one would make a name that
/// nobody types.
const MOST_TITLE_WORDS: usize = 4;

/// Gives each table a name that starts with `stem`. The first table of a sheet has the sheet's
/// name, and each later one adds its title, or else its number.
pub(super) fn name_tables(
    stem: &str,
    parts: Vec<SheetTable>,
    taken: &mut HashSet<String>,
) -> Vec<Table> {
    let has_several_sheets = parts.iter().filter(|part| part.block == 0).count() > 1;
    let name = |SheetTable { mut table, block }| {
        let mut wanted = stem.to_owned();
        if let (Some(sheet), true) = (&table.sheet, has_several_sheets) {
            wanted = identifier(&format!("{stem} {sheet}"));
        }
        if block > 0 {
            let is_short = |title: &String| title.split_whitespace().count() <= MOST_TITLE_WORDS;
            let title = table.title.clone().filter(is_short);
            let suffix = title.unwrap_or_else(|| (block + 1).to_string());
            wanted = identifier(&format!("{wanted} {suffix}"));
        }
        table.name = distinct(&wanted, taken);
        table
    };
    parts.into_iter().map(name).collect()
}

/// Names the side tables, and mentions each in a hint of the table to which it belongs. They
/// reserve no name: a later file may take one.
pub(super) fn name_side_tables(
    stem: &str,
    sides: Vec<SideTable>,
    tables: &mut [Table],
    taken: &HashSet<String>,
) -> Vec<Table> {
    let mut taken = taken.clone();
    let name = |SideTable { mut table, kind }| {
        let (owner_index, wanted) = match kind {
            SideKind::Totals(owner_index) => {
                (owner_index, format!("{}_totals", tables[owner_index].name))
            }
            SideKind::Notes(owner_index) => {
                (owner_index, format!("{}_notes", tables[owner_index].name))
            }
            SideKind::Text => (0, format!("{stem}_text")),
            SideKind::Incidental => {
                (0, identifier(&format!("{stem} {}", table.sheet.as_deref().unwrap_or_default())))
            }
        };
        table.name = distinct(&wanted, &mut taken);
        let columns =
            table.columns.iter().map(|column| &*column.name).collect::<Vec<_>>().join(", ");
        let (name, columns) = (&table.name, abacist_types::shorten(&columns, 100));
        let hint = match kind {
            SideKind::Totals(_) => {
                format!(
                    "Its total rows are not in it: they are in the table {name}, with the same columns"
                )
            }
            SideKind::Notes(_) => format!("The text around it is in the table {name} ({columns})"),
            // A prompt has the passages that matter.
            SideKind::Text => return table,
            SideKind::Incidental => format!("Its file also has the table {name} ({columns})"),
        };
        if let Some(owner) = tables.get_mut(owner_index) {
            owner.hints.push(hint);
        }
        table
    };
    sides.into_iter().map(name).collect()
}

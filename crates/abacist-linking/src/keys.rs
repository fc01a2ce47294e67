//! Finds the foreign keys that no schema declares. Names propose a pair of columns, and the data
//! decides: the parent's values must be unique, and hold most of the child's. Values alone would not
//! do, since any two columns of small ids overlap.

use crate::distinct::DistinctValues;
use abacist_data::{Column, Table, stems};
use std::{cmp::Reverse, collections::HashMap};

/// A table's index, and that of one of its columns.
pub(crate) type Place = (usize, usize);

/// Names that many tables have, each for something of its own.
const GENERIC: &[&str] = &["id", "code", "key", "name", "no", "number", "title", "type", "uuid"];

/// How well two names fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// They are the same, and say nothing of the parent's table, as `sku` does.
    SameName,
    /// They are the same, and start as the parent's table does, as `aid` does for `author`.
    Initial,
    /// One of them names the parent's table, as `customer_id` does.
    NamesTheTable,
}

pub(crate) struct Candidate {
    pub child: Place,
    pub parent: Place,
    fit: Fit,
}

/// A column and its table, by their names in the singular and with no gaps.
struct Names<'a> {
    place: Place,
    column: &'a Column,
    own: String,
    table: String,
}

impl Names<'_> {
    /// How well this column's name says that it identifies its table's rows. `None` if it does not.
    fn as_identifier(&self) -> Option<Fit> {
        let ending = self.own.strip_prefix(&self.table);
        if ending.is_some_and(|ending| ending.is_empty() || GENERIC.contains(&ending)) {
            return Some(Fit::NamesTheTable);
        }
        if !self.column.is_primary_key && self.place.1 > 0 && self.own != "id" {
            return None;
        }
        let has_initial =
            self.own.ends_with("id") && self.own.chars().next() == self.table.chars().next();
        Some(if has_initial { Fit::Initial } else { Fit::SameName })
    }

    /// How well this column's name says that it refers to `parent`.
    fn refers_to(&self, parent: &Self) -> Option<Fit> {
        let fit = parent.as_identifier()?;
        let is_generic = GENERIC.contains(&&*parent.own);
        if self.own == parent.own {
            return if is_generic || self.as_identifier() > Some(fit) { None } else { Some(fit) };
        }
        let names_the_table = ["", "id", &parent.own]
            .iter()
            .any(|ending| self.own.ends_with(&format!("{}{ending}", parent.table)));
        // Some schemas give each column its table's prefix: `txCustId` refers to `tCustId`.
        let endings = parent.own.char_indices().take(3).map(|(at, _)| &parent.own[at..]);
        let ends_alike = parent.own.ends_with("id")
            && endings.filter(|ending| ending.len() >= 5).any(|ending| self.own.ends_with(ending));
        if names_the_table || ends_alike && !self.column.is_primary_key && self.place.1 > 0 {
            return Some(Fit::NamesTheTable);
        }
        None
    }
}

/// The pairs whose names fit, the best first.
pub(crate) fn candidates(tables: &[Table]) -> Vec<Candidate> {
    let mut columns = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        let table_name = stems(table.bare_name()).concat();
        for (at, column) in table.columns.iter().enumerate() {
            if (column.is_integer() || column.is_text()) && !table_name.is_empty() {
                let own = stems(&column.name).concat();
                columns.push(Names { place: (index, at), column, own, table: table_name.clone() });
            }
        }
    }
    let parents: Vec<_> = columns.iter().filter(|names| names.as_identifier().is_some()).collect();
    let mut found = Vec::new();
    for child in columns.iter().filter(|names| names.column.references.is_none()) {
        for parent in &parents {
            if parent.place.0 != child.place.0
                && parent.column.references.is_none()
                && parent.column.is_integer() == child.column.is_integer()
                && let Some(fit) = child.refers_to(parent)
            {
                found.push(Candidate { child: child.place, parent: parent.place, fit });
            }
        }
    }
    // Of `author` and `author_award`, the shorter is the one that an author's id comes from.
    found.sort_by_key(|pair| (Reverse(pair.fit), tables[pair.parent.0].name.len()));
    found
}

/// Whether the columns' names suggest a key between two of these tables. No value is read.
pub fn may_refer_to_each_other(tables: &[Table]) -> bool {
    !candidates(tables).is_empty()
}

/// Makes a foreign key of each candidate that the values bear out.
pub(crate) fn accept(
    tables: &mut [Table],
    candidates: &[Candidate],
    index: &HashMap<Place, DistinctValues>,
) {
    let mut parents = Vec::new();
    for Candidate { child, parent, fit } in candidates {
        let (Some(own), Some(theirs)) = (index.get(child), index.get(parent)) else { continue };
        let is_taken =
            |(table, column): &Place| tables[*table].columns[*column].references.is_some();
        if is_taken(child) || is_taken(parent) || parents.contains(child) || theirs.has_repeats {
            continue;
        }
        let shared = own.values.iter().filter(|value| theirs.values.contains(*value)).count();
        let share = shared as f64 / own.values.len().max(1) as f64;
        // Real data has orphans, and of a huge parent only a part has been read.
        let is_borne_out = match fit {
            Fit::SameName => share >= 0.9,
            _ => share >= 0.6 || theirs.is_partial && shared > 0,
        };
        if is_borne_out {
            parents.push(*parent);
            let target = &tables[parent.0];
            let target = format!("{}.{}", target.name, target.columns[parent.1].name);
            let column = &mut tables[child.0].columns[child.1];
            (column.references, column.is_reference_found) = (Some(target), true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each table is `name: column=values column=values`, with a digit for each row's value.
    fn found(schema: &[&str]) -> Vec<String> {
        let (mut tables, mut index) = (Vec::new(), HashMap::new());
        for (number, line) in schema.iter().enumerate() {
            let (name, columns) = line.split_once(": ").unwrap();
            let mut table = Table { name: name.into(), ..Table::default() };
            for (at, column) in columns.split(' ').enumerate() {
                let (name, cells) = column.split_once('=').unwrap();
                table.columns.push(Column {
                    name: name.into(),
                    kind: "int".into(),
                    ..Column::default()
                });
                let values: indexmap::IndexSet<_> = cells.chars().map(String::from).collect();
                let has_repeats = values.len() < cells.len();
                index.insert(
                    (number, at),
                    DistinctValues { values, has_repeats, is_partial: false },
                );
            }
            tables.push(table);
        }
        let pairs = candidates(&tables);
        accept(&mut tables, &pairs, &index);
        let mut keys = Vec::new();
        for table in &tables {
            for column in &table.columns {
                keys.extend(
                    column
                        .references
                        .iter()
                        .map(|to| format!("{}.{} {to}", table.name, column.name)),
                );
            }
        }
        keys
    }

    #[test]
    fn names_propose_a_key_and_values_decide() {
        let customers = "customers: id=123 age=789";
        for (schema, expected) in [
            (
                &[customers, "orders: id=123 customer_id=112 age=789"][..],
                &["orders.customer_id customers.id"][..],
            ),
            (
                &[customers, "orders: id=123 billed_customer=112"],
                &["orders.billed_customer customers.id"],
            ),
            (&[customers, "orders: id=123 customer_id=789"], &[]),
            (&["customers: id=112", "orders: id=123 customer_id=112"], &[]),
            (&["stock: sku=112 n=123", "parts: sku=12"], &["stock.sku parts.sku"]),
            (
                &["wrote: bid=12 n=11", "book_prize: bid=12", "book: bid=123"],
                &["wrote.bid book.bid", "book_prize.bid book.bid"],
            ),
            (
                &["xyCustomer: xyCustId=12", "xySale: xySaleId=12 xySaleCustId=11"],
                &["xySale.xySaleCustId xyCustomer.xyCustId"],
            ),
        ] {
            assert_eq!(found(schema), expected, "{schema:?}");
        }
    }
}

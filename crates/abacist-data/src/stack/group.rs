//! Decides which files' tables are one table.

use super::part::Part;
use crate::file_set::{Member, series_of};
use abacist_types::{ErrorKind::Usage, Result};
use indexmap::IndexMap;
use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashSet},
};

/// Tables of one shape, each from another file.
pub(super) struct Group<'a> {
    /// In the order of their files.
    pub parts: Vec<&'a Part>,
    /// The keys of the columns that most of them have.
    usual: BTreeSet<&'a str>,
    /// The series that their files' names belong to.
    series: HashSet<String>,
}

/// Groups the tables that have the same columns, the largest group first.
///
/// An export gains a column now and then. So a table that has only more columns, or only fewer, joins
/// a group too, if the names of its file or the size of the group speak for that.
pub(super) fn group<'a>(parts: &'a [Part], members: &[Member]) -> Result<Vec<Group<'a>>> {
    let mut by_shape = IndexMap::<_, Vec<&Part>>::new();
    for part in parts {
        by_shape.entry((part.keys(), &part.label)).or_default().push(part);
    }
    by_shape.sort_by_cached_key(|_, parts| Reverse(parts.len()));

    let mut groups = Vec::<Group>::new();
    for ((usual, _), parts) in by_shape {
        let series = parts.iter().map(|part| series_of(&members[part.file].name)).collect();
        let next = Group { parts, usual, series };
        if let Some(larger) = groups.iter_mut().find(|larger| larger.takes(&next)) {
            larger.parts.extend(next.parts);
            larger.parts.sort_by_key(|part| part.file);
            continue;
        }
        if let Some(larger) = groups.iter().find(|larger| larger.seems_renamed_in(&next)) {
            return Err(renamed_error(larger, &next, members));
        }
        groups.push(next);
    }
    Ok(groups)
}

impl Group<'_> {
    /// Whether `other` is from other files, and the two share at least half of their columns.
    fn is_like(&self, other: &Self) -> bool {
        let shared = self.usual.intersection(&other.usual).count();
        let has_file = |part: &&Part| self.parts.iter().any(|own| own.file == part.file);
        shared * 2 >= self.usual.len().max(other.usual.len())
            && self.parts[0].label == other.parts[0].label
            && !other.parts.iter().any(has_file)
    }

    fn is_of_the_series_of(&self, other: &Self) -> bool {
        !self.series.is_disjoint(&other.series)
    }

    fn takes(&self, other: &Self) -> bool {
        // Where each file is named after its own region or shop, a name shows nothing.
        let has_any_names = self.series.len() > 1 && other.parts.len() < self.parts.len();
        (self.usual.is_subset(&other.usual) || self.usual.is_superset(&other.usual))
            && (self.is_of_the_series_of(other) || has_any_names)
            && self.is_like(other)
    }

    fn seems_renamed_in(&self, other: &Self) -> bool {
        self.is_of_the_series_of(other) && self.is_like(other)
    }
}

/// The error for a file of a series that has one column in the place of another. Whether it were
/// joined or kept apart, a sum of that column would lack its rows.
fn renamed_error(usual: &Group, odd: &Group, members: &[Member]) -> abacist_types::Error {
    let only_in = |group: &Group, other: &Group| {
        let own = group.parts.iter().find(|part| part.keys() == group.usual);
        let columns = own.into_iter().flat_map(|part| &part.columns);
        let names = columns.filter(|column| !other.usual.contains(&*column.key)).map(|column| {
            let unit = column.unit.as_ref().map(|unit| format!(" in {unit}"));
            format!("{:?}{}", column.name, unit.unwrap_or_default())
        });
        names.collect::<Vec<_>>().join(", ")
    };
    let names: Vec<_> = odd.parts.iter().map(|part| &*members[part.file].name).collect();
    Usage
        .error(format!(
            "the columns of {} do not fit: there is {} where {} has {}",
            names.join(", "),
            only_in(odd, usual),
            members[usual.parts[0].file].name,
            only_in(usual, odd),
        ))
        .or_hint("give the columns the same names, or choose the files with a pattern")
}

//! Finds the way from one table to another along the keys.

use crate::schema::{Key, Schema};
use abacist_data::Table;

const LONGEST_PATH: usize = 4;
/// A schema with many keys has too many paths to list, and no one of them is the obvious one.
const MOST_PATHS: usize = 2000;

/// Each step is a key, and the table that it leads to.
pub(super) type Path<'a> = Vec<(Key<'a>, &'a Table)>;

/// All the shortest paths from any of the tables `from` to the table `to`.
pub(super) fn shortest<'a>(keys: &[Key<'a>], from: &[&'a Table], to: &Table) -> Vec<Path<'a>> {
    let mut reached: Vec<_> = from.iter().map(|table| &table.name).collect();
    let mut paths: Vec<(&Table, Path)> = from.iter().map(|table| (*table, Vec::new())).collect();
    for _ in 0..LONGEST_PATH {
        let mut longer = Vec::new();
        for (end, path) in &paths {
            for key in keys {
                if let Some(next) =
                    key.across_from(end).filter(|next| !reached.contains(&&next.name))
                {
                    longer.push((next, [&path[..], &[(*key, next)]].concat()));
                }
            }
        }
        if longer.iter().any(|(end, _)| end.name == to.name) {
            return longer
                .into_iter()
                .filter(|(end, _)| end.name == to.name)
                .map(|(_, path)| path)
                .collect();
        } else if longer.len() > MOST_PATHS {
            break;
        }
        reached.extend(longer.iter().map(|(end, _)| &end.name));
        paths = longer;
    }
    Vec::new()
}

/// How many joins lead from any of the tables `from` to the table `to`.
pub(super) fn distance<'a>(schema: &Schema<'a>, from: &[&'a Table], to: &Table) -> Option<usize> {
    shortest(&schema.keys(), from, to).first().map(Vec::len)
}

/// Whether a path goes up to a parent and down to another of its children. That pairs each row with
/// all that merely share the parent, such as a country, which is seldom what a join means.
pub(super) fn crosses_a_parent(path: &Path) -> bool {
    path.windows(2)
        .any(|steps| steps.iter().all(|(key, _)| key.parent.table.name == steps[0].1.name))
}

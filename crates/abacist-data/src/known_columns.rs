//! Gives a table's columns the spelling and the order that a saved program knows them by.

use crate::plan::OutputColumn;
use abacist_formats::{names::column_key, options::KnownColumns};

/// Respells `names` after the known table that has the most of them, and returns that table.
pub(crate) fn respell<'a>(
    names: &mut [String],
    known: &'a [KnownColumns],
) -> Option<&'a KnownColumns> {
    let keys: Vec<_> = names.iter().map(|name| column_key(name)).collect();
    // Two files may spell one column differently. Each then keeps the spelling that it has.
    let likeness = |table: &&KnownColumns| {
        let alike = table.names.iter().filter(|name| keys.contains(&column_key(name))).count();
        let same = table.names.iter().filter(|name| names.contains(name)).count();
        (alike == table.names.len(), alike, same)
    };
    let table = known.iter().max_by_key(likeness)?;
    for wanted in &table.names {
        let key = column_key(wanted);
        let places: Vec<_> = (0..keys.len()).filter(|&place| keys[place] == key).collect();
        if let [only] = places[..]
            && !table.names.contains(&names[only])
        {
            names[only].clone_from(wanted);
        }
    }
    Some(table)
}

/// Puts the known columns first and in their order, if the program needs that and all are there.
pub(crate) fn reorder(outputs: &mut [OutputColumn], known: &KnownColumns) {
    let is_there = |name: &String| outputs.iter().any(|output| output.name == *name);
    if known.is_ordered && known.names.iter().all(is_there) {
        let place = |name: &String| known.names.iter().position(|known| known == name);
        outputs.sort_by_key(|output| place(&output.name).unwrap_or(usize::MAX));
    }
}

//! Tells the rows of data from the others that people put in a table.

use crate::{
    grid::{Layout, Row},
    header::Header,
};
use std::{array, sync::LazyLock};

const TOTALS: &[&str] = &[
    "total",
    "totals",
    "subtotal",
    "sub-total",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "zwischensumme",
    "totaal",
    "totale",
    "somme",
    "suma",
    "合計",
    "合计",
    "小計",
    "総計",
    "Итого",
];
const MEANS: &[&str] = &["average", "mean"];
/// For each byte, whether one of those starts with it.
static INITIALS: LazyLock<[bool; 256]> = LazyLock::new(|| {
    array::from_fn(|byte| TOTALS.iter().chain(MEANS).any(|own| own.as_bytes()[0] == byte as u8))
});
/// A label further right than this is a value.
const LABEL_COLUMNS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Data,
    Empty,
    RepeatedHeader,
    /// It has a total's label. Its numbers decide.
    Total,
    Mean,
    /// It has numbers alone, and nothing where a label would be, as AutoSum leaves it.
    Unlabelled,
    /// It has one cell, and may be a remark under the table.
    Lone,
}

pub(crate) fn kind_of(row: &Row, header: &Header, layout: Layout) -> Kind {
    let mut filled = row.filled();
    let repeats = |names: &Vec<String>| {
        names.iter().enumerate().all(|(column, name)| row.text(column) == name)
    };
    match (filled.next(), filled.next()) {
        _ if layout == Layout::Records => Kind::Data,
        (None, _) => Kind::Empty,
        _ if header.names.len() == 1 => Kind::Data,
        _ if header.rows.iter().any(repeats) => Kind::RepeatedHeader,
        _ if row.text(header.first_named()).is_empty()
            && !row.filled().any(|text| text.contains(char::is_alphabetic)) =>
        {
            Kind::Unlabelled
        }
        (_, None) => Kind::Lone,
        _ => row.filled().take(LABEL_COLUMNS).find_map(labelled).unwrap_or(Kind::Data),
    }
}

/// As in `Total`, `Grand total:` and `Average (North)`.
fn labelled(label: &str) -> Option<Kind> {
    // This is asked of every row, so most are turned away by their length and first letters.
    if !(3..=40).contains(&label.len())
        || label.starts_with(|c: char| c.is_ascii_digit()) && !label.contains(' ')
    {
        return None;
    }
    let is_a_gap = |byte: &u8| matches!(byte, b' ' | b':' | b'*');
    let mut words = label.as_bytes().split(is_a_gap).filter(|word| !word.is_empty());
    let initials = &*INITIALS;
    let is_likely = |word: &&[u8]| initials[usize::from(word[0].to_ascii_lowercase())];
    [words.next(), words.next_back()].into_iter().flatten().filter(is_likely).find_map(|word| {
        let is_among =
            |labels: &[&str]| labels.iter().any(|own| own.as_bytes().eq_ignore_ascii_case(word));
        is_among(TOTALS).then_some(Kind::Total).or(is_among(MEANS).then_some(Kind::Mean))
    })
}

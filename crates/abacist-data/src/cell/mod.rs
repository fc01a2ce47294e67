//! Reads one cell as people write it.

pub(crate) mod date;
pub(crate) mod number;

/// Starts a cell that its file holds as a number. The rest has a decimal point, and no grouping.
pub(crate) const EXACT: char = '\u{1}';
/// Starts a cell that its file holds as text, and so is no number.
pub(crate) const QUOTED: char = '\u{2}';

/// What people and programs write where there is no value.
const PLACEHOLDERS: &[&str] = &[
    "-", "--", "–", "—", "?", "\\n", "n/a", "n.a.", "na", "nan", "inf", "-inf", "none", "null",
    "#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!",
];

/// The cell as it is shown, without a mark or the spaces around it.
#[inline]
pub(crate) fn shown(cell: &str) -> &str {
    let bytes = cell.as_bytes();
    if bytes
        .first()
        .zip(bytes.last())
        .is_some_and(|(first, last)| first.is_ascii_alphanumeric() && last.is_ascii_graphic())
    {
        cell
    } else {
        trimmed(cell)
    }
}

fn trimmed(cell: &str) -> &str {
    let text = cell.trim_start_matches([EXACT, QUOTED, '\u{feff}']).trim();
    // How an export keeps Excel from dropping a code's zeros.
    let code = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    code.filter(|code| !code.contains('"')).unwrap_or(text)
}

pub(crate) fn is_a_placeholder(text: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(text))
}

pub(crate) fn truth(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&truth| text.eq_ignore_ascii_case(if truth { "true" } else { "false" }))
}

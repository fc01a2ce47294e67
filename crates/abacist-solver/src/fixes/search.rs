//! Mends a search for a stored text that pandas would read as a regular expression. A search for
//! `Lamp (large)` or `C++` would then find other rows, or none.

use super::{Fixed, spelling::columns};
use crate::task::Task;
use abacist_types::{Program, pattern};

/// Characters that a regular expression does not match as they are. A `.` does, and a `|` is nearly
/// always meant as "or".
const SPECIAL: [char; 9] = ['(', ')', '[', ']', '+', '*', '?', '$', '^'];

/// Adds `regex=False` to each search for a text that a stored value holds just as it is written.
pub(super) fn take_literally(task: &Task, (program, mut changes): Fixed) -> Fixed {
    let search = pattern(r#"(\.str\.contains\(["']([^"'\\\n]+)["'](?:, *(?:case|na) *= *\w+)*)\)"#);
    let is_stored = |text: &str| {
        let text = text.to_lowercase();
        columns(task)
            .flat_map(|column| &column.values)
            .any(|value| value.to_lowercase().contains(&text))
    };
    let mut source = program.source.clone();
    for found in search.captures_iter(&program.source) {
        let (call, unclosed, text) = (&found[0], &found[1], &found[2]);
        if text.contains(SPECIAL) && source.contains(call) && is_stored(text) {
            source = source.replace(call, &format!("{unclosed}, regex=False)"));
            changes.push(format!("{text:?} is searched for as it is, and not as a pattern"));
        }
    }
    (Program::new(program.language, source), changes)
}

//! The `unused_quantity` check: the program sets a variable that nothing reads.

use super::{
    CheckInput,
    code::{CodeToken, assignment},
};
use abacist_data::has_word;

pub(super) fn examine(CheckInput { code, .. }: &CheckInput) -> Option<String> {
    let is_read = |name: &str| {
        let mut read = code
            .lines
            .iter()
            .flat_map(|line| assignment(line).map_or(&line[..], |(_, value)| value));
        read.any(|token| match token {
            CodeToken::Name(own) => own == name,
            // A string literal can interpolate the variable.
            CodeToken::Text(text) => has_word(text, name),
            _ => false,
        })
    };
    // The last variable may be the value itself. The search is quadratic, so it is capped.
    let names: Vec<_> = code.assignments().map(|(name, _)| name).take(200).collect();
    let name = names.split_last()?.1.iter().find(|name| **name != "answer" && !is_read(name))?;
    Some(format!("`{name}` is set and never used"))
}

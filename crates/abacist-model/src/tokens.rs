//! Guesses token counts with no tokenizer. The guess leans high: servers bill the real count.

use abacist_types::Message;

const TOKENS_AROUND_A_MESSAGE: u64 = 5;

pub fn estimate_prompt(messages: &[Message]) -> u64 {
    messages.iter().map(|message| estimate_text(&message.content) + TOKENS_AROUND_A_MESSAGE).sum()
}

/// Small vocabularies spend a token on each digit and mark, and up to one on each byte of a
/// script that they saw little of.
pub fn estimate_text(text: &str) -> u64 {
    let (mut tokens, mut letters, mut spaces) = (0, 0, 0);
    for character in text.chars() {
        letters = if character.is_ascii_alphabetic() { letters + 1 } else { 0 };
        spaces = if character == ' ' { spaces + 1 } else { 0 };
        tokens += match character {
            ' ' => u64::from(spaces % 8 == 2),
            _ if letters > 0 => u64::from(letters % 6 == 1),
            _ => (character.len_utf8() as u64 - 1).max(1),
        };
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_and_other_scripts_cost_more_than_words() {
        assert_eq!(estimate_text("the red fox"), 3);
        assert_eq!(estimate_text("1284 * 37.5"), 9);
        assert_eq!(estimate_text("売上"), 4);
    }
}

//! Writes to the standard streams. Text from a model or a program never controls a terminal.

use abacist_types::{Context, Error, ErrorKind, Result};
use std::{
    borrow::Cow,
    io::{self, IsTerminal, Write},
};

/// `text` with its control codes spelled out.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spelled =
        |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(spelled).collect::<String>().into()
}

/// Data, on standard output. A pipe or a file gets it byte for byte.
pub fn print_line(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { inert(text) } else { text.into() };
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        // The reader has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => {
            Err(ErrorKind::Storage.error(format!("cannot write to standard output: {error}")))
        }
        Ok(()) => Ok(()),
    }
}

pub fn print_json(record: &impl serde::Serialize) -> Result<()> {
    print_line(&to_json(record)?)
}

pub fn to_json(record: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(record).context(ErrorKind::Storage, "cannot encode the record")
}

/// Talk, on standard error, with no newline added.
pub fn say_part(text: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(inert(text).as_bytes());
}

/// Talk, on standard error, as whole lines. Nothing is said of an empty text.
pub fn say(text: &str) {
    if !text.is_empty() {
        say_part(&format!("{}\n", text.strip_suffix('\n').unwrap_or(text)));
    }
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

/// Says what went wrong, and returns its exit code.
pub fn report(error: &Error) -> u8 {
    say(&format!("error: {error}"));
    if let Some(hint) = &error.hint {
        say(&format!("hint: {hint}"));
    }
    error.kind.exit_code()
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_codes_are_spelled_out() {
        assert_eq!(super::inert("a\x1b[2J\u{9b}b\r\n\tc\r"), "a\\u{1b}[2J\\u{9b}b\n\tc\\r");
    }
}

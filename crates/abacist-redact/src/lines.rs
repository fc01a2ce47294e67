//! Masks a program's output as it arrives.

use crate::{Redactor, stream::StreamBuffer};

/// Turns pieces of output, which may end inside a character or a secret, into whole masked lines.
#[derive(Default)]
pub struct MaskedLines {
    unfinished_line: Vec<u8>,
    /// Whole lines that may be the start of a private key.
    held: StreamBuffer,
}

impl MaskedLines {
    /// Adds `bytes`, and returns the lines that can now be passed on, if any.
    pub fn push(&mut self, redactor: &Redactor, bytes: &[u8]) -> String {
        let Some(last_break) = memchr::memrchr(b'\n', bytes) else {
            self.unfinished_line.extend(bytes);
            return String::new();
        };
        let (ended, rest) = bytes.split_at(last_break + 1);
        self.unfinished_line.extend(ended);
        let lines = std::mem::replace(&mut self.unfinished_line, rest.into());
        let length = self.held.push(&String::from_utf8_lossy(&lines), true);
        if length == 0 || redactor.secrets().iter().any(|secret| secret.contains('\n')) {
            return String::new();
        }
        redactor.text(&self.held.take(length))
    }

    /// Returns all that is left, once the output has ended.
    pub fn finish(&mut self, redactor: &Redactor) -> String {
        let last_line = std::mem::take(&mut self.unfinished_line);
        redactor.text(&(self.held.take_all() + &String::from_utf8_lossy(&last_line)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_reads_the_same_wherever_it_is_cut() {
        let text = "café\nthe key is hunter-22, or two\nlines\n-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----\nend";
        for secret in ["hunter-22", "two\nlines"] {
            let redactor = Redactor::new([secret.into()], Vec::new());
            for size in 1..text.len() {
                let mut lines = MaskedLines::default();
                let pieces = text.as_bytes().chunks(size);
                let early: String = pieces.map(|piece| lines.push(&redactor, piece)).collect();
                assert_eq!(early.is_empty(), secret.contains('\n'));
                assert_eq!(early + &lines.finish(&redactor), redactor.text(text), "{size}");
            }
        }
    }
}

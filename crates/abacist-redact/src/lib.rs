//! Masks secrets in what is shown, stored, or sent back to a model.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod lines;
mod shapes;
mod stream;
#[cfg(test)]
mod tests;

pub use lines::MaskedLines;

use abacist_types::{Event, Mask, Observer, REDACTED};
use regex::{Regex, RegexBuilder};
use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard},
};

/// The pattern that stands for card numbers, which need a checksum as well as a form.
const CARD_NUMBER: &str = "card-number";
/// Where a limit has cut a text in the middle of a secret, the part that is left is masked if it is
/// at least this long.
const MIN_TRUNCATED_SECRET: usize = 6;

/// A user's own pattern of text to mask.
#[derive(Clone, Debug)]
pub enum Pattern {
    CardNumber,
    Regex(Regex),
}

impl Pattern {
    /// Parses `card-number`, or a regular expression. An error does not quote the pattern.
    pub fn parse(text: &str) -> Result<Self, String> {
        match RegexBuilder::new(text).multi_line(true).crlf(true).build() {
            _ if text == CARD_NUMBER => Ok(Self::CardNumber),
            Ok(regex) if regex.is_match("") => Err("it matches an empty text".into()),
            Ok(regex) => Ok(Self::Regex(regex)),
            // The other lines quote the pattern, which may be a secret spelled out.
            Err(error) => {
                let reason = error.to_string().lines().last().unwrap_or_default().to_owned();
                Err(reason.trim_start_matches("error: ").into())
            }
        }
    }
}

/// Masks known secrets, text that has the shape of a key, and matches of the user's patterns.
#[derive(Default)]
pub struct Redactor {
    secrets: RwLock<Vec<String>>,
    patterns: Vec<Pattern>,
    /// Whether the user has turned off the masking of text that only looks like a key.
    pub ignores_key_shapes: bool,
}

impl Redactor {
    pub fn new(secrets: impl IntoIterator<Item = String>, patterns: Vec<Pattern>) -> Self {
        let redactor = Self { patterns, ..Self::default() };
        secrets.into_iter().for_each(|secret| redactor.learn(&secret));
        redactor
    }

    /// Masks `secret` from now on, also as JSON or a URL would spell it.
    pub fn learn(&self, secret: &str) {
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        for spelled in spellings(secret.into()) {
            if !spelled.is_empty() && !secrets.contains(&spelled) {
                secrets.push(spelled);
            }
        }
    }

    fn secrets(&self) -> RwLockReadGuard<'_, Vec<String>> {
        self.secrets.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether `bytes`, which need not be text, hold a secret that is known by its value.
    pub fn contains_known_secret(&self, bytes: &[u8]) -> bool {
        self.secrets().iter().any(|secret| memchr::memmem::find(bytes, secret.as_bytes()).is_some())
    }

    /// Masks only those texts of a tool's reply that hold a known secret, since a tool may quote
    /// its own key. Any other text that looks like a key is the tool's data, which the program
    /// needs.
    pub fn mask_known_secrets(
        &self,
        mut reply: Result<serde_json::Value, String>,
    ) -> Result<serde_json::Value, String> {
        let known = |text: &str| {
            if self.contains_known_secret(text.as_bytes()) { Some(self.text(text)) } else { None }
        };
        match &mut reply {
            Ok(json) => json.mask(&known),
            Err(why) => why.mask(&known),
        };
        reply
    }

    /// Masks the texts of `record`, and returns whether any changed.
    ///
    /// This goes field by field. A user's pattern may match anything, so on a record's JSON it
    /// could spoil an id or a field's name.
    pub fn mask(&self, record: &mut impl Mask) -> bool {
        record.mask(&|text| self.masked(text))
    }

    /// `text` with its secrets masked.
    pub fn text(&self, text: &str) -> String {
        self.masked(text).unwrap_or_else(|| text.into())
    }

    /// `bytes` with the secrets masked in those parts that are valid UTF-8.
    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            masked.extend(self.text(chunk.valid()).bytes());
            masked.extend(chunk.invalid());
        }
        masked
    }

    /// `text` with its secrets masked, or `None` if that changes nothing.
    fn masked(&self, text: &str) -> Option<String> {
        let mut found = self.find(text);
        if found.is_empty() {
            return None;
        }
        // So that a pattern which matches the mask does not mask it again.
        found.extend(ranges_of(REDACTED, text));
        found.sort_by_key(|range| range.start);
        let (mut masked, mut done) = (String::new(), 0);
        for range in found {
            if range.start >= done {
                masked.extend([&text[done..range.start], REDACTED]);
            }
            done = done.max(range.end);
        }
        Some(masked + &text[done..]).filter(|masked| masked != text)
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        if !self.ignores_key_shapes {
            found.extend(shapes::KEYS.iter().flat_map(|shape| shape.find(text)));
        }
        for secret in self.secrets().iter() {
            found.extend(ranges_of(secret, text).chain(truncated_secret(secret, text)));
        }
        for pattern in &self.patterns {
            match pattern {
                Pattern::CardNumber => found.extend(shapes::CARD.find(text)),
                Pattern::Regex(regex) => found.extend(regex.find_iter(text).map(|one| one.range())),
            }
        }
        found.retain(|range| !range.is_empty());
        found
    }

    /// Wraps `observer` so that a model's streamed reply is masked. Text is held back until no
    /// secret can be split between two pieces. An empty piece says that the reply has ended.
    pub fn wrap_observer(self: &Arc<Self>, observer: Observer) -> Observer {
        let redactor = self.clone();
        let buffer = Mutex::new(stream::StreamBuffer::default());
        let by_lines = !self.patterns.is_empty() || self.secrets().iter().any(|s| s.contains(' '));
        let spans_lines = self.secrets().iter().any(|secret| secret.contains('\n'));
        Observer::new(move |event| {
            let Event::ReplyText(more) = event else { return observer.emit(event) };
            let mut buffer = buffer.lock().unwrap_or_else(PoisonError::into_inner);
            let ready = match buffer.push(more, by_lines) {
                _ if more.is_empty() => buffer.take_all(),
                length if length > 0 && !spans_lines => buffer.take(length),
                _ => return,
            };
            if !ready.is_empty() {
                observer.emit(Event::ReplyText(&redactor.text(&ready)));
            }
        })
    }
}

/// A secret as it is, and in each way that JSON and a URL commonly spell it.
fn spellings(secret: String) -> [String; 7] {
    let in_a_form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_a_query = in_a_form.replace("%7E", "~").replace('*', "%2A");
    let in_a_part = in_a_query.replace('+', "%20");
    let in_a_path = in_a_part.replace("%2F", "/");
    let quoted = serde_json::Value::from(&*secret).to_string();
    let quoted = &quoted[1..quoted.len() - 1];
    let in_ascii = |unit: u16| match char::from_u32(unit.into()).filter(char::is_ascii) {
        Some(plain) => plain.to_string(),
        None => format!("\\u{unit:04x}"),
    };
    [
        quoted.encode_utf16().map(in_ascii).collect(),
        quoted.into(),
        in_a_form,
        in_a_query,
        in_a_part,
        in_a_path,
        secret,
    ]
}

fn ranges_of<'a>(part: &'a str, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(part).map(|(start, part)| start..start + part.len())
}

/// The place of the start of `secret`, if `text` was cut short in the middle of it.
fn truncated_secret(secret: &str, text: &str) -> Option<Range<usize>> {
    let text = text.strip_suffix('…')?;
    let mut starts =
        (MIN_TRUNCATED_SECRET..secret.len()).rev().filter_map(|length| secret.get(..length));
    starts.find(|start| text.ends_with(start)).map(|start| text.len() - start.len()..text.len())
}

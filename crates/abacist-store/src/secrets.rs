//! Keeps known keys out of everything that is stored.

use abacist_types::without_secret;
use serde_json::Value as Json;

#[derive(Clone, Default)]
pub struct Secrets(pub Vec<String>);

impl Secrets {
    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, secret| without_secret(&text, secret))
    }

    pub(crate) fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            masked.extend(self.mask(chunk.valid()).bytes());
            masked.extend(chunk.invalid());
        }
        masked
    }

    /// Masks inside strings only, so that no secret can damage the JSON around them.
    pub(crate) fn mask_json(&self, json: &mut Json) {
        match json {
            Json::String(text) => *text = self.mask(text),
            Json::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Json::Object(fields) => {
                fields.values_mut().for_each(|field| self.mask_json(field));
                // A program's value can have a secret as a key.
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(key, field)| (self.mask(&key), field))
                    .collect();
            }
            _ => {}
        }
    }
}

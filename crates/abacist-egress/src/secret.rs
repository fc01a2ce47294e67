//! Puts a secret in place of its placeholder on the way out, and takes it away on the way back.

use crate::Rule;
use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone)]
pub struct Secret {
    pub name: String,
    pub value: String,
    /// The host that may be sent it.
    pub rule: Rule,
}

/// How a value is written where it stands.
#[derive(Clone, Copy)]
pub(crate) enum Spelling {
    Plain,
    Url,
    Json,
}

impl Secret {
    /// What a program holds. No encoding changes it, and its end keeps `KEY` apart from `KEY_2`.
    pub fn placeholder(&self) -> String {
        format!("abacist-{}-placeholder", self.name)
    }

    fn spelled(&self, spelling: Spelling) -> String {
        match spelling {
            Spelling::Plain => self.value.clone(),
            Spelling::Url => utf8_percent_encode(&self.value, RESERVED).to_string(),
            Spelling::Json => {
                let quoted = serde_json::Value::from(&*self.value).to_string();
                quoted[1..quoted.len() - 1].into()
            }
        }
    }
}

/// The secrets of one request's host.
pub(crate) struct Vault<'a> {
    secrets: Vec<&'a Secret>,
    /// Credentials as they were sent, each with what the program gave.
    encoded: Vec<(String, String)>,
}

impl<'a> Vault<'a> {
    pub fn new(secrets: Vec<&'a Secret>) -> Self {
        Self { secrets, encoded: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    pub fn reveal(&self, bytes: Vec<u8>, spelling: Spelling) -> Vec<u8> {
        let put = |bytes, secret: &&Secret| {
            replace(bytes, &secret.placeholder(), &secret.spelled(spelling))
        };
        self.secrets.iter().fold(bytes, put)
    }

    pub fn reveal_in_header(&mut self, value: &[u8]) -> Vec<u8> {
        let given = str::from_utf8(value).ok().and_then(|text| text.strip_prefix("Basic "));
        let Some((given, credentials)) =
            given.and_then(|given| Some((given, BASE64_STANDARD.decode(given).ok()?)))
        else {
            return self.reveal(value.into(), Spelling::Plain);
        };
        let sent = BASE64_STANDARD.encode(self.reveal(credentials, Spelling::Plain));
        self.encoded.push((sent.clone(), given.into()));
        format!("Basic {sent}").into()
    }

    /// A server may quote the request in its reply.
    pub fn conceal(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for (sent, given) in &self.encoded {
            bytes = replace(bytes, sent, given);
        }
        for secret in &self.secrets {
            let mut spellings = [Spelling::Plain, Spelling::Url, Spelling::Json]
                .map(|how| secret.spelled(how))
                .to_vec();
            spellings.push(secret.spelled(Spelling::Json).replace('/', "\\/"));
            spellings.sort();
            spellings.dedup();
            bytes = spellings
                .iter()
                .fold(bytes, |bytes, spelled| replace(bytes, spelled, &secret.placeholder()));
        }
        bytes
    }
}

fn replace(bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let (mut replaced, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(&bytes, old).filter(|_| !old.is_empty()) {
        replaced.extend([&bytes[done..at], new.as_bytes()].concat());
        done = at + old.len();
    }
    if done == 0 { bytes } else { [&replaced, &bytes[done..]].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_spelt_as_its_place_needs_and_never_comes_back() {
        let secret =
            Secret { name: "KEY".into(), value: "a/b+\"c".into(), rule: "a.test".parse().unwrap() };
        let (mut vault, held) = (Vault::new(vec![&secret]), secret.placeholder());
        for (spelling, sent) in [
            (Spelling::Plain, "a/b+\"c"),
            (Spelling::Url, "a%2Fb%2B%22c"),
            (Spelling::Json, "a/b+\\\"c"),
        ] {
            assert_eq!(vault.reveal(held.clone().into(), spelling), sent.as_bytes());
            assert_eq!(vault.conceal(sent.into()), held.as_bytes());
        }
        let basic = |password: &str| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("me:{password}"))).into_bytes()
        };
        assert_eq!(vault.reveal_in_header(&basic(&held)), basic(&secret.value));
        assert_eq!(vault.conceal(basic(&secret.value)), basic(&held));
    }
}

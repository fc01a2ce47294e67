//! Reads the text that was given for a setting.

use crate::{language_named, redact::Pattern};
use abacist_types::{Language, size_text};
use std::{
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};
use strum::VariantNames;
use url::Url;

/// What was given for a setting, and the folder in which its relative paths start.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub text: &'a str,
    pub folder: &'a Path,
}

/// The error says what the setting takes.
pub(crate) type Parsed<T> = Result<T, String>;

/// The variant that `text` names, or the names to choose from.
pub fn one_of<T: FromStr + VariantNames>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("one of {}", T::VARIANTS.join(", ")))
}

impl Given<'_> {
    pub fn or_takes<T>(self, parsed: Option<T>, takes: &str) -> Parsed<T> {
        parsed.ok_or_else(|| format!("{takes}, not {:?}", self.text))
    }

    pub fn words(self) -> Parsed<String> {
        self.or_takes(
            Some(self.text.trim().to_owned()).filter(|text| !text.is_empty()),
            "some text",
        )
    }

    pub fn switch(self) -> Parsed<bool> {
        self.or_takes(self.text.trim().to_lowercase().parse().ok(), "true or false")
    }

    pub fn whole(self, least: u64, most: u64) -> Parsed<u64> {
        let number = self.text.trim().parse().ok().filter(|number| (least..=most).contains(number));
        let range =
            if most > 1 << 20 { format!("{least} or more") } else { format!("{least} to {most}") };
        self.or_takes(number, &format!("a whole number, {range}"))
    }

    pub fn dollars(self) -> Parsed<f64> {
        let amount = self.text.trim().trim_start_matches('$').parse().ok();
        self.or_takes(
            amount.filter(|amount: &f64| (0.0..1e12).contains(amount)),
            "US dollars, such as 0.25",
        )
    }

    pub fn duration(self, least_ms: u128) -> Parsed<Duration> {
        const YEAR_MS: u128 = 366 * 24 * 3600 * 1000;
        let seconds = self
            .text
            .trim()
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(self.text).ok());
        self.or_takes(
            duration.filter(|d| (least_ms..YEAR_MS).contains(&d.as_millis())),
            "a time such as 5s or 200ms",
        )
    }

    pub fn size(self, least: u64) -> Parsed<u64> {
        let bytes = parse_size::Config::new().with_binary().parse_size(self.text.trim()).ok();
        let takes = format!("a size such as 256M, and at least {}", size_text(least));
        self.or_takes(bytes.filter(|bytes| (least..1 << 50).contains(bytes)), &takes)
    }

    /// The items of a list. Those of an array in the config come one to a line.
    pub fn items(&self, separators: &[char]) -> impl Iterator<Item = &str> {
        self.text
            .lines()
            .flat_map(move |line| line.split(separators))
            .filter(|item| !item.trim().is_empty())
    }

    /// `None` for `auto`.
    pub fn language(self) -> Parsed<Option<Language>> {
        match self.text.trim() {
            "auto" => Ok(None),
            name => language_named(name).map(Some).map_err(|known| format!("auto, or {known}")),
        }
    }

    pub fn packages<Pin: FromStr<Err = ()>>(self, hash: &str) -> Parsed<Vec<Pin>> {
        let takes = format!("a list of packages, each as \"NAME VERSION {hash}HASH\"");
        let pin = |text: &str| text.parse().map_err(|()| format!("{takes}, not {text:?}"));
        self.items(&[',']).map(pin).collect()
    }

    pub fn patterns(self) -> Parsed<Vec<Pattern>> {
        let pattern = |(text, place): (&str, usize)| {
            Pattern::parse(text).map_err(|why| {
                format!("a list of regular expressions, or \"card-number\", and item {place} is neither: {why}")
            })
        };
        self.items(&[]).zip(1..).map(pattern).collect()
    }

    pub fn variables(self) -> Parsed<Vec<String>> {
        self.items(&[',', ' ']).map(|text| Given { text, ..self }.variable()).collect()
    }

    pub fn names(self, kind: &str) -> Parsed<Vec<String>> {
        let names: Vec<String> = self.items(&[',', ' ']).map(String::from).collect();
        let is_name =
            |name: &String| name.chars().all(|c| c.is_alphanumeric() || "_.-+/@".contains(c));
        self.or_takes(
            names.iter().all(is_name).then_some(names),
            &format!("a list of {kind} names"),
        )
    }

    pub fn path(self) -> Parsed<PathBuf> {
        let text = self.words()?;
        let in_home = text.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
        self.or_takes(
            in_home.or_else(|| std::path::absolute(self.folder.join(&text)).ok()),
            "a path",
        )
    }

    /// A whole path, or a name that no file here has.
    pub fn template(self) -> Parsed<String> {
        let (text, path) = (self.words()?, self.path()?);
        Ok(if text.contains(['/', '.']) || path.is_file() {
            path.display().to_string()
        } else {
            text
        })
    }

    /// A path, or a name to look for on PATH.
    pub fn command(self) -> Parsed<PathBuf> {
        if self.text.contains('/') { self.path() } else { self.words().map(PathBuf::from) }
    }

    /// This and [`Self::variable`] do not quote what was given, which may hold a secret.
    pub fn url(self, schemes: &[&str]) -> Parsed<Url> {
        let url = self.text.trim().parse().ok().filter(|url: &Url| schemes.contains(&url.scheme()));
        url.ok_or_else(|| format!("a URL that starts with {}://", schemes.join(":// or ")))
    }

    pub fn variable(self) -> Parsed<String> {
        let is_name = |name: &String| {
            name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        self.words()
            .ok()
            .filter(is_name)
            .ok_or_else(|| "the name of a variable, in capitals, and not the key itself".into())
    }
}

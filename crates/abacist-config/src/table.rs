//! Defines a table of settings, so that each has one entry for its key, type, default, help and parser.

use crate::{
    toml_text::unquoted,
    value::{Parsed, RawValue},
};
use abacist_types::{Error, ErrorKind::Usage, Result};
use serde::Deserialize;
use std::{env, path::Path};
use toml::{Table, Value};

/// One entry of a table of type `T`.
pub struct Setting<T> {
    /// The name in the config file, from which those of the variable and the flag follow.
    pub key: &'static str,
    /// The default, as a user would write it.
    pub default: Option<&'static str>,
    pub(crate) doc: &'static str,
    pub(crate) set: fn(&mut T, RawValue) -> Parsed<()>,
}

impl<T> Setting<T> {
    /// The field's doc comment, and its default.
    pub fn help(&self) -> String {
        match self.default {
            None | Some("") => self.doc.trim().into(),
            Some(default) => format!("{} [default: {default}]", self.doc.trim()),
        }
    }
}

/// Keys and values from one source, before they are parsed. Any format that serde reads can be one.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Layer(pub(crate) Table);

/// A struct that `settings!` has defined.
pub trait SettingsTable: Sized + 'static {
    const SETTINGS: &[Setting<Self>];

    /// Overrides one setting. `place` says where it was given, for errors.
    fn set(&mut self, key: &str, text: &str, place: &str) -> Result<()> {
        set_raw(self, key, RawValue { text, folder: Path::new(".") }, place)
    }

    /// Overrides each setting that `layer` has. Its relative paths start in `folder`.
    fn apply(&mut self, layer: &Layer, folder: &Path, place: &str) -> Result<()> {
        for (key, value) in &layer.0 {
            find::<Self>(key, place)?;
            let text = match value {
                Value::Array(items) if items.iter().any(|item| unquoted(item).contains('\n')) => {
                    return Err(
                        Usage.error(format!("{place}: an item of {key} holds a line break"))
                    );
                }
                Value::Array(items) => items.iter().map(unquoted).collect::<Vec<_>>().join("\n"),
                // As with a variable, an empty value leaves the default.
                Value::String(text) if text.is_empty() => continue,
                Value::Table(_) => {
                    return Err(
                        Usage.error(format!("{place}: {key} takes a value, and is not a table"))
                    );
                }
                other => unquoted(other),
            };
            set_raw(self, key, RawValue { text: &text, folder }, place)?;
        }
        Ok(())
    }

    /// Overrides each setting for which there is a variable: `prefix`, and its key in capitals.
    fn apply_variables(&mut self, prefix: &str) -> Result<()> {
        for Setting { key, .. } in Self::SETTINGS {
            let variable = format!("{prefix}{}", key.to_uppercase());
            if let Some(text) = env::var_os(&variable).filter(|text| !text.is_empty()) {
                self.set(key, &text.to_string_lossy(), &variable)?;
            }
        }
        Ok(())
    }
}

fn find<T: SettingsTable>(key: &str, place: &str) -> Result<&'static Setting<T>> {
    let found = T::SETTINGS.iter().find(|setting| setting.key == key);
    found.ok_or_else(|| unknown_key(T::SETTINGS.iter().map(|setting| setting.key), key, place))
}

fn set_raw<T: SettingsTable>(table: &mut T, key: &str, value: RawValue, place: &str) -> Result<()> {
    (find::<T>(key, place)?.set)(table, value)
        .map_err(|takes| Usage.error(format!("{place}: {key} must be {takes}")))
}

/// The error for a key that is not among those that are `known`, with the nearest as a hint.
pub(crate) fn unknown_key<'a>(
    known: impl Iterator<Item = &'a str>,
    key: &str,
    place: &str,
) -> Error {
    let known: Vec<_> = known.collect();
    let distance = |name: &&str| strsim::damerau_levenshtein(name, &key.to_lowercase());
    let hint = match known.iter().copied().min_by_key(distance).filter(|name| distance(name) <= 2) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the settings here are {}", known.join(", ")),
    };
    Usage.error(format!("{place}: there is no setting `{key}`")).or_hint(hint)
}

/// Defines a struct of settings. Each entry is a doc comment, which is also the help, and then
///
/// ```text
/// key: Type = "default" => parser(arguments),
/// ```
///
/// The parser is a method of `RawValue`. With no default, the field is an `Option<Type>`. Fields
/// that are no settings can follow, under `and { … }`.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $(
                $(#[doc = $doc:literal])+
                $key:ident: $type:ty $(= $default:literal)? => $parser:ident $arguments:tt,
            )*
        }
        $(and { $($(#[$other_attribute:meta])* $other:ident: $other_type:ty,)* })?
    ) => {
        #[derive(Clone, Debug, serde::Deserialize)]
        $(#[$attribute])*
        #[serde(try_from = "crate::Layer")]
        pub struct $name {
            $($(#[doc = $doc])+ pub $key: settings!(@type $type $(, $default)?),)*
            $($($(#[$other_attribute])* pub $other: $other_type,)*)?
            #[serde(skip)]
            given: Vec<&'static str>,
        }

        impl $name {
            /// Whether any layer has set `key`, so that its value is the user's and not the default.
            pub fn is_given(&self, key: &str) -> bool {
                self.given.contains(&key)
            }

            /// Records that the user has set `key` in another place than a layer.
            pub fn mark_as_given(&mut self, key: &'static str) {
                self.given.push(key);
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($key: settings!(@default $parser $arguments $($default)?),)*
                    $($($other: Default::default(),)*)?
                    given: Vec::new(),
                }
            }
        }

        impl $crate::SettingsTable for $name {
            const SETTINGS: &[$crate::Setting<Self>] = &[$($crate::Setting {
                key: stringify!($key),
                default: settings!(@text $($default)?),
                doc: concat!($($doc),+),
                set: |table, raw| {
                    let value: $type = raw.$parser $arguments?;
                    table.$key = value.into();
                    table.given.push(stringify!($key));
                    Ok(())
                },
            },)*];
        }

        impl TryFrom<$crate::Layer> for $name {
            type Error = abacist_types::Error;

            fn try_from(layer: $crate::Layer) -> Result<Self, Self::Error> {
                let mut table = Self::default();
                $crate::SettingsTable::apply(&mut table, &layer, ".".as_ref(), "the settings")?;
                Ok(table)
            }
        }
    };
    (@type $type:ty) => { Option<$type> };
    (@type $type:ty, $default:literal) => { $type };
    (@text) => { None };
    (@text $default:literal) => { Some($default) };
    (@default $parser:ident $arguments:tt) => { None };
    (@default $parser:ident $arguments:tt $default:literal) => {
        $crate::value::RawValue { text: $default, folder: ".".as_ref() }
            .$parser $arguments
            .expect("a test reads each default")
    };
}
pub(crate) use settings;

//! `config.toml`.

use crate::{
    given::Given,
    server_settings::{SERVER_KEYS, ServerSettings},
    settings::{KEYS, Key, MODEL_KEYS, Settings, apply, unknown_key},
    text::read_text,
};
use abacist_tools::ToolConfig;
use abacist_types::{ErrorKind::Usage, Result};
use serde::de::DeserializeOwned;
use std::path::Path;
use toml::{Table, Value};

const FORMAT: &str = "1";
pub(crate) const LONGEST_TOML: usize = 1 << 20;

/// Applies the file at `path` to `settings`, if there is one.
pub(crate) fn read(path: &Path, settings: &mut Settings) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let place = path.display().to_string();
    let folder = path.parent().unwrap_or(path);
    for (key, value) in parse_toml::<Table>(&read_text(path, LONGEST_TOML)?, &place)? {
        match (key.as_str(), value) {
            ("version", version) if plain(&version) == FORMAT => {}
            ("version", other) => {
                return Err(Usage.error(format!(
                    "{place}: version is {other}, and this abacist reads {FORMAT}"
                )));
            }
            ("models", Value::Table(models)) => {
                for (name, table) in models {
                    read_model(settings, name, &table, folder, &place)?;
                }
            }
            ("tools", Value::Table(tools)) => {
                for (name, table) in tools {
                    let refusal =
                        |why: &str| Usage.error(format!("{place}, [tools.{name}]: {}", why.trim()));
                    let tool: ToolConfig = table
                        .try_into()
                        .map_err(|error: toml::de::Error| refusal(error.message()))?;
                    tool.check(&name).map_err(|why| refusal(&why))?;
                    settings.tools.insert(name, tool);
                }
            }
            ("server", Value::Table(server)) => read_server(settings, &server, folder, &place)?,
            ("variants", Value::Table(weights)) => {
                let items =
                    weights.iter().map(|(name, weight)| format!("{name}={}", plain(weight)).into());
                set(KEYS, settings, "variants", &Value::Array(items.collect()), folder, &place)?
            }
            (key, value) if KEYS.iter().any(|(name, _)| *name == key) => {
                set(KEYS, settings, key, &value, folder, &place)?
            }
            (key, _) => {
                let known = KEYS
                    .iter()
                    .map(|(name, _)| *name)
                    .chain(["models", "server", "tools", "version"]);
                return Err(unknown_key(known.filter(|name| *name != key), key, &place));
            }
        }
    }
    Ok(())
}

fn read_model(
    settings: &mut Settings,
    name: String,
    table: &Value,
    folder: &Path,
    file: &str,
) -> Result<()> {
    let place = format!("{file}, [models.{name:?}]");
    let Some(table) = table.as_table().filter(|_| name == "local" || name.contains('/')) else {
        return Err(Usage.error(format!(
            "{place}: expected a table such as [models.\"openai/NAME\"] or [models.local]"
        )));
    };
    let model = settings.models.entry(name).or_default();
    for (key, value) in table {
        set(MODEL_KEYS, model, key, value, folder, &place)?;
    }
    if model.input_price.is_some() != model.output_price.is_some() {
        return Err(Usage.error(format!("{place}: input_price and output_price go together")));
    }
    Ok(())
}

fn read_server(settings: &mut Settings, table: &Table, folder: &Path, file: &str) -> Result<()> {
    let server = settings.server_mut();
    for (key, value) in table {
        if !["databases", "mounts"].contains(&&**key) {
            set(SERVER_KEYS, server, key, value, folder, &format!("{file}, [server]"))?;
            continue;
        }
        let refusal =
            || Usage.error(format!("{file}, [server.{key}]: each line must be NAME = \"PLACE\""));
        for (name, place) in value.as_table().ok_or_else(refusal)? {
            let place = place.as_str().ok_or_else(refusal)?;
            let add = if key == "mounts" {
                ServerSettings::add_mount
            } else {
                ServerSettings::add_database
            };
            add(server, name, place, folder).map_err(|_| refusal())?;
        }
    }
    Ok(())
}

fn set<T>(
    keys: &[Key<T>],
    target: &mut T,
    key: &str,
    value: &Value,
    folder: &Path,
    place: &str,
) -> Result<()> {
    let is_known = keys.iter().any(|(name, _)| *name == key);
    let text = match value {
        Value::Array(items) if items.iter().any(|item| plain(item).contains('\n')) => {
            return Err(Usage.error(format!("{place}: an item of {key} holds a line break")));
        }
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join("\n"),
        // As with a variable, an empty value leaves the default.
        Value::String(text) if text.is_empty() && is_known => return Ok(()),
        Value::Table(_) if is_known => {
            return Err(Usage.error(format!("{place}: {key} takes a value, and is not a table")));
        }
        other => plain(other),
    };
    apply(keys, target, key, Given { text: &text, folder }, place)
}

pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// An error names the line and does not quote it, since it may hold a secret.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str, place: &str) -> Result<T> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count();
        let error = Usage.error(format!("{place}, line {}: {}", line + 1, error.message().trim()));
        match text.lines().nth(line) {
            Some(pasted) if pasted.contains(['\u{a0}', '“', '”']) => {
                error.or_hint("that line has a non-breaking space or curly quotes")
            }
            _ => error,
        }
    })
}

//! `packages.toml`, in which `abacist packages` keeps what the user has added.

use crate::{
    AddedPackage, Folders, Settings,
    toml_text::{LONGEST_TOML, parse_toml},
};
use abacist_data::text::read_text;
use abacist_disk::temp_file_in;
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Language, Result,
};
use serde::{Deserialize, Serialize};
use std::{fs::Permissions, io::Write, os::unix::fs::PermissionsExt, str::FromStr};

const FORMAT: u32 = 1;

/// The file's contents.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddedPackages {
    format: u32,
    #[serde(default, rename = "package")]
    pub all: Vec<AddedPackage>,
}

impl AddedPackages {
    pub fn read(folders: &Folders) -> Result<Self> {
        let path = folders.packages_file();
        if !path.exists() {
            return Ok(Self { format: FORMAT, all: Vec::new() });
        }
        let (text, place) = (read_text(&path, LONGEST_TOML)?, path.display().to_string());
        let format = parse_toml::<toml::Table>(&text, &place)?.remove("format");
        match format {
            Some(format) if format != FORMAT.into() => Err(Usage
                .error(format!("{place}: format is {format}, and this abacist reads {FORMAT}"))),
            _ => parse_toml(&text, &place),
        }
    }

    /// Replaces the file by one rename, so that a kill leaves the old one or the new.
    pub fn write(&self, folders: &Folders) -> Result<()> {
        let path = folders.packages_file();
        let failing = format!("cannot write {}", path.display());
        let text = toml::to_string_pretty(self).context(Storage, &failing)?;
        let write = || -> std::io::Result<()> {
            let mut file = temp_file_in(&folders.config)?;
            write!(file, "# `abacist packages` writes this file.\n{text}")?;
            file.as_file().set_permissions(Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().context(Storage, &failing)
    }

    /// Adds these packages to those that `settings` has from the config file.
    pub fn add_to(&self, settings: &mut Settings) -> Result<()> {
        for package in &self.all {
            match package.language {
                // The user's own interpreter has its own packages.
                Language::Python if settings.python.is_some() => continue,
                Language::Python => add_pins(&mut settings.python_packages, &package.pins)?,
                _ => add_pins(&mut settings.node_packages, &package.pins)?,
            }
            settings.added_packages.push(package.clone());
        }
        Ok(())
    }
}

fn add_pins<Pin: FromStr + PartialEq>(pins: &mut Vec<Pin>, texts: &[String]) -> Result<()> {
    for text in texts {
        let refusal = |_| Usage.error(format!("packages.toml: {text:?} is no pinned package"));
        let pin = text.parse().map_err(refusal)?;
        if !pins.contains(&pin) {
            pins.push(pin);
        }
    }
    Ok(())
}

impl Settings {
    /// The names that a model is told that it can import in `language`, beside the usual ones.
    pub fn added_modules(&self, language: Language) -> Vec<&str> {
        let mut names: Vec<&str> = match language {
            Language::Python => self.python_packages.iter().map(|pin| &*pin.name).collect(),
            Language::Bash => self.bash_packages.iter().map(|pin| &*pin.name).collect(),
            Language::JavaScript => self.node_packages.iter().map(|pin| &*pin.name).collect(),
            _ => Vec::new(),
        };
        let added = || self.added_packages.iter().filter(|package| package.language == language);
        // What an added package only needs would take up the prompt.
        let pinned = || added().flat_map(|package| &package.pins);
        names.retain(|name| pinned().all(|pin| pin.split(' ').next() != Some(name)));
        names.extend(added().flat_map(|package| &package.modules).map(String::as_str));
        names
    }
}

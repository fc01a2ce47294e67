//! `abacist packages`

use crate::{
    output::{columns, print_json, print_line, say},
    parsers::language,
    progress::{self, Detail},
};
use abacist_engine::{AddedPackage, AddedPackages, Config, add_packages, remove_packages};
use abacist_types::{Language, Result};
use clap::{Args, Subcommand};
use serde_json::json;

#[derive(Subcommand)]
pub enum Packages {
    /// Resolve, pin by hash and install packages: from conda-forge for Python, and npm for JavaScript
    Add(Names),
    /// The packages that have been added
    List {
        /// Only those of this language
        #[arg(short, long, value_name = "LANG", value_parser = language)]
        language: Option<Language>,
    },
    /// Remove packages, and those that only they needed
    Remove(Names),
}

#[derive(Args)]
pub struct Names {
    /// To add a version, `NAME==VERSION`, or in JavaScript `NAME@VERSION`
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// `python` or `javascript`
    #[arg(short, long, value_name = "LANG", value_parser = language, default_value = "python")]
    language: Language,
}

pub async fn run(command: Option<&Packages>, json: bool) -> Result<u8> {
    let config = Config::load_without_packages(None, None)?;
    let observer = progress::observer(Detail::Notices);
    match command.unwrap_or(&Packages::List { language: None }) {
        Packages::Add(Names { names, language }) => {
            show(&add_packages(&config, *language, names, observer).await?, json)?
        }
        Packages::List { language } => {
            let mut all = AddedPackages::read(&config.folders)?.all;
            all.retain(|package| language.is_none_or(|wanted| package.language == wanted));
            show(&all, json)?
        }
        Packages::Remove(Names { names, language }) => {
            remove_packages(&config, *language, names, observer).await?;
            if json {
                print_json(&json!({"status": "ok"}))?;
            }
        }
    }
    Ok(0)
}

fn show(packages: &[AddedPackage], json: bool) -> Result<()> {
    if json {
        return print_json(&json!({"status": "ok", "packages": packages}));
    } else if packages.is_empty() {
        say("No package has been added.");
        return Ok(());
    }
    let row = |AddedPackage { language, name, modules, pins }: &AddedPackage| {
        let own = pins.iter().find_map(|pin| pin.strip_prefix(name)?.strip_prefix(' '));
        let version = own.and_then(|rest| rest.split(' ').next()).unwrap_or("built in");
        [name.clone(), version.into(), language.to_string(), modules.join(", ")]
    };
    print_line(&columns(["NAME", "VERSION", "LANGUAGE", "IMPORTS"], packages.iter().map(row)))
}

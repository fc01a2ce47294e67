//! `abacist glossary`

use crate::{
    data::DataFlags,
    output::{columns, one_line, print_json, print_line, say},
};
use abacist_engine::{
    Engine, GlossaryEntry, add_glossary_entry, list_glossary, remove_glossary_entry,
};
use abacist_types::Result;
use clap::Subcommand;
use serde_json::json;

#[derive(Subcommand)]
pub enum Glossary {
    /// Keep a term, a unit, a code or a rule with a database, or with files of one shape
    Add {
        text: String,
        #[command(flatten)]
        data: DataFlags,
    },
    /// The entries of that data, or all of them
    List {
        #[command(flatten)]
        data: DataFlags,
    },
    /// Take one out
    Remove {
        /// Its id, the start of that, or its whole text
        entry: String,
        #[command(flatten)]
        data: DataFlags,
    },
}

pub async fn run(engine: &Engine, command: &Glossary, json: bool) -> Result<u8> {
    match command {
        Glossary::Add { text, data } => {
            let entry = add_glossary_entry(&engine.cx, text, &data.inputs(false)).await?;
            say(&format!("Kept with {}.", entry.data.join(", ")));
            if json { print_json(&entry) } else { print_line(&entry.id) }
        }
        Glossary::List { data } => {
            let entries = list_glossary(&engine.cx, &data.inputs(false)).await?;
            let row = |entry: &GlossaryEntry| {
                [
                    entry.id.clone(),
                    one_line(&entry.data.join(", "), 30),
                    one_line(&entry.text, usize::MAX),
                ]
            };
            if json {
                print_json(&json!({"entries": entries}))
            } else {
                print_line(&columns(["ID", "DATA", "TEXT"], entries.iter().map(row)))
            }
        }
        Glossary::Remove { entry, data } => {
            let entry = remove_glossary_entry(&engine.cx, entry, &data.inputs(false)).await?;
            if json { print_json(&entry) } else { print_line(&format!("Removed {}", entry.id)) }
        }
    }
    .map(|()| 0)
}

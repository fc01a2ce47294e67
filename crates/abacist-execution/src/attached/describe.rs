//! What a model is told of a run's data and grants.

use super::Attached;
use crate::{carried, context_tables::FIGURES, database::RunDatabase};
use abacist_data::{Source, profile};
use abacist_runtime::LanguageProfile;
use abacist_types::Language;

impl Attached {
    /// Describes the secrets, the mounts and the earlier results for a prompt, in about `room` bytes.
    pub fn surroundings(&self, is_private: bool, room: usize) -> String {
        let mut parts = self.granted.secret_lines();
        if !is_private {
            parts.extend(super::listing::list_mounts(&self.granted.grants.mounts));
        }
        let mut known = self.carried.lines(is_private);
        if let Some(turn) = &self.turn {
            if is_private {
                // A table is a variable too, which no program need have named.
                let tables: Vec<_> =
                    self.tables().iter().map(|table| table.name.as_str()).collect();
                let written = format!("{} df {}", self.disclosable_text(), tables.join(" "));
                known.extend(
                    turn.lines.iter().map(|line| carried::hide_generated_variable(line, &written)),
                );
            } else {
                known.extend(turn.lines.iter().cloned());
            }
            known.extend(
                turn.history
                    .iter()
                    .zip(1..)
                    .filter(|(earlier, _)| earlier.missing_facts.is_none())
                    .map(|(earlier, number)| earlier.line(number, is_private)),
            );
        }
        if is_private && !known.is_empty() {
            let written = self.disclosable_text();
            known.iter_mut().for_each(|line| *line = carried::hide_generated_names(line, &written));
        }
        if !known.is_empty() {
            parts.push(format!("Known already:\n{}", newest(&known, room)));
        }
        parts.join("\n").trim().into()
    }

    /// Tells a model how a program in `language` reaches the data and uses the grants.
    pub fn directions(&self, language: Language) -> String {
        let mut parts = self.data_directions(language);
        parts.extend(self.granted.directions(language));
        parts.join(" ")
    }

    /// The sentences of [`directions`](Self::directions) that are not about grants.
    pub fn data_directions(&self, language: Language) -> Vec<String> {
        let own = LanguageProfile::of(language);
        // Bash and C++ read tables only from files, and a text file has no clean CSV beside it.
        let has_only_files = matches!(language, Language::Bash | Language::Cpp);
        let has_tables =
            self.dataset.sources.iter().any(|source| {
                !(source.tables.is_empty() || has_only_files && source.file.is_some())
            });
        let queries_the_database = language == Language::Sql && self.database.is_some();
        let mut parts = Vec::new();
        if has_tables && !queries_the_database {
            parts.push(own.tables_prompt.to_owned());
        }
        if let Some(RunDatabase { shape, .. }) = &self.database {
            let access = if shape.may_write { "" } else { ", read-only" };
            parts.push(format!(
                "The database is {}{access}. {}",
                shape.engine,
                own.database_prompt.unwrap_or_default()
            ));
        }
        // A session's first prompt has this too, so that the next ones start as it does.
        if self.turn.is_some() || !self.carried.values.is_empty() {
            parts.push(carried::directions(language));
        }
        parts
    }

    /// Describes the tables and files for a prompt, in about `room` bytes.
    pub fn profile(&self, question: &str, is_private: bool, room: usize) -> String {
        let shown = self.tables_to_show();
        let mut own: Vec<_> = shown.iter().take(self.dataset.tables().count()).collect();
        // The context itself shows these in full.
        let figures = self.dataset.sources.iter().filter(|source| source.format == FIGURES);
        let figures: Vec<_> = figures.map(|source| &source.name).collect();
        own.retain(|table| !figures.contains(&&table.name));
        let remote: Vec<_> = self.database.iter().flat_map(|database| &database.tables).collect();
        // A model that is told of a PDF tries to parse it, though its tables and text are given.
        let is_worth_opening = |source: &&Source| {
            !source.is_binary_document()
                || source.file.as_ref().is_some_and(|file| question.contains(file))
        };
        let sources = self.dataset.sources.iter().filter(is_worth_opening);
        let files: Vec<_> = sources.filter_map(|source| source.file.as_deref()).collect();
        let mut parts = match (&own[..], &remote[..]) {
            ([], only) | (only, []) => vec![profile(only, question, is_private, room)],
            _ => [("From files", own), ("In the database", remote)]
                .map(|(place, tables)| {
                    format!("{place}:\n{}", profile(&tables, question, is_private, room / 2))
                })
                .into(),
        };
        if !files.is_empty() {
            parts.push(format!("Files in the working directory: {}", files.join(", ")));
        }
        parts.join("\n").trim().into()
    }
}

/// The last of these lines that fit `room` bytes, as a list.
fn newest(lines: &[String], mut room: usize) -> String {
    let fits = |line: &&String| room.checked_sub(line.len() + 3).map(|left| room = left).is_some();
    let count = lines.iter().rev().take_while(fits).count();
    let left_out = lines.len() - count;
    let mut list = String::new();
    if left_out > 0 {
        list += &format!("- and {left_out} older ones\n");
    }
    for line in &lines[left_out..] {
        list += &format!("- {line}\n");
    }
    list
}

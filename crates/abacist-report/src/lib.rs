//! Writes runs as one HTML file, for a reader who has never heard of abacist.
//!
//! The file loads nothing and runs nothing. Every text is escaped, a chart is an `<img>`, in which
//! even an SVG runs no script, and a content security policy forbids the rest.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod host_paths;
mod section;
mod sources;

use abacist_types::{Artifact, Context, ErrorKind::Storage, Result, Run};
use host_paths::HostPaths;
use minijinja::{Environment, value::Serde};
use section::Section;
use serde::Serialize;
use serde_json::Value as Json;
use std::path::PathBuf;

/// What marks a file as a report, which a later one may then replace.
pub const SIGNATURE: &str = r#"<meta name="generator" content="abacist">"#;

/// One question or program of a report.
pub struct Entry {
    pub run: Run,
    /// The heading to use if the run answers no question, such as the name of a flow's step.
    pub label: Option<String>,
    /// The files that its program made, with their content.
    pub artifacts: Vec<Artifact>,
}

pub struct Report<'a> {
    /// By default, the question if there is only one.
    pub title: Option<String>,
    pub entries: Vec<Entry>,
    /// Folders of this machine, whose paths must not show. Those of the runs' data need not be here.
    pub private_folders: Vec<PathBuf>,
    /// Masks the secrets in a text.
    pub redact: &'a dyn Fn(&str) -> String,
}

#[derive(Serialize)]
struct Page {
    title: String,
    /// Whether the title is the one section's question, which is then not repeated.
    is_titled_by_question: bool,
    date: String,
    sections: Vec<Section>,
    sources: Vec<sources::Source>,
    notes: Vec<String>,
}

impl Report<'_> {
    pub fn to_html(&self) -> Result<String> {
        let runs: Vec<_> = self.entries.iter().map(|entry| &entry.run).collect();
        let sections: Vec<_> = self.entries.iter().map(Section::of).collect();
        let lone_question = match (&self.title, &sections[..]) {
            (None, [only]) => Some(only.heading.clone()),
            _ => None,
        };
        let latest = runs.iter().map(|run| run.started_at).max().unwrap_or(jiff::Timestamp::now());
        let page = Page {
            is_titled_by_question: lone_question.is_some(),
            title: self.title.clone().or(lone_question).unwrap_or("Report".into()),
            date: latest.to_zoned(jiff::tz::TimeZone::system()).strftime("%-d %B %Y").to_string(),
            sections,
            sources: sources::sources_of(&runs),
            notes: sources::notes_of(&runs),
        };
        let failing = "cannot write the report";
        let mut page = serde_json::to_value(page).context(Storage, failing)?;
        let paths = HostPaths::new(&runs, &self.private_folders);
        edit_texts(&mut page, &|text| paths.hide_in(&(self.redact)(text)));

        let mut jinja = Environment::new();
        // minijinja escapes every value because this name ends in `.html`.
        jinja.add_template("report.html", include_str!("report.html")).context(Storage, failing)?;
        let template = jinja.get_template("report.html").context(Storage, failing)?;
        template.render(Serde(&page)).context(Storage, failing)
    }
}

/// Edits every text of the page, so that no field can be forgotten. A file's content is left as it is.
fn edit_texts(json: &mut Json, edit: &dyn Fn(&str) -> String) {
    match json {
        Json::String(text) => *text = edit(text),
        Json::Array(items) => items.iter_mut().for_each(|item| edit_texts(item, edit)),
        Json::Object(fields) => {
            let texts = fields.iter_mut().filter(|(name, _)| *name != "base64");
            texts.for_each(|(_, field)| edit_texts(field, edit));
        }
        _ => {}
    }
}

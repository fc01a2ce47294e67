//! The data that a report's answers come from.

use crate::host_paths::last_part;
use abacist_types::{Answer, MemberFile, Run, pattern};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Source {
    name: String,
    /// What it is, if it is no single file.
    kind: Option<String>,
    sha256: Option<String>,
    members: Vec<MemberFile>,
}

/// Each file and database once. A file that changed between two questions is there twice.
pub(crate) fn sources_of(runs: &[&Run]) -> Vec<Source> {
    let mut all = IndexMap::new();
    for data in runs.iter().filter_map(|run| run.data()) {
        for file in &data.files {
            let kind = match file.members.len() {
                0 => None,
                1 => Some("1 file".into()),
                count => Some(format!("{count} files")),
            };
            let (name, members) = (last_part(&file.origin).to_owned(), file.members.clone());
            let source =
                Source { name: name.clone(), kind, sha256: Some(file.sha256.clone()), members };
            all.insert((name, file.sha256.clone()), source);
        }
        if let Some(database) = &data.database {
            let name = last_part(&database.target).to_owned();
            let kind = Some(format!("a live database, in {}", database.engine));
            let source = Source { name: name.clone(), kind, sha256: None, members: Vec::new() };
            all.insert((name, String::new()), source);
        }
    }
    all.into_values().collect()
}

/// The runs' warnings, each once, without their advice on flags, which a reader cannot follow.
pub(crate) fn notes_of(runs: &[&Run]) -> Vec<String> {
    let advice = pattern(r" \([^()]*--[a-z][^()]*\)");
    let warnings = runs.iter().flat_map(|run| Answer::from(*run).warnings);
    let notes: IndexSet<_> =
        warnings.map(|text| advice.replace_all(&text, "").into_owned()).collect();
    notes.into_iter().collect()
}

//! The terms, units, codes and rules that a user keeps with a database, or with a shape of file.

use crate::task::Task;
use abacist_data::{Table, text::refuse_over};
use abacist_execution::{
    attach::attach,
    attached::Attached,
    context::{RunContext, new_id},
    context_tables::is_from_context,
    inputs::Inputs,
};
use abacist_store::GlossaryEntry;
use abacist_types::{ErrorKind::Usage, Result, content_hash};
use std::path::Path;

const LONGEST_ENTRY: usize = 4 << 10;
const MOST_ENTRIES: usize = 10_000;
const DATABASE: &str = "database ";

/// A table's shape is the names of its columns, in any case and order. Next month's export has the
/// same, whatever the file is called.
fn shape_key(table: &Table) -> String {
    let mut names: Vec<_> = table.columns.iter().map(|column| column.name.to_lowercase()).collect();
    names.sort();
    format!("columns {}", content_hash(names.join("\0")))
}

/// What identifies the attached data. These are stored keys, so their text must not change.
fn keys_of(cx: &RunContext, attached: &Attached) -> Vec<String> {
    let files = attached.dataset.sources.iter().filter(|source| !is_from_context(source));
    let mut keys: Vec<_> = files.flat_map(|source| &source.tables).map(shape_key).collect();
    let Some(database) = &attached.database else { return keys };
    let target = &database.shape.target;
    // Each upload has a new path, so an uploaded database is known by its tables.
    if Path::new(target).starts_with(cx.config.folders.uploads()) {
        keys.extend(database.tables.iter().map(shape_key));
        return keys;
    }
    let address = match url::Url::parse(target) {
        Ok(url) => {
            let host =
                url.query_pairs().find(|(key, _)| key == "host").map(|(_, host)| host.into_owned());
            let host = host.or(url.host_str().map(String::from)).unwrap_or_default();
            format!("{host}:{}{}", url.port().unwrap_or(5432), url.path())
        }
        Err(_) => Path::new(target)
            .canonicalize()
            .map_or(target.clone(), |path| path.display().to_string()),
    };
    keys.push(format!("{DATABASE}{}", content_hash(address)));
    keys
}

/// The names of the attached data, with no folder or host.
fn names_of(attached: &Attached) -> Vec<String> {
    let files = attached.dataset.sources.iter().map(|source| &source.origin);
    let all = files.chain(attached.database.iter().map(|database| &database.shape.target));
    let last_part = |place: &String| place.split('?').next()?.rsplit('/').next().map(String::from);
    all.filter_map(last_part).collect()
}

/// Keeps `text` with the database and the files of `inputs`, and returns its entry.
pub async fn add_glossary_entry(
    cx: &RunContext,
    text: &str,
    inputs: &Inputs,
) -> Result<GlossaryEntry> {
    refuse_over("the entry", text.len(), LONGEST_ENTRY)
        .map_err(|error| error.or_hint("add it in parts, or use --glossary"))?;
    if text.trim().is_empty() {
        return Err(Usage.error("the entry is empty"));
    }
    let attached = attach(cx, inputs).await?;
    let (keys, text) = (keys_of(cx, &attached), cx.redactor.text(text.trim()));
    if keys.is_empty() {
        return Err(Usage
            .error("an entry is kept with a database, or with a file that has a table")
            .or_hint("give one with --db or -f"));
    }
    let kept = cx.store.glossary().await?;
    if let Some(same) = kept.iter().find(|entry| (&entry.text, &entry.keys) == (&text, &keys)) {
        return Ok(same.clone());
    } else if kept.len() >= MOST_ENTRIES {
        return Err(
            Usage.error(format!("the glossary is full: the limit is {MOST_ENTRIES} entries"))
        );
    }
    let entry = GlossaryEntry { id: new_id()?, text, data: names_of(&attached), keys };
    cx.store.add_glossary_entry(&entry).await.map(|()| entry)
}

/// The entries that are kept with the data of `inputs`, or all of them if it names none.
pub async fn list_glossary(cx: &RunContext, inputs: &Inputs) -> Result<Vec<GlossaryEntry>> {
    let mut entries = cx.store.glossary().await?;
    if !inputs.files.is_empty() || inputs.database.is_some() {
        let keys = keys_of(cx, &attach(cx, inputs).await?);
        entries.retain(|entry| entry.keys.iter().any(|key| keys.contains(key)));
    }
    Ok(entries)
}

/// Removes the one entry of [`list_glossary`] whose text is `name`, or whose id starts with it.
pub async fn remove_glossary_entry(
    cx: &RunContext,
    name: &str,
    inputs: &Inputs,
) -> Result<GlossaryEntry> {
    let mut entries = list_glossary(cx, inputs).await?;
    entries.retain(|entry| {
        entry.text == name.trim() || !name.is_empty() && entry.id.starts_with(name)
    });
    let entry = match <[_; 1]>::try_from(entries) {
        Ok([entry]) => entry,
        Err(entries) => {
            let problem =
                if entries.is_empty() { "there is no entry" } else { "more than one entry is" };
            return Err(Usage
                .error(format!("{problem} {name:?}"))
                .or_hint("`abacist glossary list` shows the ids"));
        }
    };
    cx.store.remove_glossary_entry(&entry.id).await.map(|()| entry)
}

/// The question's own glossary, and then a line for each entry that is kept with its data.
pub(crate) async fn glossary_for(task: &Task<'_>) -> Result<String> {
    let Task { cx, attached, question, .. } = task;
    let mut parts = Vec::from_iter(question.glossary.iter().map(|text| text.trim().to_owned()));
    let keys = keys_of(cx, attached);
    if keys.is_empty() {
        return Ok(parts.concat());
    }
    let mut entries = Vec::new();
    // The operator's terms for a database hold for each token that is offered it.
    if !cx.owner.is_empty() {
        entries = cx.store.for_owner("").glossary().await?;
        entries.iter_mut().for_each(|entry| entry.keys.retain(|key| key.starts_with(DATABASE)));
    }
    entries.extend(cx.store.glossary().await?);
    entries.retain(|entry| entry.keys.iter().any(|key| keys.contains(key)));
    parts.extend(entries.iter().map(|entry| format!("- {}", entry.text)));
    Ok(parts.join("\n"))
}

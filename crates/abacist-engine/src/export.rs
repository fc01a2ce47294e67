//! Exports the store with its rows masked. A run's steps were masked when they were recorded, and
//! go out as they are, since the hash chain covers each of their bytes.

use abacist_execution::context::RunContext;
use abacist_redact::Redactor;
use abacist_types::{ErrorKind::Usage, Problem, Result, Value};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use std::io::Write;

type Row = Map<String, Json>;

/// The fields of a record that hold a user's, a model's or a program's text, at any depth. A mask
/// on any other, such as an id, a hash or a type, would spoil the record.
const TEXT_FIELDS: &[&str] = &[
    "asks",
    "assumptions",
    "comment",
    "confidence_reason",
    "data",
    "detail",
    "doubts",
    "error",
    "fixes",
    "footnotes",
    "input",
    "message",
    "missing_facts",
    "notes",
    "origin",
    "outline",
    "preview",
    "problem",
    "question",
    "range",
    "source",
    "stderr",
    "stdout",
    "text",
    "title",
    "trace",
    "values",
    "warnings",
    "hint",
    "path",
    "rendered",
    "plan",
    "language_reason",
    "sheet",
    "unit",
    "set",
    "sets",
];

/// Writes the whole store to `out`, or only its audit trail since a time. Returns the number of
/// runs.
pub async fn export_store(
    cx: &RunContext,
    since: Option<Timestamp>,
    out: &mut (dyn Write + Send),
) -> Result<u64> {
    // A server learns these secrets only when a request is granted them.
    let offer = &cx.config.server;
    for grant in offer.secret.iter().chain(&offer.pass_env) {
        if let Ok(value) = std::env::var(grant.split('@').next().unwrap_or(grant)) {
            cx.redactor.learn(value.trim());
        }
    }
    let filter = |table: &str, row: &mut Row| mask_row(&cx.redactor, table, row);
    cx.unless_interrupted(cx.store.export(since, &filter, out)).await
}

/// Masks the secrets in a row of `table`. Returns whether the row is to be exported.
fn mask_row(redactor: &Redactor, table: &str, row: &mut Row) -> bool {
    let mut mask = |column| mask_column(row, column, |record| mask_record(redactor, record));
    match table {
        // These rows only save a model call, and a masked one would give a different answer.
        "programs" | "replies" => return !mask("body"),
        "examples" | "glossary" => _ = mask("body"),
        "turns" => _ = [mask("body"), mask("state")],
        "evals" => _ = [mask("summary"), mask("results")],
        "jobs" => mask_job(redactor, row),
        // The others have only ids, hashes, names of tokens, numbers and dates.
        _ => {}
    }
    true
}

/// Masks the JSON in a column, and returns whether that changed it. If not, its bytes stay as they
/// are.
fn mask_column(row: &mut Row, column: &str, mask: impl FnOnce(&mut Json) -> bool) -> bool {
    let Some(Json::String(text)) = row.get_mut(column) else { return false };
    let mut record = serde_json::from_str(text).unwrap_or_else(|_| Json::from(&**text));
    let is_masked = mask(&mut record);
    if is_masked {
        *text = record.to_string();
    }
    is_masked
}

fn mask_record(redactor: &Redactor, record: &mut Json) -> bool {
    mask_within(redactor, record, true)
}

/// Masks the values and text fields in `json`, and returns whether that changed it. `is_text` says
/// whether a string at this position is free text.
fn mask_within(redactor: &Redactor, json: &mut Json, is_text: bool) -> bool {
    let mut is_masked = false;
    if json.get("value").is_some()
        && let Ok(mut value) = Value::deserialize(&*json)
    {
        is_masked = redactor.mask(&mut value);
        if is_masked {
            *json = json!(value);
        }
        return is_masked;
    }
    match json {
        Json::String(text) if is_text => is_masked = redactor.mask(text),
        Json::Array(items) => {
            for item in items {
                is_masked |= mask_within(redactor, item, is_text);
            }
        }
        Json::Object(fields) => {
            for (name, field) in fields {
                is_masked |= mask_within(redactor, field, TEXT_FIELDS.contains(&&**name));
            }
        }
        _ => {}
    }
    is_masked
}

/// Masks a job's row. A job whose request held a secret cannot run once imported, so it is exported
/// as failed.
fn mask_job(redactor: &Redactor, row: &mut Row) {
    // Idempotency keys must be unique, and two could be equal once masked.
    if mask_column(row, "key", |key| redactor.mask(key)) {
        row.insert("key".into(), Json::Null);
    }
    mask_column(row, "output", |output| mask_record(redactor, output));
    if !mask_column(row, "request", |request| redactor.mask(request)) {
        return;
    }
    let error = Usage
        .error("the job's request held a secret, which was masked in an export, so it was not run")
        .or_hint("submit it again, with another idempotency key");
    // This is the output that a server gives a job that it could not run.
    let output = json!({
        "status": "failed",
        "result": null,
        "error": Problem::from(&error),
        "message": error.message,
        "id": row.get("run_id"),
    });
    row.insert("status".into(), "done".into());
    row.insert("output".into(), output.to_string().into());
    for column in ["request", "holder", "held_until"] {
        row.insert(column.into(), Json::Null);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use abacist_redact::Pattern;

    #[test]
    fn each_table_loses_its_secrets_and_keeps_its_ids() {
        let redactor = Redactor::new([], vec![Pattern::parse(r"\d{6}").unwrap()]);
        let value = json!({"type": "integer", "value": 123456, "text": "123456"});
        let program = json!({"language": "python", "source": "x = 123456"});
        let column = json!({"name": "n", "range": ["1", "123456"], "values": ["123456"]});
        let source = json!({"origin": "123456.csv", "tables": [{"columns": [column]}]});
        for (table, column, record) in [
            ("examples", "body", json!({"question": "123456?", "program": program})),
            ("turns", "body", json!({"program": program, "result": value})),
            ("turns", "state", json!({"sources": [{"source": source}]})),
            ("turns", "state", json!({"variables": [{"variable": {"preview": "123456"}}]})),
            ("evals", "results", json!({"items": [{"input": "123456", "target": value}]})),
            ("jobs", "output", json!({"stdout": "123456", "result": value})),
        ] {
            let mut record = record;
            record["run"] = "ab654321cd".into();
            let mut row = Row::from_iter([(column.into(), record.to_string().into())]);
            assert!(mask_row(&redactor, table, &mut row));
            let text = row[column].as_str().unwrap();
            assert!(!text.contains("123456") && text.contains("ab654321cd"), "{table}: {text}");
        }
        for (table, record) in [("programs", program), ("replies", json!({"text": "123456"}))] {
            let mut row = Row::from_iter([("body".into(), record.to_string().into())]);
            assert!(!mask_row(&redactor, table, &mut row));
        }
    }
}

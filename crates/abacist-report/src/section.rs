//! What a report shows of one run.

use crate::Entry;
use abacist_document::{cell_text, rows_to_read};
use abacist_types::{Answer, Artifact, Datum, Job, Program, Step, Value, size_text};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

/// A browser is slow with more, and nobody reads them. The report says how many it leaves out.
const MOST_ROWS: usize = 2000;
const IMAGE_TYPES: [&str; 5] =
    ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"];

#[derive(Serialize)]
pub(crate) struct Section {
    pub heading: String,
    /// The value, unless it is shown as a table.
    text: Option<String>,
    table: Option<Table>,
    charts: Vec<Chart>,
    /// The names of the other files that the program made.
    files: Vec<String>,
    /// Why there is no answer.
    problem: Option<String>,
    /// `None` if no model wrote the program.
    trust: Option<Trust>,
    assumptions: Vec<String>,
    citations: Vec<Cited>,
    program: Option<Program>,
    /// Who wrote the program.
    author: String,
    run: String,
}

#[derive(Serialize)]
struct Table {
    names: Vec<String>,
    /// Whether each column holds numbers, which are set flush right.
    is_numeric: Vec<bool>,
    rows: Vec<Vec<String>>,
    rows_left_out: usize,
}

#[derive(Serialize)]
struct Chart {
    media_type: String,
    base64: String,
}

#[derive(Serialize)]
struct Trust {
    is_confident: bool,
    reason: String,
    doubts: Vec<String>,
}

#[derive(Serialize)]
struct Cited {
    text: String,
    quote: Option<String>,
}

impl Section {
    pub fn of(Entry { run, label, artifacts }: &Entry) -> Self {
        let answer = Answer::from(run);
        let is_by_a_person = run.steps.iter().any(|step| matches!(step, Step::Reviewed { .. }));
        let (author, is_by_a_model) = match run.job() {
            Some(Job::Ask { .. }) if is_by_a_person => ("chosen by a person".into(), false),
            Some(Job::Ask { .. }) => (format!("written by the model {}", answer.model), true),
            Some(Job::Exec { recipe: Some(name), .. }) => {
                (format!("from the recipe {name}"), false)
            }
            _ => ("given by the user".into(), false),
        };
        let trust = match answer.confidence_reason {
            Some(reason) if is_by_a_model => Some(Trust {
                is_confident: answer.confident,
                reason,
                doubts: answer.doubts.into_iter().map(|doubt| doubt.detail).collect(),
            }),
            _ => None,
        };
        let (images, others): (Vec<&Artifact>, Vec<&Artifact>) =
            artifacts.iter().partition(|file| IMAGE_TYPES.contains(&&*file.media_type));
        let chart = |file: &Artifact| Chart {
            media_type: file.media_type.clone(),
            base64: BASE64_STANDARD.encode(file.content()),
        };
        let table = answer.result.as_ref().and_then(Table::of);
        Self {
            heading: run.question().map(String::from).or(label.clone()).unwrap_or("Result".into()),
            text: if table.is_none() {
                answer.result.map(|value| value.text().into())
            } else {
                None
            },
            table,
            charts: images.into_iter().map(chart).collect(),
            files: others
                .iter()
                .map(|file| format!("{} ({})", file.name, size_text(file.bytes)))
                .collect(),
            problem: answer.error.map(|problem| problem.message),
            trust,
            assumptions: answer.assumptions,
            citations: (answer.citations.into_iter())
                .map(|citation| Cited { text: citation.to_string(), quote: citation.quote })
                .collect(),
            program: answer.program,
            author,
            run: run.id.clone(),
        }
    }
}

impl Table {
    /// `None` for a single value.
    fn of(value: &Value) -> Option<Self> {
        let (names, mut rows) = match value.to_datum() {
            Datum::Table { .. } | Datum::List(_) | Datum::Map(_) => rows_to_read(value),
            _ => return None,
        };
        let rows_left_out = rows.drain(rows.len().min(MOST_ROWS)..).count();
        let width = rows.iter().map(Vec::len).max().unwrap_or(0).max(names.len());
        let is_numeric = |column: usize| {
            rows.iter().filter_map(|row| row.get(column)).all(|cell| {
                matches!(
                    cell,
                    Datum::Integer(_) | Datum::Number(_) | Datum::Decimal(_) | Datum::Null
                )
            })
        };
        Some(Self {
            names,
            is_numeric: (0..width).map(is_numeric).collect(),
            rows: rows.iter().map(|row| row.iter().map(cell_text).collect()).collect(),
            rows_left_out,
        })
    }
}

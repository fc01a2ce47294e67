//! A tool's result, cut to a size that a model's context can hold.

use crate::{api::Executed, api_error::ApiError};
use abacist_engine::Inspection;
use abacist_types::{Answer, AnswerStatus, Artifact, AttemptError, Problem, Value, shorten};
use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value as Json, json};

/// The most bytes shown of the value, and of standard output. Other texts get a share of this.
const MAX_TEXT_BYTES: usize = 6000;
const MAX_LISTED: usize = 20;
const MAX_DETAIL_BYTES: usize = 800;
const MAX_IMAGES: usize = 4;
const MAX_IMAGE_BYTES: u64 = 1 << 20;

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Report {
    /// ok, answered, abstained or failed.
    status: String,
    /// The run, whose record has everything whole.
    id: String,
    result: Option<ShownValue>,
    #[serde(skip_serializing_if = "String::is_empty")]
    stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    stderr: String,
    error: Option<ShownError>,
    /// The program that a model wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<String>,
    /// Whether several programs agree on the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    confident: Option<bool>,
    /// Why the result is confident, or is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence_reason: Option<String>,
    /// What the result takes for granted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    assumptions: Vec<String>,
    /// Where in the documents its tables and figures stand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    citations: Vec<String>,
    /// The mistakes in the model's program that were mended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fixes: Vec<String>,
    /// What must be known before there can be a result. Call ask again, with the reply and this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    asks: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    /// The names of the files that it made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    /// Whether anything here was cut short.
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct ShownValue {
    #[serde(rename = "type")]
    kind: String,
    /// Null if it is too long. `text` then has its start and its end.
    #[schemars(extend("type" = ["null", "boolean", "number", "string", "array", "object"]))]
    value: Json,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct ShownError {
    kind: String,
    name: Option<String>,
    message: String,
    line: Option<u32>,
    trace: Option<String>,
}

/// Cuts the middle out of a text that is longer than `max_bytes`, or returns `None` if it fits. The
/// end is kept since an error is usually last.
fn clip(text: &str, max_bytes: usize) -> Option<String> {
    if text.len() <= max_bytes {
        return None;
    }
    let head = text.floor_char_boundary(max_bytes * 2 / 3);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 3);
    Some(format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..]))
}

impl Report {
    /// Clips `text`, and marks the report as truncated if that changed it.
    fn cut(&mut self, text: &str, max_bytes: usize) -> String {
        let clipped = |max_bytes| clip(text, max_bytes).unwrap_or_else(|| text.into());
        let mut shown = clipped(max_bytes);
        // JSON takes six bytes for a control character.
        if json!(shown).to_string().len() > max_bytes * 2 {
            shown = clipped(max_bytes / 6);
        }
        self.truncated |= shown != text;
        shown
    }

    /// Adds the value, error, files and warnings, and makes the tool's result with its images.
    fn finish(
        mut self,
        result: Option<&Value>,
        error: Option<Problem>,
        files: &[Artifact],
        warnings: &[String],
    ) -> CallToolResult {
        self.result = result.map(|value| {
            let fits = value.json().to_string().len() <= MAX_TEXT_BYTES;
            self.truncated |= !fits;
            let json = if fits { value.json().clone() } else { Json::Null };
            ShownValue {
                kind: value.value_type().to_string(),
                value: json,
                text: self.cut(value.text(), MAX_TEXT_BYTES),
            }
        });
        self.error = error.map(|Problem { kind, name, message, line, trace, .. }| {
            let name = name.map(|name| self.cut(&name, 200));
            let trace = trace.map(|trace| self.cut(&trace, MAX_TEXT_BYTES / 4));
            ShownError { message: self.cut(&message, MAX_TEXT_BYTES / 4), kind, name, line, trace }
        });
        self.truncated |= files.len().max(warnings.len()) > MAX_LISTED;
        self.artifacts =
            files.iter().take(MAX_LISTED).map(|file| self.cut(&file.name, 200)).collect();
        let shown: Vec<_> =
            warnings.iter().take(MAX_LISTED).map(|warning| self.cut(warning, 300)).collect();
        self.warnings.extend(shown);
        let images = files.iter().filter(|file| {
            ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&&*file.media_type)
        });
        let shown: Vec<_> =
            images.clone().filter(|file| file.bytes <= MAX_IMAGE_BYTES).take(MAX_IMAGES).collect();
        if shown.len() < images.count() {
            self.warnings
                .push(format!("not every image is shown: the limit is {MAX_IMAGES}, of 1M each"));
        }
        let mut result = match self.error {
            Some(_) => CallToolResult::structured_error(json!(self)),
            None => CallToolResult::structured(json!(self)),
        };
        result.content.extend(shown.iter().map(|file| {
            ContentBlock::image(BASE64_STANDARD.encode(file.content()), &file.media_type)
        }));
        result
    }

    fn note_staged(&mut self, is_staged: bool) {
        if is_staged {
            let command = format!("abacist runs apply {}", self.id);
            self.warnings.push(format!(
                "its writes have not been made: the user can make them with `{command}`"
            ));
        }
    }
}

pub(super) fn of_execution(Executed { id, execution, staged, .. }: Executed) -> CallToolResult {
    let status = if execution.error.is_some() { "failed" } else { "ok" }.into();
    let mut report = Report { id, status, ..Report::default() };
    (report.stdout, report.stderr) = (
        report.cut(&execution.stdout, MAX_TEXT_BYTES),
        report.cut(&execution.stderr, MAX_TEXT_BYTES / 3),
    );
    report.note_staged(staged);
    let error = execution.error.map(|failure| Problem::from(&AttemptError::Failed(failure)));
    report.finish(execution.result.as_ref(), error, &execution.artifacts, &execution.warnings)
}

pub(super) fn of_answer(answer: Answer) -> CallToolResult {
    let status = match answer.status {
        AnswerStatus::Answered => "answered",
        AnswerStatus::Abstained => "abstained",
        _ => "failed",
    };
    let mut report = Report {
        id: answer.id,
        status: status.into(),
        confident: Some(answer.confident),
        confidence_reason: answer.confidence_reason,
        assumptions: answer.assumptions,
        citations: answer.citations.iter().map(ToString::to_string).collect(),
        asks: answer.asks,
        session: answer.session,
        ..Report::default()
    };
    report.program = answer.program.map(|program| report.cut(&program.source, MAX_TEXT_BYTES));
    report.fixes = answer.fixes.iter().take(MAX_LISTED).map(|fix| report.cut(fix, 300)).collect();
    report.note_staged(answer.staged);
    let doubts = answer
        .doubts
        .into_iter()
        .map(|doubt| format!("a doubt about the program: {}", doubt.detail));
    let warnings: Vec<_> = doubts.chain(answer.warnings).collect();
    report.finish(answer.result.as_ref(), answer.error, &answer.artifacts, &warnings)
}

/// Shortens an inspection: its sample values, its long texts, and each list past `max` items.
fn shrink(json: &mut Json, max: usize) {
    if let Some(Json::Array(values)) = json.get_mut("values")
        && values.len() > 2
    {
        values.truncate(2);
        json["has_more_values"] = true.into();
    }
    match json {
        Json::String(text) if text.len() > MAX_DETAIL_BYTES => {
            *text = shorten(text, MAX_DETAIL_BYTES / 4)
        }
        Json::Array(items) => {
            items.truncate(max);
            items.iter_mut().for_each(|item| shrink(item, max));
        }
        Json::Object(fields) => fields.values_mut().for_each(|field| shrink(field, max)),
        _ => {}
    }
}

pub(super) fn of_inspection(inspection: Inspection) -> CallToolResult {
    let (mut json, mut max, mut is_cut) = (json!(inspection), 1024, false);
    while json.to_string().len() > MAX_TEXT_BYTES * 4 && max > 1 {
        (max, is_cut) = (max * 3 / 4, true);
        shrink(&mut json, max);
    }
    json["truncated"] = is_cut.into();
    CallToolResult::structured(json)
}

pub(super) fn refusal(ApiError { error, .. }: ApiError) -> CallToolResult {
    let hint = error.hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    let text = format!("error: {}{hint}", error.message);
    CallToolResult::error(vec![ContentBlock::text(clip(&text, MAX_TEXT_BYTES).unwrap_or(text))])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..Default::default() })]

        #[test]
        fn a_clipped_text_keeps_its_ends_and_fits(text in "\\PC{0,80}", max_bytes in 0..100usize) {
            let Some(clipped) = super::clip(&text, max_bytes) else {
                prop_assert!(text.len() <= max_bytes);
                return Ok(());
            };
            let (head, tail) = (clipped.lines().next().unwrap(), clipped.rsplit('\n').next().unwrap());
            prop_assert!(text.starts_with(head) && text.ends_with(tail) && head.len() + tail.len() <= max_bytes);
        }
    }
}

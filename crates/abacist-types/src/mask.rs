//! Masks secrets in the fields of a record that hold text from a user, a model or a program.
//!
//! Masking goes field by field, because a user's pattern may match anything: applied to a record's
//! JSON, it could spoil an id, a hash or a field's name. An answer is typed and scored before it is
//! masked.

use crate::{
    Abstention, Artifact, AttemptError, Datum, Error, ExecRequest, Execution, Failure, FailureKind,
    Job, Outcome, Step, Value, ValueType,
};
use serde_json::Value as Json;

/// Gives a text with its secrets masked, or `None` if it has none.
pub type Masker<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A part of a record whose secrets can be masked in place.
pub trait Mask {
    /// Masks each text with `with`. Returns whether anything was masked.
    fn mask(&mut self, masker: Masker) -> bool;
}

impl Mask for String {
    fn mask(&mut self, masker: Masker) -> bool {
        masker(self).map(|masked| *self = masked).is_some()
    }
}

fn mask_all<'a, T: Mask + 'a>(items: impl IntoIterator<Item = &'a mut T>, masker: Masker) -> bool {
    items.into_iter().fold(false, |any, item| item.mask(masker) | any)
}

impl Mask for Step {
    fn mask(&mut self, masker: Masker) -> bool {
        match self {
            Self::Started { job: Job::Ask { question, .. }, .. } => question.mask(masker),
            Self::Started { job: Job::Exec { program, question, .. }, .. } => {
                program.source.mask(masker) | mask_all(question, masker)
            }
            Self::Cited { citations } => citations.iter_mut().fold(false, |any, own| {
                let texts = [&mut own.what, &mut own.file].into_iter();
                mask_all(texts.chain(&mut own.section).chain(&mut own.quote), masker) | any
            }),
            Self::Extracted { program, .. } => program.source.mask(masker),
            Self::Started { job: Job::Flow { text, .. }, .. }
            | Self::Planned { flow: text }
            | Self::Sending { what: text }
            | Self::Sent { what: text, .. }
            | Self::Held { what: text } => text.mask(masker),
            Self::Requested { request } => mask_all(
                [&mut request.method, &mut request.url].into_iter().chain(&mut request.problem),
                masker,
            ),
            Self::Called { call } => {
                let outcome = match &mut call.outcome {
                    Ok(returned) => returned.mask(masker),
                    Err(why) => why.mask(masker),
                };
                call.arguments.mask(masker) | outcome
            }
            Self::Prompted { prompt, .. } => {
                let descriptions = prompt.functions.iter_mut().map(|spec| &mut spec.description);
                let in_descriptions = mask_all(descriptions, masker);
                let schemas = prompt.functions.iter_mut().map(|spec| &mut spec.parameters);
                in_descriptions | mask_all(schemas, masker) | mask_all(&mut prompt.messages, masker)
            }
            Self::Replied { reply, .. } => reply.mask(masker),
            Self::Executed { request, execution } => request.mask(masker) | execution.mask(masker),
            Self::Writing { request } => request.mask(masker),
            Self::Rejected { setback } => setback.mask(masker),
            Self::Finished { outcome, .. } => match outcome {
                Outcome::Answered(value) | Outcome::Ran(Some(value)) => value.mask(masker),
                Outcome::Abstained(reason) => reason.mask(masker),
                Outcome::Failed(setback) => setback.mask(masker),
                Outcome::Error(error) => error.mask(masker),
                Outcome::Ran(None) | Outcome::Drafted => false,
            },
            Self::Chose { reason: text, .. } | Self::Warned { warning: text } => text.mask(masker),
            Self::Attached { data } => {
                let database = data.database.iter_mut().map(|database| &mut database.target);
                mask_all(data.files.iter_mut().map(|file| &mut file.origin).chain(database), masker)
            }
            Self::Weighed { doubts, .. } => {
                mask_all(doubts.iter_mut().map(|doubt| &mut doubt.detail), masker)
            }
            Self::Fixed { program, changes } => {
                program.source.mask(masker) | mask_all(changes, masker)
            }
            Self::Assumed { assumptions } => mask_all(assumptions, masker),
            Self::Declined { reason } => reason.mask(masker),
            Self::Voted { tally } => tally.candidates.iter_mut().fold(false, |any, candidate| {
                candidate.result.mask(masker) | candidate.program.source.mask(masker) | any
            }),
            Self::Unanswered { .. }
            | Self::Reused { .. }
            | Self::Wrote { .. }
            | Self::Prepared { .. }
            | Self::Assigned { .. }
            | Self::Sampled { .. }
            | Self::FellBack { .. }
            | Self::Referred
            | Self::WasConfirmed
            | Self::Looked
            | Self::Private
            | Self::Changed { .. }
            | Self::Joined { .. }
            | Self::Delegated { .. }
            | Self::Concluded { .. }
            | Self::Reviewed { .. } => false,
        }
    }
}

impl Mask for Json {
    fn mask(&mut self, masker: Masker) -> bool {
        let mut parts = PartMasker { masker, is_masked: false };
        let datum = parts.of(self);
        if parts.is_masked {
            *self = datum.to_value().map_or(crate::REDACTED.into(), |value| value.value);
        }
        parts.is_masked
    }
}

impl Mask for Abstention {
    fn mask(&mut self, masker: Masker) -> bool {
        match self {
            Self::MissingFacts(what) | Self::Ambiguous(what) => what.mask(masker),
            Self::NoWinner | Self::NotConfident | Self::NoComputation => false,
        }
    }
}

impl Mask for ExecRequest {
    fn mask(&mut self, masker: Masker) -> bool {
        self.program.source.mask(masker)
            | mask_all(&mut self.args, masker)
            | mask_all(self.values.iter_mut().map(|(_, value)| value), masker)
            | mask_all(self.variables.values_mut(), masker)
    }
}

const WAS_MASKED: &str = "held a secret, which is masked";

impl Execution {
    /// Whether a secret was masked in the value or in a file, so that it differs from what the
    /// program gave.
    #[doc(hidden)]
    pub fn has_masked_result(&self) -> bool {
        self.warnings.iter().any(|warning| warning.ends_with(WAS_MASKED))
    }
}

impl Mask for Execution {
    fn mask(&mut self, masker: Masker) -> bool {
        // Output that was cut at its limit may end in the first half of a secret. The masker looks
        // for such a half before an ellipsis, so one is added for the call.
        let is_cut = self.error.as_ref().is_some_and(|failure| failure.kind == FailureKind::Output);
        let as_cut =
            |text: &str| Some(masker(&format!("{text}…"))?.trim_end_matches('…').to_owned());
        let in_the_rest =
            mask_all([&mut self.stdout, &mut self.stderr], if is_cut { &as_cut } else { masker })
                | mask_all(&mut self.error, masker)
                | mask_all(&mut self.warnings, masker)
                | mask_all(self.changes.iter_mut().map(|change| &mut change.path), masker)
                | mask_all(
                    self.workings.iter_mut().flat_map(|step| [&mut step.name, &mut step.text]),
                    masker,
                );
        let in_a_file = mask_all(&mut self.artifacts, masker);
        if in_a_file {
            self.warnings.push(format!("a file {WAS_MASKED}"));
        }
        let in_the_value = mask_all(&mut self.result, masker);
        if in_the_value {
            self.warnings.push(format!("the value {WAS_MASKED}"));
        }
        in_the_rest || in_a_file || in_the_value
    }
}

impl Mask for Artifact {
    /// Masks the name, and the content if it is text. A mask would corrupt any other content.
    fn mask(&mut self, masker: Masker) -> bool {
        let masked = str::from_utf8(self.content()).ok().and_then(masker);
        let in_its_text = masked
            .map(|text| *self = Self::new(self.name.clone(), self.media_type.clone(), text.into()));
        self.name.mask(masker) || in_its_text.is_some()
    }
}

impl Mask for Failure {
    fn mask(&mut self, masker: Masker) -> bool {
        mask_all([&mut self.name, &mut self.message, &mut self.trace], masker)
    }
}

impl Mask for Error {
    fn mask(&mut self, masker: Masker) -> bool {
        self.message.mask(masker) | mask_all(&mut self.hint, masker)
    }
}

impl Mask for AttemptError {
    fn mask(&mut self, masker: Masker) -> bool {
        match self {
            Self::Failed(failure) => failure.mask(masker),
            Self::NoValue(why) => why.mask(masker),
            Self::NoProgram | Self::Truncated | Self::Looped | Self::Refused | Self::Repeated => {
                false
            }
        }
    }
}

impl Mask for Value {
    /// A number that is masked becomes text. A list, an object and a table keep their shape.
    fn mask(&mut self, masker: Masker) -> bool {
        let mut parts = PartMasker { masker, is_masked: false };
        let datum = match self.kind {
            ValueType::List | ValueType::Json => parts.of(&self.value),
            ValueType::Table => parts.of_table(&self.value),
            ValueType::Number if masker(&self.text).is_none() => parts.of(&self.value),
            _ => Datum::Text(parts.text(&self.text)),
        };
        if parts.is_masked {
            let interpolations = std::mem::take(&mut self.interpolations);
            *self = datum.to_value().unwrap_or(Self::from_text(ValueType::Text, crate::REDACTED));
            self.interpolations = interpolations;
        }
        // A secret may span several parts, and the value then loses its shape.
        let across_parts =
            masker(&self.text).map(|text| *self = Self::from_text(ValueType::Text, &text));
        // The program supplies these fields too, so they can hold a secret.
        let in_other_fields = mask_all(self.latex.iter_mut().chain(&mut self.fingerprint), masker)
            | mask_all(&mut self.expressions, masker)
            | mask_all(&mut self.interpolations, masker);
        parts.is_masked || across_parts.is_some() || in_other_fields
    }
}

/// Masks each part of a value separately. The value's whole text will not do, since escapes there
/// can hide a secret from the masker.
struct PartMasker<'a> {
    masker: Masker<'a>,
    is_masked: bool,
}

impl PartMasker<'_> {
    fn text(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        self.is_masked |= text.mask(self.masker);
        text
    }

    fn of(&mut self, json: &Json) -> Datum {
        match json {
            Json::Null => Datum::Null,
            Json::Bool(truth) => Datum::Boolean(*truth),
            Json::Number(number) => match (number.to_string(), self.text(&number.to_string())) {
                (digits, masked) if digits != masked => Datum::Text(masked),
                (digits, _) if number.is_f64() => Datum::Number(digits),
                (digits, _) => Datum::Integer(digits),
            },
            Json::String(text) => Datum::Text(self.text(text)),
            Json::Array(items) => Datum::List(items.iter().map(|item| self.of(item)).collect()),
            Json::Object(fields) => {
                let entry = |((key, field), place): ((&String, _), usize)| {
                    // Two keys may be equal once they are masked, so each gets its position.
                    let masked = self.text(key);
                    let key = if masked == *key { masked } else { format!("{masked} {place}") };
                    (key, self.of(field))
                };
                Datum::Map(fields.iter().zip(1..).map(entry).collect())
            }
        }
    }

    fn of_table(&mut self, table: &Json) -> Datum {
        let items = |list| Json::as_array(list).into_iter().flatten();
        let name = |column: &Json| self.text(column["name"].as_str().unwrap_or_default());
        let columns = items(&table["columns"]).map(name).collect();
        let rows = items(&table["rows"]).map(|row| items(row).map(|cell| self.of(cell)).collect());
        Datum::Table { columns, rows: rows.collect(), types: Vec::new() }
    }
}

impl Mask for crate::Message {
    fn mask(&mut self, masker: Masker) -> bool {
        self.content.mask(masker) | mask_all(&mut self.function_call, masker)
    }
}

impl Mask for crate::Reply {
    fn mask(&mut self, masker: Masker) -> bool {
        self.text.mask(masker) | mask_all(&mut self.function_call, masker)
    }
}

impl Mask for crate::FunctionCall {
    fn mask(&mut self, masker: Masker) -> bool {
        self.name.mask(masker) | self.arguments.mask(masker)
    }
}

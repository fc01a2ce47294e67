//! The form in which a user wants the result.

use crate::context::RunContext;
use abacist_data::text::read_text;
use abacist_document::{DocumentError, Format, Schema, conform};
use abacist_tools::run_blocking;
use abacist_types::{Datum, ErrorKind::Usage, Result, Run, Value};
use minijinja::{Environment, UndefinedBehavior, context};
use std::path::Path;

const MAX_SCHEMA_BYTES: usize = 8 << 20;

/// The schema and the format that a result must have, and whether to explain it.
#[derive(Clone, Debug, Default)]
pub struct OutputSpec {
    pub schema: Option<Schema>,
    /// The output format. A value that cannot be written in it is rejected, so that its program is
    /// repaired.
    pub format: Format,
    /// Whether to record the values of the program's steps, for `--explain`.
    pub explains: bool,
}

impl OutputSpec {
    /// Whether any value will do.
    pub(crate) fn is_any(&self) -> bool {
        self.schema.is_none() && self.format == Format::Text
    }

    /// Returns `value` in the required form, or says how it breaks the schema or the format.
    pub(crate) fn conform(&self, value: Value) -> Result<Value, DocumentError> {
        match &self.schema {
            _ if self.is_any() => Ok(value),
            // A schema's patterns can be slow, and the server's other requests need this thread.
            Some(schema) => run_blocking(|| conform(&value, self.format, Some(schema))),
            None => conform(&value, self.format, None),
        }
    }

    /// The format's name, if it is one that a model would be tempted to write out by hand.
    pub fn document(&self) -> Option<String> {
        match self.format {
            Format::Yaml | Format::Toml | Format::Xml | Format::Hcl => {
                Some(self.format.to_string())
            }
            _ => None,
        }
    }
}

/// Reads a JSON Schema from a file.
pub fn read_schema(path: &Path) -> Result<Schema> {
    Schema::parse(&read_text(path, MAX_SCHEMA_BYTES)?)
        .map_err(|why| Usage.error(format!("{}: {why}", path.display())))
}

/// The schema that a run's record holds. A token may have sent it.
pub fn recorded_schema(json: &serde_json::Value) -> Result<Schema> {
    Schema::new_untrusted(json.clone()).map_err(|why| Usage.error(format!("the schema: {why}")))
}

/// Writes `value` in `format`. The bytes are UTF-8 text for every format but a workbook.
pub fn render(value: &Value, format: Format) -> Result<Vec<u8>> {
    abacist_document::render(value, format).map_err(|error| Usage.error(error.message))
}

/// The template of `--answer-template`, which puts the user's words around a value with no model's
/// help.
pub struct AnswerTemplate(Environment<'static>);

impl AnswerTemplate {
    pub fn new(text: &str) -> Result<Self> {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.add_template_owned("sentence", text.to_owned()).map_err(template_error)?;
        let sentence = Self(jinja);
        let names = sentence
            .0
            .get_template("sentence")
            .map_err(template_error)?
            .undeclared_variables(false);
        if !names.contains("value") || names.len() > 1 {
            return Err(Usage.error("--answer-template must use {{ value }}, and no other name"));
        }
        Ok(sentence)
    }

    /// Fills the template with `value`. It can name the parts of a list or an object, as in `{{
    /// value.total }}`.
    pub fn render(&self, value: &Value) -> Result<Value> {
        let text = self
            .0
            .get_template("sentence")
            .and_then(|template| template.render(context! { value => template_value(value) }))
            .map_err(template_error)?;
        Datum::Text(text).to_value().map_err(|why| Usage.error(why))
    }
}

fn template_error(error: minijinja::Error) -> abacist_types::Error {
    Usage.error(format!("--answer-template: {error}"))
}

/// A list, an object or a table in a template. It prints as the value's own text, and has its parts
/// as attributes.
#[derive(Debug)]
struct TemplateValue(Value);

fn template_value(value: &Value) -> minijinja::Value {
    if value.json().is_object() || value.json().is_array() {
        minijinja::Value::from_object(TemplateValue(value.clone()))
    } else {
        value.text().into()
    }
}

impl minijinja::value::Object for TemplateValue {
    fn get_value(self: &std::sync::Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let part = match self.0.to_datum() {
            Datum::Map(fields) => {
                fields.into_iter().find(|(name, _)| Some(&**name) == key.as_str())?.1
            }
            Datum::List(items) => items.into_iter().nth(key.as_usize()?)?,
            Datum::Table { columns, rows, .. } => Datum::Map(
                columns.into_iter().zip(rows.into_iter().nth(key.as_usize()?)?).collect(),
            ),
            _ => return None,
        };
        Some(template_value(&part.to_value().ok()?))
    }

    fn render(self: &std::sync::Arc<Self>, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.text())
    }
}

/// Parses a schema that was stored with a run or a recipe. A token's schema is untrusted, just as
/// it was when the token sent it.
pub fn parse_stored_schema(cx: &RunContext, text: &str) -> Result<Schema, String> {
    if cx.owner.is_empty() {
        return run_blocking(|| Schema::parse(text));
    }
    let json = serde_json::from_str(text).map_err(|why| why.to_string())?;
    run_blocking(|| Schema::new_untrusted(json))
}

/// The required form of the value of `run`, as far as its record has it: only the schema.
pub fn output_spec_of(cx: &RunContext, run: &Run) -> Result<OutputSpec> {
    let schema = run.expected_type().1.map(|schema| parse_stored_schema(cx, &schema.to_string()));
    let schema = schema.transpose().map_err(|why| Usage.error(why))?;
    Ok(OutputSpec { schema, ..OutputSpec::default() })
}

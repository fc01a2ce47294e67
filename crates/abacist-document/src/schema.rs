//! JSON Schemas. None is ever fetched: a reference must lead into the schema itself.

use crate::Fault;
use abacist_types::shorten;
use jsonschema::{Validator, error::ValidationErrorKind};
use serde_json::{Value as Json, json};
use std::sync::Arc;

const MOST_VIOLATIONS: usize = 5;

#[derive(Clone, Debug)]
pub struct Schema {
    json: Json,
    validator: Arc<Validator>,
}

impl Schema {
    /// From JSON or YAML.
    pub fn parse(text: &str) -> Result<Self, String> {
        let json = match text.trim_start().starts_with('{') {
            true => {
                serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))
            }
            false => serde_saphyr::from_str(text)
                .map_err(|error| format!("it is not valid YAML: {error}")),
        };
        Self::new(json?)
    }

    pub fn new(json: Json) -> Result<Self, String> {
        let validator =
            jsonschema::options().should_validate_formats(true).build(&json).map_err(|error| {
                match error.kind() {
                    ValidationErrorKind::Referencing(_) => {
                        format!("a $ref must lead into the schema itself: {error}")
                    }
                    _ => shorten(
                        &format!(
                            "it is not a JSON Schema: at {}, {error}",
                            place(error.instance_path().as_str())
                        ),
                        500,
                    ),
                }
            })?;
        Ok(Self { json, validator: Arc::new(validator) })
    }

    pub fn json(&self) -> &Json {
        &self.json
    }

    /// For a prompt. One that is too long loses its descriptions, and then its deeper levels.
    pub fn outline(&self, room: usize) -> String {
        let pruned = (1..=16).rev().map(|depth| prune(&self.json, depth, false).to_string());
        let mut texts = [self.json.to_string()].into_iter().chain(pruned);
        texts
            .find(|text| text.len() <= room)
            .unwrap_or_else(|| shorten(&prune(&self.json, 1, false).to_string(), room))
    }

    pub fn fits(&self, document: &Json) -> bool {
        self.validator.is_valid(document)
    }

    pub(crate) fn check(&self, document: &Json) -> Result<(), Fault> {
        let (mut full, mut discreet) = (Vec::new(), Vec::new());
        for violation in self.validator.iter_errors(document).take(MOST_VIOLATIONS) {
            let at = place(violation.instance_path().as_str());
            let said = violation.to_string();
            full.push(format!(
                "at {at}, {}",
                if said.len() > 200 { shorten(&violation.masked().to_string(), 200) } else { said }
            ));
            // A key of the value may be data.
            discreet.push(format!("the rule {} is broken", violation.schema_path()));
        }
        let worded = |parts: Vec<String>| {
            format!("the result does not fit the schema: {}", parts.join("; "))
        };
        if full.is_empty() {
            Ok(())
        } else {
            Err(Fault { message: worded(full), discreet: worded(discreet) })
        }
    }
}

fn place(pointer: &str) -> String {
    if pointer.is_empty() { "the top".into() } else { shorten(pointer, 200) }
}

/// `has_names` is whether the keys are the user's own, and not keywords.
fn prune(schema: &Json, depth: usize, has_names: bool) -> Json {
    let is_a_remark = |key: &str| {
        !has_names
            && (["description", "title", "examples", "$comment", "$schema", "$id"].contains(&key)
                || key.starts_with("x-"))
    };
    match schema {
        Json::Object(_) if depth == 0 => json!({}),
        Json::Object(fields) => (fields.iter().filter(|(key, _)| !is_a_remark(key)))
            .map(|(key, field)| {
                (key.clone(), prune(field, depth - 1, !has_names && key == "properties"))
            })
            .collect(),
        Json::Array(items) => items.iter().map(|item| prune(item, depth, false)).collect(),
        _ => schema.clone(),
    }
}

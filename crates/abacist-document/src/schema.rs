//! JSON Schemas. None is ever fetched: a reference must lead into the schema itself.

mod effort;

use crate::Fault;
use abacist_types::shorten;
use effort::{REFERENCES, children};
use jsonschema::{Validator, error::ValidationErrorKind};
use serde_json::{Value as Json, json};
use std::{collections::HashMap, sync::Arc, thread};

const MOST_VIOLATIONS: usize = 5;
/// A run's record holds its schema, and must be shallow enough to be read again.
const DEEPEST: usize = 100;
/// Of a guest's references: about 400 definitions.
const LONGEST_REACH: usize = 2000;
/// Only what is used of it takes memory.
const STACK_FOR_REFERENCES: usize = 512 << 20;

#[derive(Clone, Debug)]
pub struct Schema {
    json: Json,
    validator: Arc<Validator>,
    /// The most levels that its references can lead through, one after another.
    reach: usize,
    is_a_guests: bool,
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
        Self::build(json, false)
    }

    /// For one that a server was sent. No check against it applies rules out of all proportion.
    pub fn of_a_guest(json: Json) -> Result<Self, String> {
        Self::build(json, true)
    }

    fn build(json: Json, is_a_guests: bool) -> Result<Self, String> {
        let mut references = HashMap::new();
        survey(&json, 1, &mut 0, 0, &mut references)?;
        let reach = references.values().sum();
        let is_a_pointer = |&(scope, target): &(usize, &str)| {
            scope == 0 && (target == "#" || target.starts_with("#/")) && !target.contains('%')
        };
        if is_a_guests && !references.keys().all(is_a_pointer) {
            return Err("a $ref must lead into the schema itself, as #/$defs/NAME does".into());
        } else if is_a_guests
            && (reach > LONGEST_REACH || !with_room(reach, || effort::is_cheap_to_build(&json)))
        {
            return Err("its definitions lead through too many others".into());
        }
        let validator = with_room(reach, || {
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
            })
        })?;
        Ok(Self { json, validator: Arc::new(validator), reach, is_a_guests })
    }

    pub fn is_a_guests(&self) -> bool {
        self.is_a_guests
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
        with_room(self.reach, || self.can_check(document) && self.validator.is_valid(document))
    }

    pub(crate) fn check(&self, document: &Json) -> Result<(), Fault> {
        with_room(self.reach, || self.violations(document))
    }

    fn can_check(&self, document: &Json) -> bool {
        !self.is_a_guests || effort::is_cheap_to_check(&self.json, document)
    }

    fn violations(&self, document: &Json) -> Result<(), Fault> {
        if !self.can_check(document) {
            let message =
                "it would take too long to check the result against the schema".to_owned();
            return Err(Fault { discreet: message.clone(), message });
        }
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

/// Notes the deepest place of each reference. One text is another reference under each `$id`.
fn survey<'a>(
    json: &'a Json,
    depth: usize,
    scopes: &mut usize,
    mut scope: usize,
    references: &mut HashMap<(usize, &'a str), usize>,
) -> Result<(), String> {
    if depth > DEEPEST {
        return Err(format!("it is nested more than {DEEPEST} deep"));
    }
    if depth > 1 && ["$id", "id"].iter().any(|key| json[key].is_string()) {
        *scopes += 1;
        scope = *scopes;
    }
    for target in REFERENCES.iter().filter_map(|key| json[key].as_str()) {
        let deepest = references.entry((scope, target)).or_default();
        *deepest = depth.max(*deepest);
    }
    children(json).try_for_each(|part| survey(part, depth + 1, scopes, scope, references))
}

/// The validator recurses through each reference, at each level of the value. A stack that
/// overflowed would end the process.
fn with_room<T: Send>(reach: usize, work: impl Fn() -> T + Sync) -> T {
    if reach == 0 {
        return work();
    }
    thread::scope(|scope| {
        match thread::Builder::new().stack_size(STACK_FOR_REFERENCES).spawn_scoped(scope, &work) {
            Ok(own) => own.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => work(),
        }
    })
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

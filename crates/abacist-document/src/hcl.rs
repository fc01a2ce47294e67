//! Writes a value as HCL. One with the shape of Terraform's JSON syntax becomes its blocks.

use hcl::{Attribute, Block, Body, Expression, Identifier, ObjectKey, Structure};
use serde_json::{Map, Value as Json};

/// Terraform's blocks, each with its number of labels.
const TOP_BLOCKS: &[(&str, usize)] = &[
    ("data", 2),
    ("locals", 0),
    ("module", 1),
    ("output", 1),
    ("provider", 1),
    ("resource", 2),
    ("terraform", 0),
    ("variable", 1),
];
const INNER_BLOCKS: &[(&str, usize)] = &[
    ("backend", 1),
    ("connection", 0),
    ("content", 0),
    ("dynamic", 1),
    ("lifecycle", 0),
    ("provisioner", 1),
    ("required_providers", 0),
    ("timeouts", 0),
    ("validation", 0),
];
/// In these, a list of objects is a value, and no repeated block.
const OF_VALUES: &[&str] = &["locals", "module", "output", "variable"];

pub(crate) fn render(json: Json) -> Result<String, String> {
    let Json::Object(fields) = json else { return Err("HCL needs an object".into()) };
    hcl::format::to_string(&body(fields, "")?).map_err(|error| error.to_string())
}

/// `within` is the kind of its block, which is empty at the top.
fn body(fields: Map<String, Json>, within: &str) -> Result<Body, String> {
    let known = match within {
        "" => TOP_BLOCKS,
        "locals" => &[],
        _ => INNER_BLOCKS,
    };
    let lists_are_blocks = !within.is_empty() && !OF_VALUES.contains(&within);
    let mut parts = Vec::new();
    for (key, field) in fields {
        let name =
            Identifier::new(key.clone()).map_err(|_| format!("{key:?} is no name in HCL"))?;
        let is_of_objects = field
            .as_array()
            .is_some_and(|items| !items.is_empty() && items.iter().all(Json::is_object));
        let labels = known
            .iter()
            .find(|(own, _)| *own == key)
            .map(|&(_, labels)| labels)
            .or((is_of_objects && lists_are_blocks).then_some(0));
        match labels.and_then(|labels| labelled(&field, labels)).filter(|blocks| !blocks.is_empty())
        {
            Some(blocks) => {
                for (labels, content) in blocks {
                    let inner = body(content, &key)?;
                    parts.push(Structure::Block(
                        Block::builder(name.clone())
                            .add_labels(labels)
                            .add_structures(inner)
                            .build(),
                    ));
                }
            }
            None => {
                // A variable's type is no string.
                let is_a_type = |text: &&str| {
                    within == "variable"
                        && key == "type"
                        && text.len() < 60
                        && text.chars().all(|c| c.is_ascii_lowercase() || "()".contains(c))
                };
                let bare = field
                    .as_str()
                    .filter(is_a_type)
                    .and_then(|text| text.parse::<Expression>().ok());
                parts.push(Attribute::new(name, bare.unwrap_or_else(|| expression(field))).into());
            }
        }
    }
    Ok(parts.into_iter().collect())
}

type Labelled = Vec<(Vec<String>, Map<String, Json>)>;

/// Each block's labels and content, if it has objects to that depth.
fn labelled(json: &Json, labels: usize) -> Option<Labelled> {
    let under = |(label, inner): (&String, &Json)| {
        let mut blocks = labelled(inner, labels - 1)?;
        blocks.iter_mut().for_each(|(labels, _)| labels.insert(0, label.clone()));
        Some(blocks)
    };
    let nested: Option<Vec<_>> = match json {
        Json::Array(items) => items.iter().map(|item| labelled(item, labels)).collect(),
        Json::Object(fields) if labels == 0 => return Some(vec![(Vec::new(), fields.clone())]),
        Json::Object(fields) => fields.iter().map(under).collect(),
        _ => None,
    };
    nested.map(|blocks| blocks.concat())
}

/// A string stays text: the formatter escapes its `${`.
fn expression(json: Json) -> Expression {
    let key = |key: String| {
        Identifier::new(key.clone())
            .ok()
            .filter(|_| !["for", "true", "false", "null"].contains(&&*key))
            .map_or(ObjectKey::from(Expression::String(key)), ObjectKey::from)
    };
    match json {
        Json::Null => Expression::Null,
        Json::Bool(truth) => truth.into(),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or_default().into(), Expression::from),
        Json::String(text) => Expression::String(text),
        Json::Array(items) => Expression::Array(items.into_iter().map(expression).collect()),
        Json::Object(fields) => Expression::Object(
            fields.into_iter().map(|(name, field)| (key(name), expression(field))).collect(),
        ),
    }
}

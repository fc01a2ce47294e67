//! Finds tools by a few words, and declares them as typed functions. A model then reads only the
//! declarations that its task needs.

use crate::{Arguments, Tool};
use abacist_types::shorten;
use serde_json::{Value as Json, json};
use std::cmp::Reverse;

/// The name of the function with which a program searches its tools.
pub const SEARCH_TOOLS: &str = "search_tools";
const MAX_MATCHES: usize = 5;
const MAX_TYPE_DEPTH: usize = 8;
const MAX_TYPE_LENGTH: usize = 1500;
/// Words agree if they start alike, so that "orders" finds `get_order`.
const STEM_LENGTH: usize = 5;

/// The tool that searches `tools`.
pub fn search_tool(tools: Vec<Tool>) -> Tool {
    let schema = json!({"type": "object", "properties": {"query": {"type": "string"}}});
    let call = move |arguments: Arguments| {
        let query = arguments.get("query").and_then(Json::as_str).unwrap_or_default();
        std::future::ready(Ok(search(&tools, query).into()))
    };
    Tool::new(SEARCH_TOOLS, "Finds functions by a few words", schema, false, call)
}

/// The declarations of the tools that best match `query`. With no match, the names of them all.
pub fn search(tools: &[Tool], query: &str) -> String {
    let wanted = stems(query);
    let score = |tool: &Tool| {
        let (in_name, in_description) = (stems(&tool.name), stems(&tool.description));
        let points =
            |stem| 3 * u32::from(in_name.contains(stem)) + u32::from(in_description.contains(stem));
        wanted.iter().map(points).sum::<u32>() + 100 * u32::from(tool.name == query.trim())
    };
    let mut found: Vec<_> = tools.iter().map(|tool| (score(tool), tool)).collect();
    found.sort_by_key(|&(score, _)| Reverse(score));
    let best = found.first().map_or(0, |&(score, _)| score);
    if best == 0 {
        let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        return format!("The functions are: {}", shorten(&names.join(", "), 6000));
    }
    let close = found.iter().take(MAX_MATCHES).filter(|&&(score, _)| 2 * score > best);
    close.map(|(_, tool)| tool.declaration()).collect::<Vec<_>>().join("\n\n")
}

/// The starts of the words of `text`, which may be in camel case or snake case.
fn stems(text: &str) -> Vec<String> {
    let spaced = abacist_types::pattern("([a-z])([A-Z])").replace_all(text, "$1 $2").to_lowercase();
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1);
    words.map(|word| word.trim_end_matches('s').chars().take(STEM_LENGTH).collect()).collect()
}

impl Tool {
    /// The tool as a Python function, with its types and its description.
    fn declaration(&self) -> String {
        let mut parameters = Vec::new();
        let mut lines = vec![shorten(self.description.trim(), 1000)];
        for (name, schema) in self.parameters() {
            let default = if is_required(&self.schema, name) { "" } else { " = None" };
            parameters.push(format!("{name}: {}{default}", type_of(schema, &self.schema, 0)));
            let meaning = schema["description"].as_str();
            lines.extend(meaning.map(|text| format!("{name}: {}", shorten(text, 200))));
        }
        if self.writes {
            lines.push("A call counts as a write.".into());
        }
        let returns = self.returns.as_ref().map_or("Any".into(), |root| {
            // A call gives what Python's SDK has wrapped in `{"result": …}`.
            let is_wrapped =
                root["properties"].as_object().is_some_and(|own| own.keys().eq(["result"]));
            type_of(if is_wrapped { &root["properties"]["result"] } else { root }, root, 0)
        });
        let (name, parameters, text) = (&self.name, parameters.join(", "), lines.join("\n    "));
        format!("def {name}({parameters}) -> {returns}:\n    \"\"\"{}\"\"\"", text.trim())
    }
}

fn is_required(schema: &Json, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|own| own == name))
}

/// A JSON Schema as a Python type, in which an object shows its keys. `root` has its definitions.
fn type_of(schema: &Json, root: &Json, depth: usize) -> String {
    if depth > MAX_TYPE_DEPTH {
        return "Any".into();
    }
    let inner = |schema: &Json| type_of(schema, root, depth + 1);
    let joined = |texts: Vec<String>, between| shorten(&texts.join(between), MAX_TYPE_LENGTH);
    let target = schema["$ref"].as_str().and_then(|place| root.pointer(place.strip_prefix('#')?));
    if let Some(target) = target {
        // A reference counts more, so that a schema which refers to itself stays small.
        return type_of(target, root, depth + 2);
    } else if let Some(values) = schema["enum"].as_array() {
        return format!("Literal[{}]", joined(values.iter().map(Json::to_string).collect(), ", "));
    } else if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return joined(choices.iter().map(inner).collect(), " | ");
    }
    let named = |kind: &Json| match (kind.as_str(), schema["properties"].as_object()) {
        (Some("string"), _) => "str".into(),
        (Some("integer"), _) => "int".into(),
        (Some("number"), _) => "float".into(),
        (Some("boolean"), _) => "bool".into(),
        (Some("null"), _) => "None".into(),
        (Some("array"), _) => format!("list[{}]", inner(&schema["items"])),
        (_, Some(fields)) if !fields.is_empty() => {
            let field = |(name, own): (&String, &Json)| {
                let optional = if is_required(schema, name) { "" } else { "?" };
                format!("{name:?}{optional}: {}", inner(own))
            };
            format!("{{{}}}", joined(fields.iter().map(field).collect(), ", "))
        }
        (Some("object"), _) => "dict".into(),
        _ => "Any".to_owned(),
    };
    match &schema["type"] {
        Json::Array(kinds) => joined(kinds.iter().map(named).collect(), " | "),
        kind => named(kind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(name: &str, description: &str) -> Tool {
        Tool::new(name, description, json!({}), false, |_| async { Ok(Json::Null) })
    }

    #[test]
    fn a_search_finds_names_before_descriptions_and_otherwise_lists_them() {
        let tools = [tool("refund", "Refunds an order"), tool("getOrder", ""), tool("ping", "")];
        assert!(search(&tools, "orders").starts_with("def getOrder() -> Any:"));
        assert!(!search(&tools, "orders").contains("ping"));
        assert_eq!(search(&tools, "weather"), "The functions are: refund, getOrder, ping");
    }

    #[test]
    fn a_schema_that_refers_to_itself_gives_a_finite_type() {
        let tree = json!({"type": "object", "required": ["n"], "properties": {
            "n": {"type": ["integer", "null"]}, "parts": {"type": "array", "items": {"$ref": "#"}}}});
        let shown = type_of(&tree, &tree, 0);
        assert!(
            shown.starts_with(r#"{"n": int | None, "parts"?: list[{"n": int | None"#),
            "{shown}"
        );
        assert!(shown.contains("Any") && shown.len() < 200, "{shown}");
    }
}

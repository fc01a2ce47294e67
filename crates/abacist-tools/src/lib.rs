//! Tools that the host carries out for a program: HTTP endpoints, MCP servers, and closures.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod config;
mod http;
mod mcp;
mod open;
mod search;

pub use config::ToolConfig;
pub use search::{SEARCH_TOOLS, search, search_tool};

use abacist_document::Schema;
use abacist_types::{Delivery, shorten};
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use serde_json::{Map, Value as Json, json};
use std::{fmt, sync::Arc};
use tokio::runtime::{Handle, RuntimeFlavor};

/// The size limit of one reply from a tool.
const MAX_BYTES: usize = 8 << 20;

/// A call's arguments, by name.
pub type Arguments = Map<String, Json>;
type ToolFn = dyn Fn(Arguments) -> BoxFuture<'static, Result<Json, ToolError>> + Send + Sync;

/// Why a call of a tool failed.
pub struct ToolError {
    pub message: String,
    /// Whether the call has reached the tool, which says whether a write may be tried again.
    pub delivery: Delivery,
}

impl ToolError {
    fn no_reply(message: String) -> Self {
        Self { message, delivery: Delivery::NoReply }
    }
}

/// An error that the tool itself has given.
impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self { message, delivery: Delivery::Answered }
    }
}

/// A function that a program can call, and that the host carries out.
#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema of an object. Arguments with no names go to its properties in order.
    pub schema: Json,
    /// A JSON Schema of what a call gives, if that is known.
    returns: Option<Json>,
    /// Whether a call may change anything.
    pub writes: bool,
    call: Arc<ToolFn>,
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.signature())
    }
}

/// Whether `name` is a valid function name in every language that can call tools.
pub fn is_a_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The schema of parameters such as `city: string` and, if it may be left out, `days: integer?`.
pub fn schema_of(parameters: &[impl AsRef<str>]) -> Result<Json, String> {
    const TYPES: &[&str] = &["string", "integer", "number", "boolean", "array", "object"];
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for parameter in parameters.iter().map(AsRef::as_ref) {
        let (name, kind) =
            parameter.split_once(':').map_or(("", ""), |(name, kind)| (name.trim(), kind.trim()));
        let optional = kind.strip_suffix('?');
        if !is_a_name(name) || !TYPES.contains(&optional.unwrap_or(kind)) {
            return Err(format!(
                "the parameter {parameter:?} must be NAME: TYPE, with a type of {}",
                TYPES.join(", ")
            ));
        }
        properties.insert(name.into(), json!({"type": optional.unwrap_or(kind)}));
        if optional.is_none() {
            required.push(name);
        }
    }
    Ok(
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
    )
}

impl Tool {
    /// A tool that is a closure in this process.
    pub fn new<Calling: Future<Output = Result<Json, String>> + Send + 'static>(
        name: &str,
        description: &str,
        schema: Json,
        writes: bool,
        call: impl Fn(Arguments) -> Calling + Send + Sync + 'static,
    ) -> Self {
        let call = move |arguments| call(arguments).map_err(ToolError::from);
        Self::remote(name, description, schema, writes, call)
    }

    /// A tool in another process, whose errors say whether the call reached it.
    fn remote<Calling: Future<Output = Result<Json, ToolError>> + Send + 'static>(
        name: &str,
        description: &str,
        schema: Json,
        writes: bool,
        call: impl Fn(Arguments) -> Calling + Send + Sync + 'static,
    ) -> Self {
        let call = Arc::new(move |arguments| call(arguments).boxed());
        Self {
            name: name.into(),
            description: description.into(),
            schema,
            returns: None,
            writes,
            call,
        }
    }

    fn parameters(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    /// The tool's name and parameters, as a model is shown them.
    pub fn signature(&self) -> String {
        let parameter = |(name, schema): (&String, &Json)| {
            let is_required = self.schema["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            let kind = schema
                .get("enum")
                .map_or(schema["type"].as_str().unwrap_or("any").into(), Json::to_string);
            format!("{name}: {kind}{}", if is_required { "" } else { " = None" })
        };
        shorten(
            &format!(
                "{}({})",
                self.name,
                self.parameters().map(parameter).collect::<Vec<_>>().join(", ")
            ),
            600,
        )
    }

    /// Matches a call's arguments to the parameters, and checks them against the schema. If the
    /// last argument is an object whose keys are parameters, it holds named arguments.
    pub fn bind(&self, mut given: Vec<Json>) -> Result<Arguments, String> {
        let place = given.len().saturating_sub(1);
        let takes_an_object =
            self.parameters().nth(place).is_some_and(|(_, schema)| schema["type"] == "object");
        let is_named = |last: &mut Json| {
            last.as_object().is_some_and(|named| {
                !takes_an_object
                    || named.keys().all(|key| self.schema["properties"].get(key).is_some())
            })
        };
        let named =
            given.pop_if(is_named).and_then(|last| last.as_object().cloned()).unwrap_or_default();
        let misfit = |why: String| format!("{}; it is {}", shorten(&why, 300), self.signature());
        if given.len() > self.parameters().count() {
            return Err(misfit("there are too many arguments".into()));
        }
        let mut arguments: Arguments =
            self.parameters().map(|(name, _)| name.clone()).zip(given).chain(named).collect();
        arguments.retain(|_, argument| !argument.is_null());
        // A server whose schema cannot be used checks its arguments itself.
        let check = || {
            Schema::for_tool(self.schema.clone()).ok()?.first_violation(&arguments.clone().into())
        };
        match run_blocking(check) {
            Some(why) => Err(misfit(why)),
            None => Ok(arguments),
        }
    }

    pub async fn call(&self, arguments: Arguments) -> Result<Json, ToolError> {
        (self.call)(arguments).await
    }
}

/// Does work that may take seconds, such as a schema's check, while the runtime's other tasks move
/// to another thread. An embedder's runtime may have only the one.
pub fn run_blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Parses a reply as JSON if it is JSON, and else keeps it as text. A lone number whose digits
/// would change stays text, since it may be an id.
fn read_reply(text: String) -> Json {
    serde_json::from_str(&text)
        .ok()
        .filter(|json: &Json| !json.is_number() || json.to_string().as_str() == text.trim())
        .unwrap_or(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_bind_by_place_or_by_name_and_a_misfit_shows_the_signature() {
        let schema = schema_of(&["city: string", "filter: object?"]).unwrap();
        let tool = Tool::new("weather", "", schema, false, |_| async { Ok(Json::Null) });
        let bind =
            |given: Json| tool.bind(serde_json::from_value(given).unwrap()).map(Json::Object);
        assert_eq!(bind(json!(["Oslo", null])), Ok(json!({"city": "Oslo"})));
        assert_eq!(bind(json!([{"city": "Oslo"}])), Ok(json!({"city": "Oslo"})));
        assert_eq!(
            bind(json!(["Oslo", {"day": 1}])),
            Ok(json!({"city": "Oslo", "filter": {"day": 1}}))
        );
        for given in [json!([]), json!([3]), json!([{"town": "Oslo"}]), json!(["Oslo", {}, 1])] {
            assert!(
                bind(given).unwrap_err().ends_with("weather(city: string, filter: object = None)")
            );
        }
    }
}

//! What the caller of `exec` gives its program: variables, functions, and an ear for its output.

use crate::{carried::has_variables, tools::RESERVED_NAMES};
use abacist_redact::{MaskedLines, Redactor};
use abacist_types::{
    ErrorKind::Usage, ExecRequest, Language, OutputStream, Result, Value, shorten,
};
use futures::future::BoxFuture;
use serde_json::{Map, Value as Json};
use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

const MAX_FUNCTIONS: usize = 1000;

/// Calls the caller's function of that name with `{"args": […], "kwargs": {…}}`. An `Err` is
/// `NAME: MESSAGE`, and is raised in the program as an exception of that name.
pub type CallFunction =
    Arc<dyn Fn(&str, Json) -> BoxFuture<'static, Result<Json, String>> + Send + Sync>;
/// Is given whole lines of a program's output, masked, as they are printed.
pub type OnOutput = Arc<dyn Fn(OutputStream, &str) + Send + Sync>;

/// The caller's side of a given program. Its values are tagged JSON, which only the harness reads.
#[derive(Clone, Default)]
pub struct Caller {
    pub variables: Map<String, Json>,
    /// The names of its functions, and the way to call one.
    pub functions: Option<(Vec<String>, CallFunction)>,
    pub on_output: Option<OnOutput>,
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").field("variables", &self.variables).finish_non_exhaustive()
    }
}

fn is_an_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

impl Caller {
    /// Adds the variables and the functions to `request`. None may take the name of a table, or of a
    /// function that was granted.
    pub(crate) fn add_to_request(&self, request: &mut ExecRequest) -> Result<()> {
        let functions = self.functions.as_ref().map_or(&[][..], |(names, _)| names);
        let language = request.program.language;
        if functions.len() > MAX_FUNCTIONS {
            return Err(Usage.error(format!("a program takes up to {MAX_FUNCTIONS} functions")));
        }
        for name in functions.iter().chain(self.variables.keys()) {
            let is_a_function = functions.contains(name);
            let is_taken = request.grants.functions.contains(name)
                || is_a_function && RESERVED_NAMES.contains(&&**name)
                || is_a_function && self.variables.contains_key(name)
                // In Python, a variable takes the place of a table, such as an earlier turn's.
                || language != Language::Python
                    && request.tables.iter().any(|table| table.name == *name);
            let why = if !has_variables(language) {
                "only python and javascript take variables and functions"
            } else if !is_an_identifier(name) {
                "a name has letters, digits and _, and does not start with a digit"
            } else if is_taken {
                "the name is taken"
            } else {
                continue;
            };
            return Err(
                Usage.error(format!("cannot give the program {:?}: {why}", shorten(name, 80)))
            );
        }
        request.variables = self.variables.clone();
        request.grants.callbacks = functions.into();
        Ok(())
    }

    /// The way to call `name`, if it is one of the caller's functions.
    pub(crate) fn function(&self, name: &str) -> Option<&CallFunction> {
        let (names, call) = self.functions.as_ref()?;
        if names.iter().any(|own| own == name) { Some(call) } else { None }
    }
}

/// Reads the arguments of a callback, which a harness sends as one JSON text. The program can send
/// anything in its place, so only the two known parts are passed on.
pub(crate) fn callback_arguments(sent: &[Value]) -> Result<Json, String> {
    #[derive(serde::Deserialize)]
    struct Arguments {
        args: Vec<Json>,
        kwargs: Map<String, Json>,
    }
    let Arguments { args, kwargs } = serde_json::from_str(sent.first().map_or("", Value::text))
        .map_err(|why| format!("TypeError: the arguments cannot be sent: {why}"))?;
    Ok(Map::from_iter([("args".into(), args.into()), ("kwargs".into(), kwargs.into())]).into())
}

/// Passes one program's output on to its caller.
pub(crate) struct OutputRelay<'a> {
    on_output: &'a OnOutput,
    redactor: &'a Redactor,
    /// Standard output, and then standard error.
    lines: Mutex<[MaskedLines; 2]>,
}

impl<'a> OutputRelay<'a> {
    pub fn new(on_output: &'a OnOutput, redactor: &'a Redactor) -> Self {
        Self { on_output, redactor, lines: Mutex::default() }
    }

    pub fn push(&self, stream: OutputStream, bytes: &[u8]) {
        self.pass_on(stream, |lines| lines.push(self.redactor, bytes));
    }

    /// Passes on what is left, such as a last line with no line break.
    pub fn finish(&self) {
        for stream in [OutputStream::Stdout, OutputStream::Stderr] {
            self.pass_on(stream, |lines| lines.finish(self.redactor));
        }
    }

    fn pass_on(&self, stream: OutputStream, take: impl FnOnce(&mut MaskedLines) -> String) {
        let text =
            take(&mut self.lines.lock().unwrap_or_else(PoisonError::into_inner)[stream as usize]);
        if !text.is_empty() {
            (self.on_output)(stream, &text);
        }
    }
}

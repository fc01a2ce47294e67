//! Builders for a question, a program, and their data.

use crate::{Grants, Language, OutputStream, Program, Schema, ValueType};
use abacist_engine::{AskMode, FileSpec, Inputs, OutputSpec, Question, Script, Writes};
use std::{path::PathBuf, sync::Arc};

/// A question for [`Abacist::ask`](crate::Abacist::ask). A plain string is one too.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ask(pub(crate) Question);

impl Ask {
    /// A question of up to 32 KiB.
    pub fn new(question: impl Into<String>) -> Self {
        Self(Question { text: question.into(), ..Question::default() })
    }

    /// Background text that the question refers to.
    pub fn context(self, text: impl Into<String>) -> Self {
        Self(Question { context: Some(text.into()), ..self.0 })
    }

    /// Terms, units, codes and rules for the data, beside those that are kept with it.
    pub fn glossary(self, text: impl Into<String>) -> Self {
        Self(Question { glossary: Some(text.into()), ..self.0 })
    }

    /// Standing instructions, in place of the `system` setting.
    pub fn system(self, text: impl Into<String>) -> Self {
        Self(Question { system: Some(text.into()), ..self.0 })
    }

    /// The language of its programs. Without this, abacist chooses one.
    pub fn language(self, language: Language) -> Self {
        Self(Question { language: Some(language), ..self.0 })
    }

    /// The type that the answer must have. A program that gives another is repaired.
    pub fn answer_type(self, answer_type: ValueType) -> Self {
        Self(Question { answer_type: Some(answer_type), ..self.0 })
    }

    /// The files and the database that the question is about.
    pub fn data(self, data: Data) -> Self {
        Self(Question { inputs: Inputs { access: self.0.inputs.access, ..data.0 }, ..self.0 })
    }

    /// What its programs may reach.
    pub fn grants(mut self, grants: Grants) -> Self {
        self.0.inputs.access = grants.0;
        self
    }

    /// Has the model split it into steps, which run as a flow.
    pub fn plan(self) -> Self {
        Self(Question { mode: AskMode::Plan, ..self.0 })
    }

    /// Has the model act and observe, step by step. It gets the tools that are granted, or else all.
    pub fn agent(self) -> Self {
        Self(Question { mode: AskMode::Agent, ..self.0 })
    }

    /// Sends the model the names and types of the data, and none of its values.
    pub fn private(self) -> Self {
        Self(Question { is_private: true, ..self.0 })
    }

    /// Has the model write a program, even where an earlier one could be reused.
    pub fn fresh(self) -> Self {
        Self(Question { is_fresh: true, ..self.0 })
    }

    /// A JSON Schema that the value must fit. A program whose value does not is repaired.
    pub fn schema(self, schema: Schema) -> Self {
        Self(Question { wanted: OutputSpec { schema: Some(schema.0), ..self.0.wanted }, ..self.0 })
    }

    /// The most programs that vote, from 1 to 100, in place of the `samples` setting.
    pub fn samples(self, most: u32) -> Self {
        Self(Question { samples: Some(most), ..self.0 })
    }

    /// Who is asking, or in which session. One key always gets the same variant of an A/B test.
    pub fn user(self, key: impl Into<String>) -> Self {
        Self(Question { user: Some(key.into()), ..self.0 })
    }

    /// Fills [`Answer::workings`](crate::Answer::workings).
    pub fn explain(self) -> Self {
        Self(Question { wanted: OutputSpec { explains: true, ..self.0.wanted }, ..self.0 })
    }
}

impl From<&str> for Ask {
    fn from(question: &str) -> Self {
        Self::new(question)
    }
}

impl From<String> for Ask {
    fn from(question: String) -> Self {
        Self::new(question)
    }
}

/// A program for [`Abacist::exec`](crate::Abacist::exec).
#[derive(Clone, Debug)]
#[must_use]
pub struct Exec(pub(crate) Script);

impl Exec {
    /// A program of up to 1 MiB.
    pub fn new(language: Language, source: impl Into<String>) -> Self {
        Self(Script::new(Program::new(language, source)))
    }

    /// A Python program.
    pub fn python(source: impl Into<String>) -> Self {
        Self::new(Language::Python, source)
    }

    /// The program's standard input, of up to 64 MiB.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self(Script { stdin: bytes.into(), ..self.0 })
    }

    /// The files and the database that the program can use.
    pub fn data(self, data: Data) -> Self {
        Self(Script { inputs: Inputs { access: self.0.inputs.access, ..data.0 }, ..self.0 })
    }

    /// What the program may reach. Its requests and calls are sent, and its changes to mounts are staged.
    pub fn grants(mut self, grants: Grants) -> Self {
        self.0.inputs.access = grants.0;
        self
    }

    /// Gives a Python or JavaScript program a variable.
    pub fn variable(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        self.0.caller.variables.insert(name.into(), value.into());
        self
    }

    /// Calls `watch` with the lines of the program's output as they are printed.
    pub fn on_output(mut self, watch: impl Fn(OutputStream, &str) + Send + Sync + 'static) -> Self {
        self.0.caller.on_output = Some(Arc::new(watch));
        self
    }

    /// The program's arguments.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Script { args: args.into_iter().map(Into::into).collect(), ..self.0 })
    }
}

/// Files, and perhaps a database, for a question, a program or a recipe.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Data(pub(crate) Inputs);

impl Data {
    /// No files, and no database.
    pub fn new() -> Self {
        Self::default()
    }

    /// A path, or an `http` or `https` URL. Its table is named after its stem.
    pub fn file(mut self, place: impl Into<PathBuf>) -> Self {
        self.0.files.push(FileSpec::new(None, place.into()));
        self
    }

    /// Adds a file as [`file`](Self::file) does, with `name` as its table's name.
    pub fn named_file(mut self, name: &str, place: impl Into<PathBuf>) -> Self {
        self.0.files.push(FileSpec::new(Some(name.into()), place.into()));
        self
    }

    /// Settles how the files are read, as the command line's flag of this name does: `set("decimal", "comma")`.
    pub fn set(mut self, flag: &str, value: impl ToString) -> Self {
        self.0.flags.push((flag.into(), value.to_string()));
        self
    }

    /// A `postgres://` or `mysql://` URL, or the path of an SQLite or DuckDB file. It is read-only.
    pub fn database(self, target: impl Into<String>) -> Self {
        Self(Inputs { database: Some(target.into()), ..self.0 })
    }

    /// Lets the program change the database. The changes of the one that is accepted are committed.
    pub fn commit_writes(self) -> Self {
        Self(Inputs { writes: Writes::Applied, ..self.0 })
    }
}

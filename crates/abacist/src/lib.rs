//! Answers a question with a value that a program computed, and keeps the program as proof.
//!
//! ```no_run
//! # async fn demo() -> Result<(), abacist::Error> {
//! let abacist = abacist::Abacist::new().await?;
//! let answer = abacist.ask("What is 17% of 2,340?").await?;
//! if let Some(value) = &answer.result {
//!     println!("{value}");
//! }
//! # Ok(())
//! # }
//! ```
//!
//! It needs a Tokio runtime with I/O and time enabled. Dropping a call's future cancels it, and
//! kills its program. An [`Error`] means that abacist could not do its part; a program that failed
//! is an `Ok`, whose `error` says why.

#![warn(missing_docs)]

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
mod manual {}

mod builder;
mod grants;
mod requests;
mod session;

pub use abacist_engine::{Format, GlossaryEntry, render};
pub use abacist_types::{
    Agreement, Answer, AnswerStatus, Artifact, Candidate, Change, ChangeKind, Citation, Doubt,
    Error, ErrorKind, ExecStatus, Execution, Failure, FailureKind, Isolation, Language,
    OutputStream, Policy, Problem, Program, Resources, Timing, Usage, Value, ValueType, Working,
};
pub use builder::Builder;
pub use grants::{Grants, Tool};
pub use requests::{Ask, Data, Exec};
pub use session::Session;

use abacist_engine::{
    Engine, FlowOptions, Inputs, apply_writes, exec_script, load_run, open_session, rate_run,
    run_flow, run_recipe, save_recipe, to_apply,
};
use abacist_types::Run;
use std::{path::Path, sync::Arc};

/// The model, the warm sandboxes and the store. Clones share them.
#[derive(Clone)]
pub struct Abacist {
    engine: Arc<Engine>,
}

impl Abacist {
    /// Uses the same settings as the command line: `config.toml` and `ABACIST_*` variables.
    pub async fn new() -> Result<Self, Error> {
        Self::builder().build().await
    }

    /// Starts from the same settings as [`new`](Self::new), to override some.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Has the model write a program, runs it, and repairs it if it fails.
    pub async fn ask(&self, ask: impl Into<Ask>) -> Result<Answer, Error> {
        let mut question = ask.into().0;
        abacist_engine::reattach_database(&self.engine.cx, &mut question).await?;
        answer_of(&self.engine.ask(&question).await?)
    }

    /// Keeps a term, a unit, a code or a rule with a database, or with files of this shape. The model
    /// is shown it whenever such data is attached.
    pub async fn add_to_glossary(&self, text: &str, data: Data) -> Result<(), Error> {
        abacist_engine::add_glossary_entry(&self.engine.cx, text, &data.0).await.map(drop)
    }

    /// The glossary's entries that are kept with `data`, or all of them if it is empty.
    pub async fn glossary(&self, data: Data) -> Result<Vec<GlossaryEntry>, Error> {
        abacist_engine::list_glossary(&self.engine.cx, &data.0).await
    }

    /// Removes the glossary's entry that has this id.
    pub async fn remove_from_glossary(&self, id: &str) -> Result<(), Error> {
        abacist_engine::remove_glossary_entry(&self.engine.cx, id, &Inputs::default())
            .await
            .map(drop)
    }

    /// The session of this name, which its first turn makes.
    pub fn session(&self, name: &str) -> Result<Session, Error> {
        Ok(Session { abacist: self.clone(), session: open_session(&self.engine.cx, Some(name))? })
    }

    /// Runs a flow's file, or goes on with it if its last run was stopped. Its value is its last step's.
    pub async fn run_flow(
        &self,
        path: impl AsRef<Path>,
        data: Data,
        grants: Grants,
    ) -> Result<Answer, Error> {
        let options =
            FlowOptions { inputs: Inputs { access: grants.0, ..data.0 }, ..FlowOptions::default() };
        answer_of(
            &run_flow(&self.engine.cx, Some(&self.engine.models), path.as_ref(), &options).await?,
        )
    }

    /// Makes the writes of an [`Answer`] that is `staged`, at most once. Returns what came of each program.
    pub async fn apply(&self, run: &str) -> Result<Vec<Execution>, Error> {
        let cx = &self.engine.cx;
        let mut executions = Vec::new();
        for staged in to_apply(cx, load_run(cx, run).await?).await? {
            let applied = apply_writes(cx, &staged, None).await?;
            executions.push(applied.execution()?.clone());
        }
        Ok(executions)
    }

    /// Runs a given program in a fresh sandbox. It needs no model.
    pub async fn exec(&self, exec: Exec) -> Result<Execution, Error> {
        exec_script(&self.engine.cx, exec.0).await?.execution().cloned()
    }

    /// Says whether the answer of a run, such as an [`Answer::id`], was right. If so its program
    /// becomes a worked example, and if not it is never reused.
    pub async fn rate(&self, run: &str, is_right: bool) -> Result<(), Error> {
        let run = load_run(&self.engine.cx, run).await?;
        rate_run(&self.engine.cx, &run, is_right).await.map(drop)
    }

    /// Keeps the program of a run, such as an [`Answer::id`], under a name or a path that ends in `.toml`.
    /// Returns what you should know about it.
    pub async fn save_recipe(&self, run: &str, name: &str) -> Result<Vec<String>, Error> {
        let run = load_run(&self.engine.cx, run).await?;
        let (_, notes) = save_recipe(&self.engine.cx, &run, name, false).await?;
        Ok(notes)
    }

    /// The run with this id as one HTML file that can be sent.
    pub async fn report(&self, run: &str) -> Result<String, Error> {
        abacist_engine::run_report(&self.engine.cx, &load_run(&self.engine.cx, run).await?).await
    }

    /// Runs a recipe on new data, with these parameters changed. It needs no model.
    pub async fn run_recipe(
        &self,
        name: &str,
        data: Data,
        parameters: &[(&str, &str)],
    ) -> Result<Execution, Error> {
        let parameters: Vec<_> =
            parameters.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let run =
            run_recipe(&self.engine.cx, name, data.0, &parameters, Default::default()).await?;
        run.execution().cloned()
    }
}

fn answer_of(run: &Run) -> Result<Answer, Error> {
    run.error().cloned().map_or_else(|| Ok(Answer::from(run)), Err)
}

/// A JSON Schema, for [`Ask::schema`].
#[derive(Clone, Debug)]
pub struct Schema(abacist_engine::Schema);

impl Schema {
    /// From JSON or YAML. A `$ref` must lead into the schema itself.
    pub fn parse(text: &str) -> Result<Self, Error> {
        abacist_engine::Schema::parse(text)
            .map(Self)
            .map_err(|why| ErrorKind::Usage.error(format!("the schema: {why}")))
    }
}

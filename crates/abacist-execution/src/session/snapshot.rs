//! A session's turns and state, as the store has them. These types are a stored format: a change
//! must keep reading what earlier releases wrote.

use super::storage::is_inline;
use crate::carried::outline;
use abacist_data::Source;
use abacist_runtime::Variable;
use abacist_store::Store;
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Program, Result, Value, shorten,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

/// Format 1 differs only in having no inline blobs and no forks.
const FORMAT: u32 = 2;

/// A session as of one turn: its history, and the state that the turn left.
#[derive(Default)]
pub(super) struct SessionSnapshot {
    /// The store's id of that turn. `None` before the first turn.
    pub last: Option<i64>,
    pub turns: Arc<Vec<TurnRecord>>,
    pub state: TurnState,
}

/// One turn of a session's history.
#[derive(Clone, Serialize, Deserialize)]
pub struct TurnRecord {
    /// The id of the turn's run.
    pub run: String,
    /// The question. `None` if the user gave a program.
    pub question: Option<String>,
    /// The accepted program. `None` if the question got no answer.
    pub program: Option<Program>,
    /// What the user was asked back, if that is why the question got no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_facts: Option<String>,
    pub result: Option<Value>,
    /// Whether the program was written under `--private`, and so holds no value of the data.
    pub was_private: bool,
}

/// What a session holds after a turn. It names contents, which are in the session's folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct TurnState {
    format: u32,
    /// Whether the turn's variables and files have been saved. Until then, this has those from
    /// before the turn.
    pub is_saved: bool,
    pub is_private: bool,
    /// Whether this only stands for the state of a turn that a fork has inherited.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_before_a_fork: bool,
    /// The name of the blob that has the user's background text.
    pub context: Option<String>,
    pub sources: Vec<StoredSource>,
    pub variables: Vec<StoredVariable>,
    /// The files that programs have made: each one's name, and that of its blob.
    pub files: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<WorkerAddress>,
}

/// The address of the worker that held this session's sandbox at the last save.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WorkerAddress {
    pub address: String,
    /// Saved variables that could not be restored into that sandbox.
    pub unrestored: BTreeSet<String>,
}

/// A file that was attached in some turn, and stays attached for the later ones.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredSource {
    pub source: Source,
    /// Its key in the data cache, which also names the copy of its tables in the session's folder.
    pub key: String,
    pub bytes: u64,
    /// The flags with which it was read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<(String, String)>,
}

/// A Python variable, with the names of the blobs in which it is saved.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredVariable {
    pub variable: Variable,
    /// The blob from which Python restores it. `None` if it could not be saved.
    pub pickle: Option<String>,
    /// The blob that has it as JSON for other languages, if it has such a form.
    pub datum: Option<String>,
}

impl Default for TurnState {
    fn default() -> Self {
        Self {
            format: FORMAT,
            is_saved: true,
            is_private: false,
            is_before_a_fork: false,
            context: None,
            sources: Vec::new(),
            variables: Vec::new(),
            files: IndexMap::new(),
            sandbox: None,
        }
    }
}

pub(super) fn encode(record: &impl Serialize) -> Result<String> {
    serde_json::to_string(record).context(Storage, "cannot encode the session")
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).context(Storage, "cannot read the session")
}

pub(super) fn result_name(number: usize) -> String {
    format!("result_{number}")
}

pub(super) fn is_result_name(name: &str) -> bool {
    name.strip_prefix("result_").is_some_and(|number| number.parse::<u32>().is_ok())
}

impl SessionSnapshot {
    /// Loads the session as of the turn `last`.
    pub async fn at(store: &dyn Store, last: Option<i64>) -> Result<Self> {
        let Some(id) = last else { return Ok(Self::default()) };
        let state = Self::state_at(store, last).await?;
        let turns =
            store.history(id).await?.iter().map(|body| decode(body)).collect::<Result<Vec<_>>>()?;
        Ok(Self { last, turns: turns.into(), state })
    }

    /// Loads the state after `turn`. For `None`, that is the empty state before the first turn.
    pub async fn state_at(store: &dyn Store, turn: Option<i64>) -> Result<TurnState> {
        let Some(id) = turn else { return Ok(TurnState::default()) };
        let state = store.state(id).await?;
        TurnState::decode(&state.ok_or_else(|| Usage.error("its session has been deleted"))?)
    }

    pub fn waiting_question(&self) -> Option<String> {
        let last = self.turns.last()?;
        last.missing_facts.as_ref().map(|_| last.run.clone())
    }

    /// Each turn's value, with its name: `result_1` and so on.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = (String, &Value)> {
        self.turns
            .iter()
            .enumerate()
            .filter_map(|(index, turn)| Some((result_name(index + 1), turn.result.as_ref()?)))
    }
}

impl TurnRecord {
    /// The turn's question, or else its program, shortened to one line.
    pub fn subject(&self) -> String {
        let source = self.program.as_ref().map(|program| &*program.source);
        let text = self.question.as_deref().or(source).unwrap_or_default();
        shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 200)
    }

    /// The turn as a model's reply, for the history in a later prompt.
    pub fn reply(&self) -> String {
        match (&self.program, &self.missing_facts) {
            (Some(program), _) => {
                format!("```{}\n{}\n```", program.language, program.source.trim())
            }
            (None, Some(facts)) => format!("MISSING FACTS: {facts}"),
            (None, None) => "I found no answer to that.".into(),
        }
    }

    /// Sums up the turn in one line. `number` is its place in the session, from 1.
    pub fn line(&self, number: usize, is_private: bool) -> String {
        let subject = if self.question.is_some() || !is_private {
            self.subject()
        } else {
            "a program".into()
        };
        match &self.result {
            Some(value) => {
                format!("{} = {}, for: {subject}", result_name(number), outline(value, is_private))
            }
            None if self.program.is_none() => format!("not answered: {subject}"),
            None => format!("done: {subject}"),
        }
    }
}

impl TurnState {
    pub fn decode(text: &str) -> Result<Self> {
        let format = decode::<serde_json::Value>(text)?["format"].take();
        if format != FORMAT && format != 1 {
            return Err(Storage.error(format!(
                "the session has format {format}, and this abacist reads {FORMAT}"
            )));
        }
        Ok(Self { format: FORMAT, ..decode(text)? })
    }

    pub fn before_a_fork() -> Self {
        Self { is_before_a_fork: true, ..Self::default() }
    }

    pub fn unsaved(self) -> Self {
        Self { is_saved: false, ..self }
    }

    /// The names of all the blobs and tables that this state needs from the session's folder.
    pub fn all_contents(&self) -> HashSet<String> {
        let pickles = self.variables.iter().flat_map(|stored| &stored.pickle);
        self.contents()
            .into_iter()
            .chain(pickles.filter(|name| !is_inline(name)))
            .cloned()
            .collect()
    }

    /// The names from [`all_contents`](Self::all_contents) without the pickles, which only a new
    /// sandbox needs.
    pub fn contents(&self) -> Vec<&String> {
        let data = self.variables.iter().flat_map(|stored| &stored.datum);
        let data = data.filter(|name| !is_inline(name));
        let tables = self.sources.iter().map(|stored| &stored.key);
        self.context.iter().chain(self.files.values()).chain(data).chain(tables).collect()
    }

    /// One line for each variable and each file. A variable that could not be saved is listed only
    /// if its sandbox still `sandbox_is_alive`.
    pub fn lines(&self, is_private: bool, sandbox_is_alive: bool) -> Vec<String> {
        let shown = self.variables.iter().filter(|stored| {
            (sandbox_is_alive || stored.pickle.is_some())
                && stored.variable.outline != "module"
                && !is_result_name(&stored.variable.name)
        });
        let line = |stored: &StoredVariable| {
            let Variable { name, outline, preview, .. } = &stored.variable;
            if is_private || preview.is_empty() {
                format!("{name}: {outline}")
            } else {
                format!("{name} = {preview}")
            }
        };
        shown.map(line).chain(self.files.keys().map(|name| format!("the file {name}"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These texts must never change.
    #[test]
    fn a_turn_and_a_state_of_format_1_are_read() {
        let turn = r#"{"run":"a1","question":"Twice?","program":{"language":"python","source":"k * 2"},
            "result":{"type":"integer","value":6,"text":"6"},"was_private":false}"#;
        let state = r#"{"format":1,"is_saved":true,"is_private":false,"context":"c0","files":{"n.txt":"f0"},
            "sources":[{"key":"k0","bytes":4,"source":{"origin":"t.csv","name":"t","sha256":"s0","format":"CSV",
              "file":null,"tables":[{"name":"t","sheet":null,"rows":1,"notes":[],"columns":[{"name":"n",
              "type":"integer","unit":null,"nulls":0,"range":["3","3"],"values":[],"has_more_values":false,"references":null}]}]}}],
            "variables":[{"pickle":"p0","datum":"d0","variable":{"name":"k","outline":"int","preview":"3",
              "is_table":false,"stamp":"p0","problem":null}}]}"#;
        assert_eq!(decode::<TurnRecord>(turn).unwrap().line(1, false), "result_1 = 6, for: Twice?");
        assert_eq!(
            decode::<TurnState>(state).unwrap().lines(false, false),
            ["k = 3", "the file n.txt"]
        );
    }
}

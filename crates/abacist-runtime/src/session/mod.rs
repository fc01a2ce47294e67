//! The sandbox that holds a session's Python state between its turns.

mod branch;
mod local;

pub(crate) use branch::Branch;
pub(crate) use local::LocalSession;

use crate::Host;
use abacist_types::{
    Artifact, ExecRequest, Execution, Failure, Limits, Provisions, Result, content_hash,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};

/// A variable, as a save reports it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    /// The variable's type, and a table's columns. It has no value in it.
    pub outline: String,
    pub preview: String,
    pub is_table: bool,
    /// A text that changes when the variable does. `None` if the variable could not be saved.
    pub stamp: Option<String>,
    /// Why the variable could not be saved.
    pub problem: Option<String>,
}

/// A variable of a session, with the files that a save made of it.
#[derive(Serialize, Deserialize)]
pub struct SavedVariable {
    pub variable: Variable,
    /// The pickled variable, if it has changed since the last save.
    pub pickle: Option<Artifact>,
    /// The variable as a [`Datum`](abacist_types::Datum), if it has changed and other languages can
    /// use it.
    pub datum: Option<Artifact>,
}

/// The variables that could not be restored, each with the reason, or the failure of the whole
/// restore.
pub type RestoreResult = Result<Vec<(String, String)>, Failure>;

/// The hash of all in a request that cannot change once its sandbox is made. A session's sandbox
/// can serve only requests with the same hash.
pub fn sandbox_key(ExecRequest { inputs, provisions, grants, limits, .. }: &ExecRequest) -> String {
    let Provisions { environment, authority, folders, state_folder: _ } = provisions;
    let Limits { memory_bytes, disk_bytes, processes, files, .. } = limits;
    let granted = (environment, authority, folders, &grants.mounts);
    content_hash(format!("{:?}", (inputs, granted, memory_bytes, disk_bytes, processes, files)))
}

/// A sandbox that holds a session's Python state. Each program runs as an attempt, in a fork of
/// that state, and at most one attempt of a turn is kept.
#[async_trait]
pub trait SessionSandbox: Send + Sync {
    /// The [`sandbox_key`] of the request for which this sandbox was made.
    fn sandbox_key(&self) -> String;

    fn is_alive(&self) -> bool;

    /// The address by which another process can rejoin this sandbox in its present state. Only one
    /// on a worker has an address.
    fn address(&self) -> Option<String> {
        None
    }

    /// Runs a program in a fork of the state. `files` go in its folder: each is a name, and its
    /// content's name in the session's state folder. Returns the attempt's number, for
    /// [`keep`](Self::keep), or `None` if the sandbox had gone, and nothing ran.
    async fn attempt(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>>;

    /// Makes this attempt's state the session's, and ends all the others. Returns whether it could.
    async fn keep(&mut self, attempt: Option<u32>) -> bool;

    /// Ends an attempt that will not be kept.
    async fn discard(&mut self, attempt: u32);

    /// Saves the state's variables. `known` has the stamps of those that were saved before. Names
    /// in `ignored` are left out.
    async fn save(
        &mut self,
        known: &BTreeMap<String, String>,
        ignored: &[String],
    ) -> Result<Vec<SavedVariable>, Failure>;

    /// Loads saved variables, each given as its name, its pickle, and its stamp. A pickle is a
    /// name in the state folder, or `data:` and its content in hexadecimal. An outer `Err` says that the saved state is not at fault.
    async fn restore(&mut self, variables: &[[&str; 3]]) -> Result<RestoreResult>;

    /// A DataFrame's column types, and its rows as CSV with a header.
    async fn export(&mut self, name: &str) -> Result<(Vec<String>, Vec<Artifact>), Failure>;

    /// A copy of the state between two turns, for the session whose saved state is in
    /// `state_folder`. With `None`, that session restores what was saved instead.
    async fn fork(&mut self, _state_folder: &Path) -> Result<Option<Box<dyn SessionSandbox>>> {
        Ok(None)
    }

    /// Ends the sandbox. One with an address outlives its handle unless this is called.
    async fn end(self: Box<Self>) {}
}

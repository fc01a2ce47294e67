//! What holds a session's Python state between its turns.

mod local;

pub(crate) use local::{LocalHolder, OWN_PROCESSES};

use crate::Host;
use abacist_types::{
    Artifact, ExecRequest, Execution, Failure, Limits, Provisions, Result, content_hash,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A variable, as a save reports it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    /// Its type, and a table's columns. It has no value in it.
    pub outline: String,
    pub preview: String,
    pub is_table: bool,
    /// It changes when the variable does. One that could not be saved has none.
    pub stamp: Option<String>,
    pub problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub variable: Variable,
    /// If it has changed.
    pub pickle: Option<Artifact>,
    /// A [`Datum`](abacist_types::Datum), if it has changed and other languages can have it.
    pub datum: Option<Artifact>,
}

pub type Restored = Result<Vec<(String, String)>, Failure>;

/// Of all in a request that cannot change once its sandbox is made.
pub fn fit(ExecRequest { inputs, provisions, grants, limits, .. }: &ExecRequest) -> String {
    let Provisions { environment, authority, folders, vault: _ } = provisions;
    let Limits { memory_bytes, disk_bytes, processes, files, .. } = limits;
    let granted = (environment, authority, folders, &grants.mounts);
    content_hash(format!("{:?}", (inputs, granted, memory_bytes, disk_bytes, processes, files)))
}

#[async_trait]
pub trait Holder: Send + Sync {
    /// The [`fit`] of the request for which it was made.
    fn fit(&self) -> String;

    fn is_alive(&self) -> bool;

    /// By which another process can find it in its present state, if one can.
    fn address(&self) -> Option<String> {
        None
    }

    /// Runs a program in a fork of the state, with these files of the vault in its folder. The number
    /// is for [`keep`](Self::keep). `None` if the sandbox had gone, and nothing has come of it.
    async fn attempt(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>>;

    /// Makes this attempt's state the session's, and ends all the others. Returns whether it could.
    async fn keep(&mut self, attempt: Option<u32>) -> bool;

    /// For an attempt that will not be kept.
    async fn discard(&mut self, attempt: u32);

    /// `known` has the stamps of what has been saved before. Names in `ignored` are left out.
    async fn save(
        &mut self,
        known: &BTreeMap<String, String>,
        ignored: &[String],
    ) -> Result<Vec<Saved>, Failure>;

    /// Takes each name with its pickle in the vault and its stamp. Returns those that failed, with why.
    /// An outer `Err` says that the state is not at fault.
    async fn restore(&mut self, variables: &[[&str; 3]]) -> Result<Restored>;

    /// A DataFrame's column types, and its rows as CSV with a header.
    async fn export(&mut self, name: &str) -> Result<(Vec<String>, Vec<Artifact>), Failure>;

    /// One with an address outlives its handle, unless it is ended so.
    async fn end(self: Box<Self>) {}
}

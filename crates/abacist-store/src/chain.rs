//! The hash chain over finished runs. `docs/runs.md` gives its rules.
//!
//! There is one chain, so its writes take turns on one core of PostgreSQL. That is the likely first
//! limit of a cluster. Larger group commits under load should make each run cheaper, by a share
//! that has not been measured.

use crate::text::without_nul;
use abacist_types::{Job, Result, Step, content_hash, shorten};
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use std::io::{BufRead, Write};

const SUMMARY_CHARACTERS: usize = 200;

/// One entry of the hash chain. Its hash covers its fields and the hash of the link before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChainLink {
    /// The link's position in the chain, counted from 1.
    pub position: i64,
    /// `run` for a finished run; `prune`, which allows runs that started before `time` to be
    /// missing; or `trim`, which allows the chain to start at the link whose hash is in `digest`.
    pub kind: String,
    pub run_id: Option<String>,
    pub time: String,
    pub digest: String,
    /// This link's hash.
    pub link: String,
}

impl ChainLink {
    /// The link that comes after this one, with these fields.
    pub(crate) fn next(&self, kind: &str, run_id: Option<&str>, time: &str, digest: &str) -> Self {
        let (position, run) = (self.position + 1, run_id.unwrap_or_default());
        Self {
            link: content_hash(format!(
                "{}\n{position}\n{kind}\n{run}\n{time}\n{digest}",
                self.link
            )),
            position,
            kind: kind.into(),
            run_id: run_id.map(String::from),
            time: time.into(),
            digest: digest.into(),
        }
    }

    /// Whether this link's position and hash are right for the one after `before`.
    pub(crate) fn follows(&self, before: &Self) -> bool {
        *self == before.next(&self.kind, self.run_id.as_deref(), &self.time, &self.digest)
    }
}

/// The hash of a run's owner and steps. It is over the steps' JSON as stored, since a later release
/// may serialize the same step differently.
pub(crate) fn digest(owner: &str, bodies: &[impl AsRef<[u8]>]) -> String {
    let lines = bodies.iter().map(|body| format!("\n{}", content_hash(body)));
    content_hash(lines.fold(owner.to_owned(), |text, line| text + &line))
}

/// The hashes of the blobs that a step refers to: a run's inputs, or a program's files.
pub(crate) fn blobs_named_in(step: &Step) -> Vec<&str> {
    match step {
        Step::Started { inputs, .. } => inputs.iter().map(|input| &*input.sha256).collect(),
        Step::Executed { execution, .. } => {
            execution.artifacts.iter().map(|file| &*file.sha256).collect()
        }
        _ => Vec::new(),
    }
}

/// The command and the subject that a run's row copies from its first step. `None` for other steps.
pub(crate) fn command_and_subject(step: &Step) -> Option<(&'static str, String)> {
    let (command, subject) = match step {
        Step::Started { job: Job::Ask { question, .. }, .. } => ("ask", question),
        Step::Started { job: Job::Exec { recipe: Some(name), .. }, .. } => {
            return Some(("exec", summary(&format!("Recipe {name}"))));
        }
        Step::Started { job: Job::Exec { program, .. }, .. } => ("exec", &program.source),
        Step::Started { job: Job::Flow { name, .. }, .. } => ("flow", name),
        _ => return None,
    };
    Some((command, summary(subject)))
}

/// The status and the result that a run's row copies from its last step. `None` for other steps.
pub(crate) fn status_and_result(step: &Step) -> Option<(&'static str, Option<String>)> {
    let Step::Finished { outcome, .. } = step else { return None };
    Some((outcome.status(), outcome.value().map(|value| summary(value.text()))))
}

fn summary(text: &str) -> String {
    without_nul(&shorten(text.trim(), SUMMARY_CHARACTERS))
}

/// The result of checking the hash chain against the stored runs.
#[derive(Debug, Default, Serialize)]
pub struct ChainVerification {
    /// How many runs are in the chain and intact.
    pub runs: u64,
    /// How many runs have not finished. No link covers those.
    pub unfinished: u64,
    /// The hash of the newest link. If it is kept elsewhere, it proves later that nothing up to it
    /// was rewritten.
    pub head: Option<String>,
    /// A description of each problem that was found.
    pub faults: Vec<String>,
}

/// Gets the name of a table and the fields of one of its rows, which it can change. Returns whether
/// the row is to be exported.
pub type RowFilter<'a> = &'a (dyn Fn(&str, &mut Map<String, Json>) -> bool + Sync);

/// Verifies, exports, imports and prunes the record. These methods cover every owner's runs.
#[async_trait]
pub trait AuditTrail: Send + Sync {
    /// The newest link of the chain.
    async fn head(&self) -> Result<ChainLink>;

    /// Checks every link and every run. `known` is a head from an earlier time, which must still be
    /// in the chain.
    async fn verify(&self, known: Option<&str>) -> Result<ChainVerification>;

    /// Writes the whole store as JSON lines, or with `since` only the runs and links from that time
    /// on. Returns how many runs were written.
    async fn export(
        &self,
        since: Option<Timestamp>,
        filter: RowFilter<'_>,
        out: &mut (dyn Write + Send),
    ) -> Result<u64>;

    /// Reads the export of a whole store into this empty one, all or nothing. Returns how many runs
    /// it had.
    async fn import(&self, lines: &mut (dyn BufRead + Send)) -> Result<u64>;

    /// Removes the runs and jobs from before this time, except those that something waits on, and
    /// the runs in `spared`. Calls `on_removed` with the id of each removed run.
    async fn prune(
        &self,
        before: Timestamp,
        spared: &[String],
        on_removed: &mut (dyn FnMut(String) + Send),
    ) -> Result<()>;

    /// The ids of the runs that started before this time.
    async fn runs_before(&self, time: Timestamp) -> Result<Vec<String>>;
}

//! Keeps a session's sandbox and its saved variables in step.

use super::{
    live::{NOT_SAVED, OpenSession},
    snapshot::{StoredVariable, TurnState},
    storage::inline,
};
use crate::context::blocking;
use abacist_runtime::{SavedVariable, SessionSandbox, Variable, sandbox_key};
use abacist_types::{Artifact, ErrorKind::WorkerLost, ExecRequest, Program, Result, shorten};
use futures::future::OptionFuture;
use std::collections::BTreeMap;

/// Bounds the list of variables, which comes from an untrusted sandbox and is repeated in every
/// later turn's row.
const MAX_VARIABLES: usize = 1000;

impl OpenSession {
    /// A sandbox that suits `request` and has the variables of `state`: the running one if it does,
    /// or else a new one.
    pub async fn sandbox_for(
        &mut self,
        request: &ExecRequest,
        state: &TurnState,
    ) -> Result<&mut Box<dyn SessionSandbox>> {
        let mut request =
            ExecRequest { program: Program::new(request.program.language, ""), ..request.clone() };
        request.provisions.state_folder = Some(self.storage.blobs());
        let sandbox_died = self.sandbox.as_ref().is_some_and(|sandbox| !sandbox.is_alive());
        if sandbox_died && !state.is_saved {
            self.observer.notice(NOT_SAVED);
        }
        let sandbox = match self.sandbox.take().filter(|sandbox| sandbox.is_alive()) {
            Some(sandbox) if sandbox.sandbox_key() == sandbox_key(&request) => sandbox,
            unsuitable => {
                OptionFuture::from(unsuitable.map(SessionSandbox::end)).await;
                match self.restore(&request, state).await {
                    Err(error) if error.kind == WorkerLost => self.restore(&request, state).await,
                    restored => restored,
                }?
            }
        };
        Ok(self.sandbox.insert(sandbox))
    }

    /// Starts a sandbox, loads the saved variables into it, and tells the user of any that are
    /// lost.
    async fn restore(
        &mut self,
        request: &ExecRequest,
        state: &TurnState,
    ) -> Result<Box<dyn SessionSandbox>> {
        self.storage
            .fetch_shared(state.variables.iter().flat_map(|stored| &stored.pickle).collect())
            .await?;
        let mut sandbox = self.executor.open_session(request, &self.owner).await?;
        let saved =
            state.variables.iter().filter_map(|StoredVariable { variable, pickle, .. }| {
                Some([&*variable.name, pickle.as_ref()?, variable.stamp.as_ref()?])
            });
        let saved: Vec<_> = saved.collect();
        let mut failed = Vec::new();
        if !saved.is_empty() {
            match sandbox.restore(&saved).await? {
                Ok(some) => failed = some,
                Err(failure) => {
                    failed = saved
                        .iter()
                        .map(|[name, ..]| (name.to_string(), failure.message.clone()))
                        .collect();
                    sandbox.end().await;
                    sandbox = self.executor.open_session(request, &self.owner).await?;
                }
            }
        }
        self.unrestored = failed.iter().map(|(name, _)| name.clone()).collect();
        let unsaved = state.variables.iter().filter(|stored| stored.pickle.is_none());
        for (name, why) in unsaved
            .map(|stored| {
                (stored.variable.name.clone(), stored.variable.problem.clone().unwrap_or_default())
            })
            .chain(failed)
        {
            self.observer.notice(self.redactor.text(&format!(
                "The variable {} could not be restored: {}",
                shorten(&name, 100),
                shorten(&why, 200)
            )));
        }
        Ok(sandbox)
    }

    /// Makes `attempt` the sandbox's state, saves its variables, and returns them. `before` are the
    /// variables of the last turn. The names in `ignored` are not saved.
    pub async fn keep_and_save(
        &mut self,
        attempt: Option<u32>,
        mut before: Vec<StoredVariable>,
        ignored: &[String],
    ) -> Result<Vec<StoredVariable>> {
        let is_kept = match self.sandbox.as_mut() {
            Some(sandbox) => attempt.is_some() && sandbox.keep(attempt).await,
            None => false,
        };
        let known: BTreeMap<_, _> = before
            .iter()
            .filter(|stored| stored.pickle.is_some())
            .filter_map(|stored| {
                Some((stored.variable.name.clone(), stored.variable.stamp.clone()?))
            })
            .collect();
        let saved = match self.sandbox.as_mut() {
            Some(sandbox) if is_kept => {
                sandbox.save(&known, ignored).await.map_err(|failure| failure.to_string())
            }
            _ => Err("their sandbox has gone".into()),
        };
        let saved = match saved {
            Ok(saved) if saved.len() <= MAX_VARIABLES => saved,
            Ok(_) => {
                return Err(abacist_types::ErrorKind::Usage
                    .error(format!("there are more than {MAX_VARIABLES} variables")));
            }
            Err(why) => return Err(abacist_types::ErrorKind::Storage.error(why)),
        };
        let mut now = Vec::new();
        for one in saved {
            let earlier = before
                .iter()
                .position(|stored| stored.variable.name == one.variable.name)
                .map(|index| before.remove(index));
            self.unrestored.remove(&one.variable.name);
            now.push(self.store_variable(one, earlier).await?);
        }
        before.retain(|stored| self.unrestored.contains(&stored.variable.name));
        Ok([before, now].concat())
    }

    /// Writes one variable to the session's folder, unless it holds a secret. An unchanged variable
    /// keeps the blobs of `earlier`.
    async fn store_variable(
        &self,
        SavedVariable { variable, pickle, datum }: SavedVariable,
        earlier: Option<StoredVariable>,
    ) -> Result<StoredVariable> {
        let bounded = |text: &str, most| self.redactor.text(&shorten(text, most));
        let mut variable = Variable {
            name: shorten(&variable.name, 200),
            outline: bounded(&variable.outline, 1500),
            preview: bounded(&variable.preview, 160),
            problem: variable.problem.map(|why| bounded(&why, 200)),
            stamp: variable.stamp.map(|stamp| shorten(&stamp, 64)),
            is_table: variable.is_table,
        };
        if pickle
            .as_ref()
            .is_some_and(|pickle| self.redactor.contains_known_secret(pickle.content()))
        {
            (variable.problem, variable.preview) =
                (Some("it held a secret, which is never saved".into()), String::new());
            return Ok(StoredVariable { variable, pickle: None, datum: None });
        }
        if pickle.is_none() {
            let same = earlier.filter(|earlier| {
                variable.stamp.is_some() && earlier.variable.stamp == variable.stamp
            });
            let (pickle, datum) = same.map(|same| (same.pickle, same.datum)).unwrap_or_default();
            return Ok(StoredVariable { variable, pickle, datum });
        }
        let (pickle, datum) = (self.put_blob(pickle).await?, self.put_blob(datum).await?);
        Ok(StoredVariable { variable, pickle, datum })
    }

    /// Stores a part of a variable, and returns its blob's name.
    async fn put_blob(&self, file: Option<Artifact>) -> Result<Option<String>> {
        let Some(file) = file else { return Ok(None) };
        // A row is exported, and must hold nothing that masking would have caught.
        if let Some(name) = inline(file.content())
            && self.redactor.bytes(file.content()) == file.content()
        {
            return Ok(Some(name));
        }
        let storage = self.storage.clone();
        blocking(move || storage.put(file.content()).map(Some)).await
    }
}

//! Makes a turn that has ended well part of its session, and saves what it leaves.
//!
//! As a rule, its variables and files are saved first, and then the turn and the end of its run are
//! committed together, so that a kill or a full disk leaves all of the turn or none. A conversation
//! answers first and saves meanwhile, unless the disk is nearly full.

use super::{
    snapshot::{SessionSnapshot, TurnRecord, TurnState, WorkerAddress, encode},
    turn::{ActiveTurn, Turn},
    versions::is_quota_error,
};
use crate::{
    context::{RunContext, blocking},
    recorder::Recorder,
};
use abacist_data::DataCache;
use abacist_disk::is_full_disk;
use abacist_runtime::SessionSandbox;
use abacist_store::NewTurn;
use abacist_types::{
    Artifact, Error, ExecRequest, Job, Language, Outcome, Program, Result, Run, Write,
};
use futures::future::OptionFuture;
use tokio::task::JoinHandle;

/// What a turn has produced, and has to save.
struct TurnOutputs {
    program: Option<Program>,
    /// The names that are no variables of the session's.
    ignored: Vec<String>,
    files: Vec<Artifact>,
    cache: DataCache,
    /// The state after the turn before.
    previous: TurnState,
}

/// A turn that is ready to go on the record.
struct PendingTurn {
    active: ActiveTurn,
    turn: TurnRecord,
    state: TurnState,
    /// What remains to be saved, in the background, once the turn is on the record.
    unsaved: Option<TurnOutputs>,
    /// How many bytes the session may hold.
    byte_limit: u64,
}

impl Turn {
    /// Ends the run of this turn, and the turn with it.
    pub async fn finish(&self, recorder: Recorder<'_>, outcome: Result<Outcome>) -> Result<Run> {
        let cx = recorder.cx;
        let ended = outcome.as_ref().ok().map(|outcome| recorder.preview_finished(outcome));
        let prepared = match ended {
            Some(run) if Self::should_keep(&run) => self.prepare(cx, &run, &run).await,
            Some(run) => self.pin_state_for_staged_write(&run).await.map(|()| None),
            None => Ok(None),
        };
        let (outcome, pending) = match prepared {
            Ok(pending) => (outcome, pending),
            Err(error) => (Err(error), None),
        };
        let Some(pending) = pending else {
            self.discard();
            return recorder.finish(outcome).await;
        };
        let added = recorder.finish_with_turn(outcome, &pending.row()?).await;
        let id = added.as_ref().map(|&(id, _)| id).map_err(Error::clone);
        pending.conclude(cx, id).await?;
        added.map(|(_, run)| run)
    }

    /// Makes a turn of a run that has ended already, whatever came of it. One that failed leaves
    /// only its question and its files. `asked` is the run that has its question.
    pub async fn keep(
        &self,
        cx: &RunContext,
        run: &Run,
        asked: &Run,
    ) -> Result<Option<JoinHandle<()>>> {
        let Some(pending) = self.prepare(cx, run, asked).await? else { return Ok(None) };
        let id = pending.active.open.store.add_turn(&pending.row()?).await;
        pending.conclude(cx, id).await
    }

    /// Keeps this turn's starting state if `run` has staged a write, since to apply the write runs
    /// the program again from that state.
    async fn pin_state_for_staged_write(&self, run: &Run) -> Result<()> {
        if run.write_state() == Some(Write::Staged)
            && let Some(active) = &*self.active.lock().await
            && let Some(last) = active.open.snapshot.last
        {
            active.open.storage.add_waiting_write(last, &run.id).await?;
        }
        Ok(())
    }

    /// Builds the turn's row, and saves its state unless that can wait. `None` if the turn has
    /// ended already.
    async fn prepare(
        &self,
        cx: &RunContext,
        run: &Run,
        asked: &Run,
    ) -> Result<Option<PendingTurn>> {
        self.pin_state_for_staged_write(run).await?;
        let Some(mut active) = self.active.lock().await.take() else { return Ok(None) };
        let ran = if run.has_succeeded() { run.last_execution() } else { None };
        let turn = TurnRecord {
            run: run.id.clone(),
            was_private: self.is_private && matches!(asked.job(), Some(Job::Ask { .. })),
            question: asked.question().map(String::from),
            program: ran.map(|(request, _)| request.program.clone()),
            missing_facts: run.missing_facts().map(String::from),
            result: run.outcome().and_then(|(outcome, _)| outcome.value()).cloned(),
        };
        let outputs = TurnOutputs {
            program: turn.program.clone(),
            ignored: ran.map(|(request, _)| names_to_ignore(request)).unwrap_or_default(),
            files: ran.map(|(_, execution)| execution.artifacts.clone()).unwrap_or_default(),
            cache: DataCache::new(&cx.config.folders.cache),
            previous: active.open.snapshot.state.clone(),
        };
        let memory_bytes = ran.map_or(0, |(request, _)| request.limits.memory_bytes);
        let state = active.state.clone().unsaved();
        active.open.forget_applied_writes(cx, &run.id).await;
        if self.saves_in_background
            && outputs.max_bytes(&state, memory_bytes) < active.open.storage.free_bytes()
        {
            return Ok(Some(PendingTurn {
                active,
                turn,
                state,
                unsaved: Some(outputs),
                byte_limit: u64::MAX,
            }));
        }
        // Later turns must know of a write, or they could make it again.
        let has_written = [run.write_state(), run.mount_write_state()].into_iter().any(|write| {
            write.is_some_and(|write| !matches!(write, Write::Staged | Write::NotMade))
        });
        let (state, byte_limit) = match active.save_contents(outputs).await {
            Ok(saved) => saved,
            Err(error) if (is_full_disk(&error) || is_quota_error(&error)) && !has_written => {
                active.roll_back().await;
                return Err(error);
            }
            Err(error) => {
                active.report_unsaved(&error);
                (state, u64::MAX)
            }
        };
        Ok(Some(PendingTurn { active, turn, state, unsaved: None, byte_limit }))
    }
}

/// The host's functions, and `answer` where that is the turn's result.
fn names_to_ignore(request: &ExecRequest) -> Vec<String> {
    let mut names = request.grants.functions.clone();
    if request.style.is_usual() {
        names.push("answer".into());
    }
    names
}

impl TurnOutputs {
    /// The most that saving it can add to the session. `memory_bytes` is its program's limit, which
    /// also bounds the pickles.
    fn max_bytes(&self, state: &TurnState, memory_bytes: u64) -> u64 {
        let files: usize = self.files.iter().map(|file| file.content().len()).sum();
        // A table is kept as CSV and as Parquet, and perhaps as the file that it came from.
        let tables: u64 = state.sources.iter().map(|stored| 3 * stored.bytes).sum();
        files as u64 + tables + memory_bytes
    }
}

impl PendingTurn {
    fn row(&self) -> Result<NewTurn> {
        Ok(NewTurn {
            session: self.active.open.name.clone(),
            parent: self.active.open.snapshot.last,
            replaces_later_turns: self.active.replaces_later_turns,
            body: encode(&self.turn)?,
            state: encode(&self.state)?,
        })
    }

    /// Updates the open session once the store has added the turn, or rolls back if that failed.
    /// `added` is the turn's id. Returns the task that saves its state in the background, if one
    /// does.
    async fn conclude(self, cx: &RunContext, added: Result<i64>) -> Result<Option<JoinHandle<()>>> {
        let Self { mut active, turn, state, unsaved, byte_limit } = self;
        let id = match added {
            Ok(id) => id,
            Err(error) => {
                active.roll_back().await;
                return Err(error);
            }
        };
        let open = &mut *active.open;
        let cache = DataCache::new(&cx.config.folders.cache);
        for stored in &state.sources {
            // The session has a copy of its own, from which an entry that goes too soon comes back.
            let _ = cache.hold(&stored.key, &open.storage.cache_holder());
        }
        let turns = open.snapshot.turns.iter().cloned().chain([turn]).collect::<Vec<_>>().into();
        open.snapshot = SessionSnapshot { last: Some(id), turns, state };
        let Some(outputs) = unsaved else {
            open.remove_old_versions(byte_limit).await;
            return Ok(None);
        };
        Ok(Some(tokio::spawn(async move {
            if let Err(error) = active.save_as(id, outputs).await {
                active.report_unsaved(&error);
            }
            active.open.remove_old_versions(byte_limit).await;
        })))
    }
}

impl ActiveTurn {
    /// Saves the state of a turn that is already on the record under `id`.
    async fn save_as(&mut self, id: i64, outputs: TurnOutputs) -> Result<()> {
        let (state, _) = self.save_contents(outputs).await?;
        self.open.store.set_state(id, &encode(&state)?).await?;
        self.open.snapshot.state = state;
        Ok(())
    }

    fn report_unsaved(&self, error: &Error) {
        let notice = format!("The variables and files of this turn could not be saved: {error}");
        self.open.observer.notice(notice);
    }

    /// Leaves the session as it was before this turn.
    async fn roll_back(&mut self) {
        // Its sandbox may have taken on the turn's variables.
        OptionFuture::from(self.open.sandbox.take().map(SessionSandbox::end)).await;
        self.open.remove_old_versions(u64::MAX).await;
    }

    /// Saves the turn's tables, files and variables. Returns the state that names them, and how
    /// many bytes the session may hold.
    async fn save_contents(&mut self, outputs: TurnOutputs) -> Result<(TurnState, u64)> {
        let TurnOutputs { program, ignored, files, cache, previous } = outputs;
        let (mut state, storage) = (self.state.clone(), self.open.storage.clone());
        let mut state = blocking(move || {
            state.sources.iter().try_for_each(|stored| storage.put_tables(&cache, &stored.key))?;
            for file in files {
                state.files.insert(file.name.clone(), storage.put(file.content())?);
            }
            Ok(state)
        })
        .await?;
        if let Some(program) = program.filter(|program| program.language == Language::Python) {
            let attempt = self
                .attempts
                .iter()
                .rfind(|(source, _)| *source == program.source)
                .map(|&(_, number)| number);
            state.variables = self.open.keep_and_save(attempt, state.variables, &ignored).await?;
        } else if let Some(sandbox) = &mut self.open.sandbox {
            sandbox.keep(None).await;
        }
        let byte_limit = self.open.check_quota(&previous, &state).await?;
        self.open.storage.publish().await?;
        let address = self.open.sandbox.as_ref().and_then(|sandbox| sandbox.address());
        let unrestored = &self.open.unrestored;
        state.sandbox =
            address.map(|address| WorkerAddress { address, unrestored: unrestored.clone() });
        state.is_saved = true;
        Ok((state, byte_limit))
    }
}

//! One turn, as a transaction: nothing of it reaches the session unless it ends well.

use super::{
    Session,
    live::OpenSession,
    open_session,
    snapshot::{
        SessionSnapshot, StoredSource, StoredVariable, TurnRecord, TurnState, is_result_name,
    },
};
use crate::{
    carried::{CarriedState, has_columns, has_variables, may_use},
    context::RunContext,
    disk::hash_of_file,
    file_share::Lock,
    request::{add_dataset, limits_for, new_request},
};
use abacist_data::{DataCache, Dataset, Source, identifier};
use abacist_disk::is_full_disk;
use abacist_runtime::Host;
use abacist_types::{
    Artifact, Context, Datum,
    ErrorKind::{Setup, Storage, Usage},
    ExecRequest, Execution, Language, Program, Result, Run, Value,
};
use std::{collections::HashMap, sync::Arc};
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    task::JoinHandle,
};

/// One turn of a session, from its start until it is kept or discarded.
pub struct Turn {
    /// The session's name.
    pub session: String,
    /// The earlier turns, oldest first.
    pub history: Arc<Vec<TurnRecord>>,
    /// The user's background text, from this turn or an earlier one.
    pub context: Option<String>,
    pub is_private: bool,
    /// The session's variables and files, as a model is shown them.
    pub lines: Vec<String>,
    /// Whether the sandbox has variables that are not saved, which would be lost in a rewind.
    pub has_unsaved_variables: bool,
    /// A warning for each file that has changed since an earlier turn attached it.
    warnings: Vec<String>,
    /// Whether its state may be saved after its answer has been given.
    pub(super) saves_in_background: bool,
    /// The session's locks and the working state. `None` once the turn has ended.
    pub(super) active: Arc<Mutex<Option<ActiveTurn>>>,
}

/// A turn's exclusive hold on its session, and the state that it works on.
pub(super) struct ActiveTurn {
    /// Declared first, and so dropped first: it must be free by the time that the next turn gets
    /// `open`.
    _lock: Lock,
    pub open: OwnedMutexGuard<OpenSession>,
    /// The state in which the turn starts, with the files that it has attached.
    pub state: TurnState,
    /// Each Python program that went well, as the record has it, with its attempt's number.
    pub attempts: Vec<(String, u32)>,
    /// Whether the turn starts from an earlier state, and takes the place of the turns since.
    pub replaces_later_turns: bool,
}

/// Starts the session's next turn, and adds the session's files to `dataset`. `flags` are those
/// with which `dataset` was read.
pub(crate) async fn begin_turn(
    cx: &RunContext,
    session: &Session,
    dataset: &mut Dataset,
    flags: &[(String, String)],
    context: Option<&str>,
    is_private: bool,
) -> Result<Turn> {
    let mut open =
        cx.unless_interrupted(async { Ok(session.open.clone().lock_owned().await) }).await?;
    // A server keeps a session from one request to the next.
    (open.observer, open.executor) = (cx.observer.clone(), cx.executor.clone());
    let lock = cx.unless_interrupted(open.lock_and_refresh()).await?;
    let mut replaces_later_turns = false;
    if let Some(run) = &session.edited_run {
        replaces_later_turns = open.go_back_before(run).await?;
    }
    let mut state = open.snapshot.state.clone();
    state.is_private |= is_private;
    if let Some(context) = context {
        state.context = Some(open.storage.put(cx.redactor.text(context).as_bytes())?);
        open.storage.publish().await?;
    }
    let context = match (context, &state.context) {
        (Some(given), _) => Some(given.to_owned()),
        (None, Some(name)) => Some(String::from_utf8_lossy(&open.storage.get(name)?).into_owned()),
        (None, None) => None,
    };
    let warnings = changed_files(cx, &state, dataset).await;
    merge_sources(cx, &open, &mut state, dataset, flags)?;
    let sandbox_is_alive = open.sandbox.as_ref().is_some_and(|sandbox| sandbox.is_alive());
    let lines = state.lines(state.is_private, sandbox_is_alive);
    let is_all_saved =
        state.is_saved && state.variables.iter().all(|stored| stored.pickle.is_some());
    let (history, is_private) = (open.snapshot.turns.clone(), state.is_private);
    let active =
        ActiveTurn { _lock: lock, open, state, attempts: Vec::new(), replaces_later_turns };
    let active = Arc::new(Some(active).into());
    Ok(Turn {
        session: session.name.clone(),
        history,
        context,
        is_private,
        lines,
        has_unsaved_variables: sandbox_is_alive && !is_all_saved,
        warnings,
        // A server, or a cluster's worker, may die at any time after it has answered.
        saves_in_background: session.saves_in_background
            && !cx.is_server_request
            && !cx.uses_cluster(),
        active,
    })
}

/// A warning for each of the session's files that is no longer as it was, unless it is `given`
/// again.
async fn changed_files(cx: &RunContext, state: &TurnState, given: &Dataset) -> Vec<String> {
    let cache = DataCache::new(&cx.config.folders.cache);
    let mut warnings = Vec::new();
    for StoredSource { source, .. } in &state.sources {
        // A token's file is an upload, whose name is no path of this machine.
        if cx.owner.is_empty()
            && given.sources.iter().all(|new| new.name != source.name)
            && hash_of_file(&cache, &source.origin).await.is_some_and(|now| now != source.sha256)
        {
            warnings.push(format!(
                "{} has changed since the session read it, and this turn has it as it was: give it again with -f",
                source.origin
            ));
        }
    }
    warnings
}

/// Adds the session's earlier files to `dataset`, and records the merged list in `state`. A newly
/// attached table replaces any variable of the same name.
fn merge_sources(
    cx: &RunContext,
    open: &OpenSession,
    state: &mut TurnState,
    dataset: &mut Dataset,
    flags: &[(String, String)],
) -> Result<()> {
    // Compare names and hashes first: a file's key in the cache changes with the release that reads
    // it.
    let is_known = |source: &Source| {
        state.sources.iter().any(|stored| {
            (&stored.source.name, &stored.source.sha256) == (&source.name, &source.sha256)
                && (stored.flags == *flags || stored.key == source.key)
        })
    };
    let new: Vec<_> = dataset
        .sources
        .iter()
        .filter(|source| !is_known(source))
        .flat_map(|source| &source.tables)
        .map(|table| table.name.clone())
        .collect();
    state.variables.retain(|stored| !new.contains(&stored.variable.name));
    let cache = DataCache::new(&cx.config.folders.cache);
    let mut earlier = Vec::new();
    let mut earlier_flags = HashMap::new();
    for StoredSource { source, key, bytes, flags } in state.sources.drain(..) {
        earlier_flags.insert(key.clone(), flags);
        match cache.restore_entry(&key, &open.storage.data(&key)) {
            Ok(()) => earlier.push(Source { key, bytes, ..source }),
            Err(error) if is_full_disk(&error) => return Err(error),
            Err(error) => open
                .observer
                .notice(format!("The file {} could not be restored: {error}", source.origin)),
        }
    }
    dataset.add_earlier(earlier);
    dataset.sources.sort_by(|one, other| one.name.cmp(&other.name));
    let keep = |source: &Source| {
        let mut source = source.clone();
        source.notes.iter_mut().for_each(|note| _ = cx.redactor.mask(note));
        for table in source.tables.iter_mut().chain(&mut source.side_tables) {
            for column in &mut table.columns {
                column.values.truncate(MAX_STORED_VALUES);
                column.has_more_values |= column.values.len() == MAX_STORED_VALUES;
            }
            let values = table.columns.iter_mut().flat_map(|column| {
                column.values.iter_mut().chain(column.range.iter_mut().flatten())
            });
            let texts =
                values.chain(&mut table.notes).chain(&mut table.title).chain(&mut table.footnotes);
            texts.for_each(|text| _ = cx.redactor.mask(text));
        }
        let flags = earlier_flags.get(&source.key).cloned().unwrap_or_else(|| flags.to_vec());
        StoredSource { key: source.key.clone(), bytes: source.bytes, flags, source }
    };
    state.sources = dataset.sources.iter().map(keep).collect();
    Ok(())
}

/// Opens the session state that a recorded request names, as `NAME#TURN`, to run the request again.
/// It adds no turn to the session, unless [`Turn::resume`] is called.
pub async fn reopen_turn(cx: &RunContext, state: &str) -> Result<Turn> {
    let (name, id) = state.rsplit_once('#').unwrap_or((state, ""));
    let mut open = open_session(cx, Some(name))?.open.lock_owned().await;
    let lock = cx.unless_interrupted(open.storage.lock(|| {})).await?;
    open.snapshot = SessionSnapshot::at(&*cx.store, id.parse().ok()).await?;
    open.ensure_state_exists(open.snapshot.last, "the turn cannot run again").await?;
    open.storage.fetch_shared(open.snapshot.state.contents()).await?;
    let active = ActiveTurn {
        _lock: lock,
        state: open.snapshot.state.clone(),
        open,
        attempts: Vec::new(),
        replaces_later_turns: false,
    };
    Ok(Turn {
        session: name.into(),
        history: Arc::default(),
        context: None,
        is_private: false,
        lines: Vec::new(),
        has_unsaved_variables: false,
        warnings: Vec::new(),
        saves_in_background: false,
        active: Arc::new(Some(active).into()),
    })
}

/// How many values of each column are stored for the profile. They are repeated in every turn's
/// row.
const MAX_STORED_VALUES: usize = 50;

impl Turn {
    pub fn is_first(&self) -> bool {
        self.history.is_empty()
    }

    /// Starts the sandbox, and restores its state, while the model writes.
    pub fn warm(&self, request: ExecRequest) {
        let Ok(mut active) = self.active.clone().try_lock_owned() else { return };
        tokio::spawn(async move {
            if let Some(ActiveTurn { open, state, .. }) = &mut *active {
                // The attempt meets any error again.
                let _ = open.sandbox_for(&request, state).await;
            }
        });
    }

    /// Runs a program with the session's state. Python runs in the session's own sandbox. Another
    /// language runs in a new one, with copies of the values and files.
    pub async fn run(
        &self,
        cx: &RunContext,
        dataset: &Dataset,
        request: &mut ExecRequest,
        host: &dyn Host,
    ) -> Result<Execution> {
        let mut active = self.active.lock().await;
        let active = active.as_mut().ok_or_else(|| Setup.error("the turn has ended"))?;
        if request.program.language != Language::Python {
            let warnings = active.add_session_state(cx, dataset, request).await?;
            let mut execution = cx.executor.execute(request, host).await?;
            execution.warnings.extend(warnings.into_iter().chain(self.warnings.clone()));
            return Ok(execution);
        } else if !request.stdin.is_empty() {
            return Err(Usage
                .error("a Python program in a session has no standard input")
                .or_hint("give it the file with -f"));
        }
        let ActiveTurn { open, state, attempts, .. } = active;
        if request.session.is_none() {
            request.session = Some(format!(
                "{}#{}",
                open.name,
                open.snapshot.last.map_or("start".into(), |id| id.to_string())
            ));
            let last =
                open.snapshot.results().next_back().map(|(_, value)| ("answer".into(), value));
            // Nearly every program names `answer`, to set it.
            let rest =
                Program::new(Language::Python, request.program.source.replace("answer =", ""));
            let is_named = |name: &str| may_use(&rest, name);
            request.values = open
                .snapshot
                .results()
                .chain(last)
                .filter(|(name, _)| is_named(name))
                .map(|(name, value)| (name, value.clone()))
                .collect();
        }
        let files: Vec<_> = state.files.clone().into_iter().collect();
        for _ in 0..2 {
            if let Some((number, mut execution)) =
                open.sandbox_for(request, state).await?.attempt(request, &files, host).await?
            {
                if execution.error.is_none() {
                    attempts.push((open.redactor.text(&request.program.source), number));
                }
                execution.warnings.extend(self.warnings.clone());
                return Ok(execution);
            }
        }
        Err(Setup.error("the session's sandbox was killed from outside"))
    }

    /// Drops the variables of the last attempt, `source`, which ran well but whose value was not
    /// accepted.
    pub async fn discard_last(&self, source: &str) {
        if let Some(ActiveTurn { open, attempts, .. }) = &mut *self.active.lock().await {
            let source = open.redactor.text(source);
            if let Some(((_, number), sandbox)) =
                attempts.pop_if(|(own, _)| *own == source).zip(open.sandbox.as_mut())
            {
                sandbox.discard(number).await;
            }
        }
    }

    /// Frees the session for other turns. What this one has read of it, such as its history, stays.
    pub async fn release(&self) {
        self.active.lock().await.take();
    }

    /// Ends the sandbox of a state that was opened only for a replay.
    pub async fn end_sandbox(&self) {
        let sandbox =
            self.active.lock().await.as_mut().and_then(|active| active.open.sandbox.take());
        if let Some(sandbox) = sandbox {
            sandbox.end().await;
        }
    }

    /// Prepares a state from [`reopen_turn`] to become the session's next turn. Returns false if
    /// the session has moved on since that state.
    pub async fn resume(&mut self, is_private: bool) -> Result<bool> {
        let mut active = self.active.lock().await;
        let Some(ActiveTurn { open, state, .. }) = &mut *active else { return Ok(false) };
        state.is_private |= is_private;
        self.is_private = state.is_private;
        Ok(open.store.last_turn(&open.name).await? == open.snapshot.last)
    }

    /// Whether `run` belongs in the session's history: it succeeded, or it asked for missing facts.
    pub fn should_keep(run: &Run) -> bool {
        let has_ended_well =
            run.has_succeeded() && run.held_write().is_none() && run.last_execution().is_some();
        // A request for missing facts is kept too, since the user's next words are the reply to it.
        has_ended_well || run.missing_facts().is_some()
    }

    /// Keeps or discards the turn of a run that is already finished. A kept turn is on the record
    /// when this returns, and any task that is returned saves its state. `asked` is the run that
    /// has its question.
    pub async fn end(
        &self,
        cx: &RunContext,
        run: &Run,
        asked: &Run,
    ) -> Result<Option<JoinHandle<()>>> {
        if Self::should_keep(run) {
            return self.keep(cx, run, asked).await;
        }
        self.discard();
        Ok(None)
    }

    /// Leaves the session as it was, and frees it for the next turn.
    pub(super) fn discard(&self) {
        let active = self.active.clone();
        tokio::spawn(async move {
            let Some(mut active) = active.lock().await.take() else { return };
            if let Some(sandbox) = &mut active.open.sandbox {
                sandbox.keep(None).await;
            }
            if active.state.context != active.open.snapshot.state.context {
                active.open.remove_old_versions(u64::MAX).await;
            }
        });
    }
}

impl ActiveTurn {
    /// Gives a program that is not Python the session's values, tables and files. Returns a warning
    /// for each table that could not be converted.
    async fn add_session_state(
        &mut self,
        cx: &RunContext,
        dataset: &Dataset,
        request: &mut ExecRequest,
    ) -> Result<Vec<String>> {
        let program = request.program.clone();
        let cache = DataCache::new(&cx.config.folders.cache);
        let mut all = dataset.clone();
        let mut carried = CarriedState::default();
        let mut warnings = Vec::new();
        let mut values: Vec<_> =
            self.open.snapshot.results().map(|(name, value)| (name, value.clone())).collect();
        for StoredVariable { variable, datum, .. } in self
            .state
            .variables
            .clone()
            .into_iter()
            .filter(|stored| !is_result_name(&stored.variable.name))
        {
            let is_named = may_use(&program, &variable.name);
            match datum {
                Some(name) => {
                    values.extend(self.read_value(&name)?.map(|value| (variable.name, value)))
                }
                None if variable.is_table && is_named => {
                    let exported = self.export(cx, dataset, &variable.name).await;
                    let added = exported.and_then(|(types, csv)| {
                        all.add_program_table(&cache, &variable.name, &types, csv.content())
                    });
                    if let Err(error) = added {
                        if is_full_disk(&error) {
                            return Err(error);
                        }
                        let why =
                            format!("the table {} is for Python alone: {error}", variable.name);
                        // The program would get the file's table, without the session's changes.
                        if dataset.tables().any(|table| table.name == variable.name) {
                            return Err(Usage.error(why));
                        }
                        warnings.push(why);
                    }
                }
                None => {}
            }
        }
        for (name, value) in values {
            if !has_columns(&value) {
                carried.values.push((name, value));
            } else if !may_use(&program, &name) {
                // A table that the program cannot refer to is not worth converting.
            } else if identifier(&name) == name.to_lowercase() {
                all.add_value(&cache, &name, &value)?;
            } else if has_variables(request.program.language) {
                carried.values.push((name, value));
            }
        }
        for (name, blob) in &self.state.files {
            carried.files.push(Artifact::new(
                name.clone(),
                String::new(),
                self.open.storage.get(blob)?,
            ));
        }
        // SQL that runs on a database has no use for any of it.
        if request.program.language != Language::Sql || request.grants.functions.is_empty() {
            (request.inputs, request.tables) =
                (all.attachments(&request.program.source), all.shapes_for(&request.program.source));
            request.limits =
                request.limits.at_least(limits_for(cx, all.bytes(), request.program.language));
            carried.add_to_request(cx, request)?;
        }
        Ok(warnings)
    }

    /// Reads a saved value. A sandbox wrote the blob, so one that is malformed gives `None`.
    fn read_value(&self, blob: &str) -> Result<Option<Value>> {
        Ok(serde_json::from_slice::<Datum>(&self.open.storage.get(blob)?)
            .ok()
            .and_then(|datum| datum.to_value().ok()))
    }

    /// Has the Python sandbox write the table `name` as CSV. Returns its columns' types, and that
    /// file.
    async fn export(
        &mut self,
        cx: &RunContext,
        dataset: &Dataset,
        name: &str,
    ) -> Result<(Vec<String>, Artifact)> {
        if !self.open.sandbox.as_ref().is_some_and(|sandbox| sandbox.is_alive()) {
            let mut request = new_request(cx, Program::new(Language::Python, ""), 0);
            add_dataset(cx, &mut request, dataset);
            self.open.sandbox_for(&request, &self.state).await?;
        }
        let sandbox =
            self.open.sandbox.as_mut().ok_or_else(|| Setup.error("its sandbox has gone"))?;
        let (types, mut files) = sandbox.export(name).await.context(Storage, "cannot export it")?;
        Ok((types, files.pop().ok_or_else(|| Storage.error("it is too large"))?))
    }
}

//! Sessions: turns whose history, variables, tables and files carry over. `docs/sessions.md` has
//! the rules.
//!
//! The store has a row for each turn, and the session's folder has the contents that the rows name.

mod branch;
mod fork;
mod live;
mod python;
mod quota;
mod save;
mod snapshot;
mod storage;
mod turn;
mod versions;

pub use branch::{Branch, Checkpoint};
pub use fork::fork_session;
pub use quota::session_bytes;
pub(crate) use turn::begin_turn;
pub use turn::{Turn, reopen_turn};

use crate::context::{RunContext, blocking, new_id};
use abacist_config::{Folders, is_plain};
use abacist_data::{CacheHolder, DataCache, Source};
use abacist_store::{SessionSummary, Store};
use abacist_types::{ErrorKind::Usage, Result, Run, shorten};
use live::OpenSession;
use quota::Quota;
use snapshot::SessionSnapshot;
pub use snapshot::TurnRecord;
use std::{collections::BTreeSet, fmt, sync::Arc};
use storage::SessionStorage;
use tokio::sync::Mutex;

/// A handle to a session. Clones refer to the same session, and their turns go one at a time.
#[derive(Clone)]
pub struct Session {
    name: String,
    store: Arc<dyn Store>,
    open: Arc<Mutex<OpenSession>>,
    /// Whether a turn's state may be saved after its answer has been given.
    saves_in_background: bool,
    /// The run whose turn the next one is to replace.
    edited_run: Option<String>,
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.name).finish()
    }
}

impl Session {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same session, whose turns are saved before their answers are given.
    pub fn saving_first(self) -> Self {
        Self { saves_in_background: false, ..self }
    }

    /// The same session, whose next turn is an edit of that of `run`. It starts from the state that
    /// that one had. If it ends well, that turn and all later ones are undone.
    pub fn editing(self, run: &str) -> Self {
        Self { edited_run: Some(run.into()), ..self }
    }

    /// Its turns, oldest first. This waits for no other command's turn.
    pub async fn history(&self) -> Result<Vec<TurnRecord>> {
        Ok(self.stored().await?.turns.to_vec())
    }

    /// The files that it holds, and whether it keeps their values from the model.
    pub async fn files(&self) -> Result<(Vec<Source>, bool)> {
        let state = self.stored().await?.state;
        Ok((state.sources.into_iter().map(|stored| stored.source).collect(), state.is_private))
    }

    async fn stored(&self) -> Result<SessionSnapshot> {
        SessionSnapshot::at(&*self.store, self.store.last_turn(&self.name).await?).await
    }

    /// Whether a request has another handle to it, or a turn is still being saved.
    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.open) > 1
    }

    /// Waits until the last turn's state has been saved.
    pub async fn flush(&self) {
        drop(self.open.lock().await);
    }

    /// How many turns it has, leaving out those that were undone.
    pub async fn turns(&self) -> Result<usize> {
        let mut open = self.open.lock().await;
        if open.store.last_turn(&open.name).await?.is_none() {
            return Ok(0);
        }
        open.lock_and_refresh().await.map(|_lock| open.snapshot.turns.len())
    }

    /// The question or the program of its last turn.
    pub async fn last_subject(&self) -> Result<Option<String>> {
        let open = self.open.lock().await;
        let snapshot =
            SessionSnapshot::at(&*open.store, open.store.last_turn(&open.name).await?).await?;
        Ok(snapshot.turns.last().map(TurnRecord::subject))
    }

    /// The id of its last turn's run, if that asked the user something back.
    pub async fn waiting_question(&self) -> Result<Option<String>> {
        let open = self.open.lock().await;
        let last = open.store.last_turn(&open.name).await?;
        if last.is_some() && last == open.snapshot.last {
            return Ok(open.snapshot.waiting_question());
        }
        Ok(SessionSnapshot::at(&*open.store, last).await?.waiting_question())
    }

    /// Takes the last turn back, and returns its question or its program. Its writes to the outside
    /// stay.
    pub async fn undo(&self) -> Result<Option<String>> {
        let mut open = self.open.lock().await;
        let _lock = open.lock_and_refresh().await?;
        let Some(last) = open.snapshot.last else { return Ok(None) };
        let parent = open.store.parent_turn(last).await?;
        open.ensure_state_exists(parent, "the turn cannot be undone").await?;
        open.store.undo_turn(last).await?;
        Ok(open.snapshot.turns.last().map(TurnRecord::subject))
    }

    /// The name and the type of each Python variable. A table's type has its columns.
    pub async fn variable_types(&self) -> Vec<(String, String)> {
        let open = self.open.lock().await;
        let variables = open.snapshot.state.variables.iter().map(|stored| &stored.variable);
        variables.map(|variable| (variable.name.clone(), variable.outline.clone())).collect()
    }

    /// A line for each turn, and a line for each table, variable and file that the session holds.
    pub async fn describe(&self) -> Result<(Vec<String>, Vec<String>)> {
        let mut open = self.open.lock().await;
        let _lock = open.lock_and_refresh().await?;
        let SessionSnapshot { turns, state, .. } = &open.snapshot;
        let tables = state
            .sources
            .iter()
            .flat_map(|stored| &stored.source.tables)
            .map(|table| format!("{}: a table from a file", table.name));
        let contents = tables.chain(state.lines(false, true)).collect();
        Ok((
            turns.iter().zip(1..).map(|(turn, number)| turn.line(number, false)).collect(),
            contents,
        ))
    }
}

/// A handle to the session `name`, or to one with a new random name. Nothing is stored until its
/// first turn.
pub fn open_session(cx: &RunContext, name: Option<&str>) -> Result<Session> {
    let name = name
        .map_or_else(|| new_id().map(|id| format!("s{}", &id[..7])), |name| Ok(name.to_owned()))?;
    check_name(&name)?;
    let mut quota = None;
    if cx.is_server_request {
        quota = Some(Quota {
            max_bytes: cx.config.server.max_stored,
            uploads: cx.config.folders.uploads(),
            sessions: cx.config.folders.sessions(),
            file_share: cx.file_share.clone(),
        });
    }
    let open = OpenSession {
        storage: storage_of(cx, &name),
        quota,
        owner: cx.owner.clone(),
        name: name.clone(),
        snapshot: SessionSnapshot::default(),
        sandbox: None,
        unrestored: BTreeSet::new(),
        pins: Vec::new(),
        store: cx.store.clone(),
        executor: cx.executor.clone(),
        redactor: cx.redactor.clone(),
        observer: cx.observer.clone(),
    };
    Ok(Session {
        name,
        store: cx.store.clone(),
        open: Arc::new(open.into()),
        saves_in_background: true,
        edited_run: None,
    })
}

/// Where a session has its copy of an entry of the data cache.
pub fn session_copy(cx: &RunContext, name: &str, key: &str) -> std::path::PathBuf {
    storage_of(cx, name).data(key)
}

/// The holder that keeps a session's entries in the data cache until it is deleted.
pub(crate) fn session_cache_holder(cx: &RunContext, name: &str) -> CacheHolder {
    storage_of(cx, name).cache_holder()
}

fn storage_of(cx: &RunContext, name: &str) -> SessionStorage {
    SessionStorage::new(
        cx.config.folders.sessions().join(name),
        &cx.config.folders.home,
        cx.file_share.clone(),
    )
}

pub async fn list_sessions(cx: &RunContext) -> Result<Vec<SessionSummary>> {
    cx.store.sessions().await
}

/// Opens the session `name`, and fails if it has had no turn.
pub async fn known_session(cx: &RunContext, name: &str) -> Result<Session> {
    if list_sessions(cx).await?.iter().all(|session| session.name != name) {
        return Err(Usage
            .error(format!("there is no session {name:?}"))
            .or_hint("`abacist sessions list` shows the names"));
    }
    open_session(cx, Some(name))
}

/// Whether `run` succeeded in a session whose history has no turn for it.
pub async fn is_missing_from_session(cx: &RunContext, run: &Run) -> Result<bool> {
    let Some(name) = run.session() else { return Ok(false) };
    if !run.has_succeeded() || run.held_write().is_some() {
        return Ok(false);
    }
    let snapshot = SessionSnapshot::at(&*cx.store, cx.store.last_turn(name).await?).await?;
    let is_turn_of_run = |turn: &TurnRecord| {
        turn.run == run.id || run.children().into_iter().any(|(_, child)| turn.run == child)
    };
    Ok(!snapshot.turns.iter().any(is_turn_of_run))
}

/// Deletes a session's turns, files and sandbox. Its runs stay on the record.
pub async fn delete_session(cx: &RunContext, session: &Session) -> Result<()> {
    let mut open = session.open.lock().await;
    let _lock = open.storage.lock(|| {}).await?;
    // A session that cannot be read can still be deleted.
    let last = cx.store.last_turn(&open.name).await?;
    open.snapshot = SessionSnapshot::at(&*cx.store, last).await.unwrap_or_default();
    open.rejoin().await;
    if let Some(sandbox) = open.sandbox.take() {
        sandbox.end().await;
    }
    // Its rows go last: until then, a deletion that is cut short can be made again. And on a full
    // disk, its files make room for that.
    let cache = DataCache::new(&cx.config.folders.cache);
    let storage = open.storage.clone();
    blocking(move || storage.release_from(&cache)).await?;
    open.storage.empty().await?;
    cx.store.delete_session(&open.name).await
}

fn check_name(name: &str) -> Result<()> {
    if is_plain(name) {
        return Ok(());
    }
    Err(Usage
        .error(format!("{:?} is no name for a session", shorten(name, 80)))
        .or_hint("it takes up to 64 letters, digits and ._-"))
}

/// Deletes only a session's files, to make room on a disk that is too full for the store to open.
/// [`delete_session`] can then do the rest.
pub async fn delete_session_files(folders: &Folders, name: &str) -> Result<()> {
    check_name(name)?;
    let folder = folders.sessions().join(name);
    if !folder.exists() {
        return Ok(());
    }
    let storage = SessionStorage::new(folder, &folders.home, None);
    let _lock = storage.lock(|| {}).await?;
    storage.release_from(&DataCache::new(&folders.cache))?;
    storage.empty().await
}

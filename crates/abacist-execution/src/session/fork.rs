//! Makes a session that starts from another's state.
//!
//! The fork gets its own rows, and links to the same saved contents, so either can be deleted. If
//! the other has a live sandbox, the fork gets a copy-on-write branch of that too.

use super::{
    Session,
    live::OpenSession,
    snapshot::{SessionSnapshot, TurnState, encode},
};
use crate::context::{RunContext, blocking};
use abacist_data::DataCache;
use abacist_types::{ErrorKind::Usage, Result};

/// Gives `fork`, which must have had no turn, the history and the state of `session`.
pub async fn fork_session(cx: &RunContext, session: &Session, fork: &Session) -> Result<()> {
    let exists = || Usage.error(format!("there is a session {:?} already", fork.name));
    if fork.name == session.name || cx.store.last_turn(&fork.name).await?.is_some() {
        return Err(exists());
    } else if cx.store.last_turn(&session.name).await?.is_none() {
        return Ok(());
    }
    let mut from = session.open.lock().await;
    let _from_lock = from.lock_and_refresh().await?;
    let mut to = fork.open.lock().await;
    let _to_lock = to.lock_and_refresh().await?;
    if to.snapshot.last.is_some() {
        return Err(exists());
    }
    let copied = copy(cx, &mut from, &mut to).await;
    if copied.is_err() {
        // What cannot be removed now goes with the next turn of that name.
        let _ = to.storage.empty().await;
    }
    copied
}

async fn copy(cx: &RunContext, from: &mut OpenSession, to: &mut OpenSession) -> Result<()> {
    let SessionSnapshot { turns, state, .. } = &from.snapshot;
    let (turns, mut state) = (turns.clone(), state.clone());
    state.sandbox = None;
    let names = state.all_contents();
    from.storage.fetch_shared(names.iter().collect()).await?;
    let (source, target) = (from.storage.clone(), to.storage.clone());
    blocking(move || target.link_contents_of(&source, &names)).await?;
    to.check_quota(&TurnState::default(), &state).await?;
    to.storage.publish().await?;
    let sandbox = match &mut from.sandbox {
        Some(sandbox) => sandbox.fork(&to.storage.blobs()).await?,
        None => None,
    };

    let before_the_fork = encode(&TurnState::before_a_fork())?;
    let mut rows = Vec::new();
    for turn in turns.iter() {
        rows.push((encode(turn)?, before_the_fork.clone()));
    }
    if let Some((_, last_state)) = rows.last_mut() {
        *last_state = encode(&state)?;
    }
    let last = cx.store.add_session(&to.name, rows).await?;
    let cache = DataCache::new(&cx.config.folders.cache);
    for stored in &state.sources {
        // The fork has a copy of its own, from which an entry that goes too soon comes back.
        let _ = cache.hold(&stored.key, &to.storage.cache_holder());
    }
    to.snapshot = SessionSnapshot { last, turns, state };
    (to.sandbox, to.unrestored) = (sandbox, from.unrestored.clone());
    Ok(())
}

//! The sessions whose sandboxes are kept alive. One that is evicted is restored at its next turn.

use crate::locked;
use abacist_engine::{Engine, ServerSettings, Session, delete_session, open_session};
use abacist_types::Result;
use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

/// An owner, and a session's name.
type Key = (String, String);

pub(crate) struct LiveSessions {
    max: usize,
    idle: Duration,
    live: Mutex<HashMap<Key, (Session, Instant)>>,
}

impl LiveSessions {
    pub fn new(settings: &ServerSettings) -> Self {
        Self { max: settings.max_sessions, idle: settings.session_idle, live: Mutex::default() }
    }

    /// Opens a session for a turn, and keeps it alive afterwards.
    pub fn open(&self, engine: &Engine, name: &str) -> Result<Session> {
        let key: Key = (engine.cx.owner.as_str().into(), name.into());
        let mut live = locked(&self.live);
        let session = match live.remove(&key) {
            Some((session, _)) => session,
            None => open_session(&engine.cx, Some(name))?,
        };
        live.insert(key, (session.clone(), Instant::now()));
        self.trim(&mut live);
        Ok(session)
    }

    /// Keeps a session alive that was opened by [`visit`](Self::visit).
    pub fn keep_alive(&self, engine: &Engine, session: Session) {
        let key: Key = (engine.cx.owner.as_str().into(), session.name().into());
        let mut live = locked(&self.live);
        live.insert(key, (session, Instant::now()));
        self.trim(&mut live);
    }

    /// Evicts sessions until they are within the limit. The owner with the most loses one first, so
    /// that one token cannot evict all the others'. A session that is in use stays, since evicting
    /// it would free nothing, and a drain must wait for its save.
    fn trim(&self, live: &mut HashMap<Key, (Session, Instant)>) {
        let mut counts = HashMap::<_, usize>::new();
        live.keys().for_each(|(owner, _)| *counts.entry(owner.clone()).or_default() += 1);
        while live.len() > self.max {
            let idle = live.iter().filter(|(_, (session, _))| !session.is_in_use());
            let evicted =
                idle.max_by_key(|(key, (_, used_at))| (counts[&key.0], Reverse(*used_at)));
            let Some(key) = evicted.map(|(key, _)| key.clone()) else { return };
            live.remove(&key);
            counts.entry(key.0).and_modify(|count| *count -= 1);
        }
    }

    /// Opens a session without keeping it alive, so that no other is evicted for it.
    pub fn visit(&self, engine: &Engine, name: &str) -> Result<Session> {
        let live = locked(&self.live).get(&(engine.cx.owner.as_str().into(), name.into())).cloned();
        live.map_or_else(|| open_session(&engine.cx, Some(name)), |(session, _)| Ok(session))
    }

    /// Deletes a session, with its turns and all that it holds.
    pub async fn delete(&self, engine: &Engine, session: &Session) -> Result<()> {
        delete_session(&engine.cx, session).await?;
        locked(&self.live).remove(&(engine.cx.owner.as_str().into(), session.name().into()));
        Ok(())
    }

    pub fn count(&self) -> usize {
        locked(&self.live).len()
    }

    /// Evicts the sessions that have been idle for too long. It never returns.
    pub async fn evict_idle(&self) {
        loop {
            tokio::time::sleep((self.idle / 4).min(Duration::from_secs(10))).await;
            let mut live = locked(&self.live);
            live.retain(|_, (session, used_at)| {
                if session.is_in_use() {
                    *used_at = Instant::now();
                }
                used_at.elapsed() < self.idle
            });
            self.trim(&mut live);
        }
    }

    /// Waits until every session has saved its last turn.
    pub async fn flush(&self) {
        let all = std::mem::take(&mut *locked(&self.live));
        for (session, _) in all.values() {
            session.flush().await;
        }
    }
}

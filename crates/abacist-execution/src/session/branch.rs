//! Lets several lines of turns start from one state of a session, of which one is kept. The samples
//! of an agent's vote use this.
//!
//! To rewind is to undo turns, and to restore is to add their rows again. No program runs twice.

use super::{
    Session,
    live::OpenSession,
    snapshot::{SessionSnapshot, TurnRecord, TurnState, encode},
};
use abacist_store::NewTurn;
use abacist_types::{ErrorKind::Usage, Result};
use std::{collections::HashSet, sync::Arc};

/// Names of contents in a session's folder, which are not removed while this lives.
type ContentPin = Arc<HashSet<String>>;

/// A state to which a session can be rewound.
pub struct Checkpoint {
    turn: Option<i64>,
    _pin: ContentPin,
}

/// Turns that were taken back, oldest first, each with the state that it left.
pub struct Branch {
    turns: Vec<(TurnRecord, TurnState)>,
    _pin: ContentPin,
}

fn pin(open: &mut OpenSession, names: HashSet<String>) -> ContentPin {
    let pin = Arc::new(names);
    open.pins.retain(|other| other.strong_count() > 0);
    open.pins.push(Arc::downgrade(&pin));
    pin
}

fn changed_meanwhile(session: &str) -> abacist_types::Error {
    Usage
        .error(format!("another command has changed the session {session} during the vote"))
        .or_hint("ask again, or pass --samples 1")
}

impl Session {
    /// Marks the session's present state, so that it can be rewound to it.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let mut open = self.open.lock().await;
        let _lock = open.lock_and_refresh().await?;
        let names = open.snapshot.state.all_contents();
        Ok(Checkpoint { turn: open.snapshot.last, _pin: pin(&mut open, names) })
    }

    /// Takes back all turns since `checkpoint`. Fails unless each was made by one of `own_runs`, so
    /// that no turn of another command is lost.
    pub async fn rewind(&self, checkpoint: &Checkpoint, own_runs: &[String]) -> Result<Branch> {
        let mut open = self.open.lock().await;
        let _lock = open.lock_and_refresh().await?;
        let (mut ids, mut turns) = (Vec::new(), Vec::new());
        let mut next = open.snapshot.last;
        let mut newest_first = open.snapshot.turns.iter().rev();
        while next != checkpoint.turn {
            let own = newest_first.next().filter(|turn| own_runs.contains(&turn.run));
            let Some((id, turn)) = next.zip(own) else {
                return Err(changed_meanwhile(&open.name));
            };
            ids.push(id);
            turns.insert(0, (turn.clone(), SessionSnapshot::state_at(&*open.store, next).await?));
            next = open.store.parent_turn(id).await?;
        }
        let names = turns.iter().flat_map(|(_, state)| state.all_contents()).collect();
        let branch = Branch { turns, _pin: pin(&mut open, names) };
        for id in ids {
            open.store.undo_turn(id).await?;
        }
        Ok(branch)
    }

    /// Makes the turns of `branch` the session's again. Fails unless the session stands at
    /// `checkpoint`.
    pub async fn restore(&self, checkpoint: &Checkpoint, branch: Branch) -> Result<()> {
        let mut open = self.open.lock().await;
        let _lock = open.lock_and_refresh().await?;
        if open.snapshot.last != checkpoint.turn {
            return Err(changed_meanwhile(&open.name));
        }
        let mut parent = open.snapshot.last;
        for (turn, mut state) in branch.turns {
            // The sandbox that had this state has moved on.
            state.sandbox = None;
            let row = NewTurn {
                session: open.name.clone(),
                parent,
                replaces_later_turns: false,
                body: encode(&turn)?,
                state: encode(&state)?,
            };
            parent = Some(open.store.add_turn(&row).await?);
        }
        Ok(())
    }
}

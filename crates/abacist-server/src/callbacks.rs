//! Calls of a client's own functions. Each goes out as an event of the program's stream, and its
//! reply comes as a request of its own.

use crate::locked;
use abacist_engine::{CallFunction, new_id};
use serde_json::Value as Json;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{sync::oneshot, time::timeout};

/// What the function returned, or its exception as `NAME: MESSAGE`.
pub(crate) type Reply = Result<Json, String>;
/// A token's name, and a call's id.
type Key = (String, String);

/// The calls that wait for their replies.
#[derive(Clone, Default)]
pub(crate) struct WaitingCalls(Arc<Mutex<HashMap<Key, oneshot::Sender<Reply>>>>);

/// Forgets a call once its program no longer waits, whatever the reason.
struct Waiting(WaitingCalls, Key);

impl Drop for Waiting {
    fn drop(&mut self) {
        locked(&self.0.0).remove(&self.1);
    }
}

impl WaitingCalls {
    /// The way for a program of `owner` to call its client. `announce` sends the event.
    pub fn function_for(
        &self,
        owner: String,
        time_limit: Duration,
        announce: impl Fn(Json) + Send + Sync + 'static,
    ) -> CallFunction {
        let calls = self.clone();
        Arc::new(move |name, mut call| {
            let id = match new_id() {
                Ok(id) => id,
                Err(error) => return Box::pin(async { Err(error.message) }),
            };
            let (sender, reply) = oneshot::channel();
            let waiting = Waiting(calls.clone(), (owner.clone(), id.clone()));
            locked(&calls.0).insert(waiting.1.clone(), sender);
            call["id"] = id.into();
            call["name"] = name.into();
            call["timeout_ms"] = (time_limit.as_millis() as u64).into();
            announce(call);
            let late = format!("TimeoutError: {name}() gave no reply within {time_limit:?}");
            Box::pin(async move {
                let _waiting = waiting;
                match timeout(time_limit, reply).await {
                    Ok(Ok(reply)) => reply,
                    _ => Err(late),
                }
            })
        })
    }

    /// Hands `reply` to its program. Returns false if no such call of `owner` waits.
    pub fn answer(&self, owner: &str, id: &str, reply: Reply) -> bool {
        let sender = locked(&self.0).remove(&(owner.into(), id.into()));
        sender.is_some_and(|sender| sender.send(reply).is_ok())
    }
}

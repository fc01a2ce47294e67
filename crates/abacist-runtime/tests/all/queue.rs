//! Many callers at once.

use crate::{Sandboxes, request};
use abacist_runtime::{Capacity, Executor, Host, RuntimeOptions};
use abacist_types::{ErrorKind, ExecRequest, Execution, Result, Value};
use async_trait::async_trait;
use futures::future::join_all;
use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

/// Counts the programs that run at once, and keeps each for a while off its own clock.
#[derive(Default)]
struct Room {
    now: AtomicUsize,
    most: AtomicUsize,
}

#[async_trait]
impl Host for Room {
    async fn call(&self, _: &str, _: Vec<Value>) -> Result<serde_json::Value, String> {
        self.most.fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(self.now.fetch_sub(1, SeqCst).into())
    }
}

/// What came of each caller, and the most programs that ran at once.
async fn crowd(callers: usize, capacity: Capacity) -> (Vec<Result<Execution>>, usize) {
    let python =
        Sandboxes::with(RuntimeOptions { capacity, spares: 2, ..RuntimeOptions::default() });
    let requests = (0..callers).map(|caller| {
        let mut request = request(&format!("stay()\n{caller}"));
        request.grants.functions = vec!["stay".into()];
        let limits = &mut request.limits;
        (limits.timeout_ms, limits.memory_bytes, limits.disk_bytes) = (2000, 160 << 20, 8 << 20);
        request
    });
    let (room, requests): (_, Vec<ExecRequest>) = (Room::default(), requests.collect());
    let ended =
        join_all(requests.iter().map(|request| python.executor.execute(request, &room))).await;
    (ended, room.most.into_inner())
}

#[tokio::test]
async fn callers_wait_under_the_memory_budget_and_off_their_clocks() {
    // Each takes 200M of the 700M that is not for spares. The last waits twice its time limit.
    let capacity = Capacity { concurrency: Some(128), memory_bytes: Some(800 << 20), queue: None };
    let (ended, most) = crowd(128, capacity).await;
    let values: Vec<_> = ended
        .into_iter()
        .map(|ended| ended.unwrap().result.and_then(|value| value.as_i64()))
        .collect();
    assert_eq!((values, most), ((0..128).map(Some).collect(), 3));
}

#[tokio::test]
async fn a_caller_beyond_the_queue_is_turned_away() {
    let (ended, most) =
        crowd(6, Capacity { concurrency: Some(1), queue: Some(3), memory_bytes: None }).await;
    let refusals: Vec<_> =
        ended.into_iter().map(|ended| ended.err().map(|error| error.kind)).collect();
    let busy = Some(ErrorKind::Busy);
    assert_eq!((refusals, most), (vec![None, None, None, None, busy, busy], 1));
}

#[tokio::test]
async fn a_program_that_the_budget_could_never_hold_is_refused() {
    let (mut ended, _) =
        crowd(1, Capacity { memory_bytes: Some(128 << 20), ..Capacity::default() }).await;
    let error = ended.remove(0).unwrap_err();
    assert!(
        error.message.ends_with("needs 200M, and a memory_budget of 128M leaves 112M"),
        "{error}"
    );
}

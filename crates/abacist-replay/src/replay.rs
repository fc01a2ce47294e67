//! Runs a recorded program again, with the same inputs, limits and seed.

use crate::restore::restore_inputs;
use abacist_execution::{
    access::{Access, SendPolicy},
    attach::attach,
    attached::Attached,
    context::RunContext,
    exec::STDIN,
    gateway::Gateway,
    grants::open_grants,
    inputs::{Inputs, Writes},
    session::reopen_turn,
};
use abacist_types::{
    ErrorKind::Usage, ExecRequest, Execution, Job, REDACTED, Result, Run, Step, Value,
};
use futures::future::BoxFuture;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Replay {
    pub id: String,
    /// Whether it gave the same value, or failed in the same way.
    pub same: bool,
    pub recorded: Execution,
    pub replayed: Execution,
}

/// Runs the last program of `run` again, with the same input, limits and seed. It commits nothing.
pub fn replay<'a>(
    cx: &'a RunContext,
    run: &'a Run,
    database: Option<&'a str>,
) -> BoxFuture<'a, Result<Replay>> {
    Box::pin(async move {
        let (mut request, recorded) = last_request(cx, run).await?;
        let stdin = String::from_utf8_lossy(&request.stdin).into_owned();
        if [&request.program.source, &stdin]
            .into_iter()
            .chain(&request.args)
            .any(|text| text.contains(REDACTED))
        {
            cx.observer.notice(
            "A secret was masked in the stored program or its input, so this is not quite the run that was",
        );
        }
        // Even a write that is rolled back takes numbers from sequences, and fires triggers.
        if run.write_state().is_some() {
            return Err(Usage.error(format!(
                "the program of {} writes to the outside, so it is not replayed",
                run.id
            )));
        }
        let attached = reopen(cx, run, &mut request, database, false).await?;
        let mut replayed =
            cx.unless_interrupted(Gateway::new(cx, &attached, None).run(&mut request)).await?;
        if let Some(turn) = &attached.turn {
            turn.end_sandbox().await;
        }
        // The record of an `exec` has the value after its conversion to the requested type.
        if matches!(run.job(), Some(Job::Exec { .. }))
            && let Some(now) = replayed.result.as_mut()
            && let Some(then) = &recorded.result
            && let Ok(converted) = now.coerce(then.value_type())
        {
            *now = converted;
        }
        cx.redactor.mask(&mut replayed);
        let failure =
            |execution: &Execution| execution.error.clone().map(|error| (error.kind, error.name));
        // Compare only the type and the JSON. A value's other fields, and the type given to printed
        // text, can differ between releases.
        let core = |value: &Value| (value.value_type(), value.json().clone());
        let is_same_value = recorded.result.as_ref().map(core)
            == replayed.result.as_ref().map(core)
            || replayed.was_printed()
                && recorded
                    .result
                    .as_ref()
                    .is_some_and(|value| value.text() == replayed.stdout.trim_end());
        let same = is_same_value && failure(recorded) == failure(&replayed);
        Ok(Replay { id: run.id.clone(), same, recorded: recorded.clone(), replayed })
    })
}

/// The request of the run's last program, with its standard input restored, and the recorded
/// execution of it.
pub async fn last_request<'a>(
    cx: &RunContext,
    run: &'a Run,
) -> Result<(ExecRequest, &'a Execution)> {
    let (_, recorded) = run.last_execution().ok_or_else(|| {
        Usage.error(format!("no program ran in {}, so there is none to replay", run.id))
    })?;
    Ok((recorded_request(cx, run).await?, recorded))
}

/// The request of the run's last program, with its standard input restored. It is there even if the
/// program was killed while it was sending writes.
pub(crate) async fn recorded_request(cx: &RunContext, run: &Run) -> Result<ExecRequest> {
    let request = run.last_request().ok_or_else(|| {
        Usage.error(format!("{} was stopped before its program was on the record", run.id))
    })?;
    let mut request = request.clone();
    if let Some(Step::Started { inputs, .. }) = run.steps.first()
        && let Some(stdin) = inputs.iter().find(|input| input.name == STDIN)
    {
        request.stdin = cx.store.blob(&stdin.sha256).await?;
    }
    Ok(request)
}

/// Connects to the database of an earlier run. `given` is its address with the password, which no
/// record holds.
pub async fn reconnect(
    cx: &RunContext,
    run: &Run,
    given: Option<&str>,
    writes: Writes,
) -> Result<Attached> {
    let Some(recorded) = run.data().and_then(|data| data.database.as_ref()) else {
        return Ok(Attached::default());
    };
    let inputs = Inputs {
        database: Some(given.unwrap_or(&recorded.target).into()),
        writes: if recorded.may_write { writes } else { Writes::Refused },
        ..Inputs::default()
    };
    let attached = attach(cx, &inputs).await.map_err(|error| {
        error.or_hint("no password is kept: pass --db, or set PGPASSWORD or MYSQL_PWD")
    })?;
    match attached.shape().database {
        Some(now) if now.target != recorded.target => Err(Usage.error(format!(
            "the run used the database {}, and this is {}",
            recorded.target, now.target
        ))),
        _ => Ok(attached),
    }
}

/// Opens all that a recorded request needs to run again: its files, database, grants and session
/// state. Its writes are refused unless `applies` is set.
pub(crate) async fn reopen(
    cx: &RunContext,
    run: &Run,
    request: &mut ExecRequest,
    database: Option<&str>,
    applies: bool,
) -> Result<Attached> {
    if !request.grants.callbacks.is_empty() {
        return Err(abacist_types::ErrorKind::Usage
            .error("the program cannot run again, since it had functions of its caller's")
            .or_hint("run it from that caller"));
    }
    restore_inputs(cx, run, request).await?;
    let mut attached =
        reconnect(cx, run, database, if applies { Writes::Applied } else { Writes::Refused })
            .await?;
    attached.granted = open_grants(cx, &Access { applies, ..(&request.grants).into() }).await?;
    if !applies {
        attached.granted.send_policy = SendPolicy::Refuse;
    }
    attached.granted.provide(request);
    if let Some(state) = &request.session {
        attached.turn = Some(reopen_turn(cx, state).await?);
    }
    Ok(attached)
}

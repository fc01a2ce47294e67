//! Does the jobs in the store. A server holds each for a few seconds at a time, so that those of one
//! that dies go to the next.

use crate::{
    api::jobs::{JobBody, KINDS},
    app::App,
    call::{Client, WORKING},
    fault::{Fault, Outcome},
    locked, to_json,
};
use abacist_engine::{Interruption, new_id};
use abacist_store::Delivery;
use abacist_types::{ErrorKind, Job, Result};
use axum::http::StatusCode;
use futures::FutureExt;
use jiff::Timestamp;
use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

const TIME_HELD: Duration = Duration::from_secs(5);
const RENEWAL: Duration = Duration::from_secs(1);
/// A question calls its model again at each try.
const PAUSE_AFTER_A_FULL_POOL: Duration = Duration::from_secs(5);
/// A job that has outlived this many servers may be what kills them.
const MOST_DELIVERIES: i64 = 3;

pub(crate) struct Workers {
    /// This server's name among those on one store.
    holder: String,
    news: watch::Sender<()>,
    running: Mutex<HashMap<String, Interruption>>,
}

impl Workers {
    pub fn new() -> Result<Self> {
        Ok(Self { holder: new_id()?, news: watch::Sender::new(()), running: Mutex::default() })
    }

    pub fn wake(&self) {
        self.news.send_replace(());
    }

    pub fn interrupt(&self, job: &str) {
        locked(&self.running).get(job).iter().for_each(|work| work.cancel_for_good());
    }
}

/// It never ends.
pub(crate) async fn hold(app: &App) {
    let Workers { holder, running, .. } = &app.workers;
    loop {
        let believed: Vec<_> = locked(running).keys().cloned().collect();
        match app.engine.store().renew_jobs(holder, Timestamp::now() + TIME_HELD).await {
            // The others were cancelled through another server, or have gone to one.
            Ok(own) => believed
                .iter()
                .filter(|id| !own.contains(id))
                .for_each(|id| app.workers.interrupt(id)),
            Err(error) => tracing::error!("cannot hold the jobs: {error}"),
        }
        sleep(RENEWAL).await;
    }
}

/// Each kind has slots of its own, so that questions which wait on a model hold up no program.
pub(crate) async fn take_all(app: &Arc<App>, stop: &CancellationToken) {
    futures::future::join_all(KINDS.map(|kind| take(app, kind, stop))).await;
}

async fn take(app: &Arc<App>, kind: &str, stop: &CancellationToken) {
    let slots = Arc::new(Semaphore::new(app.settings().job_concurrency));
    let (mut news, mut last_owner) = (app.workers.news.subscribe(), String::new());
    while let Some(Ok(slot)) = stop.run_until_cancelled(slots.clone().acquire_owned()).await {
        news.mark_unchanged();
        let (until, busy) = (Timestamp::now() + TIME_HELD, app.keyring.busy().await);
        let taken =
            app.engine.store().take_job(&app.workers.holder, until, kind, &last_owner, &busy).await;
        if let Ok(Some(job)) =
            taken.inspect_err(|error| tracing::error!("cannot take a job: {error}"))
        {
            last_owner.clone_from(&job.owner);
            let own = app.clone();
            app.tasks.spawn(Box::pin(async move {
                deliver(&own, job).await;
                drop(slot);
                own.workers.wake();
            }));
        } else {
            stop.run_until_cancelled(timeout(RENEWAL, news.changed())).await;
        }
    }
}

async fn deliver(app: &Arc<App>, job: Delivery) {
    // After a panic, this server would go on holding the job for good.
    let ended = AssertUnwindSafe(carry_out(app, &job)).catch_unwind().await;
    let output = match ended.unwrap_or_else(|_| Err(Fault::internal())) {
        Err(fault) if ["busy", "interrupted"].contains(&&*fault.error.kind) => {
            let has_run = fault.id.is_some() && fault.error.kind == "busy";
            let pause = sleep(if has_run { PAUSE_AFTER_A_FULL_POOL } else { RENEWAL / 4 });
            let _ = app.engine.unless_interrupted(pause.map(Ok)).await;
            None
        }
        Err(fault) => to_json(&fault).ok(),
        Ok(output) => Some(output),
    };
    locked(&app.workers.running).remove(&job.id);
    // This server goes on holding the job, so nobody else would ever end it.
    while let Err(error) =
        app.engine.store().end_job(&app.workers.holder, &job.id, output.as_deref()).await
    {
        tracing::error!(job = job.id, "cannot end the job: {error}");
        if app.engine.unless_interrupted(async { Ok(sleep(RENEWAL).await) }).await.is_err() {
            return;
        }
    }
}

async fn carry_out(app: &Arc<App>, job: &Delivery) -> Outcome<String> {
    let revoked =
        || Fault::new(StatusCode::UNAUTHORIZED, "unauthorized", "the job's token was revoked");
    let token = app.keyring.named(&job.owner).await?.ok_or_else(revoked)?;
    let mut call = Client { app: app.clone(), token, trace: Default::default() }.call(WORKING)?;
    locked(&app.workers.running).insert(job.id.clone(), call.engine.interruption());
    let earlier = match &job.run_id {
        Some(id) => call.engine.find_run(id).await?,
        None => None,
    };
    let was_cut_short = |run: &abacist_types::Run| {
        run.outcome().is_none()
            || run
                .error()
                .is_some_and(|error| matches!(error.kind, ErrorKind::Busy | ErrorKind::Interrupted))
    };
    if let Some(run) = earlier.as_ref().filter(|run| was_cut_short(run))
        && call.engine.may_have_written(run).await?
    {
        let why = "the job was stopped after it had begun to write, so it is not run again";
        return Err(Fault::new(StatusCode::CONFLICT, "unknown_effect", why)
            .in_run(run)
            .hint("its run has each write"));
    }
    let body = serde_json::from_str::<JobBody>(&job.request)
        .map_err(|why| Fault::usage(why.to_string()))?;
    let prepared = body.prepare(&mut call).await;
    let (run, showing) = match earlier.filter(|run| !was_cut_short(run)) {
        // It stands even if it has spent the budget, or its file has gone since.
        Some(finished) => (finished, prepared.map(|(_, showing)| showing).unwrap_or_default()),
        None if job.earlier >= MOST_DELIVERIES => {
            let why = format!(
                "{MOST_DELIVERIES} servers have died while they ran this job, so it is set aside"
            );
            return Err(Fault::new(StatusCode::CONFLICT, "set_aside", why));
        }
        None => {
            let (work, showing) = prepared?;
            if !app
                .engine
                .store()
                .begin_job(&app.workers.holder, &job.id, &call.engine.reserve_run_id()?)
                .await?
            {
                return Err(ErrorKind::Interrupted.error("the job was cancelled").into());
            }
            (work.run(&call).await?, showing)
        }
    };
    Ok(match matches!(run.job(), Some(Job::Ask { .. })) {
        true => to_json(&crate::api::Answered::of(&call, &run, &showing)?)?,
        false => to_json(&crate::api::Executed::of(&call, &run, &showing)?)?,
    })
}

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
use abacist_store::{Choice, Delivery, Ending};
use abacist_types::{
    ErrorKind::{Busy, Interrupted, Storage, WorkerLost},
    Job, Language, Result,
};
use axum::http::StatusCode;
use futures::FutureExt;
use jiff::Timestamp;
use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const TIME_HELD: Duration = Duration::from_secs(5);
const RENEWAL: Duration = Duration::from_secs(1);
/// A question calls its model again at each try.
const PAUSE_AFTER_A_FULL_POOL: Duration = Duration::from_secs(5);
/// A job that has outlived this many servers or workers may be what kills them.
const MOST_DELIVERIES: i64 = 3;
const USUAL_AT_ONCE: usize = 16;

/// A job that this server has taken, with a way to stop it once it has begun.
type Held = OnceLock<Interruption>;

pub(crate) struct Workers {
    /// This server's name among those on one store.
    holder: String,
    news: watch::Sender<()>,
    running: Mutex<HashMap<String, Arc<Held>>>,
}

impl Workers {
    pub fn new() -> Result<Self> {
        Ok(Self { holder: new_id()?, news: watch::Sender::new(()), running: Mutex::default() })
    }

    pub fn wake(&self) {
        self.news.send_replace(());
    }

    pub fn interrupt(&self, job: &str) {
        locked(&self.running)
            .get(job)
            .and_then(|held| held.get())
            .map(Interruption::cancel_for_good);
    }
}

/// It never ends.
pub(crate) async fn hold(app: &App) {
    let mut last_fault = None::<Instant>;
    loop {
        // The other servers could not reach the store either, and need time to renew theirs.
        let requeues = last_fault.is_none_or(|time| time.elapsed() > TIME_HELD * 2);
        let started = Instant::now();
        let renewed = renew(app, requeues).await;
        let renewed = renewed.inspect_err(|error| tracing::error!("cannot hold the jobs: {error}"));
        if renewed.is_err() || started.elapsed() > RENEWAL {
            last_fault = Some(Instant::now());
        }
        sleep(RENEWAL).await;
    }
}

async fn renew(app: &App, requeues: bool) -> Result<()> {
    let (Workers { holder, running, .. }, store) = (&app.workers, app.engine.store());
    let (believed, now) = (Vec::from_iter(locked(running).keys().cloned()), Timestamp::now());
    let own = store.renew_jobs(holder, &believed, now + TIME_HELD).await?;
    // The others were cancelled through another server, or have gone to one.
    believed.iter().filter(|id| !own.contains(id)).for_each(|id| app.workers.interrupt(id));
    if requeues { store.requeue_jobs(now).await } else { Ok(()) }
}

/// Each kind has slots of its own, so that questions which wait on a model hold up no program.
pub(crate) async fn take_all(app: &Arc<App>, stop: &CancellationToken) {
    futures::future::join_all(KINDS.map(|kind| take(app, kind, stop))).await;
}

async fn take(app: &Arc<App>, kind: &str, stop: &CancellationToken) {
    let (mut news, mut last_owner) = (app.workers.news.subscribe(), String::new());
    let under_way = TaskTracker::new();
    while !stop.is_cancelled() {
        news.mark_unchanged();
        let has_room = under_way.len() < most_at_once(app);
        let Some(job) = (if has_room { next(app, kind, &last_owner).await } else { None }) else {
            stop.run_until_cancelled(timeout(RENEWAL, news.changed())).await;
            continue;
        };
        last_owner.clone_from(&job.owner);
        let (own, slot) = (app.clone(), under_way.token());
        app.tasks.spawn(Box::pin(async move {
            deliver(&own, job).await;
            drop(slot);
            own.workers.wake();
        }));
    }
}

/// A cluster's follows its workers' slots, and its jobs stay queued while it has none.
fn most_at_once(app: &App) -> usize {
    let (given, slots) = (app.settings().job_concurrency, app.engine.load().capacity);
    match slots {
        0 => 0,
        _ if app.engine.has_a_queue() => {
            given.unwrap_or((slots * 2).min(app.settings().max_requests / 4).max(USUAL_AT_ONCE))
        }
        _ => given.unwrap_or(USUAL_AT_ONCE),
    }
}

async fn next(app: &App, kind: &str, last_owner: &str) -> Option<Delivery> {
    let is_missing =
        |&language: &Language| app.engine.has_a_queue() && !app.engine.offers(language);
    let missing: Vec<_> = Language::all().filter(is_missing).map(|one| one.to_string()).collect();
    let busy = app.keyring.busy().await;
    let choice = Choice { kind, last_owner, busy_owners: &busy, missing_languages: &missing };
    let (store, until) = (app.engine.store(), Timestamp::now() + TIME_HELD);
    let taken = store.take_job(&app.workers.holder, until, choice).await;
    taken.inspect_err(|error| tracing::error!("cannot take a job: {error}")).ok()?
}

async fn deliver(app: &Arc<App>, job: Delivery) {
    let held = Arc::new(Held::default());
    locked(&app.workers.running).insert(job.id.clone(), held.clone());
    // After a panic, this server would go on holding the job for good.
    let ended = AssertUnwindSafe(carry_out(app, &job, &held)).catch_unwind().await;
    let ending = match ended.unwrap_or_else(|_| Err(Fault::internal())) {
        Ok(output) => Ending::Done(output),
        Err(fault) => {
            let (ending, pause) = after(&fault, &job);
            let _ = app.engine.unless_interrupted(sleep(pause).map(Ok)).await;
            ending
        }
    };
    while let Err(error) = app.engine.store().end_job(&app.workers.holder, &job.id, &ending).await {
        tracing::error!(job = job.id, "cannot end the job: {error}");
        if app.engine.unless_interrupted(sleep(RENEWAL).map(Ok)).await.is_err() {
            break;
        }
    }
    // This server may have taken it again already.
    locked(&app.workers.running).retain(|_, other| !Arc::ptr_eq(other, &held));
}

/// What becomes of a job that has met this fault, and after what pause.
fn after(fault: &Fault, job: &Delivery) -> (Ending, Duration) {
    match &*fault.error.kind {
        "busy" if fault.id.is_some() => (Ending::Postponed, PAUSE_AFTER_A_FULL_POOL),
        "busy" | "interrupted" => (Ending::Postponed, RENEWAL / 4),
        "worker_lost" => (Ending::CutShort, RENEWAL / 4),
        "storage" if job.earlier + 1 < MOST_DELIVERIES => (Ending::CutShort, RENEWAL),
        _ => (to_json(fault).map_or(Ending::CutShort, Ending::Done), Duration::ZERO),
    }
}

async fn carry_out(app: &Arc<App>, job: &Delivery, held: &Held) -> Outcome<String> {
    let revoked =
        || Fault::new(StatusCode::UNAUTHORIZED, "unauthorized", "the job's token was revoked");
    let token = app.keyring.named(&job.owner).await?.ok_or_else(revoked)?;
    let mut call =
        Client { app: app.clone(), token, trace: Default::default() }.call(WORKING).await?;
    held.get_or_init(|| call.engine.interruption());
    let earlier = match &job.run_id {
        Some(id) => call.engine.settled_run(id).await?,
        None => None,
    };
    let was_cut_short = |run: &abacist_types::Run| {
        run.outcome().is_none()
            || run.error().is_some_and(|error| {
                matches!(error.kind, Busy | Interrupted | Storage | WorkerLost)
            })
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
                "{MOST_DELIVERIES} servers or workers have died while they ran this job, so it is set aside"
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
                return Err(Interrupted.error("the job was cancelled").into());
            }
            (work.run(&call).await?, showing)
        }
    };
    Ok(match matches!(run.job(), Some(Job::Ask { .. })) {
        true => to_json(&crate::api::Answered::of(&call, &run, &showing)?)?,
        false => to_json(&crate::api::Executed::of(&call, &run, &showing)?)?,
    })
}

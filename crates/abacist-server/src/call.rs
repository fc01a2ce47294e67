//! An authenticated request ([`Client`]), and the work that it starts ([`Call`]).

use crate::{
    access::{Scope, Token},
    api_error::{ApiError, ApiResult},
    app::App,
    host_paths::HostPaths,
    locked,
};
use abacist_engine::{Engine, Interruption, Session};
use abacist_store::ClusterLock;
use abacist_telemetry::RunTrace;
use abacist_types::{Event, Observer, OutputStream, Run, Step};
use axum::{extract::FromRequestParts, http::request::Parts};
use futures::{
    StreamExt,
    future::{BoxFuture, maybe_done},
    stream::{self, BoxStream},
};
use std::{
    pin::Pin,
    sync::{Arc, Mutex, OnceLock},
    task::Poll,
};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

/// The scopes that run programs. Either one lets a token keep files, sessions, recipes and jobs.
pub(crate) const WORK_SCOPES: &[Scope] = &[Scope::Exec, Scope::Ask];

/// Who made a request. Handlers extract it, once the middleware has authenticated the request.
#[derive(Clone)]
pub(crate) struct Client {
    pub app: Arc<App>,
    pub token: Arc<Token>,
    /// The request's span, which is the parent of its runs' spans.
    pub trace: opentelemetry::Context,
}

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        parts.extensions.remove().ok_or_else(ApiError::internal)
    }
}

impl Client {
    /// Hides the host's paths from this token. The operator's token sees them whole, since it
    /// shares its runs with the command line.
    pub fn paths(&self) -> HostPaths {
        let Token { name, rights, paths, .. } = &*self.token;
        if name.is_empty() {
            return HostPaths::default();
        }
        let is_offered = |name: &str| {
            let mut offered = rights.offer.mounts.iter().chain(&rights.offer.databases);
            offered.any(|own| own.trim_end_matches(":rw") == name)
        };
        let hide = || HostPaths::hidden(&self.app.engine.cx.config, name, is_offered);
        paths.get_or_init(hide).clone()
    }

    /// The engine, limited to this token's own records. Fails unless it has one of `scopes`.
    pub fn view(&self, scopes: &[Scope]) -> ApiResult<Engine> {
        self.token.needs(scopes)?;
        Ok(self.app.engine.view(&self.token.name, Observer::silent()))
    }

    /// Starts a call that does work, and so takes a slot of the token's and one of the server's.
    /// Fails unless the token has one of `scopes`, and both slots are free.
    pub async fn call(self, scopes: &[Scope]) -> ApiResult<Call> {
        let max = self.app.settings().max_requests;
        let full = |_| ApiError::busy(format!("{max} requests are under way already"));
        let mut call = self.dry_call(scopes)?;
        let Self { app, token, .. } = &call.client;
        // The last eighth of the slots is kept for tokens that hold less than half of them all.
        if app.slots.available_permits() <= max / 8
            && Arc::strong_count(&token.active_calls) > max / 2
            && max >= 8
        {
            return Err(ApiError::busy(
                "the server is nearly full, and this token has over its share".into(),
            ));
        }
        call.active_call = Some(token.active_calls.clone());
        call.slots =
            [token.take_slot()?, Some(app.slots.clone().try_acquire_owned().map_err(full)?)];
        call.cluster_slot = token.take_cluster_slot(app.engine.cluster_state.as_deref()).await?;
        Ok(call)
    }

    /// Starts a call that takes no slot, for checking a request whose work is done later.
    pub fn dry_call(self, scopes: &[Scope]) -> ApiResult<Call> {
        self.token.needs(scopes)?;
        let trace = self.app.traces.for_runs(&self.trace);
        let metrics = self.app.metrics.clone();
        let paths = self.paths();
        let events =
            Arc::new(EventSink { trace, warnings: Mutex::default(), stream: OnceLock::new() });
        let (sink, token) = (events.clone(), self.token.clone());
        let logs = self.app.settings().log_requests;
        let observer = Observer::new(move |event| {
            if let Event::Ended(run) = event {
                metrics.count_run(run);
                let status = run.outcome().map(|(outcome, _)| outcome.status());
                if logs {
                    tracing::info!(run = run.id, status, token = token.name, "run");
                }
            }
            sink.on_event(event);
        });
        let engine = self.app.engine.view(&self.token.name, observer);
        Ok(Call {
            engine,
            client: self,
            paths,
            events,
            slots: [None, None],
            cluster_slot: None,
            active_call: None,
            stateful_slot: OnceLock::new(),
        })
    }
}

/// News of a run that is under way, for a streamed response.
pub(crate) enum Update {
    Step(Box<Step>),
    /// More of the model's reply.
    Text(String),
    Notice(String),
    /// More lines of a program's output.
    Output(OutputStream, String),
    /// The program calls a function of the client's.
    Call(serde_json::Value),
}

/// An item of a streamed call: any number of updates, and then the result.
pub(crate) enum Streamed<T> {
    Update(Update),
    Done(ApiResult<T>),
}

impl<T> Streamed<T> {
    fn without_paths(mut self, paths: &HostPaths) -> Self {
        match &mut self {
            Self::Update(Update::Step(step)) => paths.hide_in_step(step),
            Self::Update(Update::Notice(text)) => paths.hide_in(text),
            Self::Done(Err(api_error)) => paths.hide_in_all(api_error.texts()),
            Self::Update(Update::Text(_) | Update::Output(..) | Update::Call(_))
            | Self::Done(Ok(_)) => {}
        }
        self
    }
}

/// Passes a call's events on to its trace, its warnings and its stream.
struct EventSink {
    trace: Option<RunTrace>,
    warnings: Mutex<Vec<String>>,
    /// Set if the response is streamed. It is unbounded, since the run's limits bound what is sent.
    stream: OnceLock<mpsc::UnboundedSender<Update>>,
}

impl EventSink {
    fn on_event(&self, event: Event) {
        self.trace.iter().for_each(|trace| trace.on_event(event));
        if let Event::Notice(text) = event {
            locked(&self.warnings).push(text.into());
        }
        let Some(stream) = self.stream.get() else { return };
        // Its reader may have gone.
        let _ = match event {
            Event::Step(step) => stream.send(Update::Step(step.clone().into())),
            Event::ReplyText(text) if !text.is_empty() => stream.send(Update::Text(text.into())),
            Event::Notice(text) => stream.send(Update::Notice(text.into())),
            _ => Ok(()),
        };
    }
}

/// One request's or job's work. It holds its shares of the concurrency limits until it is dropped.
pub(crate) struct Call {
    pub client: Client,
    /// The token's view of the engine. A change to its settings affects this call alone.
    pub engine: Engine,
    pub paths: HostPaths,
    events: Arc<EventSink>,
    /// The token's slot, and the server's.
    slots: [Option<OwnedSemaphorePermit>; 2],
    /// The token's slot across the cluster.
    cluster_slot: Option<ClusterLock>,
    /// A clone of [`Token::active_calls`].
    active_call: Option<Arc<()>>,
    /// The permit that [`Call::take_stateful_slot`] took.
    stateful_slot: OnceLock<OwnedSemaphorePermit>,
}

impl Drop for Call {
    fn drop(&mut self) {
        self.events.trace.iter().for_each(RunTrace::end);
    }
}

struct InterruptOnDrop(Interruption);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.cancel_permanently();
    }
}

impl Call {
    pub fn warn(&self, warning: String) {
        locked(&self.events.warnings).push(warning);
    }

    /// A function that adds an update to this call's [stream](Self::stream).
    pub fn update_sender(&self) -> impl Fn(Update) + Send + Sync + use<> {
        let events = self.events.clone();
        // Its reader may have gone.
        move |update| drop(events.stream.get().map(|stream| stream.send(update)))
    }

    /// Removes and returns the warnings so far, with the host's paths hidden.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut *locked(&self.events.warnings));
        self.paths.hide_in_all(&mut warnings);
        warnings
    }

    /// Counts this call, once, against `max_stateful`. A session and a database each have a sandbox
    /// or a connection that the pool does not count.
    pub fn take_stateful_slot(&self) -> ApiResult<()> {
        if self.holds_slots() && self.stateful_slot.get().is_none() {
            let max = self.client.app.settings().max_stateful;
            let full = |_| {
                ApiError::busy(format!(
                    "a token may have {max} requests with a session or a database under way at once"
                ))
            };
            let _ = self
                .stateful_slot
                .set(self.client.token.stateful.clone().try_acquire_owned().map_err(full)?);
        }
        Ok(())
    }

    fn holds_slots(&self) -> bool {
        self.slots.iter().any(Option::is_some)
    }

    /// Opens the token's session of this name. It is kept alive only if this call does work.
    pub fn session(&self, name: &str) -> ApiResult<Session> {
        if !self.holds_slots() {
            return Ok(self.client.app.sessions.visit(&self.engine, name)?);
        }
        self.take_stateful_slot()?;
        Ok(self.client.app.sessions.open(&self.engine, name)?)
    }

    /// Checks that the token may use a model, and charges the call to its budget.
    pub async fn attach_budget(&mut self) -> ApiResult<()> {
        let token = &self.client.token;
        token.needs(&[Scope::Ask])?;
        if !token.name.is_empty() {
            self.engine.spend_within(token.rights.budget).await?;
        }
        Ok(())
    }

    /// Does the work in a task of its own. If the client goes, the work is interrupted and not
    /// dropped, so that its run ends on the record.
    pub fn work<T: Send + 'static, Fut: Future<Output = ApiResult<T>> + Send + 'static>(
        self,
        work: impl FnOnce(Self) -> Fut,
    ) -> BoxFuture<'static, ApiResult<T>> {
        let guard = InterruptOnDrop(self.engine.cx.interruption.clone());
        let tasks = self.client.app.tasks.clone();
        let task = tasks.spawn(Box::pin(work(self)));
        Box::pin(async move {
            let _guard = guard;
            task.await.unwrap_or_else(|_| Err(ApiError::internal()))
        })
    }

    /// Runs the work as [`Call::work`] does, and yields its updates before its result.
    pub fn stream<T: Send + 'static, Fut: Future<Output = ApiResult<T>> + Send + 'static>(
        self,
        work: impl FnOnce(Self) -> Fut,
    ) -> BoxStream<'static, Streamed<T>> {
        let (sender, mut updates) = mpsc::unbounded_channel();
        self.events.stream.get_or_init(|| sender);
        let paths = self.paths.clone();
        let (mut working, mut has_ended) = (maybe_done(self.work(work)), false);
        let items = stream::poll_fn(move |context| {
            let is_done = has_ended || Pin::new(&mut working).poll(context).is_ready();
            match updates.poll_recv(context) {
                Poll::Ready(Some(update)) if !has_ended => {
                    Poll::Ready(Some(Streamed::Update(update)))
                }
                _ if !is_done => Poll::Pending,
                // Tokio's cooperative scheduling can report `Pending` while updates are still
                // queued.
                _ if !has_ended && !updates.is_empty() => Poll::Pending,
                _ => {
                    has_ended = true;
                    Poll::Ready(Pin::new(&mut working).take_output().map(Streamed::Done))
                }
            }
        });
        Box::pin(items.map(move |item| item.without_paths(&paths)))
    }
}

/// The token's run of this id, or its newest for `last`. Fails with a 404.
pub(crate) async fn find_run(engine: &Engine, id: &str) -> ApiResult<Run> {
    let newest = if id == "last" { engine.cx.store.list("", 1).await?.pop() } else { None };
    let run =
        abacist_engine::find_run(&engine.cx, newest.as_ref().map_or(id, |run| &run.id)).await?;
    run.ok_or_else(|| ApiError::no_such("run", id))
}

//! What all requests share.

use crate::{
    access::{OperatorAuth, TokenRegistry},
    callbacks::WaitingCalls,
    job_leases::JobLeases,
    locked,
    sessions::LiveSessions,
};
use abacist_engine::{Config, Engine, EngineOptions, ServerSettings, warm_python};
use abacist_telemetry::{Metrics, Progress, Traces, logging_observer};
use abacist_types::{ErrorKind::Usage, Result};
use std::sync::{Arc, Mutex};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

/// Nobody reads a server's notices in time, so its isolation never steps down by itself.
const SERVER: EngineOptions = EngineOptions { spares: 2, is_attended: false };

/// The server's state, which every handler shares.
pub(crate) struct App {
    pub engine: Engine,
    pub token_registry: TokenRegistry,
    pub sessions: LiveSessions,
    pub jobs: JobLeases,
    pub waiting_calls: WaitingCalls,
    pub metrics: Arc<Metrics>,
    pub traces: Traces,
    /// The download or installation that is under way, for `GET /v1/server`.
    pub progress: Arc<Mutex<Option<Progress>>>,
    /// Anyone may ask for `/healthz`, so its checks of the store take turns.
    pub health_check: tokio::sync::Mutex<()>,
    /// One permit for each request or job that may be under way: `max_requests` in all.
    pub slots: Arc<Semaphore>,
    /// The tasks of all calls and jobs, so that a drain can wait for them.
    pub tasks: TaskTracker,
}

impl App {
    pub async fn open(config: Config, operator_auth: &OperatorAuth) -> Result<Arc<Self>> {
        let progress = Arc::new(Mutex::new(None));
        let shown = progress.clone();
        let observer = logging_observer(move |now| *locked(&shown) = now);
        let server = config.server.clone();
        let engine = Engine::open(config, SERVER, observer).await?;
        if engine.cx.uses_cluster() && !server.mounts.is_empty() {
            return Err(Usage.error(
                "a cluster offers no mounts: its workers do not have this machine's folders",
            ));
        }
        Ok(Arc::new(Self {
            token_registry: TokenRegistry::new(
                engine.cx.store.clone(),
                operator_auth,
                server.clone(),
            ),
            sessions: LiveSessions::new(&server),
            jobs: JobLeases::default(),
            waiting_calls: WaitingCalls::default(),
            metrics: Arc::default(),
            traces: Traces::from_env()?,
            slots: Arc::new(Semaphore::new(server.max_requests)),
            tasks: TaskTracker::new(),
            health_check: Default::default(),
            engine,
            progress,
        }))
    }

    pub fn settings(&self) -> &ServerSettings {
        &self.engine.cx.config.server
    }

    /// Warms Python's sandboxes, and evicts idle sessions. It never returns.
    pub async fn run_background_tasks(&self) {
        let warm = async {
            if let Err(error) = warm_python(&self.engine.cx).await {
                tracing::error!(hint = error.hint, "Python cannot run: {error}");
            }
        };
        tokio::join!(warm, self.sessions.evict_idle());
    }

    /// Waits for the work under way, and after the `drain` setting interrupts it.
    pub async fn drain(&self) {
        self.tasks.close();
        if tokio::time::timeout(self.settings().drain, self.tasks.wait()).await.is_err() {
            tracing::warn!(tasks = self.tasks.len(), "interrupting the work that is left");
            self.engine.cx.interruption.cancel_permanently();
            self.tasks.wait().await;
        }
        self.sessions.flush().await;
    }
}

/// Routes, with their part of the OpenAPI spec.
pub(crate) type Routes = utoipa_axum::router::OpenApiRouter<Arc<App>>;

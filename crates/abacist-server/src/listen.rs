//! Accepts connections, and drains them when told to stop.

use crate::{
    access::OperatorAuth,
    app::App,
    connections::{Connections, InRequest},
    jobs,
    routes::router,
};
use abacist_engine::{Config, prune_runs};
use abacist_telemetry::start_logs;
use abacist_types::{Context, ErrorKind::Setup, Result};
use http_body_util::BodyExt;
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sd_notify::NotifyState;
use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tracing_appender::non_blocking::WorkerGuard;

/// How long interrupted work has to send its replies before the server exits.
const FINAL_REPLY_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_DESCRIPTORS: u64 = 65_536;
const HOUR: Duration = Duration::from_secs(3600);

/// An HTTP server that is bound to its address, and ready to serve.
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    _logs: WorkerGuard,
}

impl Server {
    /// Listens on the config's address, starts the log, and opens the engine.
    pub async fn bind(
        config: Config,
        operator_auth: &OperatorAuth,
        logs_json: bool,
    ) -> Result<Self> {
        let address = config.server.listen;
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(4096)
        };
        let listener = (listen().context(Setup, format_args!("cannot listen on {address}")))
            .map_err(|error| error.or_hint("choose another with --listen"))?;
        // The usual limit of 1,024 open files is too low for a few hundred clients and their calls
        // to a model.
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.unwrap_or(u64::MAX).min(MAX_DESCRIPTORS);
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: current.map(|now| now.max(wanted)), maximum },
        );
        let logs = start_logs(logs_json);
        Ok(Self { app: App::open(config, operator_auth).await?, listener, _logs: logs })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        self.listener.local_addr().context(Setup, "cannot read the server's address")
    }

    /// Serves until `stop`, and then drains. `hurry` interrupts what is left at once.
    pub async fn serve(self, stop: &CancellationToken, force_stop: impl Future<Output = ()>) {
        let Self { app, listener, _logs } = self;
        // With no systemd, there is nobody to tell.
        let _ = sd_notify::notify(&[NotifyState::Ready]);
        tracing::info!(
            address = listener.local_addr().ok().map(|own| own.to_string()),
            "listening"
        );
        let drain = async {
            let connections = GracefulShutdown::new();
            let serve = async {
                tokio::join!(
                    accept(&app, listener, &connections),
                    app.run_background_tasks(),
                    prune_hourly(&app)
                )
            };
            tokio::join!(stop.run_until_cancelled(serve), jobs::dispatch_all(&app, stop));
            let _ = sd_notify::notify(&[NotifyState::Stopping]);
            tracing::info!("draining");
            let mut closed = Box::pin(connections.shutdown());
            let time_limit = app.settings().drain;
            // A request that is still arriving has no task yet.
            let (in_time, ()) =
                tokio::join!(tokio::time::timeout(time_limit, &mut closed), app.drain());
            if in_time.is_err() {
                app.engine.cx.interruption.cancel_permanently();
                let _ = tokio::time::timeout(FINAL_REPLY_TIMEOUT, closed).await;
            }
            app.drain().await;
        };
        let forced = async {
            force_stop.await;
            app.engine.cx.interruption.cancel_permanently();
            tokio::time::sleep(FINAL_REPLY_TIMEOUT).await;
        };
        tokio::select! {
            () = drain => {}
            () = forced => {}
            () = jobs::renew_leases(&app) => {}
        }
        log_chain_head(&app).await;
        app.traces.close().await;
    }
}

async fn accept(app: &Arc<App>, listener: TcpListener, connections: &GracefulShutdown) {
    let (service, mut http) = (TowerToHyperService::new(router(app)), http1::Builder::new());
    let time_limit = app.settings().client_timeout;
    // The timeout for a request's head also limits how long a connection may be idle, and the
    // buffer's size also caps the head at 64K.
    http.timer(TokioTimer::new()).header_read_timeout(time_limit).max_buf_size(64 << 10);
    let mut open = Connections::new(connection_limit(app.settings().max_connections), time_limit);
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                let Some(connection) = open.admit(stream).await else { continue };
                let (activity, service) = (connection.activity.clone(), service.clone());
                let evicted = activity.evicted.clone();
                let answer = service_fn(move |mut request: Request<Incoming>| {
                    let in_request = InRequest::begin(&activity);
                    request.extensions_mut().insert(activity.clone());
                    let responding = service.call(request);
                    async move {
                        // The body owns the guard, so that a stream counts as work to its end.
                        let hold = move |error| {
                            let _held = &in_request;
                            error
                        };
                        Ok::<_, Infallible>(responding.await?.map(|body| body.map_err(hold)))
                    }
                });
                let serving = http.serve_connection(TokioIo::new(connection), answer);
                tokio::spawn(evicted.run_until_cancelled_owned(connections.watch(serving)));
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// The limit on connections. Half of the file descriptors are kept for sandboxes, the store, files
/// and calls to models.
fn connection_limit(wanted: usize) -> usize {
    let half = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize / 2);
    if half < wanted {
        tracing::info!(max_connections = half, "the limit on open files lowers max_connections");
    }
    wanted.min(half)
}

/// Each hour, prunes by the `retention` setting, and sweeps a front's copies of files.
async fn prune_hourly(app: &App) {
    loop {
        if let Some(age) = app.settings().retention {
            match prune_runs(&app.engine.cx, jiff::Timestamp::now() - age).await {
                Ok(runs) => tracing::info!(runs, "pruned"),
                Err(error) => tracing::error!("cannot prune: {error}"),
            }
        }
        if let Some(file_share) = app.engine.cx.file_share.as_deref()
            && let Err(error) = file_share.sweep().await
        {
            tracing::error!("cannot sweep the copies of files: {error}");
        }
        log_chain_head(app).await;
        tokio::time::sleep(HOUR).await;
    }
}

/// Logs the head of the hash chain, so that a log kept elsewhere vouches for the runs so far.
async fn log_chain_head(app: &App) {
    if let Ok(head) = app.engine.cx.store.head().await
        && head.position > 0
    {
        tracing::info!(position = head.position, head = head.link, "audit trail");
    }
}

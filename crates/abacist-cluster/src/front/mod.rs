//! The executor that runs programs on workers.

mod call;
mod registry;
mod session;

use crate::{
    Broker, WorkerInfo,
    inputs::InputTransfer,
    messages::{WireRequest, WorkKind, WorkResult},
};
use abacist_data::DataCache;
use abacist_runtime::{Executor, Host, Load, SessionSandbox, SilentHost};
use abacist_types::{
    Error,
    ErrorKind::{Busy, SetAside, Setup, Usage},
    ExecRequest, Execution, Isolation, Language, Result,
};
use async_trait::async_trait;
use call::{CallLoss, Destination, WorkerCall};
use registry::WorkerRegistry;
use session::RemoteSession;
use std::{path::Path, sync::Arc, time::Duration};
use tokio_util::task::AbortOnDropHandle;

/// A program is set aside once this many workers have died while they ran it, since it may be the
/// cause.
const MAX_DEATHS: u32 = 3;
const MAX_TRIES: u32 = 20;

/// Sends programs to a cluster's workers.
#[derive(Clone)]
pub struct RemoteExecutor {
    shared: Arc<FrontState>,
    /// The acceptable tiers. The first that has a worker is used.
    tiers: Vec<Isolation>,
}

/// What all the clones of a [`RemoteExecutor`], and its sessions, share.
struct FrontState {
    broker: Broker,
    registry: Arc<WorkerRegistry>,
    inputs: InputTransfer,
    _listening: AbortOnDropHandle<()>,
}

fn refuse_mounts(request: &ExecRequest) -> Result<()> {
    if request.grants.mounts.is_empty() {
        return Ok(());
    }
    Err(Usage
        .error("a cluster takes no mounts: its workers do not have this machine's folders")
        .or_hint("give the program files, or run it with no queue"))
}

/// The error for a result that does not match its request.
fn unexpected_result() -> Error {
    Setup.error("a worker has answered another question than it was asked")
}

impl RemoteExecutor {
    /// Starts to listen for workers. `queue` is how many programs may wait for each language. With
    /// no `tier`, any but `landlock` is used.
    pub async fn open(
        broker: Broker,
        cache: DataCache,
        tier: Option<Isolation>,
        queue: usize,
    ) -> Result<Self> {
        let (registry, _listening) = WorkerRegistry::start(&broker, queue).await?;
        let inputs = InputTransfer::new(broker.clone(), cache);
        let tiers = tier.map_or(vec![Isolation::Namespaces, Isolation::Gvisor], |tier| vec![tier]);
        Ok(Self { shared: Arc::new(FrontState { broker, registry, inputs, _listening }), tiers })
    }

    /// The same executor, restricted to one tier.
    pub fn in_tier(&self, tier: Isolation) -> Self {
        Self { shared: self.shared.clone(), tiers: vec![tier] }
    }

    /// Waits until the workers that are running have had time to announce themselves.
    pub async fn settled(&self) {
        self.shared.registry.settled().await;
    }

    pub fn workers(&self) -> Vec<WorkerInfo> {
        self.shared.registry.workers()
    }

    /// Sends a request to one worker after another, until one gives a result. A request that needs
    /// no slot skips the queue, and the id of its worker is returned too.
    async fn dispatch(
        &self,
        request: &ExecRequest,
        order: WorkKind,
        host: &dyn Host,
    ) -> Result<(WorkResult, Option<String>)> {
        refuse_mounts(request)?;
        let needs_no_slot = host.serves_another() || matches!(order, WorkKind::Hold(_));
        let (registry, language) = (&self.shared.registry, request.program.language);
        let call = WorkerCall { shared: &self.shared, host, state_folder: None };
        let (work_request, mut deaths, mut permit) =
            (call.work_request(order, &request.stdin)?, 0, None);
        for _ in 0..MAX_TRIES {
            let route_queue = registry.route_queue(&self.tiers, language).await?;
            if !needs_no_slot && permit.is_none() {
                permit = Some(route_queue.slots.take(host.tenant()).await?);
                // The wait may have been long, so check that the route still has a worker.
                registry.route_queue(&[route_queue.route.tier], language).await?;
            }
            let worker = if needs_no_slot { registry.choose(route_queue.route) } else { None };
            let to = match &worker {
                Some(worker) => Destination::Worker(worker),
                None if needs_no_slot => continue,
                None => Destination::Queue(route_queue.route),
            };
            match call.send(to, &work_request).await? {
                Ok(outcome) => return Ok((outcome, worker)),
                Err(loss) => deaths += u32::from(loss == CallLoss::Worker),
            }
            if deaths == MAX_DEATHS {
                return Err(SetAside.error(format!(
                    "{MAX_DEATHS} workers have died while they ran this program, so it is set aside"
                )));
            }
            // A random pause separates the programs that shared a dead worker. Otherwise they would
            // follow the one that killed it from worker to worker, and be set aside with it.
            let longest_pause = 2000 * u64::from(deaths.saturating_sub(1));
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..=longest_pause))).await;
        }
        Err(Busy.error("the queue does not get the program to a worker"))
    }
}

#[async_trait]
impl Executor for RemoteExecutor {
    async fn prepare(&self, request: &ExecRequest) -> Result<()> {
        refuse_mounts(request)?;
        self.shared.registry.route_queue(&self.tiers, request.program.language).await.map(drop)
    }

    fn offers(&self, language: Language) -> bool {
        self.shared.registry.available(&self.tiers, language).is_some()
    }

    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution> {
        let (WorkResult::Ran(execution), _) =
            self.dispatch(request, WorkKind::Run(WireRequest::of(request)), host).await?
        else {
            return Err(unexpected_result());
        };
        Ok(*execution)
    }

    async fn open_session(
        &self,
        request: &ExecRequest,
        tenant: &str,
    ) -> Result<Box<dyn SessionSandbox>> {
        match self
            .dispatch(request, WorkKind::Hold(WireRequest::of(request)), &SilentHost(tenant))
            .await?
        {
            (WorkResult::Held { sandbox, sandbox_key }, Some(worker)) => {
                let (shared, state_folder) =
                    (self.shared.clone(), request.provisions.state_folder.clone());
                Ok(Box::new(RemoteSession::new(shared, worker, sandbox, sandbox_key, state_folder)))
            }
            _ => Err(unexpected_result()),
        }
    }

    async fn rejoin(&self, address: &str, state_folder: &Path) -> Option<Box<dyn SessionSandbox>> {
        Some(Box::new(RemoteSession::at(self, address, state_folder).await?))
    }

    fn load(&self) -> Load {
        self.shared.registry.load()
    }
}

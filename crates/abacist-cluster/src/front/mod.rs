//! The executor that runs programs on workers.

mod holder;
mod roster;
mod visit;

use crate::{
    Broker, Member,
    inputs::Inputs,
    messages::{Order, Outcome, Sent},
};
use abacist_data::DataCache;
use abacist_runtime::{ExecEvent, Executor, Holder, Host, Load, Unheard};
use abacist_types::{
    Error,
    ErrorKind::{Busy, SetAside, Setup, Usage},
    ExecRequest, Execution, Isolation, Language, Result,
};
use async_trait::async_trait;
use holder::RemoteHolder;
use roster::Roster;
use std::{path::Path, sync::Arc, time::Duration};
use tokio_util::task::AbortOnDropHandle;
use visit::{Destination, Loss, Visit};

/// A program that has outlived this many workers may be what kills them.
const MOST_DEATHS: u32 = 3;
const MOST_TRIES: u32 = 20;

#[derive(Clone)]
pub struct RemoteExecutor {
    shared: Arc<Shared>,
    /// The first that has a worker is used.
    tiers: Vec<Isolation>,
}

struct Shared {
    broker: Broker,
    roster: Arc<Roster>,
    inputs: Inputs,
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

fn out_of_turn() -> Error {
    Setup.error("a worker has answered another question than it was asked")
}

impl RemoteExecutor {
    /// `queue` is how many programs may wait for each language. With no `tier`, it never uses the weakest.
    pub async fn open(
        broker: Broker,
        cache: DataCache,
        tier: Option<Isolation>,
        queue: usize,
    ) -> Result<Self> {
        let (roster, _listening) = Roster::call(&broker, queue).await?;
        let inputs = Inputs::new(broker.clone(), cache);
        let tiers = tier.map_or(vec![Isolation::Namespaces, Isolation::Gvisor], |tier| vec![tier]);
        Ok(Self { shared: Arc::new(Shared { broker, roster, inputs, _listening }), tiers })
    }

    pub fn in_tier(&self, tier: Isolation) -> Self {
        Self { shared: self.shared.clone(), tiers: vec![tier] }
    }

    /// Ends when the workers that are there have had time to answer.
    pub async fn settled(&self) {
        self.shared.roster.settled().await;
    }

    pub fn workers(&self) -> Vec<Member> {
        self.shared.roster.members()
    }

    /// Tries one worker after another. One that `needs_no_slot` goes past the queue, and that worker
    /// is named.
    async fn dispatch(
        &self,
        request: &ExecRequest,
        order: Order,
        host: &dyn Host,
    ) -> Result<(Outcome, Option<String>)> {
        refuse_mounts(request)?;
        let needs_no_slot = host.serves_another() || matches!(order, Order::Hold(_));
        let (roster, language) = (&self.shared.roster, request.program.language);
        let visit = Visit { shared: &self.shared, host, vault: None };
        let (errand, mut deaths, mut turn) = (visit.errand(order, &request.stdin)?, 0, None);
        for _ in 0..MOST_TRIES {
            let lane = roster.lane(&self.tiers, language).await?;
            if !needs_no_slot && turn.is_none() {
                turn = Some(lane.turns.take(host.tenant()).await?);
                // It may have waited long.
                roster.lane(&[lane.route.tier], language).await?;
            }
            let worker = needs_no_slot.then(|| roster.choose(lane.route)).flatten();
            let to = match &worker {
                Some(worker) => Destination::Worker(worker),
                None if needs_no_slot => continue,
                None => Destination::Queue(lane.route),
            };
            match visit.make(to, &errand).await? {
                Ok(outcome) => return Ok((outcome, worker)),
                Err(loss) => deaths += u32::from(loss == Loss::Worker),
            }
            if deaths == MOST_DEATHS {
                return Err(SetAside.error(format!(
                    "{MOST_DEATHS} workers have died while they ran this program, so it is set aside"
                )));
            }
            // Else those that were beside a deadly program would follow it from worker to worker.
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
        self.shared.roster.lane(&self.tiers, request.program.language).await.map(drop)
    }

    fn offers(&self, language: Language) -> bool {
        self.shared.roster.staffed(&self.tiers, language).is_some()
    }

    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution> {
        let (Outcome::Ran(execution), _) =
            self.dispatch(request, Order::Run(Sent::of(request)), host).await?
        else {
            return Err(out_of_turn());
        };
        // Only now is it certain that the program will not start again.
        host.on_event(ExecEvent::Stdout(execution.stdout.as_bytes()));
        host.on_event(ExecEvent::Stderr(execution.stderr.as_bytes()));
        Ok(*execution)
    }

    async fn hold(&self, request: &ExecRequest, tenant: &str) -> Result<Box<dyn Holder>> {
        match self.dispatch(request, Order::Hold(Sent::of(request)), &Unheard(tenant)).await? {
            (Outcome::Held { holder, fit }, Some(worker)) => {
                let (shared, vault) = (self.shared.clone(), request.provisions.vault.clone());
                Ok(Box::new(RemoteHolder::new(shared, worker, holder, fit, vault)))
            }
            _ => Err(out_of_turn()),
        }
    }

    async fn rejoin(&self, address: &str, vault: &Path) -> Option<Box<dyn Holder>> {
        Some(Box::new(RemoteHolder::at(self, address, vault).await?))
    }

    fn load(&self) -> Load {
        self.shared.roster.load()
    }
}

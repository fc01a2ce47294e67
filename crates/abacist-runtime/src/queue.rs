//! Admits programs in their turns, under one budget of memory for all sandboxes.

mod idle;

pub(crate) use idle::IdleSession;

use crate::turns::{Load, Turn, Turns};
use abacist_types::{
    Context,
    ErrorKind::{Setup, Usage},
    Limits, Result, size_text,
};
use idle::{IdleBudget, Running};
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const DEFAULT_QUEUE: usize = 256;
/// This share of the budget is for sandboxes that wait for a program.
const SHARE_FOR_SPARES: u64 = 8;

/// How much runs at once. What is not given follows from the host.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capacity {
    pub concurrency: Option<usize>,
    pub queue: Option<usize>,
    pub memory_bytes: Option<u64>,
}

impl Capacity {
    pub fn queue(&self) -> usize {
        self.queue.unwrap_or(DEFAULT_QUEUE)
    }
}

/// A part of the budget, in MiB.
pub(crate) struct Reservation {
    /// First, so that it is no longer counted by the time that the next program is admitted.
    _running: Option<Running>,
    _permit: OwnedSemaphorePermit,
}

pub(crate) struct Queue {
    turns: Turns,
    for_programs: Arc<Semaphore>,
    for_spares: Arc<Semaphore>,
    idle: Arc<IdleBudget>,
    largest: u32,
    /// The user's own budget, if there is one.
    firm_budget: Option<u64>,
}

impl Queue {
    pub fn new(capacity: Capacity) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let concurrency = capacity.concurrency.unwrap_or_else(|| cores() * 2);
        let budget =
            capacity.memory_bytes.unwrap_or_else(|| abacist_sandbox::memory_of_host() / 4 * 3);
        let for_spares = mebibytes(budget / SHARE_FOR_SPARES);
        let largest = mebibytes(budget).saturating_sub(for_spares);
        Self {
            turns: Turns::new(concurrency, capacity.queue()),
            for_programs: Arc::new(Semaphore::new(largest as usize)),
            for_spares: Arc::new(Semaphore::new(for_spares as usize)),
            idle: IdleBudget::new(largest),
            largest,
            firm_budget: capacity.memory_bytes,
        }
    }

    /// Waits until a sandbox that can hold `ceiling` bytes may run.
    pub async fn admit<'a>(
        &'a self,
        tenant: &'a str,
        ceiling: u64,
        limits: &Limits,
    ) -> Result<(Turn<'a>, Reservation)> {
        let wanted = mebibytes(ceiling);
        if let Some(budget) = self.firm_budget.filter(|_| wanted > self.largest) {
            return Err(Usage
                .error(format!(
                    "a program with {} of memory and {} of disk needs {wanted}M, and a memory_budget of {} leaves {}M",
                    size_text(limits.memory_bytes),
                    size_text(limits.disk_bytes),
                    size_text(budget),
                    self.largest
                ))
                .or_hint("lower memory or disk, or raise memory_budget"));
        }
        let turn = self.turns.take(tenant).await?;
        // On a small host, a program whose limits are over the default budget runs alone.
        let wanted = wanted.min(self.largest);
        let permit = self.for_programs.clone().acquire_many_owned(wanted).await;
        let _permit = permit.context(Setup, "the pool has closed")?;
        Ok((turn, Reservation { _running: Some(self.idle.start_program(wanted)), _permit }))
    }

    /// Counts a session that waits for its next turn, until the result is dropped.
    pub fn add_idle_session(&self) -> IdleSession {
        self.idle.add_session()
    }

    pub fn load(&self) -> Load {
        self.turns.load()
    }

    pub fn for_spares(&self, bytes_each: u64) -> SpareBudget {
        SpareBudget { left: self.for_spares.clone(), each: mebibytes(bytes_each) }
    }
}

pub(crate) struct SpareBudget {
    left: Arc<Semaphore>,
    each: u32,
}

impl SpareBudget {
    pub fn reserve(&self) -> Option<Reservation> {
        let _permit = self.left.clone().try_acquire_many_owned(self.each).ok()?;
        Some(Reservation { _running: None, _permit })
    }
}

fn mebibytes(bytes: u64) -> u32 {
    bytes.div_ceil(1 << 20).try_into().unwrap_or(u32::MAX)
}

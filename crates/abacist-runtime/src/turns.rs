//! Shares the turns to run a program among tenants. Each tenant's go in the order that they came.

use abacist_types::{ErrorKind::Busy, Result};
use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

/// A turn is kept free for a tenant for this long after its last program. Else one that sends short
/// programs one by one would wait for the end of another's long one each time.
const TIME_KEPT: Duration = Duration::from_secs(10);

/// How busy an executor is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    pub running: usize,
    pub waiting: usize,
    /// The most that run at once.
    pub capacity: usize,
    /// Sandboxes that wait for a program.
    pub warm: usize,
}

pub struct Turns {
    queue: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    concurrency: usize,
    tenants: HashMap<String, Tenant>,
    tickets: u64,
}

struct Tenant {
    running: usize,
    waiting: VecDeque<(u64, oneshot::Sender<()>)>,
    /// When it came, or one of its programs last started or ended.
    served_at: Instant,
}

impl Tenant {
    fn callers(&self) -> usize {
        self.running + self.waiting.len()
    }
}

/// A place in the queue, and then the right to run. Dropping it gives up either.
pub struct Turn<'a> {
    turns: &'a Turns,
    tenant: &'a str,
    ticket: u64,
}

impl Turns {
    pub fn new(concurrency: usize, queue: usize) -> Self {
        Self { queue, state: State { concurrency, ..State::default() }.into() }
    }

    /// Those that run already go on, even if they are more.
    pub fn resize(&self, concurrency: usize) {
        let mut state = self.state();
        state.concurrency = concurrency;
        state.call_next();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It is refused if the queue is full, and this tenant has its share of it.
    pub async fn take<'a>(&'a self, tenant: &'a str) -> Result<Turn<'a>> {
        let (call, called) = oneshot::channel();
        let full = || {
            let most = self.state().concurrency + self.queue;
            Busy.error(format!("{most} programs are running or waiting already"))
                .or_hint("try again later, or raise max_queue")
        };
        let turn = self.join(tenant, call).ok_or_else(full)?;
        called.await.map(|()| turn).map_err(|_| full())
    }

    fn join<'a>(&'a self, tenant: &'a str, call: oneshot::Sender<()>) -> Option<Turn<'a>> {
        let mut state = self.state();
        let State { concurrency, tenants, tickets } = &mut *state;
        let most_callers = *concurrency + self.queue;
        let all: usize = tenants.values().map(Tenant::callers).sum();
        let others = tenants.iter().filter(|(name, own)| *name != tenant && own.callers() > 0);
        let share = most_callers / (others.count() + 1);
        if all >= most_callers && tenants.get(tenant).map_or(0, Tenant::callers) >= share {
            return None;
        }
        *tickets += 1;
        let new = || Tenant { running: 0, waiting: VecDeque::new(), served_at: Instant::now() };
        tenants.entry(tenant.into()).or_insert_with(new).waiting.push_back((*tickets, call));
        state.call_next();
        Some(Turn { turns: self, tenant, ticket: state.tickets })
    }

    pub fn load(&self) -> Load {
        let State { concurrency, tenants, .. } = &*self.state();
        Load {
            running: tenants.values().map(|tenant| tenant.running).sum(),
            waiting: tenants.values().map(|tenant| tenant.waiting.len()).sum(),
            capacity: *concurrency,
            warm: 0,
        }
    }
}

impl State {
    /// A free turn goes to the tenant that has the fewest, and among those to the one served longest ago.
    fn call_next(&mut self) {
        let tenants = &mut self.tenants;
        tenants.retain(|_, tenant| tenant.callers() > 0 || tenant.served_at.elapsed() < TIME_KEPT);
        let absent = tenants.values().filter(|tenant| tenant.callers() == 0).count();
        let kept = absent.min(self.concurrency / 2);
        let running: usize = tenants.values().map(|tenant| tenant.running).sum();
        for free in (1..=self.concurrency.saturating_sub(running)).rev() {
            let next = (tenants.values_mut())
                .filter(|tenant| !tenant.waiting.is_empty() && (free > kept || tenant.running == 0))
                .min_by_key(|tenant| (tenant.running, tenant.served_at));
            let Some(tenant) = next else { return };
            (tenant.running, tenant.served_at) = (tenant.running + 1, Instant::now());
            // A caller that has gone gives the turn back when its `Turn` is dropped.
            tenant.waiting.pop_front().into_iter().for_each(|(_, call)| _ = call.send(()));
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.turns.state();
        let Some(tenant) = state.tenants.get_mut(self.tenant) else { return };
        match tenant.waiting.binary_search_by_key(&self.ticket, |&(ticket, _)| ticket) {
            Ok(place) => drop(tenant.waiting.remove(place)),
            Err(_) => (tenant.running, tenant.served_at) = (tenant.running - 1, Instant::now()),
        }
        state.call_next();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each caller's turn, with a way to tell whether it has been called.
    fn crowd<'a>(
        turns: &'a Turns,
        tenant: &'a str,
        callers: usize,
    ) -> Vec<(Turn<'a>, oneshot::Receiver<()>)> {
        let join = |_| {
            let (call, called) = oneshot::channel();
            Some((turns.join(tenant, call)?, called))
        };
        (0..callers).map_while(join).collect()
    }

    fn running(callers: &[(Turn, oneshot::Receiver<()>)]) -> usize {
        callers.iter().filter(|(_, called)| !called.is_empty()).count()
    }

    #[test]
    fn a_tenant_that_fills_the_queue_keeps_no_other_out() {
        let turns = Turns::new(4, 6);
        let mut greedy = crowd(&turns, "greedy", 99);
        let modest = crowd(&turns, "modest", 99);
        assert_eq!((greedy.len(), running(&greedy), modest.len(), running(&modest)), (10, 4, 5, 0));
        greedy.drain(..3);
        assert_eq!((running(&greedy), running(&modest)), (2, 2));
        drop((greedy, modest));
        assert_eq!(turns.load(), Load { capacity: 4, ..Load::default() });
    }

    #[test]
    fn a_turn_stays_free_for_a_tenant_that_was_just_here() {
        let turns = Turns::new(4, 6);
        drop(crowd(&turns, "modest", 1));
        let greedy = crowd(&turns, "greedy", 8);
        assert_eq!((running(&greedy), running(&crowd(&turns, "modest", 1))), (3, 1));
    }
}

//! Watches one program from the moment that it is sent until its sandbox is empty.

use crate::{
    ExecEvent, Host,
    channel::{Channel, FromHarness, Report, ToHarness},
    pool::Ready,
};
use abacist_sandbox::{Ending, Process};
use abacist_types::{Datum, ErrorKind::Setup, ExecRequest, Limits, Result};
use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    sync::watch,
    time::{Instant, sleep_until, timeout},
};

const MEMORY_POLL: Duration = Duration::from_millis(10);
/// Freeing a large program's memory takes the kernel a while.
const TIME_TO_DIE: Duration = Duration::from_secs(10);
/// Each call stops the clock, so their number needs a bound of its own.
const MOST_HOST_CALLS: u32 = 10_000;

/// Why the supervisor stopped a program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Breach {
    Time,
    Memory,
    Output,
    /// What came over the channel was too long, too often, or no message at all.
    Channel,
}

pub(crate) struct Observed {
    pub report: Option<Report>,
    pub breach: Option<Breach>,
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub wall: Duration,
}

/// The program's own time, which stands still while the host works for it.
#[derive(Clone, Copy)]
struct Clock {
    spent: Duration,
    running_since: Option<Instant>,
}

impl Clock {
    fn elapsed(&self) -> Duration {
        self.spent + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn set_running(&mut self, running: bool) {
        *self = Self { spent: self.elapsed(), running_since: running.then(Instant::now) };
    }
}

struct Watch<'a> {
    request: &'a ExecRequest,
    host: &'a dyn Host,
    process: Process,
    clock: watch::Sender<Clock>,
    breach: watch::Sender<Option<Breach>>,
    output_bytes: AtomicU64,
}

pub(crate) async fn supervise(
    ready: Ready,
    request: &ExecRequest,
    host: &dyn Host,
) -> Result<Observed> {
    let Ready { channel, mut stdin, stdout, stderr, process, .. } = ready;
    let watch = Watch {
        request,
        host,
        process,
        clock: watch::Sender::new(Clock {
            spent: Duration::ZERO,
            running_since: Some(Instant::now()),
        }),
        breach: watch::Sender::new(None),
        output_bytes: AtomicU64::new(0),
    };
    // A program need not read its input.
    let feed = async move { stdin.write_all(&request.stdin).await.is_ok() };
    let streams = async {
        Ok(tokio::join!(
            watch.converse(channel),
            watch.collect(stdout, |bytes| ExecEvent::Stdout(bytes)),
            watch.collect(stderr, |bytes| ExecEvent::Stderr(bytes)),
            feed,
        ))
    };
    let ((ending, wall), (report, stdout, stderr, _)) =
        tokio::try_join!(watch.until_ended(), streams)?;
    let breach = *watch.breach.borrow();
    Ok(Observed { report, breach, ending, stdout, stderr, wall })
}

impl Watch<'_> {
    /// The first breach is the verdict.
    fn stop(&self, breach: Breach) {
        self.breach.send_modify(|first| *first = first.or(Some(breach)));
        self.process.stop();
    }

    async fn stopped(&self) {
        let _ = self.breach.subscribe().wait_for(Option::is_some).await;
    }

    async fn until_ended(&self) -> Result<(Ending, Duration)> {
        let ending = tokio::select! {
            biased;
            ending = self.process.ended() => ending,
            () = self.stopped() => self.await_death().await,
            breach = self.enforce(&self.request.limits) => {
                self.stop(breach);
                self.await_death().await
            }
        };
        Ok((ending?, self.clock.borrow().elapsed()))
    }

    async fn await_death(&self) -> Result<Ending> {
        let stuck = |_| Setup.error("the sandbox did not stop when it was told to, and was killed");
        timeout(TIME_TO_DIE, self.process.ended()).await.map_err(stuck)?
    }

    async fn enforce(&self, limits: &Limits) -> Breach {
        loop {
            let left = limits.timeout().saturating_sub(self.clock.borrow().elapsed());
            if left.is_zero() {
                return Breach::Time;
            }
            sleep_until(Instant::now() + left.min(MEMORY_POLL)).await;
            if self.process.exceeds_memory(limits.memory_bytes) {
                return Breach::Memory;
            }
        }
    }

    async fn collect(
        &self,
        mut pipe: pipe::Receiver,
        event: fn(&[u8]) -> ExecEvent<'_>,
    ) -> Vec<u8> {
        let limit = self.request.limits.output_bytes;
        let mut kept = Vec::new();
        loop {
            let start = kept.len();
            kept.reserve(4096);
            let Ok(length @ 1..) = pipe.read_buf(&mut kept).await else { return kept };
            let room = limit.saturating_sub(self.output_bytes.fetch_add(length as u64, Relaxed));
            kept.truncate(start + room.min(length as u64) as usize);
            self.host.on_event(event(&kept[start..]));
            if length as u64 > room {
                self.stop(Breach::Output);
                return kept;
            }
        }
    }

    async fn converse(&self, mut channel: Channel) -> Option<Report> {
        channel.send(&self.request.into()).await.ok()?;
        for _ in 0..=MOST_HOST_CALLS {
            let reply = match channel.receive().await {
                Ok(None) => return None,
                Ok(Some(FromHarness::Done(report))) => return Some(report),
                Ok(Some(FromHarness::Call { name, arguments })) => tokio::select! {
                    returned = self.call_host(&name, &arguments) => returned,
                    () = self.stopped() => return None,
                },
                Ok(Some(FromHarness::Ready { .. })) | Err(_) => break,
            };
            channel.send(&reply.map_or_else(ToHarness::Raised, ToHarness::Returned)).await.ok()?;
        }
        self.stop(Breach::Channel);
        None
    }

    async fn call_host(
        &self,
        name: &str,
        arguments: &[Datum],
    ) -> Result<serde_json::Value, String> {
        if !self.request.grants.functions.iter().any(|granted| granted == name) {
            return Err(format!("{name} was not granted"));
        }
        let arguments = arguments.iter().map(Datum::to_value).collect::<Result<_, _>>()?;
        self.clock.send_modify(|clock| clock.set_running(false));
        let returned = self.host.call(name, arguments).await;
        self.clock.send_modify(|clock| clock.set_running(true));
        returned
    }
}

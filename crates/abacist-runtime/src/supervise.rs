//! Watches one program from the moment that it is sent until its sandbox is empty.
//!
//! The supervisor feeds the program, collects its output and answers its calls. Its watchdog
//! measures the program at short intervals, and stops it at the first limit that it passes.

pub(crate) mod attempt;
mod clock;

use crate::{
    ExecEvent, Host, ProxyConnection,
    channel::{Channel, ToHarness},
    fonts,
    job::SandboxJob,
    outcome::{Breach, MAX_HOST_CALLS, Observation},
    pool::{KILL_TIMEOUT, ProgramStreams, ReadySandbox},
};
use abacist_sandbox::{CollectedFiles, Process, ProgramExit, ResourceUsage};
use abacist_toolchain::Cache;
use abacist_types::{
    Datum,
    ErrorKind::Setup,
    Result, Working,
    harness::{FromHarness, HarnessReport, MAX_MESSAGE_BYTES, PolicyFinding},
    size_text,
};
use clock::Clock;
use futures::{
    FutureExt, StreamExt,
    future::{maybe_done, pending},
    stream,
};
use std::{
    io,
    os::unix::process::ExitStatusExt,
    pin::pin,
    process::ExitStatus,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, unix::pipe},
    sync::{oneshot, watch},
    time::{sleep, timeout},
};

const WATCHDOG_INTERVAL: Duration = Duration::from_millis(10);
/// How far the kill timer is set past a time limit that can move, so that it need seldom be set
/// again.
const KILL_TIMER_SLACK: Duration = Duration::from_secs(2);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_WORKINGS: usize = 200;

/// The state of watching one running program.
struct Supervisor<'a> {
    job: &'a SandboxJob<'a>,
    host: &'a dyn Host,
    /// Where the fonts go that the program's charts need.
    cache: &'a Cache,
    font_calls: AtomicU64,
    process: &'a Process,
    clock: watch::Sender<Clock>,
    breach: watch::Sender<Option<Breach>>,
    /// The highest usage that the watchdog has seen.
    seen: watch::Sender<ResourceUsage>,
    output_bytes: AtomicU64,
    /// The CPU time, in microseconds, that a session's sandbox had used before this attempt.
    cpu_before: u64,
    /// The CPU time that the host had counted for a gVisor sandbox before this program.
    gvisor_cpu_before: u64,
}

/// What has come over the channel.
#[derive(Default)]
struct Received {
    report: Option<HarnessReport>,
    findings: Vec<PolicyFinding>,
    workings: Vec<Working>,
    files: CollectedFiles,
    ended: Option<i32>,
}

/// A program's standard output or standard error, and what has been read of it.
struct OutputCapture<'a> {
    pipe: &'a mut pipe::Receiver,
    kept: Vec<u8>,
    event: fn(&[u8]) -> ExecEvent<'_>,
}

/// Sends a job to a sandbox, and watches it to its end.
pub(crate) async fn supervise(
    ReadySandbox {
        process, streams: ProgramStreams { channel, stdin, stdout, stderr, proxy }, ..
    }: &mut ReadySandbox,
    job: &SandboxJob<'_>,
    host: &dyn Host,
    cache: &Cache,
) -> Result<Observation> {
    let supervisor = Supervisor::new(job, host, cache, process);
    supervisor.set_clock_running(true);
    let mut stdout =
        OutputCapture { pipe: stdout, kept: Vec::new(), event: |b| ExecEvent::Stdout(b) };
    let mut stderr =
        OutputCapture { pipe: stderr, kept: Vec::new(), event: |b| ExecEvent::Stderr(b) };
    let mut received = Received::default();
    let (end_early, ended_early) = oneshot::channel();
    let converse = async {
        supervisor.converse(channel, &mut received).await;
        match received.report.as_ref().and_then(|report| supervisor.early_exit(report)) {
            Some(exit) => drop(end_early.send(exit)),
            // The harness exits when the channel closes.
            None => channel.close().await,
        }
    };
    let feed = async {
        if let Some(mut stdin) = stdin.take()
            && !job.is_compiling()
        {
            // A program need not read its input.
            let _ = stdin.write_all(&job.request.stdin).await;
        }
    };
    let until_empty = async {
        let mut streams = pin!(maybe_done(async {
            tokio::join!(biased; converse, feed, supervisor.collect(&mut stdout), supervisor.collect(&mut stderr))
        }));
        let ended = tokio::select! {
            biased;
            never = streams.as_mut().then(|()| pending()) => never,
            ended = supervisor.until_ended() => ended?,
        };
        // A program can keep a pipe open beyond its own end, by sending it down the channel.
        let _ = timeout(DRAIN_TIMEOUT, streams).await;
        Ok::<_, abacist_types::Error>(ended)
    };
    let (mut exit, wall) = tokio::select! {
        biased;
        ended = until_empty => ended?,
        Ok(exit) = ended_early => (exit, supervisor.clock.borrow().elapsed()),
        never = supervisor.serve_connections(proxy.as_ref()).then(|()| pending()) => never,
    };
    let Received { report, findings, workings, .. } = received;
    for output in [&mut stdout, &mut stderr] {
        supervisor.collect_the_rest(output);
    }
    let seen = *supervisor.seen.borrow();
    exit.used.cpu_micros = exit.used.cpu_micros.max(seen.cpu_micros);
    exit.used.peak_bytes = exit.used.peak_bytes.max(seen.memory_bytes);
    // A peak between two of the watchdog's measurements counts all the same.
    let breach = supervisor.breach.borrow().or_else(|| supervisor.breach_in(&exit.used));
    let met_the_timer = exit.status.signal().is_some() && supervisor.was_late(wall);
    if let Some(report) = &report
        && met_the_timer
        && breach.is_none()
    {
        // The program was in time. It is this process that was late to read its report.
        exit.status = exit_status(report);
    }
    let breach = if breach.is_none() && met_the_timer && report.is_none() {
        Some(Breach::Time)
    } else {
        breach
    };
    Ok(Observation {
        report,
        findings,
        workings,
        breach,
        exit,
        stdout: stdout.kept,
        stderr: stderr.kept,
        wall,
    })
}

async fn accept(listener: &TcpListener) -> Box<dyn ProxyConnection> {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            return Box::new(stream);
        }
        sleep(WATCHDOG_INTERVAL).await;
    }
}

fn exit_status(report: &HarnessReport) -> ExitStatus {
    ExitStatus::from_raw(i32::from(report.exit_code) << 8)
}

impl<'a> Supervisor<'a> {
    fn new(
        job: &'a SandboxJob<'a>,
        host: &'a dyn Host,
        cache: &'a Cache,
        process: &'a Process,
    ) -> Self {
        Self {
            job,
            host,
            cache,
            font_calls: AtomicU64::new(0),
            process,
            clock: watch::Sender::new(Clock::new(Duration::from_millis(job.limits.max_wait_ms))),
            breach: watch::Sender::new(None),
            seen: watch::Sender::default(),
            output_bytes: AtomicU64::new(0),
            cpu_before: 0,
            gvisor_cpu_before: process.cpu_micros_under_gvisor().unwrap_or(0),
        }
    }

    fn measure(&self) -> ResourceUsage {
        let now = self.process.measure(&self.job.limits);
        ResourceUsage { cpu_micros: now.cpu_micros.saturating_sub(self.cpu_before), ..now }
    }

    fn set_clock_running(&self, running: bool) {
        self.clock.send_modify(|clock| clock.set_running(running));
        self.set_kill_timer();
    }

    /// Sets init's kill timer, which enforces the deadline even while this process is suspended, or
    /// its async runtime is not being driven.
    fn set_kill_timer(&self) {
        let grace = if self.job.attempt().is_some() {
            attempt::GRACE
        } else if self.job.limits.max_wait_ms > 0 {
            KILL_TIMER_SLACK
        } else {
            WATCHDOG_INTERVAL
        };
        let is_running = self.clock.borrow().is_running();
        self.process.set_kill_timer(if is_running { Some(self.time_left() + grace) } else { None });
    }

    fn time_left(&self) -> Duration {
        self.job.limits.timeout().saturating_sub(self.clock.borrow().charged())
    }

    /// Whether a program that ended after `wall` had used up its time.
    fn was_late(&self, wall: Duration) -> bool {
        wall.saturating_sub(self.clock.borrow().excused()) > self.job.limits.timeout()
    }

    /// The part of the CPU time in `used` that counts against the program.
    fn cpu_time_in(&self, used: &ResourceUsage) -> Duration {
        let mut micros = used.cpu_micros;
        if self.job.limits.max_wait_ms > 0
            && let Some(on_the_host) = self.process.cpu_micros_under_gvisor()
        {
            micros = micros.min(on_the_host.saturating_sub(self.gvisor_cpu_before));
        }
        Duration::from_micros(micros)
    }

    /// Stops the program for this breach. Only the first breach is reported. In a session, the
    /// caller ends the attempt instead, so that the sandbox survives.
    fn stop(&self, breach: Breach) {
        self.breach.send_modify(|first| *first = first.or(Some(breach)));
        if self.job.attempt().is_none() {
            self.process.stop();
        }
    }

    async fn stopped(&self) {
        let _ = self.breach.subscribe().wait_for(Option::is_some).await;
    }

    /// The exit of a program that has sent its report, if there is no need to wait for its real
    /// one.
    ///
    /// To tear a process down takes longer than most programs run. So if the program has not failed
    /// or forked, has no mount, has left no file, and is not under gVisor, it is measured from
    /// outside, its result is returned, and init kills it a millisecond later. A false report
    /// changes only that program's own result.
    fn early_exit(&self, report: &HarnessReport) -> Option<ProgramExit> {
        let is_plain = self.breach.borrow().is_none()
            && !self.seen.borrow().has_forked
            // Its mounts are read next, when nothing may be left to write to them.
            && self.job.request.grants.mounts.is_empty()
            // Only init can tell whether it was the disk that was full, or the count of files.
            && !report.has_failed();
        if !is_plain {
            return None;
        }
        let used = self.process.quick_usage(&self.job.limits)?;
        Some(ProgramExit { status: exit_status(report), used })
    }

    async fn until_ended(&self) -> Result<(ProgramExit, Duration)> {
        let exit = tokio::select! {
            biased;
            exit = self.process.ended() => exit,
            () = self.stopped() => self.await_death().await,
            breach = self.enforce() => {
                self.stop(breach);
                self.await_death().await
            }
        };
        Ok((exit?, self.clock.borrow().elapsed()))
    }

    async fn await_death(&self) -> Result<ProgramExit> {
        let stuck = |_| Setup.error("the sandbox did not stop when it was told to, and was killed");
        timeout(KILL_TIMEOUT, self.process.ended()).await.map_err(stuck)?
    }

    /// The watchdog: measures the program until it passes a limit, and returns which.
    async fn enforce(&self) -> Breach {
        let mut excused_at_the_last_timer = Duration::ZERO;
        loop {
            let left = self.time_left();
            if left.is_zero() {
                return Breach::Time;
            }
            sleep(left.min(WATCHDOG_INTERVAL)).await;
            let now = self.measure();
            self.clock.send_modify(|clock| clock.observe(now.is_busy, self.cpu_time_in(&now)));
            let excused = self.clock.borrow().excused();
            if excused > excused_at_the_last_timer + KILL_TIMER_SLACK / 4 {
                excused_at_the_last_timer = excused;
                self.set_kill_timer();
            }
            self.seen.send_modify(|most| {
                most.has_forked |= now.has_forked;
                most.cpu_micros = most.cpu_micros.max(now.cpu_micros);
                most.memory_bytes = most.memory_bytes.max(now.memory_bytes);
            });
            if let Some(breach) = self.breach_in(&now) {
                return breach;
            }
        }
    }

    /// The first limit that `used` is over.
    fn breach_in(&self, used: &ResourceUsage) -> Option<Breach> {
        let limits = &self.job.limits;
        let memory = used.memory_bytes.max(used.peak_bytes);
        [
            (Breach::Memory, memory > limits.memory_bytes || self.process.was_oom_killed()),
            (Breach::Processes, used.tasks > limits.processes),
            (Breach::Cpu, self.cpu_time_in(used) > limits.cpu_time()),
            (Breach::Files, used.files > limits.files),
            // A `tmpfs` rounds its size up to whole pages.
            (Breach::Disk, used.disk_bytes > limits.disk_bytes.next_multiple_of(64 << 10)),
        ]
        .into_iter()
        .find(|&(_, is_over)| is_over)
        .map(|(breach, _)| breach)
    }

    async fn collect(&self, output: &mut OutputCapture<'_>) {
        loop {
            output.kept.reserve(4096);
            match output.pipe.read_buf(&mut output.kept).await {
                Ok(length @ 1..) if self.admit(output, length) => {}
                _ => return,
            }
        }
    }

    /// Takes what is in the pipe now, and waits for nothing.
    fn collect_the_rest(&self, output: &mut OutputCapture<'_>) {
        loop {
            output.kept.reserve(4096);
            match rustix::io::read(&*output.pipe, rustix::buffer::spare_capacity(&mut output.kept))
            {
                Ok(length @ 1..) if self.admit(output, length) => {}
                _ => return,
            }
        }
    }

    /// Keeps as much of the last `length` bytes as the limit allows. Returns whether all fit.
    fn admit(&self, output: &mut OutputCapture<'_>, length: usize) -> bool {
        let (start, length) = (output.kept.len() - length, length as u64);
        let limit = self.job.limits.output_bytes;
        let room = limit.saturating_sub(self.output_bytes.fetch_add(length, Relaxed));
        output.kept.truncate(start + room.min(length) as usize);
        self.host.on_event((output.event)(&output.kept[start..]));
        if length > room {
            self.stop(Breach::Output);
        }
        length <= room
    }

    /// Hands the program's proxy connections to the host. It never returns.
    async fn serve_connections(&self, proxy: Option<&TcpListener>) {
        if let Some(listener) = proxy {
            self.host
                .serve_connections(stream::repeat(()).then(move |()| accept(listener)).boxed())
                .await;
        }
        pending().await
    }

    /// Sends the job, and handles the harness's messages until its report, or in a session until
    /// the attempt has ended.
    async fn converse(&self, channel: &mut Channel, received: &mut Received) {
        self.exchange(channel, received).await;
    }

    async fn exchange(&self, channel: &mut Channel, received: &mut Received) -> Option<()> {
        let (attempt, Received { report, findings, workings, files, ended }) =
            (self.job.attempt(), received);
        let mut room = attempt.map_or(0, |attempt| attempt.max_bytes);
        channel.send(&self.job.into()).await.ok()?;
        for _ in 0..=MAX_HOST_CALLS {
            let reply = match channel.receive().await {
                Ok(None) => return None,
                Ok(Some(FromHarness::Done(done))) => {
                    *report = Some(done);
                    attempt?;
                    continue;
                }
                Ok(Some(FromHarness::Ended(status))) if attempt.is_some() => {
                    *ended = Some(status);
                    return None;
                }
                Ok(Some(FromHarness::File(name, length)))
                    if attempt.is_some() && length <= room =>
                {
                    room -= length;
                    let Some(content) = channel.receive_content(length).await else {
                        self.stop(Breach::Channel);
                        return None;
                    };
                    files.add(name, content);
                    continue;
                }
                Ok(Some(FromHarness::Noted(noted))) => {
                    *findings = noted;
                    continue;
                }
                Ok(Some(FromHarness::Loading(is_loading))) => {
                    self.clock.send_modify(|clock| clock.is_loading = is_loading);
                    continue;
                }
                Ok(Some(FromHarness::Step(line, name, datum))) => {
                    let is_wanted = self.job.request.explains && workings.len() < MAX_WORKINGS;
                    if is_wanted {
                        workings.push(Working::new(line, &name, &datum));
                    }
                    continue;
                }
                Ok(Some(FromHarness::Call { name, arguments })) => tokio::select! {
                    returned = self.call_host(&name, &arguments) => returned,
                    () = self.stopped() => return None,
                },
                Ok(Some(_)) | Err(_) => {
                    self.stop(Breach::Channel);
                    return None;
                }
            };
            match channel.send(&reply.map_or_else(ToHarness::Raised, ToHarness::Returned)).await {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                    channel
                        .send(&ToHarness::Raised(format!(
                            "the host's reply is over {}",
                            size_text(MAX_MESSAGE_BYTES as u64)
                        )))
                        .await
                        .ok()?;
                }
                sent => sent.ok()?,
            }
        }
        self.stop(Breach::Calls);
        None
    }

    async fn call_host(
        &self,
        name: &str,
        arguments: &[Datum],
    ) -> Result<serde_json::Value, String> {
        if let (fonts::INSTALL, [Datum::Text(set)]) = (name, arguments) {
            return self.install_fonts(set).await.map(|()| serde_json::Value::Null);
        }
        if !self.job.request.grants.callable().any(|granted| granted == name) {
            return Err(format!("{name} was not granted"));
        }
        let arguments = arguments.iter().map(Datum::to_value).collect::<Result<_, _>>()?;
        self.set_clock_running(false);
        let returned = self.host.call(name, arguments).await;
        self.set_clock_running(true);
        returned
    }

    /// Installs a set of fonts. Any program may ask, but only as many times as there are sets,
    /// since its clock stands still meanwhile.
    async fn install_fonts(&self, set: &str) -> Result<(), String> {
        if self.font_calls.fetch_add(1, Relaxed) >= fonts::SETS.len() as u64 {
            return Err("the program has asked for fonts already".into());
        }
        self.set_clock_running(false);
        let installed = fonts::install(set, self.cache).await;
        self.set_clock_running(true);
        // The reason may name the host's paths and mirror, so only the user is told it.
        installed.map_err(|error| {
            self.cache.observer.notice(error.message);
            "the fonts could not be installed".into()
        })
    }
}

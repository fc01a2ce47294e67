//! Watches one program from the moment that it is sent until its sandbox is empty.

pub(crate) mod attempt;
mod clock;

use crate::{
    Connection, ExecEvent, Host,
    channel::{Channel, ToHarness},
    fonts,
    job::Job,
    pool::{Ready, Streams, TIME_TO_DIE},
    verdict::{Breach, Observed},
};
use abacist_sandbox::{Collected, Ending, Process, Reading};
use abacist_toolchain::Cache;
use abacist_types::{
    Datum,
    ErrorKind::Setup,
    Result, Working,
    harness::{Finding, FromHarness, LONGEST_MESSAGE, Report},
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
/// How far the fuse is set past a time limit that can move, so that it need seldom be set again.
const FUSE_SLACK: Duration = Duration::from_secs(2);
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);
/// Each call stops the clock, so their number needs a bound of its own.
const MOST_HOST_CALLS: u32 = 10_000;
const MOST_WORKINGS: usize = 200;

struct Watch<'a> {
    job: &'a Job<'a>,
    host: &'a dyn Host,
    /// Where the fonts go that the program's charts need.
    cache: &'a Cache,
    font_calls: AtomicU64,
    process: &'a Process,
    clock: watch::Sender<Clock>,
    breach: watch::Sender<Option<Breach>>,
    /// The most that the watchdog has seen.
    seen: watch::Sender<Reading>,
    output_bytes: AtomicU64,
    /// What a session's sandbox had used before this attempt.
    cpu_before: u64,
    /// The host's count of the same, under gVisor.
    gvisor_cpu_before: u64,
}

/// What has come over the channel.
#[derive(Default)]
struct Heard {
    report: Option<Report>,
    findings: Vec<Finding>,
    workings: Vec<Working>,
    files: Collected,
    ended: Option<i32>,
}

/// One of a program's two outputs.
struct Output<'a> {
    pipe: &'a mut pipe::Receiver,
    kept: Vec<u8>,
    event: fn(&[u8]) -> ExecEvent<'_>,
}

pub(crate) async fn supervise(
    Ready { process, streams: Streams { channel, stdin, stdout, stderr, proxy }, .. }: &mut Ready,
    job: &Job<'_>,
    host: &dyn Host,
    cache: &Cache,
) -> Result<Observed> {
    let watch = Watch::new(job, host, cache, process);
    watch.set_clock_running(true);
    let mut stdout = Output { pipe: stdout, kept: Vec::new(), event: |b| ExecEvent::Stdout(b) };
    let mut stderr = Output { pipe: stderr, kept: Vec::new(), event: |b| ExecEvent::Stderr(b) };
    let mut heard = Heard::default();
    let (end_early, ended_early) = oneshot::channel();
    let converse = async {
        watch.converse(channel, &mut heard).await;
        match heard.report.as_ref().and_then(|report| watch.early_ending(report)) {
            Some(ending) => drop(end_early.send(ending)),
            // The harness exits when the channel closes.
            None => channel.close().await,
        }
    };
    let feed = async {
        if let Some(mut stdin) = stdin.take().filter(|_| !job.is_compiling()) {
            // A program need not read its input.
            let _ = stdin.write_all(&job.request.stdin).await;
        }
    };
    let until_empty = async {
        let mut streams = pin!(maybe_done(async {
            tokio::join!(biased; converse, feed, watch.collect(&mut stdout), watch.collect(&mut stderr))
        }));
        let ended = tokio::select! {
            biased;
            never = streams.as_mut().then(|()| pending()) => never,
            ended = watch.until_ended() => ended?,
        };
        // A program can keep a pipe open beyond its own end, by sending it down the channel.
        let _ = timeout(TIME_TO_DRAIN, streams).await;
        Ok::<_, abacist_types::Error>(ended)
    };
    let (mut ending, wall) = tokio::select! {
        biased;
        ended = until_empty => ended?,
        Ok(ending) = ended_early => (ending, watch.clock.borrow().elapsed()),
        never = watch.carry(proxy.as_ref()).then(|()| pending()) => never,
    };
    let Heard { report, findings, workings, .. } = heard;
    for output in [&mut stdout, &mut stderr] {
        watch.collect_the_rest(output);
    }
    let seen = *watch.seen.borrow();
    ending.used.cpu_micros = ending.used.cpu_micros.max(seen.cpu_micros);
    ending.used.peak_bytes = ending.used.peak_bytes.max(seen.memory_bytes);
    // What came and went between two of the watchdog's looks counts all the same.
    let breach = watch.breach.borrow().or_else(|| watch.breach_in(&ending.used));
    let met_the_fuse = ending.status.signal().is_some() && watch.was_late(wall);
    if let Some(report) = report.as_ref().filter(|_| met_the_fuse && breach.is_none()) {
        // The program was in time. It is this process that was late to read its report.
        ending.status = exit_status(report);
    }
    let breach = breach.or((met_the_fuse && report.is_none()).then_some(Breach::Time));
    Ok(Observed {
        report,
        findings,
        workings,
        breach,
        ending,
        stdout: stdout.kept,
        stderr: stderr.kept,
        wall,
    })
}

async fn accept(listener: &TcpListener) -> Box<dyn Connection> {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            return Box::new(stream);
        }
        sleep(WATCHDOG_INTERVAL).await;
    }
}

fn exit_status(report: &Report) -> ExitStatus {
    ExitStatus::from_raw(i32::from(report.exit_code) << 8)
}

impl<'a> Watch<'a> {
    fn new(job: &'a Job<'a>, host: &'a dyn Host, cache: &'a Cache, process: &'a Process) -> Self {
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

    fn measure(&self) -> Reading {
        let now = self.process.measure(&self.job.limits);
        Reading { cpu_micros: now.cpu_micros.saturating_sub(self.cpu_before), ..now }
    }

    fn set_clock_running(&self, running: bool) {
        self.clock.send_modify(|clock| clock.set_running(running));
        self.set_fuse();
    }

    /// The fuse holds the deadline while this process is suspended, or its runtime is not driven.
    fn set_fuse(&self) {
        let grace = if self.job.attempt().is_some() {
            attempt::GRACE
        } else if self.job.limits.max_wait_ms > 0 {
            FUSE_SLACK
        } else {
            WATCHDOG_INTERVAL
        };
        let is_running = self.clock.borrow().is_running();
        self.process.set_fuse(is_running.then(|| self.time_left() + grace));
    }

    fn time_left(&self) -> Duration {
        self.job.limits.timeout().saturating_sub(self.clock.borrow().charged())
    }

    /// Whether a program that ended after `wall` had used up its time.
    fn was_late(&self, wall: Duration) -> bool {
        wall.saturating_sub(self.clock.borrow().excused()) > self.job.limits.timeout()
    }

    /// The CPU time that counts against the program, of that in a reading.
    fn cpu_time_in(&self, used: &Reading) -> Duration {
        let mut micros = used.cpu_micros;
        if self.job.limits.max_wait_ms > 0
            && let Some(on_the_host) = self.process.cpu_micros_under_gvisor()
        {
            micros = micros.min(on_the_host.saturating_sub(self.gvisor_cpu_before));
        }
        Duration::from_micros(micros)
    }

    /// The first breach is the verdict.
    fn stop(&self, breach: Breach) {
        self.breach.send_modify(|first| *first = first.or(Some(breach)));
        if self.job.attempt().is_none() {
            self.process.stop();
        }
    }

    async fn stopped(&self) {
        let _ = self.breach.subscribe().wait_for(Option::is_some).await;
    }

    /// A program that has reported, and never had company, is not waited for: tearing it down takes
    /// longer than most take to run. It is killed all the same, so a false report gains nothing.
    fn early_ending(&self, report: &Report) -> Option<Ending> {
        let is_plain = self.breach.borrow().is_none()
            && !self.seen.borrow().has_forked
            // Its mounts are read next, when nothing may be left to write to them.
            && self.job.request.grants.mounts.is_empty()
            // Only init can tell whether it was the disk that was full, or the count of files.
            && !report.has_failed();
        let used = is_plain.then(|| self.process.glance(&self.job.limits))??;
        Some(Ending { status: exit_status(report), used })
    }

    async fn until_ended(&self) -> Result<(Ending, Duration)> {
        let ending = tokio::select! {
            biased;
            ending = self.process.ended() => ending,
            () = self.stopped() => self.await_death().await,
            breach = self.enforce() => {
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

    async fn enforce(&self) -> Breach {
        let mut excused_at_the_last_fuse = Duration::ZERO;
        loop {
            let left = self.time_left();
            if left.is_zero() {
                return Breach::Time;
            }
            sleep(left.min(WATCHDOG_INTERVAL)).await;
            let now = self.measure();
            self.clock.send_modify(|clock| clock.observe(now.is_busy, self.cpu_time_in(&now)));
            let excused = self.clock.borrow().excused();
            if excused > excused_at_the_last_fuse + FUSE_SLACK / 4 {
                excused_at_the_last_fuse = excused;
                self.set_fuse();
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

    fn breach_in(&self, used: &Reading) -> Option<Breach> {
        let limits = &self.job.limits;
        let memory = used.memory_bytes.max(used.peak_bytes);
        [
            (Breach::Memory, memory > limits.memory_bytes || self.process.has_run_out()),
            (Breach::Processes, used.tasks > limits.processes),
            (Breach::Cpu, self.cpu_time_in(used) > limits.cpu_time()),
            (Breach::Files, used.files > limits.files),
            // A `tmpfs` rounds its size up to whole pages.
            (Breach::Disk, used.disk_bytes > limits.disk_bytes.next_multiple_of(64 << 10)),
        ]
        .into_iter()
        .find_map(|(breach, is_over)| is_over.then_some(breach))
    }

    async fn collect(&self, output: &mut Output<'_>) {
        loop {
            output.kept.reserve(4096);
            match output.pipe.read_buf(&mut output.kept).await {
                Ok(length @ 1..) if self.admit(output, length) => {}
                _ => return,
            }
        }
    }

    /// Takes what is in the pipe now, and waits for nothing.
    fn collect_the_rest(&self, output: &mut Output<'_>) {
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
    fn admit(&self, output: &mut Output<'_>, length: usize) -> bool {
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

    /// Never returns.
    async fn carry(&self, proxy: Option<&TcpListener>) {
        if let Some(listener) = proxy {
            self.host.carry(stream::repeat(()).then(move |()| accept(listener)).boxed()).await;
        }
        pending().await
    }

    /// Until the report, or in a session until the attempt has ended.
    async fn converse(&self, channel: &mut Channel, heard: &mut Heard) {
        self.exchange(channel, heard).await;
    }

    async fn exchange(&self, channel: &mut Channel, heard: &mut Heard) -> Option<()> {
        let (attempt, Heard { report, findings, workings, files, ended }) =
            (self.job.attempt(), heard);
        let mut room = attempt.map_or(0, |attempt| attempt.most_bytes);
        channel.send(&self.job.into()).await.ok()?;
        for _ in 0..=MOST_HOST_CALLS {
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
                    let Some(content) = channel.receive_content(length).await else { break };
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
                    let is_wanted = self.job.request.explains && workings.len() < MOST_WORKINGS;
                    workings.extend(is_wanted.then(|| Working::new(line, &name, &datum)));
                    continue;
                }
                Ok(Some(FromHarness::Call { name, arguments })) => tokio::select! {
                    returned = self.call_host(&name, &arguments) => returned,
                    () = self.stopped() => return None,
                },
                Ok(Some(_)) | Err(_) => break,
            };
            match channel.send(&reply.map_or_else(ToHarness::Raised, ToHarness::Returned)).await {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                    channel
                        .send(&ToHarness::Raised(format!(
                            "the host's reply is over {}",
                            size_text(LONGEST_MESSAGE as u64)
                        )))
                        .await
                        .ok()?;
                }
                sent => sent.ok()?,
            }
        }
        self.stop(Breach::Channel);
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
        if !self.job.request.grants.functions.iter().any(|granted| granted == name) {
            return Err(format!("{name} was not granted"));
        }
        let arguments = arguments.iter().map(Datum::to_value).collect::<Result<_, _>>()?;
        self.set_clock_running(false);
        let returned = self.host.call(name, arguments).await;
        self.set_clock_running(true);
        returned
    }

    /// Any program may ask, but only once for each set, since its clock stands still meanwhile.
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

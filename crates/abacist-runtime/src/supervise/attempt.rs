//! Watches one attempt in a session's sandbox, which outlives it.

use super::{OutputCapture, Received, Supervisor, exit_status};
use crate::{
    ExecEvent, Host,
    job::SandboxJob,
    outcome::{Breach, Observation},
    pool::{ProgramStreams, ReadySandbox},
};
use abacist_sandbox::{CollectedFiles, ProgramExit, ResourceUsage};
use abacist_toolchain::Cache;
use abacist_types::{Limits, Result, harness::FromHarness};
use futures::{FutureExt, future::pending};
use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};
use tokio::{io::AsyncWriteExt, time::timeout};

/// How long the process that holds the state has to end an attempt, before the whole sandbox is
/// killed.
pub(super) const GRACE: Duration = Duration::from_secs(3);
const SIGKILL: i32 = 9;

/// Runs one attempt. Returns what was observed, the attempt's files, and whether the sandbox can
/// run another.
pub(crate) async fn supervise(
    ReadySandbox { process, streams, .. }: &mut ReadySandbox,
    job: &SandboxJob<'_>,
    number: u32,
    host: &dyn Host,
    cache: &Cache,
) -> Result<(Observation, CollectedFiles, bool)> {
    // Only the CPU time is wanted, and a limit on memory could make the measurement slow.
    let before = process.measure(&Limits { memory_bytes: u64::MAX, ..job.limits });
    let supervisor =
        Supervisor { cpu_before: before.cpu_micros, ..Supervisor::new(job, host, cache, process) };
    supervisor.set_clock_running(true);
    let ProgramStreams { channel, stdout, stderr, proxy, .. } = streams;
    let mut stdout =
        OutputCapture { pipe: stdout, kept: Vec::new(), event: |b| ExecEvent::Stdout(b) };
    let mut stderr =
        OutputCapture { pipe: stderr, kept: Vec::new(), event: |b| ExecEvent::Stderr(b) };
    let (mut received, mut death) = (Received::default(), None);
    let outputs =
        async { tokio::join!(supervisor.collect(&mut stdout), supervisor.collect(&mut stderr)) };
    tokio::select! {
        biased;
        () = supervisor.converse(channel, &mut received) => {}
        () = supervisor.stopped() => {}
        never = outputs.then(|_| pending()) => never,
        () = supervisor.serve_connections(proxy.as_ref()) => {}
        breach = supervisor.enforce() => supervisor.stop(breach),
        exit = process.ended() => death = Some(exit?),
    }
    let wall = supervisor.clock.borrow().elapsed();
    for output in [&mut stdout, &mut stderr] {
        supervisor.collect_the_rest(output);
    }
    let (stdout, stderr) = (stdout.kept, stderr.kept);
    let mut breach = *supervisor.breach.borrow();
    let mut status = received.ended;
    if status.is_none()
        && death.is_none()
        && !matches!(breach, Some(Breach::Calls | Breach::Channel))
    {
        status = abandon(streams, number).await;
    }
    let last = supervisor.measure();
    let has_survived = status.is_some() && !process.was_oom_killed();
    if breach.is_none() {
        breach = supervisor.breach_in(&ResourceUsage { peak_bytes: 0, ..last });
    }
    if breach.is_none() && supervisor.was_late(wall) && received.report.is_none() {
        breach = Some(Breach::Time);
    }
    let seen = *supervisor.seen.borrow();
    let used = ResourceUsage {
        cpu_micros: last.cpu_micros.max(seen.cpu_micros),
        peak_bytes: last.peak_bytes,
        ..last
    };
    let status = match &received.report {
        Some(report) if breach.is_none() => exit_status(report),
        _ => ExitStatus::from_raw(status.unwrap_or(SIGKILL)),
    };
    let Received { report, findings, workings, files, .. } = received;
    Ok((
        Observation {
            report,
            findings,
            workings,
            breach,
            exit: ProgramExit { status, used },
            stdout,
            stderr,
            wall,
        },
        files,
        has_survived,
    ))
}

/// Tells the process that holds the state, over what was standard input, to kill an attempt.
/// Returns the attempt's status if that worked.
pub(crate) async fn abandon(
    ProgramStreams { channel, stdin, stdout, stderr, .. }: &mut ProgramStreams,
    number: u32,
) -> Option<i32> {
    let ended = async {
        if channel.is_mid_message() {
            return None;
        }
        stdin.as_mut()?.write_all(&number.to_be_bytes()).await.ok()?;
        loop {
            if let FromHarness::Ended(status) = channel.receive().await.ok()?? {
                return Some(status);
            }
        }
    };
    let status = timeout(GRACE, ended).await.ok()??;
    // Drain the pipes, so that the attempt's last output is not taken for the next one's. A pipe
    // holds no more than this.
    for pipe in [stdout, stderr] {
        let _ = rustix::io::read(&*pipe, &mut vec![0; 1 << 20][..]);
    }
    Some(status)
}

//! Watches one attempt in a session's sandbox, which outlives it.

use super::{Heard, Output, Watch, exit_status};
use crate::{
    ExecEvent, Host,
    job::Job,
    pool::{Ready, Streams},
    verdict::{Breach, Observed},
};
use abacist_sandbox::{Collected, Ending, Reading};
use abacist_toolchain::Cache;
use abacist_types::{Result, harness::FromHarness};
use futures::{FutureExt, future::pending};
use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};
use tokio::{io::AsyncWriteExt, time::timeout};

/// How long the holder has to end an attempt, before the whole sandbox is killed.
pub(super) const GRACE: Duration = Duration::from_secs(3);
const SIGKILL: i32 = 9;

/// Also returns the attempt's files, and whether the sandbox is fit for another.
pub(crate) async fn supervise(
    Ready { process, streams, .. }: &mut Ready,
    job: &Job<'_>,
    number: u32,
    host: &dyn Host,
    cache: &Cache,
) -> Result<(Observed, Collected, bool)> {
    let watch = Watch {
        cpu_before: process.measure(&job.limits).cpu_micros,
        ..Watch::new(job, host, cache, process)
    };
    watch.set_clock_running(true);
    let Streams { channel, stdout, stderr, proxy, .. } = streams;
    let mut stdout = Output { pipe: stdout, kept: Vec::new(), event: |b| ExecEvent::Stdout(b) };
    let mut stderr = Output { pipe: stderr, kept: Vec::new(), event: |b| ExecEvent::Stderr(b) };
    let (mut heard, mut death) = (Heard::default(), None);
    let outputs = async { tokio::join!(watch.collect(&mut stdout), watch.collect(&mut stderr)) };
    tokio::select! {
        biased;
        () = watch.converse(channel, &mut heard) => {}
        () = watch.stopped() => {}
        never = outputs.then(|_| pending()) => never,
        () = watch.carry(proxy.as_ref()) => {}
        breach = watch.enforce() => watch.stop(breach),
        ending = process.ended() => death = Some(ending?),
    }
    let wall = watch.clock.borrow().elapsed();
    for output in [&mut stdout, &mut stderr] {
        watch.collect_the_rest(output);
    }
    let (stdout, stderr) = (stdout.kept, stderr.kept);
    let mut breach = *watch.breach.borrow();
    let mut status = heard.ended;
    if status.is_none() && death.is_none() && breach != Some(Breach::Channel) {
        status = abandon(streams, number).await;
    }
    let last = watch.measure();
    let has_survived = status.is_some() && !process.has_run_out();
    if breach.is_none() {
        breach = watch
            .breach_in(&Reading { peak_bytes: 0, ..last })
            .or((watch.was_late(wall) && heard.report.is_none()).then_some(Breach::Time));
    }
    let seen = *watch.seen.borrow();
    let used = Reading {
        cpu_micros: last.cpu_micros.max(seen.cpu_micros),
        peak_bytes: last.peak_bytes,
        ..last
    };
    let status = match &heard.report {
        Some(report) if breach.is_none() => exit_status(report),
        _ => ExitStatus::from_raw(status.unwrap_or(SIGKILL)),
    };
    let Heard { report, findings, workings, files, .. } = heard;
    Ok((
        Observed {
            report,
            findings,
            workings,
            breach,
            ending: Ending { status, used },
            stdout,
            stderr,
            wall,
        },
        files,
        has_survived,
    ))
}

/// Tells the holder, on what was standard input, to kill an attempt. Returns its status if that went well.
pub(crate) async fn abandon(
    Streams { channel, stdin, stdout, stderr, .. }: &mut Streams,
    number: u32,
) -> Option<i32> {
    let ended = async {
        stdin
            .as_mut()
            .filter(|_| !channel.is_mid_message())?
            .write_all(&number.to_be_bytes())
            .await
            .ok()?;
        loop {
            if let FromHarness::Ended(status) = channel.receive().await.ok()?? {
                return Some(status);
            }
        }
    };
    let status = timeout(GRACE, ended).await.ok()??;
    // What it printed last is not the next attempt's. A pipe holds no more than this.
    for pipe in [stdout, stderr] {
        let _ = rustix::io::read(&*pipe, &mut vec![0; 1 << 20][..]);
    }
    Some(status)
}

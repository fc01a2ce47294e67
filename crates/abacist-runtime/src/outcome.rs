//! Turns what the supervisor saw into an execution's record.

use crate::{job::SandboxJob, languages::runtime};
use abacist_sandbox::ProgramExit;
use abacist_types::{
    Execution, Failure, FailureKind, Isolation, Limits, Program, Working,
    harness::{HarnessReport, MAX_MESSAGE_BYTES, PolicyFinding},
    last_line, millis, size_text,
};
use std::{os::unix::process::ExitStatusExt, path::Path, process::ExitStatus, time::Duration};

/// Each call stops the clock, so their number needs a bound of its own.
pub(crate) const MAX_HOST_CALLS: u32 = 10_000;

/// A limit that a program met.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Breach {
    Time,
    Cpu,
    Memory,
    Processes,
    Output,
    Disk,
    Files,
    /// It called the host's functions, or sent other messages, too often.
    Calls,
    /// What came over the channel was too long, or no message at all.
    Channel,
}

/// All that the supervisor saw of one program's run.
pub(crate) struct Observation {
    pub report: Option<HarnessReport>,
    pub findings: Vec<PolicyFinding>,
    pub workings: Vec<Working>,
    pub breach: Option<Breach>,
    pub exit: ProgramExit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub wall: Duration,
}

/// Builds the record of a run. `paths` are the host's paths that a program may have seen, each with
/// the path to show in its place in a failure's message.
pub(crate) fn build_execution(
    observed: Observation,
    job: &SandboxJob,
    isolation: Isolation,
    paths: &[(&Path, &Path)],
) -> Execution {
    let Observation { report, findings, workings, breach, exit, stdout, stderr, wall } = observed;
    let [stdout, stderr] =
        [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let (mut report, Program { language, source, .. }) =
        (report.unwrap_or_default(), &job.request.program);
    report.findings = job.binary().map_or(findings, |binary| binary.findings.clone());
    let outcome = match (breach, report.failure(source)) {
        (Some(breach), _) => Err(failure_for(breach, &job.stated_limits)),
        (None, Some(failure)) => Err(failure),
        (None, None) if !exit.status.success() => Err(crashed(exit.status)),
        (None, None) if !job.request.style.is_usual() => report.value("", source),
        (None, None) => report.value(&stdout, source),
    };
    let mut execution = Execution::new(*language, isolation, outcome);
    (execution.stdout, execution.stderr) = (stdout, stderr);
    runtime(*language).review(job.request, &mut execution);
    if let Some(mut failure) = execution.error.take() {
        // A shell waits and tries again when it cannot fork, until its time is up.
        if breach.is_none_or(|breach| breach == Breach::Time) {
            failure.kind = limit_named_in(&failure, &execution.stderr, job).unwrap_or(failure.kind);
            failure = with_its_limit(failure, &exit, &job.stated_limits);
        }
        for (path, name) in paths {
            failure.message =
                failure.message.replace(&*path.to_string_lossy(), &name.to_string_lossy());
        }
        if job.is_compiling() && !matches!(failure.kind, FailureKind::Syntax | FailureKind::Blocked)
        {
            failure.message = failure.message.replacen("the program", "the compiler", 1);
        }
        execution.fail(failure);
    }
    execution.exit_code = exit.status.code().unwrap_or(128 + exit.status.signal().unwrap_or(0));
    execution.usage.wall_ms = millis(wall);
    execution.usage.cpu_ms = millis(Duration::from_micros(exit.used.cpu_micros));
    execution.usage.peak_memory_bytes = exit.used.peak_bytes;
    (execution.warnings, execution.workings) = (report.warnings(), workings);
    execution
}

/// The limit that a failure's message, or standard error, shows to be the real cause. A runtime
/// that dies of a limit says so on standard error, and sends no report.
fn limit_named_in(failure: &Failure, stderr: &str, job: &SandboxJob) -> Option<FailureKind> {
    let is_named = |&&(sign, kind): &&(&str, FailureKind)| match (failure.kind, &*failure.name) {
        (FailureKind::Timeout, _) => {
            kind == FailureKind::Processes
                && last_line(stderr.as_bytes()).is_some_and(|last| last.contains(sign))
        }
        (FailureKind::Runtime, "Killed" | "Exit") => stderr.contains(sign),
        (FailureKind::Runtime, _) | (FailureKind::Syntax, "CompileError") => {
            failure.message.contains(sign)
        }
        _ => false,
    };
    job.profile.limit_messages.iter().find(is_named).map(|&(_, kind)| kind)
}

/// Rewords a failure that a limit caused so that it names the limit. It keeps the program's own
/// line and message.
fn with_its_limit(mut failure: Failure, exit: &ProgramExit, limits: &Limits) -> Failure {
    let breach = match failure.kind {
        // A runtime may remove a file or two of its own as it exits.
        FailureKind::Disk if exit.used.files + 2 >= limits.files => Breach::Files,
        FailureKind::Disk => Breach::Disk,
        FailureKind::Processes => Breach::Processes,
        FailureKind::Memory => Breach::Memory,
        _ => return failure,
    };
    let limit_failure = failure_for(breach, limits);
    let own = format!("{}: {}", failure.name, failure.message);
    failure.message = format!("{} ({})", limit_failure.message, own.trim_end_matches(": "));
    failure.name = limit_failure.name;
    failure
}

/// The failure that reports a breach.
fn failure_for(breach: Breach, limits: &Limits) -> Failure {
    use FailureKind::{Disk, Memory, Output, Processes, Timeout};
    let over = |what: &str, limit: String| format!("the program went over its {what} of {limit}");
    let (kind, name, message) = match breach {
        Breach::Time => (
            Timeout,
            "Timeout",
            format!("the program ran past its time limit of {:?}", limits.timeout()),
        ),
        Breach::Cpu => {
            (Timeout, "CpuLimit", over("CPU time limit", format!("{:?}", limits.cpu_time())))
        }
        Breach::Memory => {
            (Memory, "MemoryLimit", over("memory limit", size_text(limits.memory_bytes)))
        }
        Breach::Processes => (
            Processes,
            "ProcessLimit",
            over("limit", format!("{} processes and threads", limits.processes)),
        ),
        Breach::Output => {
            (Output, "OutputLimit", over("output limit", size_text(limits.output_bytes)))
        }
        Breach::Disk => (Disk, "DiskLimit", over("disk limit", size_text(limits.disk_bytes))),
        Breach::Files => (Disk, "FileLimit", over("limit", format!("{} files", limits.files))),
        Breach::Calls => {
            (Output, "OutputLimit", over("limit", format!("{MAX_HOST_CALLS} calls of the host")))
        }
        Breach::Channel => (
            Output,
            "OutputLimit",
            format!(
                "the program's value is over {}, or it misused its channel to the host",
                size_text(MAX_MESSAGE_BYTES as u64)
            ),
        ),
    };
    Failure::new(kind, name, message)
}

fn crashed(status: ExitStatus) -> Failure {
    match status.code() {
        Some(code) => Failure::new(
            FailureKind::Runtime,
            "Exit",
            format!("the program exited with status {code}"),
        ),
        None => {
            Failure::new(FailureKind::Runtime, "Killed", format!("the program ended on {status}"))
        }
    }
}

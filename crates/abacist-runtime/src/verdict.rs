//! Turns what the supervisor saw into an execution's record.

use abacist_sandbox::Ending;
use abacist_types::{
    ExecRequest, Execution, Failure, FailureKind, Isolation, Limits,
    harness::{LONGEST_MESSAGE, Report},
    millis, size_text,
};
use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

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

pub(crate) fn judge(observed: Observed, request: &ExecRequest, isolation: Isolation) -> Execution {
    let Observed { report, breach, ending, stdout, stderr, wall } = observed;
    let stdout = String::from_utf8_lossy(&stdout).into_owned();
    let report = report.unwrap_or_default();
    let outcome = match (breach, report.failure()) {
        (Some(breach), _) => Err(breached(breach, &request.limits)),
        (None, Some(failure)) => Err(with_its_limit(failure, &ending, &request.limits)),
        (None, None) if !ending.status.success() => Err(crashed(ending.status)),
        (None, None) => report.value(&stdout),
    };
    let mut execution = Execution::new(request.program.language, isolation, outcome);
    execution.stdout = stdout;
    execution.stderr = String::from_utf8_lossy(&stderr).into_owned();
    execution.exit_code = ending.status.code().unwrap_or(128 + ending.status.signal().unwrap_or(0));
    execution.usage.wall_ms = millis(wall);
    execution.usage.cpu_ms = millis(Duration::from_micros(ending.used.cpu_micros));
    execution.usage.peak_memory_bytes = ending.used.peak_bytes;
    execution.warnings = report.warnings();
    execution
}

/// Where the kernel refused the program, the verdict is the limit's, at the program's own line.
fn with_its_limit(mut failure: Failure, ending: &Ending, limits: &Limits) -> Failure {
    let breach = match failure.kind {
        FailureKind::Disk if ending.used.files >= limits.files => Breach::Files,
        FailureKind::Disk => Breach::Disk,
        FailureKind::Processes => Breach::Processes,
        FailureKind::Memory => Breach::Memory,
        _ => return failure,
    };
    let verdict = breached(breach, limits);
    let own = format!("{}: {}", failure.name, failure.message);
    failure.message = format!("{} ({})", verdict.message, own.trim_end_matches(": "));
    failure.name = verdict.name;
    failure
}

fn breached(breach: Breach, limits: &Limits) -> Failure {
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
        Breach::Channel => (
            Output,
            "OutputLimit",
            format!(
                "the program's value is over {}, or it misused its channel to the host",
                size_text(LONGEST_MESSAGE as u64)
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

//! Turns what the supervisor saw into an execution's record.

use crate::{
    channel::{LONGEST_MESSAGE, Report},
    supervise::{Breach, Observed},
};
use abacist_types::{
    ExecRequest, Execution, Failure, FailureKind, Isolation, Limits, Value, ValueType,
    from_printed, millis, shorten, size_text,
};
use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

const MOST_WARNINGS: usize = 20;

pub(crate) fn judge(observed: Observed, request: &ExecRequest, isolation: Isolation) -> Execution {
    let Observed { report, breach, ending, stdout, stderr, wall } = observed;
    let stdout = String::from_utf8_lossy(&stdout).into_owned();
    let mut report = report.unwrap_or_default();
    let warnings = std::mem::take(&mut report.warnings);
    // A peak between two of the watchdog's looks counts all the same.
    let too_large = ending.peak_memory_bytes > request.limits.memory_bytes;
    let outcome = match (breach.or(too_large.then_some(Breach::Memory)), report.error.take()) {
        (Some(breach), _) => Err(breached(breach, &request.limits)),
        (None, Some(failure)) => Err(bounded(failure)),
        (None, None) if !ending.status.success() => Err(crashed(ending.status)),
        (None, None) => value(report, &stdout),
    };
    let mut execution = Execution::new(request.program.language, isolation, outcome);
    execution.stdout = stdout;
    execution.stderr = String::from_utf8_lossy(&stderr).into_owned();
    execution.exit_code = ending.status.code().unwrap_or(128 + ending.status.signal().unwrap_or(0));
    execution.usage.wall_ms = millis(wall);
    execution.usage.cpu_ms = millis(ending.cpu);
    execution.usage.peak_memory_bytes = ending.peak_memory_bytes;
    execution.warnings =
        warnings.iter().take(MOST_WARNINGS).map(|text| shorten(text, 500)).collect();
    execution
}

fn value(report: Report, stdout: &str) -> Result<Option<Value>, Failure> {
    let invalid = |why| Failure::new(FailureKind::Runtime, "InvalidValue", why);
    let value = match report.value {
        Some(datum) => Some(datum.to_value().map_err(invalid)?),
        None => from_printed(stdout),
    };
    let text = value.as_ref().filter(|value| value.value_type() == ValueType::Text);
    let is_quoted = |caught: &Failure| {
        !caught.message.is_empty() && text.is_some_and(|text| text.text().contains(&caught.message))
    };
    report.caught.into_iter().find(is_quoted).map_or(Ok(value), |caught| Err(bounded(caught)))
}

fn bounded(mut failure: Failure) -> Failure {
    failure.name = shorten(&failure.name, 100);
    failure.message = shorten(&failure.message, 1000);
    failure.trace = shorten(&failure.trace, 4000);
    failure
}

fn breached(breach: Breach, limits: &Limits) -> Failure {
    let (kind, name, message) = match breach {
        Breach::Time => (
            FailureKind::Timeout,
            "Timeout",
            format!("the program ran past its time limit of {:?}", limits.timeout()),
        ),
        Breach::Memory => (
            FailureKind::Memory,
            "MemoryLimit",
            format!("the program went over its memory limit of {}", size_text(limits.memory_bytes)),
        ),
        Breach::Output => (
            FailureKind::Output,
            "OutputLimit",
            format!(
                "the program printed more than its limit of {}",
                size_text(limits.output_bytes)
            ),
        ),
        Breach::Channel => (
            FailureKind::Output,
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

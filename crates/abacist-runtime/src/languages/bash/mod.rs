//! Bash, with the usual commands.

#[path = "harness/commands.rs"]
mod commands;

use super::{LanguageHint, LanguageProfile, LanguageRuntime};
use crate::{
    RuntimeOptions,
    harness::{guest, server},
};
use abacist_sandbox::ServerSpec;
use abacist_toolchain::{Cache, CondaEnvironment};
use abacist_types::{
    ExecRequest, Execution, Failure,
    FailureKind::{self, Disk, Memory, Processes},
    Result, shorten,
};
use async_trait::async_trait;
use regex_lite::Regex;
use std::sync::LazyLock;

const BASH: CondaEnvironment = CondaEnvironment {
    name: "bash",
    specs: &[
        "bash 5.*",
        "bc",
        "coreutils 9.*",
        "curl 8.*",
        "diffutils",
        "findutils",
        "gawk 5.*",
        "grep",
        "gzip",
        "jq 1.*",
        "sed",
        "tar",
    ],
    added: &[],
    prefix: "/opt/bash",
};

/// Matches a line in which Bash or a command says that something failed.
static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let commands = format!(
        r"\(standard_in\) \d+|Runtime error .*?|xargs|{}",
        commands::COMMANDS.replace(' ', "|")
    );
    Regex::new(&format!(r"(?m)^(?:\S*/program\.sh: (?:line (\d+): )?(.*)|((?:{commands}): .*))$"))
        .expect("the pattern is valid")
});

/// The message that `harness/checks.sh` prints at an overflow.
const OVERFLOW: &str = "an integer overflowed 64 bits: use bc";

pub(crate) struct Bash;

#[async_trait]
impl LanguageRuntime for Bash {
    fn profile(&self) -> &'static LanguageProfile {
        &LanguageProfile {
            title: "Bash",
            series: "5.0.0",
            aliases: &["sh", "shell"],
            name_pattern: "bash|(?:a )?shell (?:script|command|one-liner)",
            statement_pattern: r"#!/|\w+=\S|(?:echo|printf|seq|awk|date|find) +[^ ]*[-$'\x22\d]|for \w+ in .*; *do",
            http_client: Some("curl --fail --silent --show-error"),
            today_patterns: &[(r"\$\(date \+", "$$(date -d {{today}} +")],
            templates: &[
                include_str!("prompt.toml"),
                include_str!("upkeep.toml"),
                include_str!("folder.toml"),
                include_str!("s3.toml"),
                include_str!("web.toml"),
            ],
            installed: &[
                "coreutils",
                "find",
                "xargs",
                "grep",
                "sed",
                "awk",
                "diff",
                "bc",
                "jq",
                "gzip",
                "tar",
            ],
            suits_question: Some(LanguageHint {
                pattern: r"(?i)\b(?:files?|lines)\b.{0,60}\b(?:current|working|this) (?:directory|folder)\b|\b(?:the|all|many|which) \*?\.[a-z]{1,4} files\b|\b(?:files?|folders?|directories) (?:\w+ ){0,2}(?:in|under) (?:/|\./)\w|\btarball\b",
                reason: "the task is about files",
            }),
            overhead_bytes: 8 << 20,
            // The harness, and its thread.
            overhead_tasks: 2,
            limit_messages: &[
                ("No space left on device", Disk),
                ("File too large", Disk),
                ("cannot allocate", Memory),
                ("memory exhausted", Memory),
                ("fork: retry", Processes),
                ("fork: Resource", Processes),
            ],
            ..LanguageProfile::DEFAULTS
        }
    }

    async fn install(&self, cache: &Cache, options: &RuntimeOptions) -> Result<ServerSpec> {
        let whole = CondaEnvironment { added: &options.bash_packages, ..BASH };
        let binds = [(whole.install(cache).await?, BASH.prefix)];
        let spec = server(
            &[&whole.version_of("bash", cache)],
            // Else bc breaks a long number over several lines.
            &[("PATH", "/opt/bash/bin:/usr/bin:/bin"), ("BC_LINE_LENGTH", "0")],
            binds,
        );
        guest!("bash").wrap(spec, cache).await
    }

    /// Fails a script whose standard error shows that a command failed. A script goes on after
    /// that, and may then print a value that is wrong.
    fn review(&self, request: &ExecRequest, execution: &mut Execution) {
        let stderr = execution.stderr.clone();
        let mut error_lines =
            ERROR_LINE.captures_iter(&stderr).filter(|found| !found[0].contains("warning: "));
        let words = |found: &regex_lite::Captures| {
            shorten(found.get(2).or(found.get(3)).map_or("", |words| words.as_str()), 500)
        };
        let placed = |failure: Failure, found: &regex_lite::Captures| match found
            .get(1)
            .and_then(|line| line.as_str().parse().ok())
        {
            Some(line) if failure.line != Some(line) => {
                failure.at(&[(line, String::new())], &request.program.source)
            }
            _ => failure,
        };
        // In a subshell, or inside `(( … ))`, an overflow does not end the script.
        if let Some(found) = ERROR_LINE.captures_iter(&stderr).find(|own| own[0].contains(OVERFLOW))
        {
            let failure = Failure::new(FailureKind::Runtime, "Overflow", OVERFLOW);
            return execution.fail(placed(failure, &found));
        }
        match execution.error.take() {
            Some(mut failure) if failure.kind == FailureKind::Runtime => {
                let last =
                    error_lines.last().filter(|found| stderr.trim_end().ends_with(&found[0]));
                if let Some(said) =
                    last.as_ref().map(words).or_else(|| abacist_types::last_line(stderr.as_bytes()))
                {
                    failure.message = format!("{}: {said}", failure.message);
                }
                execution.fail(last.iter().fold(failure, placed));
            }
            Some(failure) => execution.fail(failure),
            None => {
                if request.answering
                    && let Some(first) = error_lines.next()
                {
                    execution.fail(placed(
                        Failure::new(FailureKind::Runtime, "CommandFailed", words(&first)),
                        &first,
                    ));
                }
            }
        }
    }
}

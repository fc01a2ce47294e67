//! What one sandbox is to do. A request is one job, or for a compiled language two.

use crate::{LanguageProfile, binaries::Binary, languages::runtime};
use abacist_types::{ExecRequest, Isolation, Limits};
use std::collections::BTreeMap;

/// The processes that a session's sandbox needs beyond a program's limit: its first process, the
/// one that holds the state, and one for each other branch and each sample of a vote.
const SESSION_PROCESSES: u64 = 2 + 100;

/// One stage of a request, with the limits that apply to it.
pub(crate) struct SandboxJob<'a> {
    pub request: &'a ExecRequest,
    pub profile: &'static LanguageProfile,
    pub stage: JobStage<'a>,
    /// The limits that the user is told of in a failure.
    pub stated_limits: Limits,
    /// The limits that are enforced: the stated ones, with room for the runtime itself.
    pub limits: Limits,
}

/// Which part of a request a sandbox carries out.
#[derive(Clone, Copy)]
pub(crate) enum JobStage<'a> {
    /// Run the program for up to this many milliseconds, with the runtime's JIT compiler off.
    FirstTry(u64),
    /// Run the program's source.
    Interpret,
    /// Compile the program, and run none of it.
    Compile,
    /// Run a compiled program.
    Run(&'a Binary),
    /// Become a session's sandbox, with no program yet.
    Hold,
    /// Run the program in a session's sandbox.
    Attempt(SessionAttempt<'a>),
}

/// One program in a session's sandbox.
#[derive(Clone, Copy, serde::Serialize)]
pub(crate) struct SessionAttempt<'a> {
    #[serde(rename = "attempt")]
    pub number: u32,
    /// The files to put in the program's folder: each name, with its content's name in the state
    /// folder.
    pub files: &'a [(String, String)],
    /// Those of the contents that the state folder lacks, by name, in base64.
    pub contents: &'a BTreeMap<String, String>,
    #[serde(rename = "most_file_bytes")]
    pub max_bytes: u64,
    /// The function of the harness's `state` module that the program calls, if it is not the user's.
    pub state_function: Option<&'a str>,
    /// How many other processes the sandbox has, beside this attempt's.
    #[serde(skip)]
    pub others: u64,
}

impl<'a> SandboxJob<'a> {
    pub fn new(request: &'a ExecRequest, stage: JobStage<'a>, isolation: Isolation) -> Self {
        let profile = LanguageProfile::of(request.program.language);
        let own = if matches!(stage, JobStage::Compile) { profile.compiler } else { None };
        let mut stated_limits = own.unwrap_or(request.limits);
        if let JobStage::FirstTry(timeout_ms) = stage {
            stated_limits.timeout_ms = stated_limits.timeout_ms.min(timeout_ms);
        }
        let mut limits = profile.with_overhead(&stated_limits, isolation);
        limits.processes += match stage {
            JobStage::Hold => SESSION_PROCESSES,
            JobStage::Attempt(attempt) => attempt.others,
            _ => 0,
        };
        Self { request, profile, stage, stated_limits, limits }
    }

    pub fn attempt(&self) -> Option<SessionAttempt<'a>> {
        if let JobStage::Attempt(attempt) = self.stage { Some(attempt) } else { None }
    }

    pub fn is_compiling(&self) -> bool {
        matches!(self.stage, JobStage::Compile)
    }

    pub fn binary(&self) -> Option<&'a Binary> {
        if let JobStage::Run(binary) = self.stage { Some(binary) } else { None }
    }

    pub fn preloads(&self) -> Vec<String> {
        runtime(self.request.program.language).preloads(self.request)
    }
}

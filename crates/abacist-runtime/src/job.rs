//! What one sandbox is to do. A request is one job, or for a compiled language two.

use crate::{Profile, binaries::Binary, holder::OWN_PROCESSES, languages::runtime};
use abacist_types::{ExecRequest, Isolation, Limits};

pub(crate) struct Job<'a> {
    pub request: &'a ExecRequest,
    pub profile: &'static Profile,
    pub stage: Stage<'a>,
    /// As the user is told them.
    pub stated_limits: Limits,
    /// With room for the runtime itself.
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub(crate) enum Stage<'a> {
    /// Briefly, with the runtime's compiler off.
    FirstTry(u64),
    Interpret,
    Compile,
    Run(&'a Binary),
    /// A session's sandbox, with no program yet.
    Hold,
    Attempt(Attempt<'a>),
}

/// One program in a session's sandbox.
#[derive(Clone, Copy, serde::Serialize)]
pub(crate) struct Attempt<'a> {
    #[serde(rename = "attempt")]
    pub number: u32,
    /// Each name with its content's name in the vault.
    pub files: &'a [(String, String)],
    #[serde(rename = "most_file_bytes")]
    pub most_bytes: u64,
    /// How many processes there are beside it.
    #[serde(skip)]
    pub others: u64,
}

impl<'a> Job<'a> {
    pub fn new(request: &'a ExecRequest, stage: Stage<'a>, isolation: Isolation) -> Self {
        let profile = Profile::of(request.program.language);
        let own = profile.compiler.filter(|_| matches!(stage, Stage::Compile));
        let mut stated_limits = own.unwrap_or(request.limits);
        if let Stage::FirstTry(timeout_ms) = stage {
            stated_limits.timeout_ms = stated_limits.timeout_ms.min(timeout_ms);
        }
        let mut limits = profile.with_own_needs(&stated_limits, isolation);
        limits.processes += match stage {
            Stage::Hold => OWN_PROCESSES,
            Stage::Attempt(attempt) => attempt.others,
            _ => 0,
        };
        Self { request, profile, stage, stated_limits, limits }
    }

    pub fn attempt(&self) -> Option<Attempt<'a>> {
        if let Stage::Attempt(attempt) = self.stage { Some(attempt) } else { None }
    }

    pub fn is_compiling(&self) -> bool {
        matches!(self.stage, Stage::Compile)
    }

    pub fn binary(&self) -> Option<&'a Binary> {
        if let Stage::Run(binary) = self.stage { Some(binary) } else { None }
    }

    pub fn preloads(&self) -> Vec<String> {
        runtime(self.request.program.language).preloads(self.request)
    }
}

//! What one sandbox is to do. A request is one job, or for a compiled language two.

use crate::{Profile, binaries::Binary, languages::runtime};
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
}

impl<'a> Job<'a> {
    pub fn new(request: &'a ExecRequest, stage: Stage<'a>, isolation: Isolation) -> Self {
        let profile = Profile::of(request.program.language);
        let own = profile.compiler.filter(|_| matches!(stage, Stage::Compile));
        let mut stated_limits = own.unwrap_or(request.limits);
        if let Stage::FirstTry(timeout_ms) = stage {
            stated_limits.timeout_ms = stated_limits.timeout_ms.min(timeout_ms);
        }
        Self {
            request,
            profile,
            stage,
            stated_limits,
            limits: profile.with_own_needs(&stated_limits, isolation),
        }
    }

    pub fn is_compiling(&self) -> bool {
        matches!(self.stage, Stage::Compile)
    }

    pub fn binary(&self) -> Option<&'a Binary> {
        match self.stage {
            Stage::Run(binary) => Some(binary),
            Stage::FirstTry(_) | Stage::Interpret | Stage::Compile => None,
        }
    }

    pub fn preloads(&self) -> Vec<String> {
        runtime(self.request.program.language).preloads(self.request)
    }
}

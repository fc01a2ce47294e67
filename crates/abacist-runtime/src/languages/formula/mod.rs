//! Excel formulas, by IronCalc. It is part of the harness, so there is nothing to download.

use super::{Cue, Profile, Runtime};
use crate::{
    RuntimeOptions,
    harness::{guest, server},
};
use abacist_sandbox::ServerSpec;
use abacist_toolchain::Cache;
use abacist_types::{FailureKind::Memory, Result};
use async_trait::async_trait;

pub(crate) struct Formula;

#[async_trait]
impl Runtime for Formula {
    fn profile(&self) -> &'static Profile {
        &Profile {
            title: "Excel formula",
            aliases: &["excel", "spreadsheet"],
            spoken: "(?:an? )?(?:excel|google sheets|spreadsheet formula)",
            statement: r"=[A-Z][A-Z.\d]*\(|=[-(\d$A-Z].*[-+*/^]|[A-Z]\d+ ?[:=] ?\S",
            without_value: "has no formula, or one whose value is an empty cell",
            templates: &[include_str!("prompt.toml")],
            suits_question: Some(Cue {
                pattern: r"(?i:\b(?:excel|spreadsheet|sheets) formula\b)|\b[A-Z]\d{1,4}:[A-Z]\d{1,4}\b",
                reason: "the task is about a spreadsheet",
            }),
            limit_signs: &[("memory allocation of", Memory), ("capacity overflow", Memory)],
            ..Profile::PLAIN
        }
    }

    async fn install(&self, cache: &Cache, _: &RuntimeOptions) -> Result<ServerSpec> {
        guest!("formula").before(server(&[], &[], []), cache).await
    }
}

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
            series: "1.0.0",
            aliases: &["excel", "spreadsheet"],
            spoken: "(?:an? )?(?:excel|google sheets|spreadsheet formula)",
            statement: r"=[A-Z][A-Z.\d]*\(|=[-(\d$A-Z].*[-+*/^]|[A-Z]\d+ ?[:=] ?\S",
            without_value: "has no formula, or one whose value is an empty cell",
            tables_are: "The first table is on the sheet from A1, with its header in row 1 and its columns in the order listed. Each table is also a sheet of its own name.",
            todays: &[(r"(?i)\bTODAY\(\)", r#"DATEVALUE("{{today}}")"#)],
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

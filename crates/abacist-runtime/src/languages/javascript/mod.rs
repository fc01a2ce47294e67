//! JavaScript, in Node. Each sandbox starts from a snapshot that has the harness loaded.

mod browser;
mod packages;

use super::{LanguageProfile, LanguageRuntime};
use crate::{
    RuntimeOptions,
    harness::{Harness, HarnessFiles, START, files, run_step, server},
};
use abacist_sandbox::ServerSpec;
use abacist_toolchain::{Cache, CondaEnvironment, ResolvedPackage};
use abacist_types::{
    FailureKind::{Disk, Memory, Processes},
    Result,
};
use async_trait::async_trait;
use std::path::{Path, PathBuf};
use tokio::process::Command;

const NODE: CondaEnvironment = CondaEnvironment {
    name: "javascript",
    specs: &["nodejs 24.*"],
    added: &[],
    prefix: "/opt/node",
};
const HARNESS: HarnessFiles = files!("harness": "browser.js", "channel.js", "check.js", "encode.js", "integers.js", "main.js", "program.js", "queries.js", "rehearsal.js", "tables.js", "tagged.js", "tree.js");
/// Node's flags. A snapshot is valid only under the flags that made it.
const FLAGS: [&str; 2] = ["--no-warnings", "--snapshot-blob"];
/// V8 maps this much for the code that it will compile.
const CODE_RANGE_BYTES: u64 = 512 << 20;
const PACKAGES_INSIDE: &str = "/opt/packages/node_modules";

/// A program that takes a URL, and whether to show its text. Its value is the page's outline.
pub const PAGE_OUTLINE: &str = include_str!("outline.js");

pub(crate) struct JavaScript;

#[async_trait]
impl LanguageRuntime for JavaScript {
    fn profile(&self) -> &'static LanguageProfile {
        &LanguageProfile {
            title: "JavaScript",
            series: "24.0.0",
            aliases: &["js", "mjs", "cjs", "node", "nodejs"],
            name_pattern: r"javascript|js|node(?:\.?js)",
            comment: "//",
            statement_pattern: r#"(?:const|let|var) [\w$\[{].*=|(?:async )?function[ *]+[\w$]+\(|console\.\w+\(|answer *=[^=]|import .*from ["']|(?:for|while|if) ?\("#,
            declaration: Some(r"(?m)^(?:const|let|class) [\w$]+"),
            tables_prompt: "Each table is already loaded, as an array of objects in the variable of its name. Dates are ISO strings, and durations are seconds.",
            database_prompt: Some(
                "query(sql) runs one SQL statement on it, and returns an array of objects.",
            ),
            http_client: Some("fetch"),
            today_patterns: &[(r"\bnew Date\(\)", r#"new Date("{{today}}T12:00")"#)],
            reflection: &["globalThis", "global", "eval", "Function"],
            templates: &[include_str!("prompt.toml"), include_str!("data/page.toml")],
            overhead_bytes: 48 << 20,
            overhead_tasks: 12,
            limit_messages: &[
                ("ENOSPC: ", Disk),
                ("EFBIG: ", Disk),
                ("heap out of memory", Memory),
                ("process out of memory", Memory),
                ("Array buffer allocation failed", Memory),
                ("Failed to allocate memory", Memory),
                ("EAGAIN", Processes),
            ],
            ..LanguageProfile::DEFAULTS
        }
    }

    async fn install(&self, cache: &Cache, options: &RuntimeOptions) -> Result<ServerSpec> {
        let node = NODE.install(cache).await?;
        let snapshot = async |folder: PathBuf| {
            let mut build = Command::new(node.join("bin/node"));
            build.env_clear().current_dir(folder).args(FLAGS).args([
                "snapshot",
                "--build-snapshot",
                "main.js",
            ]);
            run_step(&mut build, "cannot make Node's snapshot").await
        };
        let identity = &NODE.version_of("nodejs", cache);
        let harness = Harness { language: NODE.name, folders: &[("", HARNESS)], identity };
        let harness = harness.install(cache, snapshot).await?;
        let packages = packages::install(&options.node_packages, &node, cache).await?;
        let mut spec = server(
            &[&["/opt/node/bin/node"], &FLAGS[..], &["/opt/abacist/javascript/snapshot"]].concat(),
            &[("PATH", "/opt/node/bin:/usr/bin:/bin")],
            [(node, NODE.prefix), (harness, "/opt/abacist/javascript")],
        );
        spec.reserved_bytes = CODE_RANGE_BYTES;
        if let Some(packages) = packages {
            spec.command.push(PACKAGES_INSIDE.into());
            spec.binds.push((packages, PACKAGES_INSIDE.into()));
        }
        START.wrap(spec, cache).await
    }

    async fn resolve_packages(
        &self,
        cache: &Cache,
        options: &RuntimeOptions,
        scratch: &Path,
    ) -> Result<Vec<ResolvedPackage>> {
        packages::resolve(&options.node_packages, &NODE.install(cache).await?, scratch).await
    }

    async fn add_browser(
        &self,
        spec: &mut ServerSpec,
        cache: &Cache,
        options: &RuntimeOptions,
    ) -> Result<()> {
        browser::add_to_spec(spec, options.chromium.as_deref())?;
        // A version of playwright-core that the user has pinned comes first, and so wins.
        let pins: Vec<_> =
            options.node_packages.iter().cloned().chain(browser::PLAYWRIGHT.parse()).collect();
        let packages = packages::install(&pins, &NODE.install(cache).await?, cache).await?;
        spec.binds.retain(|(_, target)| target != PACKAGES_INSIDE);
        spec.command.retain(|argument| argument != PACKAGES_INSIDE);
        spec.command.push(PACKAGES_INSIDE.into());
        spec.binds.extend(packages.map(|packages| (packages, PACKAGES_INSIDE.into())));
        Ok(())
    }
}

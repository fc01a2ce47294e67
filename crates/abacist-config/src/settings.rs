//! The top-level settings. `max_tokens` here is also `ABACIST_MAX_TOKENS`, and `--max-tokens` on the
//! commands that list it.

use crate::{AddedPackage, Fallback, Variant, table::settings};
use abacist_redact::Pattern;
use abacist_runtime::{Capacity, CgroupChoice, RuntimeOptions};
use abacist_toolchain::{CondaPin, NpmPin};
use abacist_types::{Isolation, Language, Limits, Policy};
use std::{path::PathBuf, time::Duration};
use url::Url;

/// Under the default time limit, a program is not charged for up to this much waiting on a busy machine.
const EXCUSED_WAIT_MS: u64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum PlotFormat {
    Png,
    Svg,
}

settings! {
    /// The top level of `config.toml`.
    pub struct Settings {
        // The model and its budget

        /// `local`, `ollama/NAME`, `openai/NAME` or `anthropic/NAME`
        model: String = "local" => text(),
        /// The most model calls at once [default: by the provider]
        parallel: usize => integer(1, 64),
        /// A budget of tokens for the whole command
        max_tokens: u64 => integer(1, 1 << 53),
        /// A budget of US dollars for the whole command; prices come from the config
        max_cost: f64 => dollars(),
        /// The time limit for one model call, with its retries [default: 10m without progress]
        model_timeout: Duration => duration(1),
        /// Your own weights for the local model
        model_dir: PathBuf => path(),
        /// How long the local model stays loaded when unused
        idle_timeout: Duration = "10m" => duration(0),

        // The prompt

        /// `auto`, `python`, `javascript`, `sql`, `bash`, `powershell`, `julia`, `cpp` or `formula`
        language: Option<Language> = "auto" => language(),
        /// Standing instructions for the model
        system: String => text(),
        /// A prompt template, in place of the built-in one
        template: String => template(),
        /// The templates of an A/B test, each with its weight
        variants: Vec<Variant> = "" => variants(),
        /// Who is asking, which keeps them on one variant of an A/B test
        user: String => text(),
        /// The most worked examples from the library, where data is attached three unless this is given
        examples: usize = "1" => integer(0, 20),
        /// The most tokens that those examples may take
        example_tokens: u64 = "300" => integer(0, 100_000),
        /// Send the model names and types alone, and no value of the data
        private: bool = "false" => boolean(),

        // Repair, votes and fallbacks

        /// The most tries for one sample, the first included
        attempts: u32 = "3" => integer(1, 100),
        /// How often the model may look at the data before it answers [default: 2, or 0 for a small model]
        max_looks: u32 => integer(0, 20),
        /// The most actions of an agent
        max_steps: u32 = "10" => integer(1, 1000),
        /// The most programs that vote
        samples: u32 = "1" => integer(1, 100),
        /// Unless `samples` is given, confirm a value with a second program [default: if the model costs nothing]
        confirm: bool => boolean(),
        /// How the samples are made, in turn
        approaches: Vec<String> = "usual,working,library,sql,plain-pal,working" => approaches(),
        /// Stop a vote once its lead is safe
        stop_early: bool = "true" => boolean(),
        /// Withhold an answer that is not confident
        require_confidence: bool = "false" => boolean(),
        /// A file of weights for the checks, in place of the built-in ones
        scorer: PathBuf => path(),
        /// A model that judges each program
        reviewer: String => text(),
        /// What to try while there is no answer, such as `repair,restate,model:NAME,person`
        fallbacks: Vec<Fallback> = "repair" => fallbacks(),
        /// A URL that is told of each question that waits for a person
        review_webhook: Url => url(&["https", "http"]),

        // One program

        /// The time limit for one program
        timeout: Duration = "5s" => duration(1),
        /// The limit on CPU time, for all its processes [default: twice the timeout]
        cpu_time: Duration => duration(1),
        /// The memory limit
        memory: u64 = "1G" => size(32 << 20),
        /// The size of the scratch folder
        disk: u64 = "256M" => size(4 << 10),
        /// The most that a program may print
        max_output: u64 = "1M" => size(1),
        /// The most processes and threads
        max_processes: u64 = "64" => integer(1, 4096),
        /// The most files in the scratch folder
        max_files: u64 = "10000" => integer(16, 1_000_000),
        /// The most rows that one query of a database may give
        max_rows: u64 = "100000" => integer(1, 1_000_000),
        /// The most that a program may send to hosts and receive from them
        max_transfer: u64 = "256M" => size(1),
        /// The time limit for one call of a tool
        tool_timeout: Duration = "60s" => duration(1),
        /// `png` or `svg`, for a plot that the program only shows
        plot_format: PlotFormat = "png" => choice(),
        /// `strict` or `open` [default: strict for a model's programs, open for exec]
        policy: Policy => choice(),
        /// More modules that the strict policy lets through
        allow_imports: Vec<String> = "" => names("module"),
        /// More commands that the strict policy lets through
        allow_commands: Vec<String> = "" => names("command"),
        /// Make random numbers repeatable
        seed: u64 => integer(0, u64::MAX),
        /// More certificate authorities for the proxy to trust, as PEM
        ca_file: PathBuf => path(),

        // The sandbox and its toolchains

        /// Require this tier: `namespaces`, `gvisor` or `landlock`
        isolation: Isolation => choice(),
        /// `auto`, `off`, or the path of a cgroup to use
        cgroup: CgroupChoice = "auto" => cgroup(),
        /// The most programs at once [default: twice the cores]
        concurrency: usize => integer(1, 4096),
        /// The most programs that wait for a sandbox
        max_queue: usize => integer(0, 1_000_000),
        /// The memory that all running programs may take together
        memory_budget: u64 => size(64 << 20),
        /// gVisor's command [default: on PATH]
        runsc: PathBuf => command(),
        /// The browser's command [default: on PATH]
        chromium: PathBuf => command(),
        /// Your own CPython, in place of the one that abacist installs
        python: PathBuf => command(),
        /// More packages for Python, each pinned by its hash
        python_packages: Vec<CondaPin> = "" => packages("sha256:"),
        /// More packages for JavaScript, each pinned by its hash
        node_packages: Vec<NpmPin> = "" => packages("sha512-"),
        /// More packages for Bash, each pinned by its hash
        bash_packages: Vec<CondaPin> = "" => packages("sha256:"),
        /// The URL of a copy of conda-forge
        conda_mirror: Url => url(&["https", "http", "file"]),

        // The record, and a cluster

        /// Variables whose values are masked
        redact_variables: Vec<String> = "" => variables(),
        /// Regular expressions whose matches are masked
        redact_patterns: Vec<Pattern> = "" => patterns(),
        /// Mask text that looks like an API key
        redact_key_shapes: bool = "true" => boolean(),
        /// Keep the record in this PostgreSQL database, in place of the home folder's file
        store: Url => url(&["postgres", "postgresql"]),
        /// Run programs on the workers of this NATS server, and not here
        queue: Url => url(&["nats", "tls"]),
    }
    and {
        /// What `abacist packages` has added. Their pins are among the settings above.
        added_packages: Vec<AddedPackage>,
    }
}

impl Settings {
    /// The limits for one program. Those that were not given grow later, with its data and grants.
    pub fn limits(&self) -> Limits {
        Limits {
            timeout_ms: self.timeout.as_millis() as u64,
            // A limit that the user has chosen is one of wall time, however busy the machine is.
            max_wait_ms: if self.is_given("timeout") { 0 } else { EXCUSED_WAIT_MS },
            cpu_ms: self.cpu_time.map(|limit| limit.as_millis() as u64),
            memory_bytes: self.memory,
            disk_bytes: self.disk,
            output_bytes: self.max_output,
            processes: self.max_processes,
            files: self.max_files,
        }
    }

    /// The tier that is required, or else the usual one.
    pub fn tier(&self) -> Isolation {
        self.isolation.unwrap_or(Isolation::Namespaces)
    }

    /// The options of an executor that keeps no sandbox warm, and does not step down to a weaker tier.
    pub fn runtime_options(&self) -> RuntimeOptions {
        RuntimeOptions {
            python: self.python.clone(),
            python_packages: self.python_packages.clone(),
            node_packages: self.node_packages.clone(),
            bash_packages: self.bash_packages.clone(),
            chromium: self.chromium.clone(),
            isolation: self.isolation,
            may_fall_back: false,
            cgroup: self.cgroup.clone(),
            runsc: self.runsc.clone(),
            capacity: Capacity {
                concurrency: self.concurrency,
                queue: self.max_queue,
                memory_bytes: self.memory_budget,
            },
            spares: 0,
        }
    }

    /// The models that a question may call beside `model`: those of the fallbacks, and the reviewer.
    pub fn other_models(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for fallback in &self.fallbacks {
            if let Fallback::Model(name) = fallback {
                names.push(name.as_str());
            }
        }
        names.extend(self.reviewer.as_deref());
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ModelSettings, ServerSettings, SettingsTable};

    #[test]
    fn the_default_limits_are_those_of_a_bare_request() {
        let expected = Limits { max_wait_ms: EXCUSED_WAIT_MS, ..Limits::default() };
        assert_eq!(Settings::default().limits(), expected);
    }

    #[test]
    fn a_file_and_a_flag_go_through_the_same_parser() {
        let mut settings: Settings = toml::from_str("memory = '64M'\nsamples = 3").unwrap();
        settings.set("samples", "5", "--samples").unwrap();
        assert_eq!((settings.memory, settings.samples), (64 << 20, 5));
        assert!(settings.is_given("memory") && !settings.is_given("disk"));
        let from_file = toml::from_str::<Settings>("samples = 0").unwrap_err();
        let from_flag = settings.set("samples", "0", "--samples").unwrap_err();
        for message in [from_file.message(), &from_flag.message] {
            assert!(message.contains("samples must be a whole number, 1 to 100"), "{message}");
        }
    }

    #[test]
    fn the_manual_has_every_key() {
        fn undocumented<T: SettingsTable + Default>(page: &str) -> Vec<&'static str> {
            // This parses each default too.
            let _ = T::default();
            let keys = T::SETTINGS.iter().map(|setting| setting.key);
            keys.filter(|key| !page.contains(&format!("`{key}`"))).collect()
        }
        let configuration = include_str!("../../../docs/configuration.md");
        let missing = [
            undocumented::<Settings>(configuration),
            undocumented::<ModelSettings>(configuration),
            undocumented::<ServerSettings>(include_str!("../../../docs/server.md")),
        ];
        assert_eq!(missing.concat(), [""; 0]);
    }
}

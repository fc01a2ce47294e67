//! Lets a server's request lower the operator's limits, and never raise them.

use crate::{Settings, SettingsTable};
use abacist_types::{ErrorKind::Usage, ExecRequest, Grants, Policy, Result};
use std::time::Duration;

impl Settings {
    /// Raises the time limit, unless the user has set it.
    pub fn raise_default_timeout(&mut self, timeout: Duration) {
        if !self.is_given("timeout") {
            self.timeout = timeout;
        }
    }

    /// Lowers the limit `key` to the value that a request's `field` asks for. If that is higher,
    /// the limit stays, and this returns a warning.
    pub fn narrow(&mut self, key: &str, asked: f64, field: &str) -> Result<Option<String>> {
        let limits = self.limits();
        let most = match key {
            "timeout" => limits.timeout_ms as f64,
            "cpu_time" => limits.cpu_time().as_millis() as f64,
            "memory" => limits.memory_bytes as f64,
            "disk" => limits.disk_bytes as f64,
            "max_output" => limits.output_bytes as f64,
            "max_processes" => limits.processes as f64,
            "max_files" => limits.files as f64,
            "max_rows" => self.max_rows as f64,
            "max_transfer" => self.max_transfer as f64,
            "max_steps" => self.max_steps.into(),
            "max_tokens" => self.max_tokens.map_or(f64::MAX, |most| most as f64),
            "max_cost" => self.max_cost.unwrap_or(f64::MAX),
            _ => return Err(Usage.error(format!("{key} is no limit"))),
        };
        if asked > most {
            return Ok(Some(format!(
                "{field} is {asked}, and this server's limit of {most} holds"
            )));
        }
        let unit = if ["timeout", "cpu_time"].contains(&key) { "ms" } else { "" };
        self.set(key, &format!("{asked}{unit}"), field).map(|()| None)
    }

    /// Holds a recorded request to the current limits and policy. A request with data or grants may
    /// have had its limits raised for them, and keeps each one that the user has not set.
    pub fn confine(&self, request: &mut ExecRequest) {
        let has_grown = !request.inputs.is_empty() || request.grants != Grants::default();
        let own = &mut request.limits;
        let most = self.limits();
        for (key, limit, most) in [
            ("timeout", &mut own.timeout_ms, most.timeout_ms),
            ("memory", &mut own.memory_bytes, most.memory_bytes),
            ("disk", &mut own.disk_bytes, most.disk_bytes),
            ("max_processes", &mut own.processes, most.processes),
            ("max_files", &mut own.files, most.files),
        ] {
            if !has_grown || self.is_given(key) {
                *limit = most.min(*limit);
            }
        }
        own.max_wait_ms = own.max_wait_ms.min(most.max_wait_ms);
        own.output_bytes = own.output_bytes.min(most.output_bytes);
        let cpu_time = abacist_types::Limits { cpu_ms: most.cpu_ms, ..*own }.cpu_time();
        if own.cpu_time() > cpu_time {
            own.cpu_ms = Some(cpu_time.as_millis() as u64);
        }
        if self.policy == Some(Policy::Strict) {
            request.policy = Policy::Strict;
        }
        request.allow_imports.retain(|name| has_grown || self.allowed_imports().contains(name));
        request.allow_commands.retain(|name| self.allowed_commands().contains(name));
    }

    /// What the strict policy lets through beside its own list. That includes the packages which the
    /// user has added, since a model is told of them.
    pub fn allowed_imports(&self) -> Vec<String> {
        let added = self.node_packages.iter().map(|pin| pin.name.clone());
        let modules = self.added_packages.iter().flat_map(|package| package.modules.clone());
        self.allow_imports.iter().cloned().chain(added).chain(modules).collect()
    }

    /// The same for commands. Most packages are named after theirs.
    pub fn allowed_commands(&self) -> Vec<String> {
        let added = self.bash_packages.iter().map(|pin| pin.name.clone());
        self.allow_commands.iter().cloned().chain(added).collect()
    }

    /// Takes the policy that a request asks for. Fails if it asks for `open`, and the operator has
    /// set `strict`.
    pub fn narrow_policy(&mut self, asked: Policy) -> Result<()> {
        if (self.policy, asked) == (Some(Policy::Strict), Policy::Open) {
            return Err(Usage.error("this server keeps to the strict policy"));
        }
        self.policy = Some(asked);
        Ok(())
    }
}

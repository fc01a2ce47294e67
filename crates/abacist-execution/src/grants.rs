//! Checks what a user has granted, and gathers all that a program needs to use it.

use crate::{
    access::{Access, SendPolicy},
    context::{RunContext, blocking},
    tools::tools_named,
};
use abacist_config::Settings;
use abacist_egress::{CertificateAuthority, HostRule, NetworkPolicy, Secret};
use abacist_runtime::{LanguageProfile, OWN_FILES};
use abacist_staging::MountScan;
use abacist_tools::Tool;
use abacist_types::{
    Context, ErrorKind::Usage, ExecRequest, Grants, Language, Mount, Result, shorten,
};
use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

const MAX_MOUNTS: usize = 16;
/// Names that the scratch folder already uses, so that no mount can appear under them.
const RESERVED_NAMES: &[&str] = &["given", "node_modules", OWN_FILES, "shm", "tmp", "work"];
/// Environment variables that the sandbox sets itself. The host's values would not work there.
const SANDBOX_VARIABLES: &[&str] = &["HOME", "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "TMPDIR"];

/// Grants that have been checked, with the tools, secrets and proxy settings that they need.
#[derive(Clone, Default)]
pub struct ResolvedGrants {
    /// The grants as they are recorded, with no secret's value.
    pub grants: Grants,
    /// What the proxy needs, if a program may use the network.
    pub proxy: Option<(NetworkPolicy, Arc<CertificateAuthority>)>,
    pub tools: Vec<Tool>,
    /// The scan of each mount, in the order of the mounts.
    pub mount_scans: Vec<MountScan>,
    /// What a model is told that each mount is called.
    mount_names: Vec<String>,
    pub send_policy: SendPolicy,
    /// Whether changes to mounted folders are applied at once, and not staged.
    pub applies_files: bool,
    /// Writes that an agent's earlier actions have made, and that must not be made again.
    pub earlier_writes: Vec<String>,
    environment: Vec<(String, String)>,
}

/// Checks `access`, starts its tools, reads its secrets, and scans its mounts.
pub async fn open_grants(cx: &RunContext, access: &Access) -> Result<ResolvedGrants> {
    let Access { hosts, secrets, variables, browser, .. } = access.clone();
    let mounts = parse_mounts(&access.mounts)?;
    let mut granted = ResolvedGrants {
        tools: tools_named(cx, &access.tools).await?,
        send_policy: if access.applies { SendPolicy::Send } else { SendPolicy::Hold },
        applies_files: access.applies,
        mount_names: mounts.iter().map(|mount| mount_name(cx, mount)).collect(),
        grants: Grants { hosts, secrets, variables, browser, mounts, ..Grants::default() },
        ..ResolvedGrants::default()
    };
    granted.grants.functions = granted.tools.iter().map(|tool| tool.name.clone()).collect();
    for name in &access.variables {
        if cx.config.key_variables().contains(&name.as_str()) {
            let hint = format!("--secret {name}@HOST lets a program use it, and not see it");
            return Err(Usage
                .error(format!("--pass-env {name}: no sandbox holds a provider's key"))
                .or_hint(hint));
        }
        granted.environment.push((name.clone(), read_secret_variable(cx, "--pass-env", name)?));
    }
    if granted.grants.has_network() {
        let policy = network_policy(cx, access)?;
        granted.environment.extend(
            policy.secrets.iter().map(|secret| (secret.name.clone(), secret.placeholder())),
        );
        granted.proxy = Some((
            policy,
            cx.shared
                .authority
                .get_or_try_init(async || CertificateAuthority::new().map(Arc::new))
                .await?
                .clone(),
        ));
    }
    for mount in granted.grants.mounts.clone() {
        granted.mount_scans.push(blocking(move || MountScan::of(&mount)).await?);
    }
    Ok(granted)
}

/// The name of a mount in prompts. A token can read its prompts, so it gets the name under which
/// the server offers the folder, and not the folder's own.
fn mount_name(cx: &RunContext, mount: &Mount) -> String {
    let is_it = |path: &str| Path::new(path).canonicalize().is_ok_and(|path| path == mount.path);
    match cx.config.server.mounts.iter().find(|(_, path)| is_it(path)) {
        Some((name, _)) if !cx.owner.is_empty() => name.clone(),
        _ => mount.name(),
    }
}

fn network_policy(cx: &RunContext, access: &Access) -> Result<NetworkPolicy> {
    let rule = |flag: &str, text: &str| {
        text.parse::<HostRule>()
            .map_err(|why| Usage.error(format!("{flag} {}: {why}", shorten(text, 100))))
    };
    let secret = |text: &String| {
        let (name, host) = text
            .split_once('@')
            .ok_or_else(|| Usage.error("--secret takes NAME@HOST, where NAME is a variable"))?;
        if access.variables.iter().any(|passed| passed == name) {
            return Err(Usage.error(format!("{name} is given to both --secret and --pass-env")));
        }
        Ok(Secret {
            value: read_secret_variable(cx, "--secret", name)?.trim().into(),
            name: name.into(),
            rule: rule("--secret", host)?,
        })
    };
    let secrets = access.secrets.iter().map(secret).collect::<Result<Vec<_>>>()?;
    let named = access.hosts.iter().map(|text| rule("--allow-host", text));
    let read = |path: &PathBuf| {
        fs::read(path).context(Usage, format_args!("cannot read the ca_file {}", path.display()))
    };
    Ok(NetworkPolicy {
        rules: named
            .chain(secrets.iter().map(|secret| Ok(secret.rule.clone())))
            .collect::<Result<_>>()?,
        secrets,
        max_bytes: cx.config.settings.max_transfer,
        more_roots: cx.config.settings.ca_file.as_ref().map(read).transpose()?.unwrap_or_default(),
    })
}

/// Reads the environment variable `name`, whose value is masked from now on. An error quotes `name`
/// only if it looks like a name, since the user may have passed the secret itself.
fn read_secret_variable(cx: &RunContext, flag: &str, name: &str) -> Result<String> {
    let value = if abacist_tools::is_a_name(name) { env::var(name).ok() } else { None };
    match value.filter(|value| !value.trim().is_empty()) {
        _ if SANDBOX_VARIABLES.contains(&name) => {
            Err(Usage.error(format!("{flag} {name}: the sandbox has its own")))
        }
        Some(value) => {
            cx.redactor.learn(value.trim());
            Ok(value)
        }
        None if name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_') => {
            Err(Usage.error(format!("{flag}: the variable {name} is not set")))
        }
        None => Err(Usage
            .error(format!("{flag} takes the name of a variable that is set, and not its value"))),
    }
}

/// Parses and checks the values of `--mount`.
fn parse_mounts(given: &[PathBuf]) -> Result<Vec<Mount>> {
    let mut mounts = Vec::<Mount>::new();
    for flag in given {
        let text = flag.to_str().ok_or_else(|| {
            Usage.error(format!("--mount {}: the name is not UTF-8", flag.display()))
        })?;
        let (folder, is_writable) = text
            .strip_suffix(":rw")
            .map_or((text.strip_suffix(":ro").unwrap_or(text), false), |folder| (folder, true));
        let refusal = |why: &str| Usage.error(format!("--mount {folder}: {why}"));
        let path =
            Path::new(folder).canonicalize().context(Usage, format_args!("--mount {folder}"))?;
        let mount = Mount { path, is_writable };
        let overlaps = |other: &Mount| {
            other.path.starts_with(&mount.path) || mount.path.starts_with(&other.path)
        };
        let name = mount.name();
        if !mount.path.is_dir() {
            return Err(refusal("it is no folder").or_hint("give a file with -f"));
        } else if mount.path.to_str().is_none() {
            return Err(refusal("its path is not UTF-8"));
        } else if mounts.iter().any(overlaps) {
            return Err(refusal("it lies in another mount, or holds one"));
        } else if !mounts.is_empty()
            && (RESERVED_NAMES.contains(&&*name)
                || mounts[1..].iter().any(|other| other.name() == name))
        {
            return Err(refusal(&format!("a program would find it at ../{name}, which is taken"))
                .or_hint("give it first, or mount the folder above it"));
        } else if mounts.len() == MAX_MOUNTS {
            return Err(refusal(&format!("the limit is {MAX_MOUNTS} mounts")));
        }
        mounts.push(mount);
    }
    Ok(mounts)
}

impl ResolvedGrants {
    pub fn is_empty(&self) -> bool {
        self.grants == Grants::default()
    }

    pub fn has_writable_mounts(&self) -> bool {
        self.grants.mounts.iter().any(|mount| mount.is_writable)
    }

    /// Whether a write could leave while a program runs.
    pub fn may_send(&self) -> bool {
        self.send_policy == SendPolicy::Send
            && (self.proxy.is_some() || self.tools.iter().any(|tool| tool.writes))
    }

    /// Why `language` cannot use these grants, if it cannot.
    pub fn unsupported_reason(&self, language: Language) -> Option<&'static str> {
        if self.grants.browser && language != Language::JavaScript {
            return Some("only javascript has the browser");
        }
        if !self.tools.is_empty() && !calls_tools(language) {
            return Some("only python and javascript can call tools");
        }
        None
    }

    /// Drops the grants that `language` cannot use, for one step of a flow or an agent.
    pub fn for_language(mut self, language: Language) -> Self {
        self.grants.browser &= language == Language::JavaScript;
        if !calls_tools(language) {
            (self.tools, self.grants.functions) = Default::default();
        }
        if LanguageProfile::of(language).http_client.is_none() {
            (self.proxy, self.grants.hosts, self.grants.secrets) = Default::default();
        }
        self
    }

    /// Only the browser and the hosts, with all writes refused: enough to read a page.
    pub fn for_browsing(&self) -> Self {
        let grants = Grants {
            mounts: Vec::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            ..self.grants.clone()
        };
        Self {
            grants,
            proxy: self.proxy.clone(),
            send_policy: SendPolicy::Refuse,
            ..Self::default()
        }
    }

    /// Adds the environment variables and the proxy's certificate to `request`. They are never
    /// recorded, so a replay needs them again.
    pub fn provide(&self, request: &mut ExecRequest) {
        request.provisions.environment.clone_from(&self.environment);
        request.provisions.authority = self.proxy.as_ref().map(|(_, authority)| authority.pem());
    }

    /// Adds these grants to a new request, and raises its limits to suit them. A limit that the
    /// user has set in `settings` stays as it is.
    pub fn apply_grants(&self, request: &mut ExecRequest, settings: &Settings) {
        if self.is_empty() {
            return;
        }
        let functions = [&request.grants.functions[..], &self.grants.functions].concat();
        request.grants = Grants { functions, ..self.grants.clone() };
        self.provide(request);
        if !self.environment.is_empty() || !self.grants.mounts.is_empty() {
            let tools = LanguageProfile::of(request.program.language)
                .file_tools
                .iter()
                .map(|&name| name.to_owned());
            request.allow_imports.extend(tools);
        }
        if self.grants.browser {
            request.allow_imports.push("playwright-core".into());
        }
        // Each of these is 1 if it is granted and 0 if not, to scale the increases below.
        let browser = u64::from(self.grants.browser);
        let network = u64::from(self.proxy.is_some());
        let writable = u64::from(self.has_writable_mounts());
        let (bytes, entries) = self
            .mount_scans
            .iter()
            .fold((0, 0), |(bytes, entries), own| (bytes + own.bytes, entries + own.entries));
        let limits = &mut request.limits;
        for (key, limit, more) in [
            (
                "timeout",
                &mut limits.timeout_ms,
                1000 * (25 * network + 30 * browser + bytes / (4 << 20) + entries / 1000),
            ),
            ("memory", &mut limits.memory_bytes, browser << 30),
            ("max_processes", &mut limits.processes, browser * 448),
            ("disk", &mut limits.disk_bytes, writable * (bytes >> 20 << 20)),
            ("max_files", &mut limits.files, writable * entries),
        ] {
            if !settings.is_given(key) {
                *limit += more;
            }
        }
    }

    /// Tells a model how a program in `language` uses these grants.
    pub fn directions(&self, language: Language) -> Vec<String> {
        let Grants { hosts, secrets, variables, mounts, browser, .. } = &self.grants;
        let mut parts = Vec::new();
        if self.proxy.is_some()
            && let Some(client) = LanguageProfile::of(language).http_client
        {
            let mut all: Vec<_> = hosts
                .iter()
                .map(String::as_str)
                .chain(secrets.iter().filter_map(|secret| Some(secret.split_once('@')?.1)))
                .collect();
            all.sort();
            all.dedup();
            parts.push(format!(
                "It can reach {}, and no other host, with {client}.",
                all.join(", ")
            ));
        }
        if *browser {
            parts.push(
                "await browse(url) opens a page in a browser, and returns Playwright's Page."
                    .into(),
            );
        }
        if !variables.is_empty() {
            parts.push(format!("These environment variables are set: {}.", variables.join(", ")));
        }
        for (index, (mount, name)) in mounts.iter().zip(&self.mount_names).enumerate() {
            let access =
                if mount.is_writable { "which it may change" } else { "which is read-only" };
            let place = if index == 0 {
                "The working directory".into()
            } else {
                format!("../{}", mount.name())
            };
            parts.push(format!(
                "{place} is the user's folder {name}, {access}. Use relative paths."
            ));
        }
        if !mounts.is_empty() {
            parts.push(format!(
                "Files that are attached, or are to be given back, are in ../{OWN_FILES}."
            ));
        }
        if !self.tools.is_empty() {
            let line = |tool: &Tool| {
                format!(
                    "\n- {}: {}",
                    tool.signature(),
                    shorten(tool.description.lines().next().unwrap_or_default(), 300)
                )
            };
            parts.push(format!(
                "These functions are defined:{}",
                self.tools.iter().map(line).collect::<String>()
            ));
        }
        parts
    }

    /// One line of a prompt for each secret. It goes beside the question, where a small model takes the
    /// name from it, and not from an example.
    pub fn secret_lines(&self) -> Vec<String> {
        let line =
            |(name, host)| format!("The environment variable {name} holds the secret for {host}.");
        self.grants.secrets.iter().filter_map(|secret| secret.split_once('@')).map(line).collect()
    }
}

fn calls_tools(language: Language) -> bool {
    matches!(language, Language::Python | Language::JavaScript)
}

//! The `[server]` table of the config. `docs/server.md` lists its keys.

use crate::{
    given::{Given, Parsed},
    settings::{Key, apply},
};
use abacist_types::Result;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::SocketAddr, net::ToSocketAddrs, path::Path, time::Duration};
use utoipa::ToSchema;

/// What requests may name: all that a server offers, or the part of it that a token has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Offer {
    /// Beside the server's own `model`.
    pub models: Vec<String>,
    pub databases: Vec<String>,
    /// The databases that may be changed.
    pub allow_write: Vec<String>,
    /// Each as `NAME`, or `NAME:rw` if it may be changed.
    pub mounts: Vec<String>,
    pub allow_host: Vec<String>,
    pub secret: Vec<String>,
    pub pass_env: Vec<String>,
    pub tools: Vec<String>,
    pub browser: bool,
    /// Whether writes may take effect. Else they wait for the operator's `runs apply`.
    pub apply: bool,
}

#[derive(Clone, Debug)]
pub struct ServerSettings {
    pub listen: SocketAddr,
    /// The names by which it may be reached, beside `localhost` and addresses.
    pub hosts: Vec<String>,
    /// Those of other sites' pages that may call it.
    pub origins: Vec<String>,
    pub offer: Offer,
    /// What each offered name stands for.
    pub databases: BTreeMap<String, String>,
    pub mounts: BTreeMap<String, String>,
    pub passes_through: bool,
    pub max_body: u64,
    pub max_upload: u64,
    /// Of one token's uploads.
    pub max_stored: u64,
    /// To read one upload as tables.
    pub parse_timeout: Duration,
    pub max_connections: usize,
    /// How long a client may keep the server waiting: for a request, in a body, or to read a reply.
    pub client_timeout: Duration,
    pub max_requests: usize,
    /// Of one token's, that have a session or a database.
    pub max_stateful: usize,
    /// Of one kind, that one token has queued.
    pub max_jobs: u32,
    /// Of each kind.
    pub job_concurrency: Option<usize>,
    pub max_sessions: usize,
    pub session_idle: Duration,
    pub drain: Duration,
    pub retention: Option<Duration>,
    pub logs_requests: bool,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            hosts: Vec::new(),
            origins: Vec::new(),
            offer: Offer::default(),
            databases: BTreeMap::new(),
            mounts: BTreeMap::new(),
            passes_through: true,
            max_body: 8 << 20,
            max_upload: 256 << 20,
            max_stored: 4 << 30,
            parse_timeout: Duration::from_secs(120),
            max_connections: 10_000,
            client_timeout: Duration::from_secs(75),
            max_requests: 2048,
            max_stateful: 64,
            max_jobs: 10_000,
            job_concurrency: None,
            max_sessions: 16,
            session_idle: Duration::from_secs(600),
            drain: Duration::from_secs(30),
            retention: None,
            logs_requests: true,
        }
    }
}

pub(crate) const SERVER_KEYS: &[Key<ServerSettings>] = &[
    ("listen", |s, given| given.address().map(|v| s.listen = v)),
    ("hosts", |s, given| given.names("host").map(|v| s.hosts = v)),
    ("origins", |s, given| given.origins().map(|v| s.origins = v)),
    ("models", |s, given| given.list().map(|v| s.offer.models = v)),
    ("allow_write", |s, given| given.list().map(|v| s.offer.allow_write = v)),
    ("allow_host", |s, given| given.list().map(|v| s.offer.allow_host = v)),
    ("secret", |s, given| given.list().map(|v| s.offer.secret = v)),
    ("pass_env", |s, given| given.variables().map(|v| s.offer.pass_env = v)),
    ("tools", |s, given| given.list().map(|v| s.offer.tools = v)),
    ("browser", |s, given| given.switch().map(|v| s.offer.browser = v)),
    ("apply", |s, given| given.switch().map(|v| s.offer.apply = v)),
    ("pass_through", |s, given| given.switch().map(|v| s.passes_through = v)),
    ("max_body", |s, given| given.size(1 << 10).map(|v| s.max_body = v)),
    ("max_upload", |s, given| given.size(0).map(|v| s.max_upload = v)),
    ("max_stored", |s, given| given.size(0).map(|v| s.max_stored = v)),
    ("parse_timeout", |s, given| given.duration(1).map(|v| s.parse_timeout = v)),
    ("max_connections", |s, given| {
        given.whole(1, 1_000_000).map(|v| s.max_connections = v as usize)
    }),
    ("client_timeout", |s, given| given.duration(1).map(|v| s.client_timeout = v)),
    ("max_requests", |s, given| given.whole(1, 1_000_000).map(|v| s.max_requests = v as usize)),
    ("max_stateful", |s, given| given.whole(1, 1_000_000).map(|v| s.max_stateful = v as usize)),
    ("max_jobs", |s, given| given.whole(1, 1_000_000).map(|v| s.max_jobs = v as u32)),
    ("job_concurrency", |s, given| {
        given.whole(0, 4096).map(|v| s.job_concurrency = Some(v as usize))
    }),
    ("max_sessions", |s, given| given.whole(1, 4096).map(|v| s.max_sessions = v as usize)),
    ("session_idle", |s, given| given.duration(1).map(|v| s.session_idle = v)),
    ("drain", |s, given| given.duration(0).map(|v| s.drain = v)),
    ("retention", |s, given| given.age().map(|v| s.retention = Some(v))),
    ("log_requests", |s, given| given.switch().map(|v| s.logs_requests = v)),
];

impl ServerSettings {
    /// `place` says where it was given, for errors.
    pub fn set(&mut self, key: &str, text: &str, place: &str) -> Result<()> {
        apply(SERVER_KEYS, self, key, Given { text, folder: Path::new(".") }, place)
    }

    /// `target` is a URL, or a path from `folder`.
    pub fn add_database(&mut self, name: &str, target: &str, folder: &Path) -> Parsed<()> {
        let whole = || Given { text: target, folder }.path().map(|path| path.display().to_string());
        let target = if target.contains("://") { target.into() } else { whole()? };
        self.databases.insert(name.into(), target);
        self.offer.databases.push(name.into());
        Ok(())
    }

    /// `flag` is `DIR`, `DIR:ro` or `DIR:rw`, from `folder`.
    pub fn add_mount(&mut self, name: &str, flag: &str, folder: &Path) -> Parsed<()> {
        let writable = flag.strip_suffix(":rw");
        let text = writable.or(flag.strip_suffix(":ro")).unwrap_or(flag);
        self.mounts.insert(name.into(), Given { text, folder }.path()?.display().to_string());
        self.offer.mounts.push(format!("{name}{}", if writable.is_some() { ":rw" } else { "" }));
        Ok(())
    }
}

/// How long ago, such as `90d`.
pub fn parse_age(text: &str) -> Parsed<Duration> {
    Given { text, folder: Path::new(".") }.age()
}

impl Given<'_> {
    fn age(self) -> Parsed<Duration> {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        // `6m` is minutes, and someone who meant months would lose their trail.
        let has_minutes = self.text.trim().trim_end_matches(['m', 'M']).parse::<u64>().is_ok();
        let age = humantime::parse_duration(self.text.trim()).ok();
        self.or_takes(
            age.filter(|age| *age < CENTURY && !has_minutes),
            "a time such as 12h, 90d or 6months",
        )
    }

    fn list(self) -> Parsed<Vec<String>> {
        Ok(self.items(&[',']).map(|item| item.trim().into()).collect())
    }

    fn address(self) -> Parsed<SocketAddr> {
        let text = self.text.trim().replace("localhost:", "127.0.0.1:");
        let address = text.to_socket_addrs().ok().and_then(|mut all| all.next());
        self.or_takes(address, "an address and a port, such as 127.0.0.1:8080")
    }

    fn origins(self) -> Parsed<Vec<String>> {
        let origin = |text| Given { text, ..self }.url(&["https", "http"]);
        self.items(&[',']).map(|text| Ok(origin(text)?.origin().ascii_serialization())).collect()
    }
}

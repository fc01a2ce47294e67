//! What a program may reach beyond its scratch folder, and what it did there.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::{fmt, path::PathBuf};
use utoipa::ToSchema;

/// What a program may use beyond its scratch folder. An executor refuses a request whose grants it
/// cannot honour. Secrets are listed by name, never by value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Grants {
    /// The hosts that the program may reach, each as `HOST[:PORT]`.
    pub hosts: Vec<String>,
    /// The host's folders that the program sees. The first is its working directory.
    pub mounts: Vec<Mount>,
    /// Host functions that the program may call by name.
    pub functions: Vec<String>,
    /// The caller's own functions that the program may call. They take and give tagged JSON.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callbacks: Vec<String>,
    /// The secrets that the proxy puts into the program's requests, each as `NAME@HOST`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The names of the host's environment variables that are passed to the program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// Whether the program may drive a browser.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub browser: bool,
}

impl Grants {
    /// The name of each function that the program may call, the host's or the caller's.
    pub fn callable(&self) -> impl Iterator<Item = &String> {
        self.functions.iter().chain(&self.callbacks)
    }

    pub fn has_network(&self) -> bool {
        !self.hosts.is_empty() || !self.secrets.is_empty()
    }

    /// Whether any of these grants needs a sandbox that was made for it, and not a general one.
    pub fn needs_own_sandbox(&self) -> bool {
        self.has_network() || !self.mounts.is_empty() || !self.variables.is_empty() || self.browser
    }
}

/// A folder of the host that a program is shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Mount {
    /// An absolute path, with no link in it. A client of the server sees the name under which the
    /// folder is offered.
    #[schema(value_type = String)]
    pub path: PathBuf,
    pub is_writable: bool,
}

impl Mount {
    /// The folder's own name. A program finds every mount but the first at `../NAME`.
    pub fn name(&self) -> String {
        self.path.file_name().map_or("root".into(), |name| name.to_string_lossy().into())
    }
}

/// The values and local paths that an executor needs in order to honour a request's [`Grants`].
/// They may be secret, so they are never recorded, and `Debug` does not show them.
#[derive(Clone, Default, PartialEq)]
pub struct Provisions {
    /// The granted environment variables, with their values.
    pub environment: Vec<(String, String)>,
    /// The certificate, as PEM, of the authority with which the proxy signs.
    pub authority: Option<String>,
    /// For each mount, the folder to show: the user's own, or a copy. A writable one is changed in
    /// place.
    pub folders: Vec<PathBuf>,
    /// The folder that holds the saved state of the program's session.
    pub state_folder: Option<PathBuf>,
}

impl fmt::Debug for Provisions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provisions").finish_non_exhaustive()
    }
}

/// One request that a program sent through the proxy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HttpRequest {
    pub method: String,
    /// The URL as the program gave it, so with placeholders in place of secrets.
    pub url: String,
    /// The status of the server's reply, if there was one.
    pub status: Option<u16>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Why the request was refused, or failed.
    pub problem: Option<String>,
}

/// One call of a tool by a program, and its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolCall {
    pub tool: String,
    #[schema(value_type = serde_json::Value)]
    pub arguments: Json,
    /// `{"Ok": value}` or `{"Err": message}`.
    #[schema(value_type = Object)]
    pub outcome: Result<Json, String>,
}

/// Whether an entry of a mount was added, changed or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

/// What a program did to one file, folder or link of a mount.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Change {
    pub kind: ChangeKind,
    /// The absolute path on the host. A client of the server sees a path that starts with the
    /// mount's offered name. A folder's path ends with a slash.
    pub path: String,
    /// A file's new size.
    pub bytes: Option<u64>,
}

impl Change {
    #[doc(hidden)]
    pub fn new(kind: ChangeKind, path: String, bytes: Option<u64>) -> Self {
        Self { kind, path, bytes }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:7} {}", self.kind, self.path.escape_debug())?;
        self.bytes.map_or(Ok(()), |bytes| write!(f, " ({bytes} bytes)"))
    }
}

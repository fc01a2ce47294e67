//! What a program may reach beyond its scratch folder, and what it did there.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::{fmt, path::PathBuf};
use utoipa::ToSchema;

/// An executor refuses what it cannot honour. Secrets are here by name alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Grants {
    /// Each as `HOST[:PORT]`.
    pub hosts: Vec<String>,
    /// The first is the working directory.
    pub mounts: Vec<Mount>,
    /// Host functions that the program may call by name.
    pub functions: Vec<String>,
    /// Each as `NAME@HOST`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The host's variables that the program gets as they are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub browser: bool,
}

impl Grants {
    pub fn has_network(&self) -> bool {
        !self.hosts.is_empty() || !self.secrets.is_empty()
    }

    /// Whether any needs a sandbox that was made for it.
    pub fn shape_the_sandbox(&self) -> bool {
        self.has_network() || !self.mounts.is_empty() || !self.variables.is_empty() || self.browser
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Mount {
    /// A whole path, with no link in it. A token gets the offered name.
    #[schema(value_type = String)]
    pub path: PathBuf,
    pub is_writable: bool,
}

impl Mount {
    /// Any but the first is at `../NAME`.
    pub fn name(&self) -> String {
        self.path.file_name().map_or("root".into(), |name| name.to_string_lossy().into())
    }
}

/// What carries out a request's grants on this machine. No record holds it.
#[derive(Clone, Default, PartialEq)]
pub struct Provisions {
    pub environment: Vec<(String, String)>,
    /// The certificate, as PEM, with which the proxy signs.
    pub authority: Option<String>,
    /// For each mount, the folder itself or a copy. One that is writable is changed in place.
    pub folders: Vec<PathBuf>,
    /// The saved state of the program's session.
    pub vault: Option<PathBuf>,
}

impl fmt::Debug for Provisions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provisions").finish_non_exhaustive()
    }
}

/// One request that a program put to the proxy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HttpRequest {
    pub method: String,
    /// As the program gave it, so with placeholders for secrets.
    pub url: String,
    /// The server's, if it answered.
    pub status: Option<u16>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Why it was refused, or did not end well.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolCall {
    pub tool: String,
    #[schema(value_type = serde_json::Value)]
    pub arguments: Json,
    /// `{"Ok": value}` or `{"Err": message}`.
    #[schema(value_type = Object)]
    pub outcome: Result<Json, String>,
}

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
    /// Its whole path on the host, or for a token from the mount's offered name. A folder's ends
    /// with a slash.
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

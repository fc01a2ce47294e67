//! What a request and a record say of a user's data.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// In the cache, it holds a folder for each [`Attachment::content`].
pub const DATA_FOLDER: &str = "data";

/// A file that a program finds in its scratch folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    /// A name, which starts with `work/` if it is in the working directory.
    pub path: String,
    /// The hash that names its folder.
    pub content: String,
    /// Its name there.
    pub part: String,
    /// An earlier program left it, and this one may change it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_writable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableShape {
    pub name: String,
    pub columns: Vec<ColumnShape>,
    /// It holds what was set apart from another table, such as its totals, and so is never `df`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_aside: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnShape {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// Its integers pass 64 bits, or its texts include an empty one or a NUL.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unusual: bool,
}

impl ColumnShape {
    /// Its type as a harness is told it. The unusual ones are slower to load.
    pub fn loaded_as(&self) -> &str {
        match &*self.kind {
            "integer" if self.is_unusual => "wide_integer",
            "text" if self.is_unusual => "raw_text",
            kind => kind,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FileShape {
    pub origin: String,
    pub sha256: String,
    /// What its tables' names start with.
    pub name: String,
    /// Its name in the working directory, if a program gets it whole.
    pub file: Option<String>,
    pub tables: Vec<TableShape>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DatabaseShape {
    /// A whole path, or a URL with no password. A token gets the offered name.
    pub target: String,
    pub engine: String,
    pub may_write: bool,
    pub tables: Vec<TableShape>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DataShape {
    pub files: Vec<FileShape>,
    /// Those that settled how the files are read, each with its value.
    pub flags: Vec<(String, String)>,
    pub database: Option<DatabaseShape>,
}

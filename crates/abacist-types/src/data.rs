//! What a request and a record say of a user's data.

use serde::{Deserialize, Serialize};
use std::fmt;
use utoipa::ToSchema;

/// The folder in the cache that holds a subfolder for each [`Attachment::content`].
pub const DATA_FOLDER: &str = "data";

/// A file that a program finds in its scratch folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    /// The file's path in the scratch folder. It starts with `work/` if the file is in the working
    /// directory.
    pub path: String,
    /// The hash that names the folder of the data cache which holds the file.
    pub content: String,
    /// The file's name in that folder of the cache.
    pub part: String,
    /// Whether the program may change the file, as it may one that an earlier program left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_writable: bool,
}

/// A table's name and columns, without its rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableShape {
    pub name: String,
    pub columns: Vec<ColumnShape>,
    /// Whether this is a side table, which holds what was set apart from another table, such as its
    /// totals. A side table is never `df`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_aside: bool,
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnShape {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether the column has integers past 64 bits, or a text that is empty or holds a NUL. These
    /// need a slower way of loading.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unusual: bool,
}

impl ColumnShape {
    /// The type that a harness is told to load this column as.
    pub fn harness_type(&self) -> &str {
        match &*self.kind {
            "integer" if self.is_unusual => "wide_integer",
            "text" if self.is_unusual => "raw_text",
            kind => kind,
        }
    }
}

/// An input file, and the tables that were read from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FileShape {
    /// The path or URL that the file came from.
    pub origin: String,
    pub sha256: String,
    /// The prefix of the names of the file's tables.
    pub name: String,
    /// The file's name in the working directory, if a program gets the file itself.
    pub file: Option<String>,
    pub tables: Vec<TableShape>,
    /// For a folder or a pattern, the files that it had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberFile>,
    /// The name of the data cache's folder that holds its tables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

/// One of the files of a folder or a pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MemberFile {
    /// Its path within the folder.
    pub name: String,
    pub sha256: String,
}

/// Where in a document an answer's figure or table stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Citation {
    /// A figure as the document writes it, such as `4.5%`, or `the table prices`.
    pub what: String,
    /// The document's name.
    pub file: String,
    /// Its pages, counted from 1 as a viewer counts. Empty if the document has none.
    pub pages: Vec<u32>,
    /// The heading above the figure, or the table's title.
    pub section: Option<String>,
    /// The sentence in which the figure stands.
    pub quote: Option<String>,
}

impl Citation {
    pub fn new(what: String, file: String, pages: Vec<u32>, section: Option<String>) -> Self {
        Self { what, file, pages, section, quote: None }
    }
}

/// As in `4.5% is from prices.pdf, page 1`.
impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is from {}", self.what, self.file)?;
        match (&self.pages[..], &self.section) {
            ([], None) => Ok(()),
            ([], Some(section)) => write!(f, ", under {section:?}"),
            ([only], _) => write!(f, ", page {only}"),
            ([first, .., last], _) if last.abs_diff(*first) as usize + 1 == self.pages.len() => {
                write!(f, ", pages {first} to {last}")
            }
            (pages, _) => {
                let numbers: Vec<_> = pages.iter().map(u32::to_string).collect();
                write!(f, ", pages {}", numbers.join(", "))
            }
        }
    }
}

/// A database that a run can query, and its tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DatabaseShape {
    /// An absolute path, or a URL with no password. A client of the server sees the name under
    /// which the database is offered.
    pub target: String,
    pub engine: String,
    pub may_write: bool,
    pub tables: Vec<TableShape>,
}

/// The structure of all the data that a run was given, without any of its values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DataShape {
    pub files: Vec<FileShape>,
    /// The flags that decided how the files are read, each with its value.
    pub flags: Vec<(String, String)>,
    pub database: Option<DatabaseShape>,
}

//! The files and the database that a user gives.

use crate::access::Access;
use abacist_data::{FileSet, KnownColumns, Member};
use abacist_database::{Dialect, Snapshot};
use abacist_types::Result;
use std::path::{Path, PathBuf};
use url::Url;

/// One file to attach, or several that are read together.
#[derive(Clone, Debug)]
pub struct FileSpec {
    /// The name that programs know it by, if that is not the file's stem.
    pub name: Option<String>,
    /// A path, a pattern, a URL, or `-` for standard input.
    pub place: PathBuf,
    /// Whether it was uploaded to a server. Records and errors then give only its name, to hide the
    /// server's folders.
    pub is_uploaded: bool,
    /// The files that it stands for, if they were given one by one. `place` is then only a label.
    pub set: Option<FileSet>,
}

impl FileSpec {
    /// A file that the user of this machine has named.
    pub fn new(name: Option<String>, place: PathBuf) -> Self {
        Self { name, place, is_uploaded: false, set: None }
    }

    /// A file that a client has sent, which is never taken for a folder or a pattern.
    pub fn uploaded(name: Option<String>, place: PathBuf) -> Self {
        Self { is_uploaded: true, ..Self::new(name, place) }
    }

    /// Several files as one input, as if they were in a folder of the name `label`. Each comes with
    /// its path in that folder.
    pub fn folder(label: &str, files: Vec<(String, Self)>) -> Result<Self> {
        let is_uploaded = files.iter().any(|(_, file)| file.is_uploaded);
        let member = |(name, file): (String, Self)| Member {
            origin: if is_uploaded { format!("{label}/{name}") } else { file.origin() },
            name,
            path: file.place,
        };
        let set = FileSet::of_members(label, files.into_iter().map(member).collect())?;
        Ok(Self { name: None, place: label.into(), is_uploaded, set: Some(set) })
    }

    /// What records and messages call it.
    pub fn origin(&self) -> String {
        match self.url() {
            // Leave out the URL's query and user, which may be secrets.
            Some(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
            None if self.set.is_some() => self.place.display().to_string(),
            None if self.place == Path::new("-") => "standard input".into(),
            None if self.is_uploaded => {
                self.place.file_name().unwrap_or_default().display().to_string()
            }
            None => self.place.display().to_string(),
        }
    }

    /// Whether a second reading is sure to give what the first did, as that of a pipe or a URL is not.
    pub fn can_be_read_again(&self) -> bool {
        let is_a_pipe = self.place.exists() && !self.place.is_file() && !self.place.is_dir();
        self.set.is_some() || !is_a_pipe && self.url().is_none() && self.place != Path::new("-")
    }

    /// The paths that it is read from.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        match &self.set {
            Some(set) => set.members.iter().map(|member| &*member.path).collect(),
            None => vec![&self.place],
        }
    }

    /// Parses `[NAME=]PATH`. The path of an existing file is taken whole, even if it contains `=`.
    pub fn parse(given: PathBuf) -> Self {
        let is_named = |(name, _): &(&str, &str)| {
            !name.is_empty() && !name.contains(['/', ':']) && !given.exists()
        };
        match given.to_str().and_then(|text| text.split_once('=')).filter(is_named) {
            Some((name, place)) => Self::new(Some(name.into()), place.into()),
            None => Self::new(None, given),
        }
    }

    pub(crate) fn url(&self) -> Option<Url> {
        if self.set.is_some() {
            return None;
        }
        self.place
            .to_str()?
            .parse()
            .ok()
            .filter(|url: &Url| ["http", "https"].contains(&url.scheme()))
    }
}

/// What becomes of a program's changes to its database.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Writes {
    /// The database is read-only.
    #[default]
    Refused,
    /// The changes are rolled back, for `runs apply` to make later.
    Staged,
    /// The changes are committed once the program's value is accepted.
    Applied,
}

/// The files, database and grants that a caller asks for, before they are opened.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub files: Vec<FileSpec>,
    /// The flags that say how files are read, each as its name without the dashes and its value.
    pub flags: Vec<(String, String)>,
    /// The columns that a saved program knows, whose spelling the files' columns then get.
    pub known_columns: Vec<KnownColumns>,
    /// The database's URL or path.
    pub database: Option<String>,
    pub writes: Writes,
    pub access: Access,
}

impl Inputs {
    /// Whether `path` is an SQLite or DuckDB file.
    pub fn is_a_database(path: &Path) -> bool {
        Snapshot::dialect_of(path).is_some()
    }

    /// Whether `text` is the URL of a database server.
    pub fn is_a_database_url(text: &str) -> bool {
        Dialect::of_url(text).is_some()
    }

    /// Adds `place` as the database, if it is one and none is set, or else as a file.
    pub fn add(&mut self, place: PathBuf) {
        let is_a_server = place.to_str().is_some_and(Self::is_a_database_url);
        if self.database.is_none() && (is_a_server || Self::is_a_database(&place)) {
            self.database = Some(place.display().to_string());
        } else {
            self.files.push(FileSpec::parse(place));
        }
    }
}

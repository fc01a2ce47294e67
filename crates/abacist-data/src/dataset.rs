//! The files of one run, with a name for each table.

mod from_programs;
mod naming;

use crate::{
    cache::{DataCache, file_stamp},
    read::{WHOLE, read},
    table::Table,
};
use abacist_formats::{
    context::ReadContext,
    limits::{LARGEST_FILE, MOST_PARTS},
    names::{has_word, identifier},
    options::ReadOptions,
};
use abacist_types::{
    Attachment, Error, ErrorKind::Usage, Result, TableShape, content_hash, size_text,
};
use serde::{Deserialize, Serialize};
use std::{collections::HashSet, fs, path::Path};
use utoipa::ToSchema;

/// The version of the reading rules, which is part of each cache key. Raise it whenever a file
/// would be read differently, so that older entries are not used.
const READER_VERSION: u32 = 3;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Source {
    /// The path or the URL, as it is shown.
    pub origin: String,
    /// What its tables' names start with.
    pub name: String,
    pub sha256: String,
    pub format: String,
    /// Its name in a program's working directory, unless its tables stand for it there.
    pub file: Option<String>,
    pub tables: Vec<Table>,
    /// What was set apart from those, such as totals and titles. A program gets one by naming it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub side_tables: Vec<Table>,
    #[serde(skip)]
    pub bytes: u64,
    /// Its entry in the cache.
    #[serde(skip)]
    pub key: String,
}

/// The files that one run has been given, as tables with distinct names.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub sources: Vec<Source>,
    names: HashSet<String>,
    files: HashSet<String>,
}

impl Dataset {
    /// Reads the file at `path`, which came from `origin`. Its name is that of `origin`, unless one is given.
    pub fn add(
        &mut self,
        cache: &DataCache,
        path: &Path,
        origin: &str,
        name: Option<&str>,
        options: &ReadOptions,
        context: ReadContext,
    ) -> Result<()> {
        let name_the_file = |mut error: Error| {
            let names_a_location =
                ["row ", "column ", "sheet "].iter().any(|start| error.message.starts_with(start));
            error.message =
                format!("{origin}{} {}", if names_a_location { "," } else { ":" }, error.message);
            error
        };
        self.read(cache, path, origin, name, options, context).map_err(name_the_file)
    }

    fn read(
        &mut self,
        cache: &DataCache,
        path: &Path,
        origin: &str,
        name: Option<&str>,
        options: &ReadOptions,
        context: ReadContext,
    ) -> Result<()> {
        match fs::metadata(path) {
            Ok(file) if file.is_dir() => {
                return Err(Usage
                    .error("it is a folder")
                    .or_hint("give each file with its own -f"));
            }
            Ok(file) if file.len() > LARGEST_FILE => {
                return Err(Usage
                    .error(format!("it is too large: the limit is {}", size_text(LARGEST_FILE))));
            }
            _ => {}
        }
        let file_name = if origin == "standard input" {
            "data"
        } else {
            origin.rsplit('/').find(|part| !part.trim_matches('.').is_empty()).unwrap_or("data")
        };
        let file_name = Path::new(
            file_name
                .strip_suffix(".gz")
                .filter(|rest| !rest.trim_matches('.').is_empty())
                .unwrap_or(file_name),
        );
        let extension = file_name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let before = file_stamp(path);
        let sha256 = cache.hash_of(path)?;
        let mut key = content_hash(format!("{:?}", (READER_VERSION, &sha256, &extension, options)));
        let make = |folder: &Path| {
            let contents = read(path, &extension, options, folder, context)?;
            if file_stamp(path) == before {
                Ok(contents)
            } else {
                Err(Usage.error("it changed while it was read"))
            }
        };
        let mut contents = cache.entry(&key, make)?;
        // A file with a two-digit year or a calculated `TODAY()` depends on the date, so it is read
        // again on another day.
        if contents.read_on.is_some_and(|day| day != context.today) {
            key = content_hash(format!("{key} {}", context.today));
            contents = cache.entry(&key, make)?;
        }
        let stem = file_name.file_stem().unwrap_or_default().to_string_lossy();
        if let Some(name) = name.filter(|name| identifier(name) != name.to_lowercase()) {
            return Err(Usage
                .error(format!("not every language can use the name {name:?}"))
                .or_hint(format!("{:?} would do", identifier(name))));
        }
        let source_name = name.map_or_else(|| identifier(&stem), String::from);
        let mut tables = naming::name_tables(&source_name, contents.tables, &mut self.names);
        let side_tables =
            naming::name_side_tables(&source_name, contents.side_tables, &mut tables, &self.names);
        for table in &tables {
            if !contents.has_whole && !self.files.insert(format!("{}.csv", table.name)) {
                return Err(Usage
                    .error(format!("another file is named {}.csv", table.name))
                    .or_hint("name one, as in -f other=PATH"));
            }
        }
        let dotted = if extension.is_empty() { String::new() } else { format!(".{extension}") };
        let file = if contents.has_whole {
            let first =
                name.map_or(file_name.display().to_string(), |name| format!("{name}{dotted}"));
            let mut names =
                [first].into_iter().chain((2..).map(|number| format!("{stem}_{number}{dotted}")));
            Some(names.find(|name| self.files.insert(name.clone())).unwrap_or_default())
        } else {
            None
        };
        self.sources.push(Source {
            origin: origin.into(),
            name: source_name,
            sha256,
            format: contents.format,
            file,
            tables,
            side_tables,
            bytes: contents.bytes,
            key,
        });
        if self.names.len().max(self.files.len()) > MOST_PARTS {
            return Err(Usage.error(format!(
                "with it there are too many tables and files: the limit is {MOST_PARTS}"
            )));
        }
        Ok(())
    }

    /// Puts the sources of earlier turns first. One is dropped if its name, its file's or one of
    /// its tables' is taken by a source here.
    pub fn add_earlier(&mut self, earlier: Vec<Source>) {
        let is_replaced = |source: &Source| {
            self.sources.iter().any(|current| {
                current.name == source.name || current.file.is_some() && current.file == source.file
            }) || source.tables.iter().any(|table| self.names.contains(&table.name.to_lowercase()))
        };
        let kept: Vec<_> = earlier.into_iter().filter(|source| !is_replaced(source)).collect();
        self.names.extend(
            kept.iter().flat_map(|source| &source.tables).map(|table| table.name.to_lowercase()),
        );
        self.sources.splice(..0, kept);
    }

    /// Fails if `--sheet` or `--column-type` matched nothing, since the flag is then misspelt.
    pub fn refuse_unused(&self, options: &ReadOptions) -> Result<()> {
        if !options.sheets.is_empty()
            && !self.sources.iter().any(|source| source.format.contains("workbook"))
        {
            return Err(Usage.error("--sheet is given, and no file is a workbook"));
        }
        let columns = || self.tables().flat_map(|table| &table.columns).map(|column| &*column.name);
        if let Some((name, _)) = options
            .column_types
            .iter()
            .find(|(name, _)| !columns().any(|column_name| column_name.eq_ignore_ascii_case(name)))
        {
            let hint = abacist_types::shorten(
                &format!("the columns are {:?}", columns().collect::<Vec<_>>()),
                1000,
            );
            return Err(Usage
                .error(format!("--column-type names {name:?}, and there is no such column"))
                .or_hint(hint));
        }
        Ok(())
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.sources.iter().flat_map(|source| &source.tables)
    }

    /// The side tables, each with its source and its index there. One is left out if another table
    /// has taken its name.
    fn side_tables(&self) -> impl Iterator<Item = (&Source, usize, &Table)> {
        let mut taken: HashSet<_> = self.tables().map(|table| table.name.to_lowercase()).collect();
        let all = self.sources.iter().flat_map(|source| {
            source.side_tables.iter().enumerate().map(move |(index, table)| (source, index, table))
        });
        all.filter(move |(_, _, table)| taken.insert(table.name.to_lowercase()))
    }

    /// The tables that the program `source` gets. It has a side table only if it names it, so that a
    /// loop over all tables counts no total twice.
    pub fn shapes_for(&self, source: &str) -> Vec<TableShape> {
        let named = self.side_tables().filter(|(_, _, table)| has_word(source, &table.name));
        let aside = named.map(|(_, _, table)| TableShape { is_aside: true, ..table.shape() });
        self.tables().map(Table::shape).chain(aside).collect()
    }

    /// The size of all the sources together.
    pub fn bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.bytes).sum()
    }

    /// The files to put in a sandbox. A harness finds each table beside the working directory, and
    /// a program finds its files in it.
    ///
    /// Tables cross as clean CSV and Parquet. Arrow would be one format for tables and query
    /// results alike, but most of the runtimes have no Arrow. All can read a CSV that has no
    /// oddities, given its columns' types, and DuckDB reads the Parquet in place.
    pub fn attachments(&self) -> Vec<Attachment> {
        let mut all = Vec::new();
        for source in &self.sources {
            let mut attach = |path: String, part: String| {
                all.push(Attachment { path, content: source.key.clone(), part, is_writable: false })
            };
            source.file.iter().for_each(|file| attach(format!("work/{file}"), WHOLE.into()));
            for (index, Table { name, .. }) in source.tables.iter().enumerate() {
                attach(format!("{name}.csv"), format!("{index}.csv"));
                attach(format!("{name}.parquet"), format!("{index}.parquet"));
                if source.file.is_none() {
                    attach(format!("work/{name}.csv"), format!("{index}.csv"));
                }
            }
        }
        for (source, index, Table { name, .. }) in self.side_tables() {
            all.extend(["csv", "parquet"].map(|extension| Attachment {
                path: format!("{name}.{extension}"),
                content: source.key.clone(),
                part: format!("side-{index}.{extension}"),
                is_writable: false,
            }));
        }
        all
    }
}

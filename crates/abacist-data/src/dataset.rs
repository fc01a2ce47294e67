//! The files of one run, with a name for each table.

mod from_file_set;
mod from_programs;
mod naming;

use crate::{
    cache::{DataCache, file_stamp},
    file_set::{in_file, name_and_extension},
    read::{FileContents, PASSAGES, WHOLE, read},
    table::Table,
};
use abacist_formats::{
    context::ReadContext,
    format::Passage,
    limits::{LARGEST_FILE, MOST_PARTS},
    names::{has_word, identifier},
    options::ReadOptions,
};
use abacist_types::{
    Attachment, ErrorKind::Usage, FileShape, MemberFile, Result, TableShape, content_hash,
    size_text,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::HashSet, fs, path::Path};
use utoipa::ToSchema;

/// The version of the reading rules, which is part of each cache key. Raise it whenever a file
/// would be read differently, so that older entries are not used.
const READER_VERSION: u32 = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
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
    /// For a folder or a pattern, the files that it had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberFile>,
    /// Notes for the user that are about no one table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Whether it was found in a folder, or by a pattern, and not named by the user.
    #[serde(skip)]
    pub is_a_member: bool,
    #[serde(skip)]
    pub bytes: u64,
    /// Its entry in the cache.
    #[serde(skip)]
    pub key: String,
}

impl Source {
    /// Describes it for a run's record.
    pub fn shape(&self) -> FileShape {
        FileShape {
            origin: self.origin.clone(),
            sha256: self.sha256.clone(),
            name: self.name.clone(),
            file: self.file.clone(),
            tables: self.tables.iter().map(Table::shape).collect(),
            members: self.members.clone(),
            content: Some(self.key.clone()),
        }
    }

    pub fn is_binary_document(&self) -> bool {
        abacist_formats::format::BINARY_DOCUMENT_FORMATS.contains(&&*self.format)
    }

    /// Its text, if it is a document. Otherwise empty.
    pub fn passages(&self, cache: &DataCache) -> Vec<Passage> {
        let json = cache.find(&self.key).and_then(|entry| fs::read(entry.join(PASSAGES)).ok());
        json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// Gives it another name, with which its tables' names then start.
    pub fn rename(&mut self, name: &str) {
        for table in self.tables.iter_mut().chain(&mut self.side_tables) {
            if let Some(rest) = table.name.strip_prefix(&self.name) {
                table.name = format!("{name}{rest}");
            }
        }
        self.name = name.into();
    }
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
        if self.sources.iter().any(|source| source.is_a_member && source.origin == origin) {
            return Ok(());
        }
        self.read(cache, path, origin, name, options, context)
            .map_err(|error| in_file(error, origin))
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
        if fs::metadata(path).is_ok_and(|file| file.len() > LARGEST_FILE) {
            let limit = size_text(LARGEST_FILE);
            return Err(Usage.error(format!("it is too large: the limit is {limit}")));
        }
        let (file_name, extension) =
            name_and_extension(if origin == "standard input" { "data" } else { origin });
        let stem = file_name.file_stem().unwrap_or_default().to_string_lossy();
        let source_name = source_name(name, &stem)?;
        let options = &options.for_file(&source_name);
        let before = file_stamp(path);
        let sha256 = cache.hash_of(path)?;
        let key = content_hash(format!("{:?}", (READER_VERSION, &sha256, &extension, options)));
        let make = |folder: &Path| {
            let contents = read(path, &extension, options, folder, context)?;
            if file_stamp(path) == before {
                Ok(contents)
            } else {
                Err(Usage.error("it changed while it was read"))
            }
        };
        let (key, contents) = entry_of_today(cache, key, make, |contents| contents, context)?;
        let mut tables = naming::name_tables(&source_name, contents.tables, &mut self.names);
        let side_tables =
            naming::name_side_tables(&source_name, contents.side_tables, &mut tables, &self.names);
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
        self.push(Source {
            origin: origin.into(),
            name: source_name,
            sha256,
            format: contents.format,
            file,
            tables,
            side_tables,
            notes: contents.notes,
            bytes: contents.bytes,
            key,
            ..Source::default()
        })
    }

    /// Adds a source whose tables have their names, unless it passes a limit.
    fn push(&mut self, source: Source) -> Result<()> {
        for table in &source.tables {
            if source.file.is_none() && !self.files.insert(format!("{}.csv", table.name)) {
                return Err(Usage
                    .error(format!("another file is named {}.csv", table.name))
                    .or_hint("name one, as in -f other=PATH"));
            }
        }
        self.sources.push(source);
        // A document is one file here, however many tables it has.
        if self.files.len() > MOST_PARTS {
            return Err(Usage.error(format!(
                "with it there are too many tables and files: the limit is {MOST_PARTS}"
            )));
        }
        Ok(())
    }

    /// The files of an earlier run, if the cache still has them. Only a program can use these, since
    /// the record has no more than their tables' shapes.
    pub fn recorded(cache: &DataCache, files: &[FileShape]) -> Option<Self> {
        let mut dataset = Self::default();
        for file in files {
            let key = file.content.clone().filter(|key| cache.find(key).is_some())?;
            let tables: Vec<_> = file.tables.iter().map(Table::of_shape).collect();
            dataset.names.extend(tables.iter().map(|table| table.name.to_lowercase()));
            let FileShape { origin, sha256, name, file, members, .. } = file.clone();
            let source = Source { origin, name, sha256, file, members, ..Source::default() };
            dataset.sources.push(Source { tables, key, ..source });
        }
        Some(dataset)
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
        let is_used = |name: &str| {
            let (file, column) = name.split_once('.').unwrap_or_default();
            let own = self.sources.iter().filter(|source| source.name.eq_ignore_ascii_case(file));
            columns().any(|own| own.eq_ignore_ascii_case(name))
                || own.flat_map(|source| &source.tables).any(|own| own.column(column).is_some())
        };
        if let Some((name, _)) = options.column_types.iter().find(|(name, _)| !is_used(name)) {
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
        let own = self.tables().filter(|table| self.is_given(table, source));
        own.map(Table::shape).chain(aside).collect()
    }

    /// Whether the program `source` gets this table. A long report can have more tables than a
    /// sandbox takes, and a program then gets those that it names.
    fn is_given(&self, table: &Table, source: &str) -> bool {
        self.names.len() <= MOST_PARTS || has_word(source, &table.name)
    }

    /// The size of all the sources together.
    pub fn bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.bytes).sum()
    }

    /// The files to put in the sandbox of `program`. A harness finds each table beside the working directory, and
    /// a program finds its files in it.
    ///
    /// Tables cross as clean CSV and Parquet. Arrow would be one format for tables and query
    /// results alike, but most of the runtimes have no Arrow. All can read a CSV that has no
    /// oddities, given its columns' types, and DuckDB reads the Parquet in place.
    pub fn attachments(&self, program: &str) -> Vec<Attachment> {
        let mut all = Vec::new();
        for source in &self.sources {
            let mut attach = |path: String, part: String| {
                all.push(Attachment { path, content: source.key.clone(), part, is_writable: false })
            };
            source.file.iter().for_each(|file| attach(format!("work/{file}"), WHOLE.into()));
            for (index, table @ Table { name, .. }) in source.tables.iter().enumerate() {
                if !self.is_given(table, program) {
                    continue;
                }
                attach(format!("{name}.csv"), format!("{index}.csv"));
                attach(format!("{name}.parquet"), format!("{index}.parquet"));
                if source.file.is_none() {
                    attach(format!("work/{name}.csv"), format!("{index}.csv"));
                }
            }
        }
        for (source, index, table @ Table { name, .. }) in self.side_tables() {
            if !self.is_given(table, program) {
                continue;
            }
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

/// The name that the user gave, or else one that is made of `stem`.
fn source_name(given: Option<&str>, stem: &str) -> Result<String> {
    match given {
        Some(name) if identifier(name) != name.to_lowercase() => Err(Usage
            .error(format!("not every language can use the name {name:?}"))
            .or_hint(format!("{:?} would do", identifier(name)))),
        Some(name) => Ok(name.into()),
        None => Ok(identifier(stem)),
    }
}

/// The cache's entry for `key`, and the key that it has. A file with a two-digit year or a calculated
/// `TODAY()` depends on the date, so it is read again on another day.
fn entry_of_today<Metadata: Serialize + DeserializeOwned>(
    cache: &DataCache,
    key: String,
    make: impl Fn(&Path) -> Result<Metadata>,
    contents: impl Fn(&Metadata) -> &FileContents,
    context: ReadContext,
) -> Result<(String, Metadata)> {
    let metadata = cache.entry(&key, &make)?;
    if contents(&metadata).read_on.is_none_or(|day| day == context.today) {
        return Ok((key, metadata));
    }
    let key = content_hash(format!("{key} {}", context.today));
    cache.entry(&key, &make).map(|metadata| (key, metadata))
}

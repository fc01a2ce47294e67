//! A run's data, once it is open.

use crate::{Engine, Writes, database::Connected, recorder::Recorder};
use abacist_data::{Dataset, Table, has_word, profile};
use abacist_runtime::Profile;
use abacist_types::{
    DataShape, ErrorKind::Usage, ExecRequest, Execution, FileShape, Language, Limits, Program,
    Result, Step,
};

/// Past this, the limits that the user has not set grow with the data.
const SMALL_DATA: u64 = 16 << 20;
const BYTES_A_SECOND: u64 = 4 << 20;
/// A table in a language's own objects takes several times the room of its text.
const MEMORY_FOR_EACH_BYTE: u64 = 10;
/// Past this, tables are better left in their files.
const LARGE_DATA: u64 = 64 << 20;
const MOST_NOTES: usize = 12;

#[derive(Default)]
pub(crate) struct Attached {
    pub dataset: Dataset,
    pub database: Option<Connected>,
    pub flags: Vec<(String, String)>,
    pub writes: Writes,
}

impl Attached {
    pub fn is_empty(&self) -> bool {
        self.dataset.sources.is_empty() && self.database.is_none()
    }

    pub fn is_large(&self) -> bool {
        self.dataset.bytes() > LARGE_DATA && self.dataset.tables().next().is_some()
    }

    pub fn tables(&self) -> Vec<&Table> {
        self.dataset
            .tables()
            .chain(self.database.iter().flat_map(|database| &database.tables))
            .collect()
    }

    pub fn shape(&self) -> DataShape {
        let file = |source: &abacist_data::Source| FileShape {
            origin: source.origin.clone(),
            sha256: source.sha256.clone(),
            name: source.name.clone(),
            file: source.file.clone(),
            tables: source.tables.iter().map(Table::shape).collect(),
        };
        DataShape {
            files: self.dataset.sources.iter().map(file).collect(),
            flags: self.flags.clone(),
            database: self.database.as_ref().map(|database| database.shape.clone()),
        }
    }

    /// What was dropped or changed in reading, and what is risky about the database.
    pub fn warnings(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for source in &self.dataset.sources {
            for table in &source.tables {
                let sheet = table
                    .sheet
                    .as_ref()
                    .filter(|_| source.tables.len() > 1)
                    .map_or(String::new(), |sheet| format!(", sheet {sheet:?}"));
                notes.extend(
                    table.notes.iter().map(|note| format!("{}{sheet}: {note}", source.origin)),
                );
            }
        }
        if notes.len() > MOST_NOTES {
            let more = notes.drain(MOST_NOTES - 1..).count();
            notes.push(format!("`abacist inspect` shows {more} more decisions"));
        }
        notes
            .into_iter()
            .chain(self.database.iter().flat_map(|database| database.warnings.clone()))
            .collect()
    }

    pub fn can_use(&self, language: Language) -> bool {
        self.database.is_none() || Profile::of(language).database_is.is_some()
    }

    /// To explain SQL runs parts of it again, and a function in one could write.
    pub fn can_explain(&self, language: Language) -> bool {
        language != Language::Sql || self.writes == Writes::Refused
    }

    /// Whether `source` so much as names any of the data.
    pub fn is_named_in(&self, source: &str, language: Language) -> bool {
        let files = self.dataset.sources.iter().flat_map(|source| &source.file);
        let tables = self
            .tables()
            .into_iter()
            .map(|table| table.name.rsplit('.').next().unwrap_or_default().trim_matches('"'));
        // These reach it with no name.
        matches!(language, Language::Formula | Language::Bash)
            || files
                .map(String::as_str)
                .chain(tables)
                .chain(["df"])
                .any(|name| has_word(source, name))
    }

    /// How a program in `language` gets at the data.
    pub fn directions(&self, language: Language) -> String {
        let own = Profile::of(language);
        // These have only files, and text has no clean one beside its own.
        let has_only_files = matches!(language, Language::Bash | Language::Cpp);
        let has_tables =
            self.dataset.sources.iter().any(|source| {
                !(source.tables.is_empty() || has_only_files && source.file.is_some())
            });
        let mut parts = Vec::from_iter(
            (has_tables && !(language == Language::Sql && self.database.is_some()))
                .then(|| own.tables_are.to_owned()),
        );
        if let Some(Connected { shape, .. }) = &self.database {
            let access = if shape.may_write { "" } else { ", read-only" };
            parts.push(format!(
                "The database is {}{access}. {}",
                shape.engine,
                own.database_is.unwrap_or_default()
            ));
        }
        parts.join(" ")
    }

    /// In about `room` bytes.
    pub fn profile(&self, question: &str, is_private: bool, room: usize) -> String {
        let own: Vec<_> = self.dataset.tables().collect();
        let remote: Vec<_> = self.database.iter().flat_map(|database| &database.tables).collect();
        let files: Vec<_> =
            self.dataset.sources.iter().filter_map(|source| source.file.as_deref()).collect();
        let mut parts = match (&own[..], &remote[..]) {
            ([], only) | (only, []) => vec![profile(only, question, is_private, room)],
            _ => [("From files", own), ("In the database", remote)]
                .map(|(place, tables)| {
                    format!("{place}:\n{}", profile(&tables, question, is_private, room / 2))
                })
                .into(),
        };
        parts.extend(
            (!files.is_empty())
                .then(|| format!("Files in the working directory: {}", files.join(", "))),
        );
        parts.join("\n").trim().into()
    }
}

impl Engine {
    pub(crate) fn request_over(
        &self,
        attached: &Attached,
        program: Program,
        seed: u64,
    ) -> Result<ExecRequest> {
        let language = program.language;
        if !attached.can_use(language) {
            return Err(Usage
                .error(format!("{language} cannot query a database"))
                .or_hint("sql, python and javascript can"));
        }
        let mut request = self.request(program, seed);
        request.grants.functions.extend(attached.database.as_ref().map(|_| "query".into()));
        // SQL then runs on the database, and has no use for the files.
        if language != Language::Sql || attached.database.is_none() {
            (request.inputs, request.tables) = (
                attached.dataset.attachments(),
                attached.dataset.tables().map(Table::shape).collect(),
            );
            request.limits = self.limits_for(attached.dataset.bytes(), language);
        }
        Ok(request)
    }

    /// SQL reads a large table from its file, and spills to the scratch folder.
    pub(crate) fn limits_for(&self, bytes: u64, language: Language) -> Limits {
        let (mut limits, beyond) = (self.settings.limits, bytes.saturating_sub(SMALL_DATA));
        let growth =
            |key: &str, more: u64| if self.settings.given.contains(&key) { 0 } else { more };
        limits.timeout_ms += growth("timeout", beyond.div_ceil(BYTES_A_SECOND) * 1000);
        limits.memory_bytes += growth(
            "memory",
            if language == Language::Sql {
                0
            } else {
                (beyond * MEMORY_FOR_EACH_BYTE).next_multiple_of(1 << 20)
            },
        );
        limits.disk_bytes += growth("disk", beyond.next_multiple_of(1 << 20));
        limits
    }
}

impl Recorder<'_> {
    pub fn note_data(&mut self, attached: &Attached) {
        if !attached.is_empty() {
            self.note(Step::Attached { data: attached.shape() });
        }
    }

    /// Its database's transaction is still open when this returns.
    pub async fn execute_over(
        &mut self,
        attached: &Attached,
        request: ExecRequest,
        review: impl FnOnce(&mut Execution),
    ) -> Result<Execution> {
        let Some(database) = &attached.database else {
            return self.execute(request, &(), review).await;
        };
        let execution = self.execute(request, database, review).await?;
        database.error().map_or(Ok(execution), Err)
    }
}

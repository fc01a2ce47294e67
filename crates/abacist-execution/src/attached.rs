//! A run's data and grants, once they are open.

mod describe;
mod listing;

use crate::{
    caller::Caller,
    carried::CarriedState,
    context::RunContext,
    context_tables::is_from_context,
    database::RunDatabase,
    disk::{cache_keys, runs_cache_holder},
    effects::{Effects, SharedEffects},
    grants::ResolvedGrants,
    inputs::Writes,
    recorder::Recorder,
    request::{add_dataset, new_request},
    session::{Session, Turn, begin_turn, session_cache_holder},
};
use abacist_data::{CacheHolder, CachePin, DataCache, Dataset, Source, Table, has_word};
use abacist_runtime::LanguageProfile;
use abacist_types::{
    DataShape, Error, ErrorKind::Usage, ExecRequest, Job, Language, Outcome, Program, Result, Run,
    Step,
};
use std::sync::MutexGuard;

/// Tables larger than this in all are better queried in their files than loaded into memory.
const LARGE_DATA: u64 = 64 << 20;
/// How many notes on the reading of files become warnings.
const MAX_NOTES: usize = 12;

/// All that a run's programs can use: its files, its database, its grants, and its session's turn.
#[derive(Default)]
pub struct Attached {
    pub dataset: Dataset,
    /// The keys of the data cache's entries that were read from uploads.
    pub uploaded: Vec<String>,
    /// Guards that keep the dataset's entries in the cache while it is in use.
    pub _pins: Vec<CachePin>,
    pub database: Option<RunDatabase>,
    /// The flags with which the files were read.
    pub flags: Vec<(String, String)>,
    pub writes: Writes,
    pub granted: ResolvedGrants,
    /// Values and files from the earlier steps of a flow, or from the caller.
    pub carried: CarriedState,
    pub caller: Caller,
    /// The program of a flow's step that has failed, if this run is to repair it.
    pub failed_program: Option<String>,
    /// The run's turn, if it is part of a session.
    pub turn: Option<Turn>,
    /// The id for the run, if a parent run has chosen it.
    pub run: Option<String>,
    pub effects: SharedEffects,
}

impl Attached {
    /// Locks the account of what the run has done outside its sandbox.
    pub fn effects(&self) -> MutexGuard<'_, Effects> {
        self.effects.lock()
    }

    /// The same files and grants, with no database, session or effects.
    pub fn files_and_grants(&self) -> Self {
        Self {
            dataset: self.dataset.clone(),
            uploaded: self.uploaded.clone(),
            granted: self.granted.clone(),
            ..Self::default()
        }
    }

    /// Makes the run the next turn of `session`. Once a turn gives `context` or `is_private`, it
    /// holds for the later turns too.
    pub async fn join(
        &mut self,
        cx: &RunContext,
        session: &Session,
        context: Option<&str>,
        is_private: bool,
    ) -> Result<()> {
        let turn =
            begin_turn(cx, session, &mut self.dataset, &self.flags, context, is_private).await?;
        self.turn = Some(turn);
        Ok(())
    }

    /// The request for `program`, with this data and these grants. Fails if its language cannot use
    /// them.
    pub fn request(&self, cx: &RunContext, program: Program, seed: u64) -> Result<ExecRequest> {
        let language = program.language;
        if let Some(error) = self.language_error(language) {
            return Err(error);
        }
        let mut request = new_request(cx, program, seed);
        if self.database.is_some() {
            request.grants.functions.push("query".into());
        }
        // With a database, SQL runs there, and has no use for the files.
        if language != Language::Sql || self.database.is_none() {
            add_dataset(cx, &mut request, &self.dataset);
        }
        self.granted.apply_grants(&mut request, &cx.config.settings);
        self.caller.add_to_request(&mut request)?;
        Ok(request)
    }

    /// Starts the record of a run over this data. `inputs` are kept as blobs, by name.
    pub async fn start_run<'cx>(
        &self,
        cx: &'cx RunContext,
        job: Job,
        inputs: &[(&str, &[u8])],
        seed: Option<u64>,
    ) -> Result<Recorder<'cx>> {
        let id = self.run.clone().map_or_else(|| cx.take_run_id(), Ok)?;
        let mut recorder = Recorder::start_as(id, cx, job, inputs, seed).await?;
        self.record_inputs(&mut recorder);
        Ok(recorder)
    }

    /// Puts the shape of the data, and the session's name, on the record.
    pub fn record_inputs(&self, recorder: &mut Recorder) {
        if !self.is_empty() {
            recorder.note(Step::Attached { data: self.shape() });
        }
        if let Some(turn) = &self.turn {
            recorder.note(Step::Joined { session: turn.session.clone() });
        }
    }

    /// Keeps the attached data, and any other inputs of `run`, in the data cache on behalf of
    /// `holder`. An upload's entries are left to the upload, so that they go when it is deleted.
    pub(crate) fn hold_data(&self, cx: &RunContext, run: Option<&Run>, holder: &CacheHolder) {
        let mut keys = cache_keys(run.iter().flat_map(|run| &run.steps));
        keys.extend(self.dataset.sources.iter().map(|source| source.key.clone()));
        let cache = DataCache::new(&cx.config.folders.cache);
        for key in keys.iter().filter(|key| !self.uploaded.contains(key)) {
            // An entry with no holder goes with a later pruning.
            let _ = cache.hold(key, holder);
        }
    }

    /// Whether the first program that is accepted may change something for good.
    pub fn may_write(&self) -> bool {
        self.writes != Writes::Refused
            || self.granted.has_writable_mounts()
            || self.granted.may_send()
    }

    /// Whether the program's job may be to write, so that it need not give a value. An update that
    /// matches no row can be right, and must not be repaired into one that matches some.
    pub fn expects_writes(&self) -> bool {
        self.writes != Writes::Refused
            || self.granted.has_writable_mounts()
            || self.effects().has_begun
    }

    /// Whether a program inherits anything from earlier steps of a flow or turns of a session.
    pub fn has_earlier_state(&self) -> bool {
        let mut turns = self.turn.iter().flat_map(|turn| turn.history.iter());
        !self.carried.is_empty() || turns.any(|turn| turn.missing_facts.is_none())
    }

    /// Whether the run has no grants, no session and no parent run, so that its program would do
    /// the same if it ran by itself.
    pub fn is_self_contained(&self) -> bool {
        self.granted.is_empty() && self.turn.is_none() && self.run.is_none()
    }

    /// Ends the run, and its session's turn if it has one. Its data stays in the cache for as long
    /// as the session or the run does.
    pub async fn finish(&self, recorder: Recorder<'_>, outcome: Result<Outcome>) -> Result<Run> {
        let cx = recorder.cx;
        let run = match &self.turn {
            Some(turn) => turn.finish(recorder, outcome).await,
            None => recorder.finish(outcome).await,
        };
        let holder = match &self.turn {
            // A first turn that is not kept creates no session, so no deletion would ever free its
            // data.
            Some(turn) if !turn.is_first() || run.as_ref().is_ok_and(Turn::should_keep) => {
                session_cache_holder(cx, &turn.session)
            }
            _ => runs_cache_holder(&cx.config.folders),
        };
        self.hold_data(cx, run.as_ref().ok(), &holder);
        run
    }

    /// Ends the session's turn, if there is one, with a run that is already finished.
    pub async fn end_turn(&self, cx: &RunContext, run: &Run) -> Result<()> {
        let Some(turn) = &self.turn else { return Ok(()) };
        turn.end(cx, run, run).await.map(drop)
    }

    /// Whether there are no files and no database. There may still be grants.
    pub fn is_empty(&self) -> bool {
        self.dataset.sources.is_empty() && self.database.is_none()
    }

    /// Whether the user has given files or a database, and not only tables inside a context.
    pub fn has_own_data(&self) -> bool {
        self.database.is_some() || self.dataset.sources.iter().any(|own| !is_from_context(own))
    }

    /// Whether the files have tables, and are too large to load into memory comfortably.
    pub fn is_large(&self) -> bool {
        self.dataset.bytes() > LARGE_DATA && self.dataset.tables().next().is_some()
    }

    /// The tables of the files, and then those of the database.
    pub fn tables(&self) -> Vec<&Table> {
        self.dataset
            .tables()
            .chain(self.database.iter().flat_map(|database| &database.tables))
            .collect()
    }

    /// The tables without the columns that `--private` hides from a model.
    pub fn tables_to_show(&self) -> Vec<Table> {
        let mut tables: Vec<_> = self.tables().into_iter().cloned().collect();
        for table in tables.iter_mut().take(self.dataset.tables().count()) {
            table.columns.retain(|column| !self.carried.hidden_columns.contains(&column.name));
        }
        tables
    }

    /// The source of the earlier programs, and the names of the visible columns. Under `--private`,
    /// a model may see a name that a program generated only if it occurs in this text.
    pub fn disclosable_text(&self) -> String {
        let turns = self.turn.iter().flat_map(|turn| {
            turn.history.iter().filter_map(|turn| Some(turn.program.clone()?.source))
        });
        let columns = self
            .tables_to_show()
            .into_iter()
            .flat_map(|table| table.columns)
            .map(|column| column.name);
        turns.chain(self.carried.programs.clone()).chain(columns).collect::<Vec<_>>().join("\n")
    }

    /// Describes the files and the database for the run's record.
    pub fn shape(&self) -> DataShape {
        DataShape {
            files: self.dataset.sources.iter().map(Source::shape).collect(),
            flags: self.flags.clone(),
            database: self.database.as_ref().map(|database| database.shape.clone()),
        }
    }

    /// What was dropped or changed in reading, and what is risky about the database.
    pub fn warnings(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let mut on_files = Vec::new();
        for source in &self.dataset.sources {
            on_files.extend(source.notes.iter().map(|note| format!("{}: {note}", source.origin)));
            for table in &source.tables {
                let mut place = source.origin.clone();
                if source.tables.len() > 1 {
                    place.extend(table.sheet.iter().map(|sheet| format!(", sheet {sheet:?}")));
                    place += &format!(", table {}", table.name);
                }
                notes.extend(table.notes.iter().map(|note| format!("{place}: {note}")));
            }
        }
        if notes.len() > MAX_NOTES {
            let more = notes.drain(MAX_NOTES - 1..).count();
            notes.push(format!("`abacist inspect` shows {more} more decisions"));
        }
        // A note on a whole file may say that it is not read, and is never left out.
        on_files
            .into_iter()
            .chain(notes)
            .chain(self.database.iter().flat_map(|database| database.warnings.clone()))
            .collect()
    }

    /// Whether `language` can use the database and all the grants.
    pub fn can_use(&self, language: Language) -> bool {
        self.language_error(language).is_none()
    }

    /// The error for a language that cannot use the database or the grants.
    pub fn language_error(&self, language: Language) -> Option<Error> {
        if self.database.is_some() && LanguageProfile::of(language).database_prompt.is_none() {
            return Some(
                Usage
                    .error(format!("{language} cannot query a database"))
                    .or_hint("sql, python and javascript can"),
            );
        }
        self.granted.unsupported_reason(language).map(|why| Usage.error(why))
    }

    /// Whether `--explain` is safe. Explaining SQL runs parts of it again, which could repeat a
    /// write.
    pub fn can_explain(&self, language: Language) -> bool {
        language != Language::Sql || self.writes == Writes::Refused
    }

    /// Whether `source` mentions any attached file or table, or could reach one without naming it.
    pub fn is_named_in(&self, source: &str, language: Language) -> bool {
        let files = self.dataset.sources.iter().flat_map(|source| &source.file);
        let tables = self
            .tables()
            .into_iter()
            .chain(self.dataset.sources.iter().flat_map(|source| &source.side_tables))
            .map(Table::bare_name);
        // Formulas, shell scripts and reflection can reach the data without naming it.
        matches!(language, Language::Formula | Language::Bash)
            || LanguageProfile::of(language).uses_reflection(source)
            || files
                .map(String::as_str)
                .chain(tables)
                .chain(["df"])
                .any(|name| has_word(source, name))
    }
}

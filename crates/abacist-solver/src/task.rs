//! One question with its data open: all that stays the same while it is solved.

use crate::{
    documents::{ROOM_FOR_PASSAGES, copied_figures, describe_passages, passages_of},
    question::{AskMode, Question},
    setup::{SolverSetup, Technique},
    template::Variables,
};
use abacist_config::{Overrides, RunConfig};
use abacist_data::{DataCache, Passage, ValueMatch};
use abacist_execution::{
    attached::Attached,
    context::{RunContext, blocking},
    context_tables::{FIGURES, add_context_tables},
    database::RunDatabase,
    recorder::Recorder,
    runs::{find_run, recorded_text},
    session::Session,
};
use abacist_linking::{link_database, link_files, passages::relevant_passages};
use abacist_sql::{Dialect, Schema};
use abacist_types::{Answer, Job, Language, Program, Result, Step};
use jiff::civil::Date;

pub struct Task<'cx> {
    pub cx: &'cx RunContext,
    pub setup: &'cx SolverSetup,
    /// The settings, with the question's own choices and its session's privacy.
    pub config: RunConfig,
    /// The question. In a session, its context is the one that the session has kept.
    pub question: Question,
    pub attached: Attached,
    /// The stored values that the question names, once the data is [linked](Self::link).
    pub(crate) named_values: Vec<ValueMatch>,
    /// The passages of its documents that bear on the question, once the data is linked.
    pub(crate) passages: Vec<Passage>,
    /// The session's earlier answers that were not confident, by names such as `result_2`.
    pub(crate) unconfirmed_results: Vec<String>,
    /// The question's own glossary, and the entries that are kept with its data.
    pub(crate) glossary: String,
    /// Whether the question's text ends with the user's reply to what they were asked back.
    pub(crate) is_reply: bool,
    /// The context with each of its tables under its name, if it has any.
    context_with_tables: Option<String>,
    today: String,
}

/// The most tables of a database whose first rows are read.
const MOST_TABLES_SAMPLED: usize = 40;

/// A date as prompts have it.
pub(crate) fn spelled(date: Date) -> String {
    date.strftime("%A %Y-%m-%d").to_string()
}

impl<'cx> Task<'cx> {
    pub fn new(
        cx: &'cx RunContext,
        setup: &'cx SolverSetup,
        question: Question,
        attached: Attached,
    ) -> Self {
        let config = setup.config.with(Overrides {
            system: question.system.clone(),
            language: question.language,
            samples: question.samples,
            user: question.user.clone(),
            private: question.is_private,
        });
        Self {
            cx,
            setup,
            config,
            question,
            attached,
            named_values: Vec::new(),
            passages: Vec::new(),
            unconfirmed_results: Vec::new(),
            glossary: String::new(),
            is_reply: false,
            context_with_tables: None,
            today: spelled(setup.date),
        }
    }

    /// Gives programs the tables inside the context. Beside other data, such a table more likely
    /// explains that data, and stays text.
    pub(crate) fn read_context_tables(&mut self) -> Result<()> {
        let is_wanted = self.setup.uses(Technique::ContextTables)
            && self.question.mode == AskMode::OneProgram
            && self.question.chat.is_none()
            && self.config.language.is_none_or(|language| language == Language::Python)
            && self.attached.is_empty()
            && self.attached.granted.is_empty();
        if let (Some(context), true) = (&self.question.context, is_wanted) {
            let shown = add_context_tables(self.cx, &mut self.attached.dataset, context)?;
            if !self.attached.is_empty() {
                self.context_with_tables = Some(shown);
            }
        }
        Ok(())
    }

    /// Reads what the model is to be shown of the data: the first rows of a database's tables, keys
    /// that nothing declares, and the values and passages that the question names. A private question
    /// reads none.
    pub(crate) async fn link(&mut self) -> Result<()> {
        let (question, cache) =
            (self.question.text.clone(), DataCache::new(&self.cx.config.folders.cache));
        if self.config.private {
            return Ok(());
        }
        if let Some(database) = &mut self.attached.database {
            database.sample(&question, MOST_TABLES_SAMPLED).await?;
        }
        let passages = passages_of(&cache, &self.attached.dataset.sources);
        if !passages.is_empty() {
            let question = question.clone();
            let choose = move || Ok(relevant_passages(passages, &question, ROOM_FOR_PASSAGES));
            self.passages = blocking(choose).await?;
        }
        if !self.setup.uses(Technique::Linking) {
            return Ok(());
        }
        if let Some(RunDatabase { database, copy_key, tables, .. }) = &mut self.attached.database {
            let entry = copy_key.as_ref().and_then(|key| cache.find(key));
            self.named_values =
                link_database(&mut **database.get_mut(), entry.as_deref(), tables, &question)
                    .await?;
        }
        if self.attached.dataset.tables().next().is_some() {
            let mut sources = self.attached.dataset.sources.clone();
            let link = move || Ok((link_files(&cache, &mut sources, &question)?, sources));
            let (named, sources) = blocking(link).await?;
            self.attached.dataset.sources = sources;
            self.named_values.splice(..0, named);
        }
        Ok(())
    }

    pub(crate) async fn find_unconfirmed_results(&mut self) -> Result<()> {
        let history = self.attached.turn.iter().flat_map(|turn| turn.history.iter());
        let runs: Vec<_> = history.map(|turn| turn.run.clone()).collect();
        for (id, number) in runs.iter().zip(1..) {
            if let Some(run) = find_run(self.cx, id).await?
                && matches!(run.job(), Some(Job::Ask { .. }))
                && !Answer::from(&run).confident
                && !run.steps.iter().any(|step| matches!(step, Step::Reviewed { .. }))
            {
                self.unconfirmed_results.push(format!("result_{number}"));
            }
        }
        Ok(())
    }

    /// The tables that an SQL query runs on: the database's, or else those of the files.
    pub(crate) fn schema(&self) -> Schema<'_> {
        let Some(database) = &self.attached.database else {
            return Schema { dialect: Dialect::DuckDb, tables: self.attached.tables() };
        };
        let dialect = match database.shape.engine.split(' ').next() {
            Some("PostgreSQL") => Dialect::Postgres,
            Some("MySQL" | "MariaDB") => Dialect::MySql,
            Some("SQLite") => Dialect::Sqlite,
            _ => Dialect::DuckDb,
        };
        Schema { dialect, tables: database.tables.iter().collect() }
    }

    /// Whether the context has tables of figures, as a report does.
    pub(crate) fn has_figures(&self) -> bool {
        self.attached.dataset.sources.iter().any(|source| source.format == FIGURES)
    }

    /// All that the user has said: the question with its context, instructions, glossary and
    /// passages, and the earlier questions of its session.
    pub(crate) fn users_words(&self) -> String {
        let turns = self.attached.turn.iter().flat_map(|turn| turn.history.iter());
        let mut parts = vec![self.variables().users_words(), self.glossary.clone()];
        parts.extend(turns.filter_map(|turn| turn.question.clone()));
        if !self.passages.is_empty() {
            parts.push(describe_passages(&self.passages));
        }
        parts.join("\n")
    }

    /// Makes the question the next turn of `session`, whose context, glossary and privacy it takes on.
    pub(crate) async fn join(&mut self, session: &Session) -> Result<()> {
        let context = self.question.context.as_deref();
        self.attached.join(self.cx, session, context, self.config.private).await?;
        if let Some(turn) = &self.attached.turn {
            self.question.context.clone_from(&turn.context);
            self.config =
                self.config.with(Overrides { private: turn.is_private, ..Overrides::default() });
            let last_question = turn.history.iter().rfind(|earlier| earlier.question.is_some());
            if let (None, Some(last)) = (&self.question.glossary, last_question)
                && let Some(run) = find_run(self.cx, &last.run).await?
            {
                self.question.glossary = recorded_text(self.cx, &run, "glossary").await?;
            }
        }
        Ok(())
    }

    /// Starts the question's record.
    pub async fn start_run(&self) -> Result<Recorder<'cx>> {
        let Question { text, context, glossary, answer_type, wanted, .. } = &self.question;
        let job = Job::Ask {
            question: text.clone(),
            model: self.config.model.clone(),
            answer_type: *answer_type,
            schema: wanted.schema.as_ref().map(|schema| schema.json().clone()),
            is_eval: self.setup.is_eval,
        };
        let inputs = [("context", context), ("glossary", glossary)]
            .map(|(name, text)| (name, text.as_deref().unwrap_or_default().as_bytes()));
        let mut recorder = self.attached.start_run(self.cx, job, &inputs, self.config.seed).await?;
        if self.config.private {
            recorder.note(Step::Private);
        }
        Ok(recorder)
    }

    /// The template variables that come from the user.
    pub fn variables(&self) -> Variables<'_> {
        Variables {
            question: self.question.text.trim(),
            today: &self.today,
            instructions: self.config.system.as_deref(),
            shows_date: true,
            context: self
                .context_with_tables
                .as_ref()
                .or(self.question.context.as_ref())
                .map(|text| text.trim()),
            answer_type: self.question.answer_type,
            private: self.config.private,
            ..Variables::default()
        }
    }

    /// Whether `program` names none of the data. Its value may then be copied from the data's profile.
    pub(crate) fn is_data_ignored_by(&self, program: &Program) -> bool {
        let attached = &self.attached;
        attached.has_own_data()
            && !attached.has_earlier_state()
            && !attached.is_named_in(&program.source, program.language)
            && copied_figures(&self.question.text, &self.passages, &program.source).is_empty()
            && (self.passages.is_empty() || !attached.tables().is_empty())
    }
}

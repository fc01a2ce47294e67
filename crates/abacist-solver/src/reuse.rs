//! Reuses an accepted program when its question is asked again over data of the same shape. A
//! program that may hard-code something that the model saw in the earlier data is reused only on
//! that data.

use crate::{
    assumptions::note_assumptions,
    briefing::joined,
    documents::describe_passages,
    sample::record_language,
    task::Task,
    template::Template,
    transcript::Rejection,
    trial::{Trial, try_program},
};
use abacist_execution::{
    attached::Attached, context::RunContext, diagnose::short_range, inputs::Writes,
    recorder::Recorder, runs::find_run,
};
use abacist_linking::describe_matches;
use abacist_program::{literals::may_hold_data, parameters};
use abacist_store::{
    ReusableProgram, key,
    key::{list, optional, record, text, tuple},
};
use abacist_types::{
    Answer, DataShape, Outcome, Program, REDACTED, Result, Step, TableShape, content_hash,
};
use jiff::civil::Date;
use std::collections::BTreeMap;

/// The keys under which one question's program is saved and looked up.
pub(crate) struct Reuse {
    /// The hash of everything that went into the program, except the data's values and the date.
    key: String,
    /// The hash of all that a model could be shown of the data.
    profile: String,
    /// The question, with its context and instructions.
    asked: String,
    today: Date,
}

fn tables_key(tables: &[TableShape]) -> String {
    list(tables.iter().map(|table| {
        let columns = table.columns.iter().map(|column| {
            record("ColumnShape", [("name", text(&column.name)), ("kind", text(&column.kind))])
        });
        record("TableShape", [("name", text(&table.name)), ("columns", list(columns))])
    }))
}

/// Whether both are the very same files, read with the same flags.
fn is_same_data(one: &DataShape, other: &DataShape) -> bool {
    let hashes = |data: &DataShape| Vec::from_iter(data.files.iter().map(|own| own.sha256.clone()));
    one.database.is_none() && one.flags == other.flags && hashes(one) == hashes(other)
}

impl Reuse {
    /// `None` unless the task is over data alone, and can change nothing. `template` is the one
    /// that the user chose, if any.
    pub fn for_task(task: &Task, template: Option<&Template>) -> Option<Self> {
        let Task { setup, config, question, attached, .. } = task;
        if !setup.uses_earlier_answers
            || question.dry_run
            || !attached.has_own_data()
            || attached.writes != Writes::Refused
            || !attached.is_self_contained()
        {
            return None;
        }
        let shape = attached.shape();
        let tables = attached.tables();
        let files = (shape.files.iter())
            .map(|file| tuple([optional(file.file.as_ref().map(text)), tables_key(&file.tables)]));
        // A column that becomes percentages has the same type, and another meaning.
        let units = (tables.iter().flat_map(|table| &table.columns))
            .map(|column| optional(column.unit.as_ref().map(text)));
        let database =
            shape.database.as_ref().map(|own| tuple([text(&own.engine), tables_key(&own.tables)]));
        let asked = task.variables();
        let wanted = tuple([
            optional(question.answer_type.map(key::choice)),
            optional(question.wanted.schema.as_ref().map(|schema| key::json(schema.json()))),
            optional(question.wanted.document().map(text)),
        ]);
        let how = tuple([
            text(&config.model),
            optional(config.language.map(key::language)),
            optional(template.map(|own| key::template(&own.id))),
            key::choice(config.model_policy()),
        ]);
        let mut key = content_hash(tuple([
            text(asked.question),
            optional(asked.instructions.map(text)),
            optional(asked.context.map(text)),
            wanted,
            how,
            list(files),
            list(units),
            optional(database),
        ]));
        if !task.glossary.is_empty() {
            key = content_hash(tuple([text(key), text(&task.glossary)]));
        }
        // A program may have copied a figure from these.
        if !task.passages.is_empty() {
            key = content_hash(tuple([text(key), text(describe_passages(&task.passages))]));
        }
        let profile = attached.profile(asked.question, config.private, usize::MAX / 4);
        let profile = content_hash(joined(&[&profile, &describe_matches(&task.named_values)]));
        Some(Self { key, profile, asked: task.users_words(), today: setup.date })
    }

    /// The key of a program that is good only for today, or only for this profile, or both.
    fn scoped_key(&self, is_for_today: bool, is_for_the_profile: bool) -> String {
        let mut parts = vec![self.key.clone()];
        if is_for_today {
            parts.push(self.today.to_string());
        }
        if is_for_the_profile {
            parts.push(self.profile.clone());
        }
        parts.join(" ")
    }

    /// Runs the program that an earlier run accepted. `None` if there is none, or if it fails on
    /// this data.
    pub async fn try_earlier_program(
        &self,
        task: &Task<'_>,
        recorder: &mut Recorder<'_>,
    ) -> Result<Option<Outcome>> {
        if task.question.is_fresh {
            return Ok(None);
        }
        recorder.write().await?;
        let Some((run, program)) = self.find_saved(task.cx, &recorder.id(), &task.attached).await?
        else {
            return Ok(None);
        };
        if short_range(&task.attached, &program).is_some() {
            return Ok(None);
        }
        let observer = &task.cx.observer;
        observer.notice(format!(
            "Reusing the program of run {run}, which had this question and data of this shape. --fresh has the model write anew."
        ));
        let earlier = find_run(task.cx, &run).await?;
        recorder.note(Step::Reused { run });
        if earlier.is_some_and(|earlier| Answer::from(&earlier).confident) {
            recorder.note(Step::WasConfirmed);
        }
        record_language(recorder, program.language, "an earlier program is reused").await?;
        recorder.note(Step::Extracted { program: program.clone(), rule: "reused".into() });
        match try_program(task, recorder, &program).await? {
            Trial::Accepted { outcome, warning, .. } => {
                if let Some(warning) = warning {
                    recorder.note(Step::Warned { warning });
                }
                note_assumptions(task, recorder, &program);
                Ok(Some(outcome))
            }
            Trial::Rejected(Rejection { error, .. }) => {
                observer.notice(format!("That program does not do for this data: {error}"));
                recorder.add(Step::Rejected { setback: error }).await?;
                Ok(None)
            }
        }
    }

    /// Finds a saved program. Returns the id of the run that accepted it, and the program with
    /// today's date filled in. It is saved for `run` too, so that rating either run wrong stops its
    /// reuse.
    async fn find_saved(
        &self,
        cx: &RunContext,
        run: &str,
        attached: &Attached,
    ) -> Result<Option<(String, Program)>> {
        let keys = [(false, false), (true, false), (false, true), (true, true)];
        let keys = keys.map(|(day, profile)| self.scoped_key(day, profile));
        let Some(ReusableProgram { run: earlier, key, program }) =
            cx.store.reusable_program(&keys).await?
        else {
            return Ok(None);
        };
        if !key.ends_with(&self.profile) && may_hold_data(&program, &self.asked, &attached.tables())
        {
            let then = find_run(cx, &earlier).await?;
            let then = then.as_ref().and_then(|run| run.data());
            if !then.is_some_and(|then| is_same_data(then, &attached.shape())) {
                return Ok(None);
            }
        }
        cx.store.save_program(run, &key, &program).await?;
        let source = parameters::fill(&program.source, &BTreeMap::new(), self.today);
        Ok(Some((earlier, Program::new(program.language, source))))
    }

    /// Saves `program`, which the run with the id `run` has accepted, for later runs to reuse.
    pub async fn keep(&self, task: &Task<'_>, run: &str, program: &Program) -> Result<()> {
        let Task { cx, attached, .. } = task;
        let question = task.question.text.trim();
        let source = parameters::parameterise_today(program, question, self.today);
        if cx.redactor.text(&source).contains(REDACTED) {
            return Ok(());
        }
        let is_for_today = parameters::has_hard_coded_date(&source, question, self.today);
        let moving = Program::new(program.language, source);
        let key =
            self.scoped_key(is_for_today, may_hold_data(&moving, &self.asked, &attached.tables()));
        cx.store.save_program(run, &key, &moving).await
    }
}

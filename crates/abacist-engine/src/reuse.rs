//! A repeated question over data of the same shape gets the program that was accepted before.

use crate::{Engine, Question, ask::Method, attached::Attached, parameters, template::Template};
use abacist_types::{Program, REDACTED, Result, content_hash};
use jiff::civil::Date;
use std::collections::BTreeMap;

pub(crate) struct Reuse {
    /// The hash of all that went into the program, but the data's values and the date.
    key: String,
    today: Date,
}

impl Reuse {
    pub fn new(
        engine: &Engine,
        method: &Method,
        template: Option<&Template>,
        question: &Question,
        attached: &Attached,
    ) -> Self {
        let shape = attached.shape();
        let files: Vec<_> = shape.files.iter().map(|file| (&file.file, &file.tables)).collect();
        // A column that becomes percentages has the same type, and another meaning.
        let units: Vec<_> = attached
            .tables()
            .iter()
            .flat_map(|table| &table.columns)
            .map(|column| &column.unit)
            .collect();
        let database = shape.database.as_ref().map(|database| (&database.engine, &database.tables));
        let asked = engine.variables(method, question);
        let wanted = (
            question.answer_type,
            question.wanted.schema.as_ref().map(|schema| schema.json()),
            question.wanted.document(),
        );
        let how = (
            &engine.settings.model,
            question.language.or(method.language),
            template.map(|own| &own.id),
            method.policy,
        );
        let key = content_hash(format!(
            "{:?}",
            (
                asked.question,
                asked.instructions,
                asked.context,
                wanted,
                how,
                files,
                units,
                database
            )
        ));
        Self { key, today: method.date }
    }

    /// For a program that does not move with the date.
    fn key_for_today(&self) -> String {
        format!("{} {}", self.key, self.today)
    }

    /// The run that accepted it, and the program as it is for today. It is kept for `run` too, so
    /// that a rating of either counts against it.
    pub async fn take(&self, engine: &Engine, run: &str) -> Result<Option<(String, Program)>> {
        for key in [&self.key_for_today(), &self.key] {
            if let Some((earlier, kept)) = engine.store.kept_program(key).await? {
                engine.store.keep_program(run, key, &kept).await?;
                return Ok(Some((
                    earlier,
                    Program::new(
                        kept.language,
                        parameters::fill(&kept.source, &BTreeMap::new(), self.today),
                    ),
                )));
            }
        }
        Ok(None)
    }

    pub async fn keep(
        &self,
        engine: &Engine,
        run: &str,
        question: &str,
        program: &Program,
    ) -> Result<()> {
        let source = parameters::with_today(program, question, self.today);
        if engine.redactor.text(&source).contains(REDACTED) {
            return Ok(());
        }
        let key = if parameters::is_tied_to_its_day(&source, question, self.today) {
            self.key_for_today()
        } else {
            self.key.clone()
        };
        engine.store.keep_program(run, &key, &Program::new(program.language, source)).await
    }
}

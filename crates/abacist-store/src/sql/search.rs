//! Lists and searches runs.
//!
//! SQL lowers only ASCII letters, and a run's row has only the start of its question. So a search
//! looks through a text that is made here. It is made at the first search after a run has ended, so
//! that a run itself pays nothing for it.

use super::SqlStore;
use crate::{
    feedback::Decision,
    store::{RatingFilter, RunFilter, RunSummary},
    text::without_nul,
};
use abacist_types::{Answer, Job, Result, Run, shorten};
use sqlx::{QueryBuilder, query_as};

/// How much of a question, of a program and of a value is searched.
const LONGEST_PART: usize = 20_000;
const MOST_WORDS: usize = 20;

type Row = (
    String,
    String,
    String,
    String,
    String,
    String,
    Option<String>,
    Option<bool>,
    bool,
    Option<String>,
);

fn search_text(run: &Run) -> String {
    let answer = Answer::from(run);
    let name = match run.job() {
        Some(Job::Exec { recipe, .. }) => recipe.as_deref(),
        Some(Job::Flow { name, .. }) => name.rsplit('/').next(),
        _ => None,
    };
    let given = if let Some(Job::Exec { program, .. }) = run.job() { Some(program) } else { None };
    let parts = [
        Some(&*run.id),
        name,
        run.question(),
        answer.program.as_ref().or(given).map(|program| &*program.source),
        answer.result.as_ref().map(|value| value.text()),
    ];
    let parts: Vec<_> =
        parts.into_iter().flatten().map(|part| shorten(part, LONGEST_PART)).collect();
    without_nul(&parts.join("\n").to_lowercase())
}

impl SqlStore {
    pub(super) async fn matching_runs(&self, filter: RunFilter<'_>) -> Result<Vec<RunSummary>> {
        if filter.text.is_some() {
            // On a full disk, the runs that have no text yet are searched by their rows.
            let _ = self.add_search_texts().await;
        }
        let mut select = QueryBuilder::new(
            "SELECT id, started_at, owner, command, subject, status, result, is_right, \
             reviews.run_id IS NOT NULL, decision FROM runs \
             LEFT JOIN ratings ON ratings.run_id = id LEFT JOIN reviews ON reviews.run_id = id",
        );
        if filter.text.is_some() {
            select.push(" LEFT JOIN search_texts ON search_texts.run_id = id");
        }
        select.push(match filter.rating {
            None => " WHERE TRUE",
            Some(RatingFilter::Right) => " WHERE is_right",
            Some(RatingFilter::Wrong) => " WHERE NOT is_right",
            Some(RatingFilter::None) => " WHERE is_right IS NULL",
        });
        if !filter.prefix.is_empty() {
            select.push(" AND id BETWEEN ").push_bind(without_nul(filter.prefix));
            select.push(" AND ").push_bind(format!("{}{}", without_nul(filter.prefix), char::MAX));
        }
        // The `|| ''` keeps SQLite from walking all of an owner's runs to find one by its id.
        let owner = if filter.prefix.is_empty() { " AND owner = " } else { " AND owner || '' = " };
        for (clause, value, end) in [
            (owner, self.scope.as_deref(), ""),
            (" AND command = ", filter.command, ""),
            (" AND status = ", filter.status, ""),
            (" AND runs.position < (SELECT position FROM runs WHERE id = ", filter.before, ")"),
        ] {
            if let Some(value) = value {
                select.push(clause).push_bind(without_nul(value)).push(end);
            }
        }
        for word in filter.text.unwrap_or_default().split_whitespace().take(MOST_WORDS) {
            select.push(" AND instr(coalesce(body, lower(concat_ws(' ', id, subject, result))), ");
            select.push_bind(without_nul(&word.to_lowercase())).push(") > 0");
        }
        select.push(" ORDER BY runs.position DESC LIMIT ").push_bind(i64::from(filter.limit));
        let may_take_long =
            filter.text.or(filter.command).or(filter.status).is_some() || filter.rating.is_some();
        let mut connection = self.check(self.backend.connection(may_take_long).await)?;
        let rows = self.check(select.build_query_as().fetch_all(&mut *connection).await)?;
        rows.into_iter().map(|row| self.summary_of(row)).collect()
    }

    fn summary_of(&self, row: Row) -> Result<RunSummary> {
        let (
            id,
            started_at,
            owner,
            command,
            subject,
            status,
            result,
            is_right,
            is_referred,
            decision,
        ) = row;
        let review = match self.check(decision.as_deref().map(serde_json::from_str).transpose())? {
            Some(Decision::Accepted { .. }) => Some("accepted"),
            Some(Decision::Edited { .. }) => Some("edited"),
            Some(Decision::Rejected) => Some("rejected"),
            None if is_referred => Some("waiting"),
            None => None,
        };
        let started_at = self.check(started_at.parse())?;
        Ok(RunSummary { id, started_at, owner, command, subject, status, result, is_right, review })
    }

    /// Gives a search text to each of the owner's finished runs that has none.
    async fn add_search_texts(&self) -> Result<()> {
        let mut after = 0;
        loop {
            let lacking = query_as::<_, (i64, String)>(
                "SELECT position, id FROM runs LEFT JOIN search_texts ON run_id = id \
                 WHERE position > $1 AND run_id IS NULL AND status <> 'unfinished' \
                 AND ($2 IS NULL OR owner = $2) ORDER BY position LIMIT 200",
            );
            let mut reader = self.reader().await?;
            let lacking =
                self.check(lacking.bind(after).bind(&self.scope).fetch_all(&mut *reader).await)?;
            let mut texts = Vec::new();
            for (position, id) in lacking {
                let bodies = self.step_bodies(&mut reader, &id).await?;
                let steps = bodies.iter().flat_map(|body| serde_json::from_slice(body)).collect();
                let run = Run { id, started_at: jiff::Timestamp::UNIX_EPOCH, steps };
                texts.push((search_text(&run), run.id));
                after = position;
            }
            drop(reader);
            if texts.is_empty() {
                return Ok(());
            }
            self.backend.require_room(texts.iter().map(|(text, _)| text.len()).sum())?;
            let mut insert = QueryBuilder::new("INSERT INTO search_texts ");
            insert.push_values(&texts, |mut row, (text, id)| _ = row.push_bind(id).push_bind(text));
            let insert = insert.push(" ON CONFLICT DO NOTHING").build();
            self.check(insert.execute(&mut *self.connection().await?).await)?;
        }
    }
}

//! Ratings, examples, glossaries, reviews and evals, in SQL.

use super::SqlStore;
use crate::{
    feedback::{Decision, Example, FeedbackStore, GlossaryEntry, RatedRun},
    text::without_nul,
};
use abacist_types::Result;
use async_trait::async_trait;
use sqlx::{query, query_as, query_scalar};

#[async_trait]
impl FeedbackStore for SqlStore {
    async fn rate(&self, run: &str, is_right: bool) -> Result<()> {
        let insert = query(
            "INSERT INTO ratings VALUES ($1, $2) ON CONFLICT (run_id) DO UPDATE SET is_right = $2",
        );
        self.execute_statement(insert.bind(run).bind(is_right)).await
    }

    async fn clear_rating(&self, run: &str) -> Result<()> {
        self.execute_statement(query("DELETE FROM ratings WHERE run_id = $1").bind(run)).await
    }

    async fn rating(&self, run: &str) -> Result<Option<bool>> {
        let rating = query_scalar("SELECT is_right FROM ratings WHERE run_id = $1").bind(run);
        self.check(rating.fetch_optional(&mut *self.connection().await?).await)
    }

    async fn add_example(&self, example: &Example) -> Result<()> {
        let insert =
            query("INSERT INTO examples (owner, run_id, body) VALUES ($1, $2, $3) ON CONFLICT (run_id) DO UPDATE SET body = $3")
                .bind(self.owner());
        self.execute_statement(
            insert.bind(&example.id).bind(self.check(serde_json::to_string(example))?),
        )
        .await
    }

    async fn remove_example(&self, id: &str) -> Result<()> {
        self.execute_statement(
            query("DELETE FROM examples WHERE run_id = $1 AND owner = $2")
                .bind(id)
                .bind(self.owner()),
        )
        .await
    }

    async fn examples(&self, limit: u32) -> Result<Vec<Example>> {
        let bodies = query_scalar::<_, String>(
            "SELECT body FROM examples WHERE owner = $2 ORDER BY position DESC LIMIT $1",
        );
        let bodies = bodies
            .bind(i64::from(limit))
            .bind(self.owner())
            .fetch_all(&mut *self.connection().await?)
            .await;
        self.check(bodies)?.iter().map(|body| self.check(serde_json::from_str(body))).collect()
    }

    async fn add_glossary_entry(&self, entry: &GlossaryEntry) -> Result<()> {
        let insert = query("INSERT INTO glossary (id, owner, body) VALUES ($1, $2, $3)");
        let body = self.check(serde_json::to_string(entry))?;
        self.execute_statement(insert.bind(&entry.id).bind(self.owner()).bind(body)).await
    }

    async fn remove_glossary_entry(&self, id: &str) -> Result<()> {
        let delete = query("DELETE FROM glossary WHERE id = $1 AND owner = $2");
        self.execute_statement(delete.bind(id).bind(self.owner())).await
    }

    async fn glossary(&self) -> Result<Vec<GlossaryEntry>> {
        let bodies = query_scalar::<_, String>(
            "SELECT body FROM glossary WHERE owner = $1 ORDER BY position",
        );
        let bodies = bodies.bind(self.owner()).fetch_all(&mut *self.connection().await?).await;
        self.check(bodies)?.iter().map(|body| self.check(serde_json::from_str(body))).collect()
    }

    async fn open_review(&self, run: &str) -> Result<()> {
        self.execute_statement(query("INSERT INTO reviews (run_id) VALUES ($1)").bind(run)).await
    }

    async fn reviews(&self) -> Result<Vec<(String, Option<Decision>)>> {
        let rows = query_as::<_, (String, Option<String>)>(
            "SELECT run_id, decision FROM reviews CROSS JOIN runs \
             WHERE id = run_id AND ($1 IS NULL OR owner = $1) ORDER BY reviews.position",
        )
        .bind(&self.scope);
        let rows = self.check(rows.fetch_all(&mut *self.connection().await?).await)?;
        let read = |(run, decision): (String, Option<String>)| {
            Ok((run, self.check(decision.as_deref().map(serde_json::from_str).transpose())?))
        };
        rows.into_iter().map(read).collect()
    }

    async fn decide_review(&self, run: &str, decision: &Decision) -> Result<bool> {
        let update =
            query("UPDATE reviews SET decision = $2 WHERE run_id = $1 AND decision IS NULL");
        let update = update.bind(run).bind(self.check(serde_json::to_string(decision))?);
        Ok(self.check(update.execute(&mut *self.connection().await?).await)?.rows_affected() == 1)
    }

    async fn reopen_review(&self, run: &str) -> Result<()> {
        let update = query("UPDATE reviews SET decision = NULL WHERE run_id = $1");
        self.execute_statement(update.bind(run)).await
    }

    async fn finished_questions(&self, since: jiff::Timestamp) -> Result<Vec<RatedRun>> {
        let rows = query_as::<_, (String, String, Option<bool>, Option<String>)>(
            "SELECT id, started_at, is_right, body FROM runs \
             LEFT JOIN ratings ON ratings.run_id = id LEFT JOIN digests ON digests.run_id = id \
             WHERE command = 'ask' AND status <> 'unfinished' AND started_at >= $1 \
             AND ($2 IS NULL OR owner = $2) ORDER BY position",
        );
        let rows = rows
            .bind(since.to_string())
            .bind(&self.scope)
            .fetch_all(&mut *self.reader().await?)
            .await;
        let read = |(id, started_at, is_right, digest): (_, String, _, _)| {
            Ok(RatedRun { id, started_at: self.check(started_at.parse())?, is_right, digest })
        };
        self.check(rows)?.into_iter().map(read).collect()
    }

    async fn save_eval(&self, id: &str, summary: &str, results: &str) -> Result<()> {
        let insert = query("INSERT INTO evals (id, summary, results) VALUES ($1, $2, $3)");
        self.execute_statement(insert.bind(id).bind(summary).bind(results)).await
    }

    async fn evals(&self) -> Result<Vec<String>> {
        let all = query_scalar("SELECT summary FROM evals WHERE $1 = '' ORDER BY position")
            .bind(self.owner());
        self.check(all.fetch_all(&mut *self.connection().await?).await)
    }

    async fn eval_results(&self, id: &str) -> Result<Option<String>> {
        let one = query_scalar("SELECT results FROM evals WHERE $1 = '' AND id = $2")
            .bind(self.owner())
            .bind(without_nul(id));
        self.check(one.fetch_optional(&mut *self.connection().await?).await)
    }

    async fn save_digest(&self, run: &str, digest: &str) -> Result<()> {
        self.execute_statement(
            query(
                "INSERT INTO digests VALUES ($1, $2) ON CONFLICT (run_id) DO UPDATE SET body = $2",
            )
            .bind(run)
            .bind(digest),
        )
        .await
    }
}

use super::SqlStore;
use crate::{Delivery, JobRecord, Jobs, NewJob, storable};
use abacist_types::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use sqlx::{query, query_as, query_scalar};

impl SqlStore {
    async fn job_by(&self, id: &str, key: Option<&str>) -> Result<Option<JobRecord>> {
        let row = query_as::<_, (_, String, String, _, _)>(
            "SELECT id, status, created_at, request_sha256, output FROM jobs \
             WHERE id = $2 AND owner = $1 OR owner = $1 AND key = $3",
        );
        let row = row.bind(self.owner()).bind(storable(id)).bind(key.map(storable));
        let read = |(id, status, created_at, request_sha256, output): (_, String, String, _, _)| {
            let (status, created_at) =
                (self.using(status.parse())?, self.using(created_at.parse())?);
            Ok(JobRecord { id, status, created_at, request_sha256, output })
        };
        let row = self.using(row.fetch_optional(&mut *self.connection().await?).await)?;
        row.map(read).transpose()
    }
}

#[async_trait]
impl Jobs for SqlStore {
    async fn add_job(&self, job: NewJob<'_>, most_queued: u32) -> Result<Option<JobRecord>> {
        let insert = query(
            "INSERT INTO jobs (id, owner, key, kind, created_at, status, request, request_sha256) \
             SELECT $1, $2, $3, $4, $5, 'queued', $6, $7 \
             WHERE (SELECT count(*) FROM jobs WHERE status = 'queued' AND kind = $4 AND owner = $2) < $8 \
             ON CONFLICT DO NOTHING",
        );
        let insert =
            insert.bind(job.id).bind(self.owner()).bind(job.key.map(storable)).bind(job.kind);
        let insert = insert.bind(Timestamp::now().to_string()).bind(job.request);
        self.change(insert.bind(job.request_sha256).bind(i64::from(most_queued))).await?;
        self.job_by(job.id, job.key).await
    }

    async fn job(&self, id: &str) -> Result<Option<JobRecord>> {
        self.job_by(id, None).await
    }

    async fn job_with_key(&self, key: &str) -> Result<Option<JobRecord>> {
        self.job_by("", Some(key)).await
    }

    async fn cancel_job(&self, id: &str, output: &str) -> Result<()> {
        let update = query(
            "UPDATE jobs SET status = 'done', output = $3, request = NULL, holder = NULL \
             WHERE id = $1 AND owner = $2 AND status <> 'done'",
        );
        self.change(update.bind(storable(id)).bind(self.owner()).bind(output)).await
    }

    async fn take_job(
        &self,
        holder: &str,
        until: Timestamp,
        kind: &str,
        after: &str,
        busy: &[String],
    ) -> Result<Option<Delivery>> {
        let update = query_as(
            "WITH waiting AS NOT MATERIALIZED (SELECT owner, position FROM jobs \
                WHERE status = 'queued' AND kind = $3 AND owner NOT IN (SELECT value FROM json_each($5))) \
             UPDATE jobs SET status = 'running', holder = $1, held_until = $2, deliveries = deliveries + 1 \
             WHERE status = 'queued' AND position = coalesce( \
                (SELECT position FROM waiting WHERE owner > $4 ORDER BY owner, position LIMIT 1), \
                (SELECT position FROM waiting ORDER BY owner, position LIMIT 1)) \
             RETURNING id, owner, request, deliveries - 1, run_id",
        );
        let update = update.bind(holder).bind(until.as_millisecond()).bind(kind).bind(after);
        let update = update.bind(self.using(serde_json::to_string(busy))?);
        // All its rows are read, so that the statement ends and commits.
        let mut taken = self.using(update.fetch_all(&mut *self.connection().await?).await)?;
        let read = |(id, owner, request, earlier, run_id)| Delivery {
            id,
            owner,
            request,
            earlier,
            run_id,
        };
        Ok(taken.pop().map(read))
    }

    async fn begin_job(&self, holder: &str, id: &str, run: &str) -> Result<bool> {
        let update = query("UPDATE jobs SET run_id = $3 WHERE id = $2 AND holder = $1");
        self.changes_a_row(update.bind(holder).bind(id).bind(run)).await
    }

    async fn end_job(&self, holder: &str, id: &str, output: Option<&str>) -> Result<()> {
        let update = query(
            "UPDATE jobs SET status = CASE WHEN $3 IS NULL THEN 'queued' ELSE 'done' END, output = $3, holder = NULL, \
             request = CASE WHEN $3 IS NULL THEN request END, \
             deliveries = deliveries - CASE WHEN $3 IS NULL THEN 1 ELSE 0 END \
             WHERE id = $2 AND holder = $1",
        );
        self.change(update.bind(holder).bind(id).bind(output)).await
    }

    async fn renew_jobs(&self, holder: &str, until: Timestamp) -> Result<Vec<String>> {
        let lapsed = query(
            "UPDATE jobs SET status = 'queued', holder = NULL WHERE status = 'running' AND holder <> $1 AND held_until < $2",
        );
        self.change(lapsed.bind(holder).bind(Timestamp::now().as_millisecond())).await?;
        let update = query_scalar(
            "UPDATE jobs SET held_until = $2 WHERE status = 'running' AND holder = $1 RETURNING id",
        );
        let update = update.bind(holder).bind(until.as_millisecond());
        self.using(update.fetch_all(&mut *self.connection().await?).await)
    }

    async fn job_counts(&self) -> Result<(i64, i64)> {
        let counts = query_as(
            "SELECT (SELECT count(*) FROM jobs WHERE status = 'queued'), \
             (SELECT count(*) FROM jobs WHERE status = 'running')",
        );
        self.using(counts.fetch_one(&mut *self.reader().await?).await)
    }
}

//! Sessions' turns and flows' latest runs, in SQL.

use super::{Connection, SqlStore};
use crate::{
    sessions::{LatestFlowRun, NewTurn, SessionStore, SessionSummary},
    text::without_nul,
};
use abacist_types::{ErrorKind, Result, Run};
use async_trait::async_trait;
use sqlx::{Connection as _, query, query_as, query_scalar};

impl SqlStore {
    pub(super) async fn add_turn_on(
        &self,
        connection: &mut Connection,
        turn: &NewTurn,
    ) -> Result<i64> {
        if turn.replaces_later_turns {
            let undo = query(
                "UPDATE turns SET is_undone = TRUE WHERE session = $1 AND owner = $2 AND id > $3",
            );
            let undo = undo.bind(&turn.session).bind(self.owner()).bind(turn.parent.unwrap_or(0));
            self.check(undo.execute(&mut *connection).await)?;
        }
        let insert = query_scalar(
            "INSERT INTO turns (session, ended_at, parent, body, state, owner) SELECT $1, $2, $3, $4, $5, $6 \
             WHERE $3 IS NOT DISTINCT FROM (SELECT max(id) FROM turns WHERE session = $1 AND owner = $6 AND NOT is_undone) \
             RETURNING id",
        );
        let insert = insert
            .bind(&turn.session)
            .bind(jiff::Timestamp::now().to_string())
            .bind(turn.parent)
            .bind(&turn.body)
            .bind(&turn.state)
            .bind(self.owner());
        // All its rows are read, so that the statement ends and commits.
        let ids: Vec<i64> = self.check(insert.fetch_all(connection).await)?;
        let overtaken =
            || ErrorKind::Usage.error("another command has taken the session's turn meanwhile");
        ids.first().copied().ok_or_else(overtaken)
    }
}

#[async_trait]
impl SessionStore for SqlStore {
    async fn add_turn(&self, turn: &NewTurn) -> Result<i64> {
        self.add_turn_on(&mut *self.connection().await?, turn).await
    }

    async fn add_session(&self, name: &str, turns: Vec<(String, String)>) -> Result<Option<i64>> {
        let connection = &mut *self.connection().await?;
        let mut transaction = self.check(connection.begin().await)?;
        let mut parent = None;
        for (body, state) in turns {
            let turn =
                NewTurn { session: name.into(), parent, replaces_later_turns: false, body, state };
            parent = Some(self.add_turn_on(&mut transaction, &turn).await?);
        }
        self.check(transaction.commit().await)?;
        Ok(parent)
    }

    async fn append_with_turn(&self, run: &Run, written: usize, turn: &NewTurn) -> Result<i64> {
        self.append_in_a_transaction(run, written, turn).await
    }

    async fn set_state(&self, turn: i64, state: &str) -> Result<()> {
        self.execute_statement(
            query("UPDATE turns SET state = $2 WHERE id = $1").bind(turn).bind(state),
        )
        .await
    }

    async fn state(&self, turn: i64) -> Result<Option<String>> {
        let state = query_scalar("SELECT state FROM turns WHERE id = $1").bind(turn);
        self.check(state.fetch_optional(&mut *self.connection().await?).await)
    }

    async fn last_turn(&self, session: &str) -> Result<Option<i64>> {
        let last = query_scalar(
            "SELECT id FROM turns WHERE session = $1 AND owner = $2 AND NOT is_undone ORDER BY id DESC LIMIT 1",
        );
        self.check(
            last.bind(without_nul(session))
                .bind(self.owner())
                .fetch_optional(&mut *self.connection().await?)
                .await,
        )
    }

    async fn history(&self, turn: i64) -> Result<Vec<String>> {
        let bodies = query_scalar(
            "WITH RECURSIVE line (id) AS (SELECT $1 UNION ALL SELECT parent FROM turns JOIN line USING (id)) \
             SELECT body FROM turns JOIN line USING (id) ORDER BY id",
        );
        self.check(bodies.bind(turn).fetch_all(&mut *self.connection().await?).await)
    }

    async fn parent_turn(&self, turn: i64) -> Result<Option<i64>> {
        let parent =
            query_scalar::<_, Option<i64>>("SELECT parent FROM turns WHERE id = $1").bind(turn);
        Ok(self.check(parent.fetch_optional(&mut *self.connection().await?).await)?.flatten())
    }

    async fn recent_states(&self, session: &str, count: u32) -> Result<Vec<String>> {
        let states = query_scalar(
            "WITH own AS (SELECT id, is_undone FROM turns WHERE session = $1 AND owner = $2), \
             leading_here AS (SELECT id FROM own WHERE NOT is_undone ORDER BY id DESC LIMIT $3), \
             newest AS (SELECT id FROM own ORDER BY id DESC LIMIT $3) \
             SELECT state FROM turns WHERE id IN (SELECT id FROM leading_here UNION SELECT id FROM newest) \
             ORDER BY is_undone, id DESC",
        );
        let states = states.bind(session).bind(self.owner()).bind(i64::from(count));
        self.check(states.fetch_all(&mut *self.connection().await?).await)
    }

    async fn undo_turn(&self, turn: i64) -> Result<()> {
        self.execute_statement(query("UPDATE turns SET is_undone = TRUE WHERE id = $1").bind(turn))
            .await
    }

    async fn sessions(&self) -> Result<Vec<SessionSummary>> {
        let rows = query_as::<_, (String, i64, String)>(
            "SELECT turns.session, count, ended_at FROM turns JOIN \
             (SELECT max(id) AS last, count(*) FILTER (WHERE NOT is_undone) AS count FROM turns \
             WHERE owner = $1 GROUP BY session) AS sums ON id = last ORDER BY id DESC",
        )
        .bind(self.owner());
        let rows = self.check(rows.fetch_all(&mut *self.connection().await?).await)?;
        rows.into_iter()
            .map(|(name, turns, used_at)| {
                Ok(SessionSummary {
                    name,
                    turns: turns as u32,
                    used_at: self.check(used_at.parse())?,
                })
            })
            .collect()
    }

    async fn session_title(&self, session: &str) -> Result<Option<String>> {
        let title =
            query_scalar("SELECT title FROM session_titles WHERE owner = $1 AND session = $2");
        let title = title.bind(self.owner()).bind(session);
        self.check(title.fetch_optional(&mut *self.connection().await?).await)
    }

    async fn set_session_title(&self, session: &str, title: &str) -> Result<()> {
        if title.is_empty() {
            let delete = query("DELETE FROM session_titles WHERE owner = $1 AND session = $2");
            return self.execute_statement(delete.bind(self.owner()).bind(session)).await;
        }
        let insert = query(
            "INSERT INTO session_titles VALUES ($1, $2, $3) ON CONFLICT (owner, session) DO UPDATE SET title = $3",
        );
        self.execute_statement(insert.bind(self.owner()).bind(session).bind(title)).await
    }

    async fn delete_session(&self, session: &str) -> Result<()> {
        self.set_session_title(session, "").await?;
        let delete = query("DELETE FROM turns WHERE session = $1 AND owner = $2");
        self.execute_statement(delete.bind(session).bind(self.owner())).await?;
        self.backend.truncate_wal().await;
        Ok(())
    }

    async fn set_flow_run(&self, identity: &str, run: &str) -> Result<()> {
        self.execute_statement(
            query("INSERT INTO flows VALUES ($1, $2) ON CONFLICT (identity) DO UPDATE SET run_id = $2")
                .bind(self.owner().to_owned() + identity)
                .bind(run),
        )
        .await
    }

    async fn flow_run(&self, identity: &str) -> Result<Option<String>> {
        let run = query_scalar("SELECT run_id FROM flows WHERE identity = $1")
            .bind(self.owner().to_owned() + identity);
        self.check(run.fetch_optional(&mut *self.connection().await?).await)
    }

    async fn flow_runs(&self) -> Result<Vec<LatestFlowRun>> {
        let rows = query_as::<_, (String, String, String)>(
            "SELECT identity, run_id, status FROM flows CROSS JOIN runs \
             WHERE id = run_id AND owner = $1 ORDER BY position DESC",
        );
        let rows = rows.bind(self.owner()).fetch_all(&mut *self.connection().await?).await;
        let read = |(identity, run, status): (String, _, _)| {
            Some(LatestFlowRun {
                identity: identity.strip_prefix(self.owner())?.into(),
                run,
                status,
            })
        };
        Ok(self.check(rows)?.into_iter().filter_map(read).collect())
    }
}

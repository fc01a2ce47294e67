//! Writes steps. Those that arrive while a write is under way are committed together by the next.

use super::{Backend, Connection, Db, SqlStore};
use crate::{
    NewTurn,
    chain::{self, Link},
};
use abacist_types::{ErrorKind::Interrupted, Result, Run, Step, content_hash};
use sqlx::{Connection as _, QueryBuilder, query, query_as, query_scalar};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::oneshot::{self, error::TryRecvError};

const ABANDONED: &str = "the run's job has gone to another server";
const LONGEST_INLINE_STEP: usize = 8192;
/// A group takes no more writes once it has this many steps: a statement has only so many variables.
pub(super) const FULL_GROUP: usize = 500;

#[derive(Default)]
pub(super) struct Group {
    waiting: Mutex<Waiting>,
    /// Whoever has it commits for all that wait.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Waiting {
    writes: Vec<(Arc<Write>, oneshot::Sender<Result<()>>)>,
    /// As this process last saw it.
    head: Link,
}

/// What can make a group's write fail.
#[derive(Default, PartialEq)]
struct Standing {
    head: Link,
    /// A write that was cancelled, or lost its connection, may have happened all the same.
    chained: Vec<String>,
    abandoned: Vec<String>,
}

pub(super) struct Write {
    run: String,
    owner: String,
    started_at: String,
    rows: Vec<Row>,
    /// Of the whole run, if this write finishes it.
    digest: Option<String>,
}

pub(super) struct Row {
    position: i64,
    body: String,
    uses: Option<String>,
    heading: Option<(&'static str, String)>,
    ending: Option<(&'static str, Option<String>)>,
    blob: Option<String>,
}

impl Group {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Row {
    pub fn of(index: usize, step: &Step, body: String) -> Self {
        let blob = (body.len() > LONGEST_INLINE_STEP).then(|| content_hash(&body));
        let uses: Vec<_> = chain::blobs_named_in(step).into_iter().chain(blob.as_deref()).collect();
        let uses = (!uses.is_empty()).then(|| serde_json::Value::from(uses).to_string());
        let (heading, ending) = (chain::heading(step), chain::ending(step));
        Self { position: index as i64 + 1, body, uses, heading, ending, blob }
    }
}

impl Write {
    /// Each run that they finish gets a link after `head`, unless it is among `chained`.
    pub fn insert<'a>(
        writes: &'a [Arc<Self>],
        head: &mut Link,
        chained: &mut Vec<&'a str>,
    ) -> QueryBuilder<Db> {
        let mut insert = QueryBuilder::new("INSERT INTO incoming ");
        let rows = writes.iter().flat_map(|write| write.rows.iter().map(move |row| (write, row)));
        insert.push_values(rows, |mut values, (write, row)| {
            let (run, is_long) = (&*write.run, row.blob.is_some());
            values.push_bind(run).push_bind(row.position);
            values.push_bind((!is_long).then_some(&row.body)).push_bind(&row.blob);
            values.push_bind(is_long.then_some(row.body.as_bytes())).push_bind(&row.uses);
            values.push_bind(&write.owner).push_bind(&write.started_at);
            let ((command, subject), (status, result)) =
                (row.heading.clone().unzip(), row.ending.clone().unzip());
            values
                .push_bind(command)
                .push_bind(subject)
                .push_bind(status)
                .push_bind(result.flatten());
            let digest =
                write.digest.as_ref().filter(|_| status.is_some() && !chained.contains(&run));
            if let Some(digest) = digest {
                // A caller that was cancelled may be in this group twice.
                chained.push(run);
                *head = head.then("run", Some(run), &write.started_at, digest);
            }
            values.push_bind(head.position).push_bind(digest).push_bind(digest.map(|_| &head.link));
        });
        insert
    }

    /// Steps of a run that is not to get a link.
    pub fn unlinked(run: &str, owner: &str, started_at: &str, rows: Vec<Row>) -> Self {
        Self {
            run: run.into(),
            owner: owner.into(),
            started_at: started_at.into(),
            rows,
            digest: None,
        }
    }

    fn of(run: &Run, owner: &str, written: usize) -> serde_json::Result<Self> {
        let finishes = run.outcome().is_some();
        let first = if finishes { 0 } else { written };
        let bodies = run.steps[first..].iter().map(serde_json::to_string);
        let mut bodies = bodies.collect::<serde_json::Result<Vec<_>>>()?;
        let digest = finishes.then(|| chain::digest(owner, &bodies));
        let rows = (written..).zip(bodies.drain(written - first..));
        let rows = rows.map(|(index, body)| Row::of(index, &run.steps[index], body)).collect();
        let started_at = run.started_at.to_string();
        Ok(Self { run: run.id.clone(), owner: owner.into(), started_at, rows, digest })
    }
}

impl SqlStore {
    /// On a full disk, no run starts and no long step is added, but a failure is still recorded.
    fn prepare(&self, run: &Run, written: usize) -> Result<Arc<Write>> {
        let write = self.using(Write::of(run, self.owner(), written))?;
        let long_steps = write.rows.iter().filter(|row| row.blob.is_some());
        let long_bytes: usize = long_steps.map(|row| row.body.len()).sum();
        if (written == 0 || long_bytes > 0) && run.error().is_none() {
            self.backend.require_room(long_bytes)?;
        }
        Ok(write.into())
    }

    /// For the last steps of a run that is a session's turn. Returns the turn's id.
    pub(super) async fn append_in_a_transaction(
        &self,
        run: &Run,
        written: usize,
        turn: &NewTurn,
    ) -> Result<i64> {
        let writes = [self.prepare(run, written)?];
        let _turn = self.group.turn.lock().await;
        let connection = &mut *self.connection().await?;
        let mut transaction = self.using(connection.begin().await)?;
        // This write comes first, so that in SQLite no other process moves the chain on after it.
        let id = self.add_turn_on(&mut transaction, turn).await?;
        let abandoned = query_scalar("SELECT EXISTS (SELECT 1 FROM abandoned WHERE run_id = $1)");
        if self.using(abandoned.bind(&run.id).fetch_one(&mut *transaction).await)? {
            return Err(Interrupted.error(ABANDONED));
        }
        let mut head = self.head_on(&mut transaction).await?;
        let mut insert = Write::insert(&writes, &mut head, &mut Vec::new());
        self.using(insert.build().execute(&mut *transaction).await)?;
        self.using(transaction.commit().await)?;
        self.group.waiting().head = head;
        Ok(id)
    }

    pub(super) async fn append_in_a_group(&self, run: &Run, written: usize) -> Result<()> {
        if written >= run.steps.len() {
            return Ok(());
        }
        let own = self.prepare(run, written)?;
        // It comes round again if the caller that took this write along was dropped meanwhile.
        loop {
            let (done, mut outcome) = oneshot::channel();
            self.group.waiting().writes.push((own.clone(), done));
            let _turn = self.group.turn.lock().await;
            loop {
                match outcome.try_recv() {
                    Ok(outcome) => return outcome,
                    Err(TryRecvError::Closed) => break,
                    Err(TryRecvError::Empty) => self.commit_a_group().await,
                }
            }
        }
    }

    async fn commit_a_group(&self) {
        let (writes, callers): (Vec<_>, Vec<_>) = {
            let (waiting, mut steps) = (&mut self.group.waiting().writes, 0);
            let has_room = |(write, _): &&(Arc<Write>, _)| {
                let had_room = steps < FULL_GROUP;
                steps += write.rows.len();
                had_room
            };
            let count = waiting.iter().take_while(has_room).count();
            waiting.drain(..count).unzip()
        };
        let outcome = self.commit(writes.clone()).await;
        for (write, caller) in writes.iter().zip(callers) {
            let _ = caller.send(match &outcome {
                Ok(abandoned) if abandoned.contains(&write.run) => {
                    Err(Interrupted.error(ABANDONED))
                }
                Ok(_) => Ok(()),
                Err(error) => Err(error.clone()),
            });
        }
    }

    /// Returns the runs that were left out, since they are abandoned.
    async fn commit(&self, mut writes: Vec<Arc<Write>>) -> Result<Vec<String>> {
        let mut known = Standing { head: self.group.waiting().head.clone(), ..Standing::default() };
        let (mut retries, mut abandoned) = (0..Backend::RETRIES, Vec::new());
        while !writes.is_empty() {
            let mut head = known.head.clone();
            let mut chained = known.chained.iter().map(|run| &**run).collect();
            let mut insert = Write::insert(&writes, &mut head, &mut chained);
            let Err(error) = insert.build().execute(&mut *self.connection().await?).await else {
                self.group.waiting().head = head;
                break;
            };
            match self.standing_of(&writes).await {
                Ok(now) if now != known => known = now,
                _ if retries.next().is_some() => {}
                _ => return self.using(Err(error)),
            }
            writes.retain(|write| !known.abandoned.contains(&write.run));
            abandoned.append(&mut known.abandoned);
        }
        Ok(abandoned)
    }

    async fn standing_of(&self, writes: &[Arc<Write>]) -> Result<Standing> {
        let connection = &mut *self.connection().await?;
        let runs = serde_json::Value::from_iter(writes.iter().map(|write| &*write.run)).to_string();
        let chained = query_scalar(
            "SELECT run_id FROM chain WHERE run_id IN (SELECT value FROM json_each($1)) ORDER BY 1",
        );
        let chained = self.using(chained.bind(&runs).fetch_all(&mut *connection).await)?;
        let abandoned = query_scalar(
            "SELECT run_id FROM abandoned WHERE run_id IN (SELECT value FROM json_each($1))",
        );
        let abandoned = self.using(abandoned.bind(&runs).fetch_all(&mut *connection).await)?;
        let head = match Backend::MAKES_THE_LINKS {
            true => Link::default(),
            false => self.head_on(connection).await?,
        };
        Ok(Standing { head, chained, abandoned })
    }

    pub(super) async fn head_on(&self, connection: &mut Connection) -> Result<Link> {
        let last = query_as("SELECT * FROM chain ORDER BY position DESC LIMIT 1");
        Ok(self.using(last.fetch_optional(connection).await)?.map(link_of).unwrap_or_default())
    }

    pub(super) async fn add_link(
        &self,
        kind: &str,
        run: Option<&str>,
        time: &str,
        digest: &str,
    ) -> Result<Link> {
        let connection = &mut *self.connection().await?;
        loop {
            let next = self.head_on(connection).await?.then(kind, run, time, digest);
            let insert = query(
                "INSERT INTO chain SELECT $1, $2, $3, $4, $5, $6 \
                 WHERE $1 = (SELECT coalesce(max(position), 0) + 1 FROM chain) ON CONFLICT (position) DO NOTHING",
            );
            let insert = insert.bind(next.position).bind(kind).bind(run).bind(time).bind(digest);
            if self.using(insert.bind(&next.link).execute(&mut *connection).await)?.rows_affected()
                == 1
            {
                return Ok(next);
            }
        }
    }

    /// Learns the chain's newest link, from which this process makes its first.
    pub(super) async fn load_head(&self) -> Result<()> {
        let head = self.head_on(&mut *self.connection().await?).await?;
        self.group.waiting().head = head;
        Ok(())
    }
}

pub(super) type LinkRow = (i64, String, Option<String>, String, String, String);

pub(super) fn link_of((position, kind, run_id, time, digest, link): LinkRow) -> Link {
    Link { position, kind, run_id, time, digest, link }
}

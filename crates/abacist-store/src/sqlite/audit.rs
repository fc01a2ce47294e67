//! Checks the trail and exports it. Each reads one snapshot, on a connection of its own.

use super::{SqliteStore, append::link_of, options};
use crate::{Link, Trail, Verdict, chain};
use abacist_types::{Context, ErrorKind::Storage, Result, Step, content_hash};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::{ConnectOptions, SqliteConnection, query_as, query_scalar, raw_sql};
use std::{collections::HashSet, io::Write};

const EXPORT_FORMAT: u32 = 1;
const MOST_FAULTS: usize = 100;

#[derive(Serialize)]
#[serde(tag = "record", rename_all = "snake_case")]
enum Line<'a> {
    Header {
        format: u32,
        since: Timestamp,
        exported_at: Timestamp,
    },
    Blob {
        sha256: &'a str,
        base64: String,
    },
    Run {
        id: &'a str,
        owner: &'a str,
        started_at: &'a str,
        is_right: Option<bool>,
        steps: Vec<&'a RawValue>,
    },
    Link(&'a Link),
}

impl SqliteStore {
    async fn snapshot(&self) -> Result<SqliteConnection> {
        let mut connection = self.using(options(&self.path).connect().await)?;
        self.using(raw_sql("BEGIN").execute(&mut connection).await).map(|_| connection)
    }

    async fn links_after(&self, on: &mut SqliteConnection, position: i64) -> Result<Vec<Link>> {
        let rows = query_as("SELECT * FROM chain WHERE position > $1 ORDER BY position LIMIT 1000");
        Ok(self.using(rows.bind(position).fetch_all(on).await)?.into_iter().map(link_of).collect())
    }

    async fn blob_on(&self, on: &mut SqliteConnection, sha256: &str) -> Result<Option<Vec<u8>>> {
        let content = query_scalar("SELECT CAST(content AS BLOB) FROM blobs WHERE sha256 = $1");
        self.using(content.bind(sha256).fetch_optional(on).await)
    }

    /// `None` if the run has gone, and else what is wrong with it.
    async fn check_run(
        &self,
        on: &mut SqliteConnection,
        id: &str,
        link: &Link,
    ) -> Result<Option<Result<(), String>>> {
        let row = query_as::<_, (String, String, String, String, String, Option<String>)>(
            "SELECT owner, started_at, command, subject, status, result FROM runs WHERE id = $1",
        );
        let Some((owner, started_at, command, subject, status, result)) =
            self.using(row.bind(id).fetch_optional(&mut *on).await)?
        else {
            return Ok(None);
        };
        let bodies = self.bodies(on, id).await?;
        if started_at != link.time || chain::digest(&owner, &bodies) != link.digest {
            return Ok(Some(Err(format!("run {id} has been changed"))));
        }
        let steps: Vec<Step> =
            self.using(bodies.iter().map(|body| serde_json::from_slice(body)).collect())?;
        if steps.first().and_then(chain::heading) != Some((&command, subject))
            || steps.last().and_then(chain::ending) != Some((&status, result))
        {
            return Ok(Some(Err(format!("the summary of run {id} has been changed"))));
        }
        for sha256 in steps.iter().flat_map(chain::blobs_named_in) {
            if self.blob_on(on, sha256).await?.is_none_or(|blob| content_hash(blob) != sha256) {
                return Ok(Some(Err(format!("a file of run {id} has been changed or removed"))));
            }
        }
        Ok(Some(Ok(())))
    }
}

#[async_trait]
impl Trail for SqliteStore {
    async fn head(&self) -> Result<Link> {
        self.head_on(&mut *self.connection.lock().await).await
    }

    async fn verify(&self, mut known: Option<&str>) -> Result<Verdict> {
        let (on, mut verdict) = (&mut self.snapshot().await?, Verdict::default());
        let leaves = query_as("SELECT * FROM chain WHERE run_id IS NULL").fetch_all(&mut *on).await;
        let leaves: Vec<_> = self.using(leaves)?.into_iter().map(link_of).collect();
        let mut last = Link::default();
        while let links @ [_, ..] = &self.links_after(on, last.position).await?[..] {
            for link in links {
                let later = |kind| {
                    leaves
                        .iter()
                        .filter(move |leave| leave.kind == kind && leave.position > link.position)
                };
                let is_the_start =
                    last.position == 0 && later("trim").any(|trim| trim.digest == link.link);
                if !is_the_start && !link.follows(&last) {
                    verdict
                        .faults
                        .push(format!("the chain is broken before link {}", link.position));
                }
                if let Some(id) = &link.run_id {
                    match self.check_run(on, id, link).await? {
                        Some(Ok(())) if !is_the_start => verdict.runs += 1,
                        Some(Ok(())) => {
                            verdict.faults.push(format!("run {id} was pruned, and is back"))
                        }
                        Some(Err(fault)) => verdict.faults.push(fault),
                        None if later("prune").any(|prune| link.time < prune.time) => {}
                        None => verdict.faults.push(format!("run {id} has been removed")),
                    }
                }
                known = known.filter(|known| *known != link.link);
                verdict.faults.truncate(MOST_FAULTS);
                last = link.clone();
            }
        }
        let strays = query_scalar::<_, String>(
            "SELECT id FROM runs LEFT JOIN chain ON run_id = id WHERE link IS NULL AND status <> 'unfinished' LIMIT $1",
        );
        let strays = self.using(strays.bind(MOST_FAULTS as i64).fetch_all(&mut *on).await)?;
        verdict.faults.extend(strays.iter().map(|id| format!("run {id} is not in the chain")));
        verdict.faults.extend(known.map(|link| format!("the chain has no link {link}: it has been rewritten or cut short, or pruned past it")));
        let unfinished = query_scalar("SELECT count(*) FROM runs WHERE status = 'unfinished'");
        verdict.unfinished = self.using(unfinished.fetch_one(on).await)?;
        verdict.head = (last.position > 0).then_some(last.link);
        Ok(verdict)
    }

    async fn export(&self, since: Timestamp, out: &mut (dyn Write + Send)) -> Result<u64> {
        let (on, mut blobs) = (&mut self.snapshot().await?, HashSet::new());
        let mut write = |line: Line| {
            let written = serde_json::to_writer(&mut *out, &line)
                .map_err(Into::into)
                .and_then(|()| out.write_all(b"\n"));
            written.context(Storage, "cannot write the export")
        };
        write(Line::Header { format: EXPORT_FORMAT, since, exported_at: Timestamp::now() })?;
        let (since, mut after, mut count) = (since.to_string(), 0, 0);
        loop {
            let page = query_as::<_, (i64, String, String, String, Option<bool>)>(
                "SELECT position, id, owner, started_at, is_right FROM runs LEFT JOIN ratings ON run_id = id \
                 WHERE position > $1 AND started_at >= $2 ORDER BY position LIMIT 1000",
            );
            let page = self.using(page.bind(after).bind(&since).fetch_all(&mut *on).await)?;
            let Some(&(last, ..)) = page.last() else { break };
            for (_, id, owner, started_at, is_right) in &page {
                let bodies = self.bodies(on, id).await?;
                let steps: Vec<Step> =
                    bodies.iter().flat_map(|body| serde_json::from_slice(body)).collect();
                for sha256 in steps.iter().flat_map(chain::blobs_named_in) {
                    if blobs.insert(sha256.to_owned())
                        && let Some(blob) = self.blob_on(on, sha256).await?
                    {
                        write(Line::Blob { sha256, base64: BASE64_STANDARD.encode(blob) })?;
                    }
                }
                let steps =
                    self.using(bodies.iter().map(|body| serde_json::from_slice(body)).collect())?;
                write(Line::Run { id, owner, started_at, is_right: *is_right, steps })?;
            }
            (after, count) = (last, count + page.len() as u64);
        }
        // From the link before the first of these runs, so that each can be checked.
        let first = query_scalar::<_, Option<i64>>(
            "SELECT min(position) FROM chain WHERE kind = 'run' AND time >= $1",
        );
        let mut after = self
            .using(first.bind(&since).fetch_one(&mut *on).await)?
            .map_or(i64::MAX, |first| first - 2);
        while let links @ [.., last] = &self.links_after(on, after).await?[..] {
            links.iter().try_for_each(|link| write(Line::Link(link)))?;
            after = last.position;
        }
        Ok(count)
    }

    async fn prune(&self, before: Timestamp, gone: &mut (dyn FnMut(String) + Send)) -> Result<()> {
        self.remove_old_runs(before, gone).await
    }
}

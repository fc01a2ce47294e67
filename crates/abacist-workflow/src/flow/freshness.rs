//! Decides whether the value that a step gave in a stopped run still holds. A step's key covers its
//! text and its files. This covers what changes in place: mounts, the database, and the date.

use super::{keys::text_key, run::FlowRunner};
use abacist_data::has_word;
use abacist_execution::{
    context::blocking,
    write_status::{awaits_apply, has_written},
};
use abacist_program::parameters;
use abacist_replay::{apply::can_finish_files, replay::replay};
use abacist_staging::last_change;
use abacist_types::{Execution, Language, Result, Run, Step};
use jiff::Timestamp;
use std::path::PathBuf;

/// Something that a step can read, and that can change with no change to the step's key.
#[derive(Clone, Copy, PartialEq, strum::Display)]
enum Resource {
    #[strum(serialize = "a mounted folder")]
    Mounts,
    #[strum(serialize = "the database")]
    Database,
    #[strum(serialize = "the date")]
    Date,
}

/// When the mounts and the database last changed. `None` if the flow has none.
pub(super) struct LastChanges {
    mounts: Option<Timestamp>,
    database: Option<Timestamp>,
}

/// Whether a step's earlier result can be reused.
pub(super) enum Freshness {
    Fresh,
    /// The result may be out of date, and is reused with this warning.
    ReusedWithWarning(String),
    /// The step must run again.
    Stale,
}

fn uses_the_database(run: &Run) -> bool {
    run.data().is_some_and(|data| data.database.is_some())
        && run.last_execution().is_some_and(|(request, _)| {
            request.program.language == Language::Sql || has_word(&request.program.source, "query")
        })
}

/// Whether the writes of `writer` may have changed `resource`.
fn may_have_changed(writer: &Run, resource: Resource) -> bool {
    match resource {
        Resource::Mounts => writer.last_execution().is_some_and(|(request, _)| {
            request.grants.mounts.iter().any(|mount| mount.is_writable)
                && (writer.mount_write_state().is_some() || writer.held_write().is_some())
        }),
        Resource::Database => {
            let database = writer.data().and_then(|data| data.database.as_ref());
            database.is_some_and(|database| database.may_write) && uses_the_database(writer)
        }
        Resource::Date => false,
    }
}

fn newest_change(paths: &[PathBuf]) -> Option<Timestamp> {
    paths.iter().filter_map(|path| last_change(path)).max()?.try_into().ok()
}

impl FlowRunner<'_> {
    pub(super) async fn last_changes(&self) -> Result<LastChanges> {
        let mounts = &self.attached.granted.grants.mounts;
        let mounts: Vec<_> = mounts.iter().map(|mount| mount.path.clone()).collect();
        let target = self.attached.database.as_ref().map(|database| database.shape.target.clone());
        let of_the_database = |target: String| {
            // A database server has no modification time, so it may have changed at any time.
            let Ok(file) = std::fs::canonicalize(&target) else { return Timestamp::MAX };
            let log = PathBuf::from(format!("{}-wal", file.display()));
            let mut paths = vec![target.into()];
            // SQLite also creates an empty write-ahead log when it only reads.
            if log.metadata().is_ok_and(|log| log.len() > 0) {
                paths.push(log);
            }
            newest_change(&paths).unwrap_or(Timestamp::MAX)
        };
        blocking(move || {
            let database = target.map(of_the_database);
            Ok(LastChanges { mounts: newest_change(&mounts), database })
        })
        .await
    }

    /// The resources that the step's `run` could read, and that have changed since.
    fn changed_since(&self, index: usize, run: &Run, last: &LastChanges) -> Vec<Resource> {
        // A step reads its database before its own record starts.
        let started =
            self.stopped.map_or(run.started_at, |flow| flow.started_at.min(run.started_at));
        let question = self.flow.steps[index].question.as_deref().unwrap_or_default();
        let reads_the_date = run
            .last_execution()
            .is_some_and(|(request, _)| parameters::depends_on_the_day(&request.program, question));
        let is_a_later_day =
            parameters::day_of(run.started_at) != parameters::day_of(Timestamp::now());
        let mut changed = Vec::new();
        if last.mounts > Some(started) {
            changed.push(Resource::Mounts);
        }
        if last.database > Some(started) && uses_the_database(run) {
            changed.push(Resource::Database);
        }
        if reads_the_date && is_a_later_day {
            changed.push(Resource::Date);
        }
        changed
    }

    /// Whether the successful `run` can be reused for the step at `index`.
    pub(super) async fn freshness(
        &self,
        index: usize,
        run: &Run,
        last: &LastChanges,
    ) -> Result<Freshness> {
        let name = &self.flow.steps[index].name;
        let mut changed = self.changed_since(index, run, last);
        // The indices of the steps whose earlier runs have writes, among this step and those that
        // need it.
        let mut writers = Vec::new();
        for (other, step) in self.flow.steps.iter().enumerate() {
            if !changed.is_empty()
                && (other == index || self.flow.ancestors(other).contains(&index))
                && let Some(earlier) = self.earlier_run(&text_key(step)).await?
            {
                // An apply that got no further than its temporary files has touched the mount too.
                if has_written(self.cx, &earlier).await? || can_finish_files(self.cx, &earlier) {
                    // What was read before the flow's own write cannot be read again after it.
                    changed.retain(|&resource| !may_have_changed(&earlier, resource));
                    writers.push(other);
                } else if awaits_apply(self.cx, &earlier).await? {
                    writers.push(other);
                }
            }
        }
        let Some(resource) = changed.first() else { return Ok(self.warn_if_fetched(name, run)) };
        Ok(if writers.contains(&index) {
            Freshness::ReusedWithWarning(format!(
                "{resource} may have changed since the step {name} ran, and a step that writes is not run again"
            ))
        } else if !writers.is_empty() && self.replay_matches(run).await? {
            // A new run would change the keys of the steps that have written.
            Freshness::Fresh
        } else {
            Freshness::Stale
        })
    }

    /// Warns about a step that called a host or a tool, since only calling again would show whether
    /// the reply has changed. Any other step is fresh.
    fn warn_if_fetched(&self, name: &str, run: &Run) -> Freshness {
        let is_a_call = |step: &Step| matches!(step, Step::Requested { .. } | Step::Called { .. });
        if run.write_state().is_some() || !run.steps.iter().any(is_a_call) {
            return Freshness::Fresh;
        }
        let time = run.started_at.to_zoned(jiff::tz::TimeZone::system());
        Freshness::ReusedWithWarning(format!(
            "the step {name} has what it fetched at {}; --fresh fetches it again",
            time.strftime("%Y-%m-%d %H:%M")
        ))
    }

    /// Whether a replay of `run` gives the same value and the same files.
    async fn replay_matches(&self, run: &Run) -> Result<bool> {
        if !self.has_grants_of(run) {
            return Ok(false);
        }
        let replay = replay(self.cx, run, self.options.inputs.database.as_deref()).await?;
        let files = |execution: &Execution| -> Vec<_> {
            execution
                .artifacts
                .iter()
                .map(|file| (file.name.clone(), file.sha256.clone()))
                .collect()
        };
        Ok(replay.same && files(&replay.recorded) == files(&replay.replayed))
    }
}

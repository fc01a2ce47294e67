//! Finds out what has become of a run's writes, from the journal and from what they were made to.

use crate::{
    context::{RunContext, blocking},
    database::{recorded_target, was_committed},
    replies::ReplyStore,
    runs::{find_run, settled_run},
    staged::staged_files,
};
use abacist_staging::Changes;
use abacist_types::{
    Result, Run, Step, Write,
    WriteStatus::{self, Made, NotMade, PartlyMade, Unknown},
};
use futures::future::BoxFuture;

/// How far a run's writes have got.
pub struct WriteState {
    /// The status of its writes to a database, to hosts and to tools, if it has any.
    pub outside: Option<WriteStatus>,
    /// The run that, according to the journal, is making or has made those writes.
    pub writer: Option<Run>,
    /// Whether the journal's entry for those writes is closed.
    pub has_ended: bool,
    /// The status of its changes to files, and the run under whose id they are saved.
    pub files: Option<(WriteStatus, Run)>,
}

impl WriteState {
    /// The status of all the writes together. `None` if there are none.
    pub fn status(&self) -> Option<WriteStatus> {
        let files = self.files.as_ref().map(|(status, _)| *status);
        self.outside.into_iter().chain(files).reduce(WriteStatus::and)
    }

    /// Whether the program came to a good end without some of its requests, which could not be
    /// sent.
    pub fn has_unsent_requests(&self) -> bool {
        self.outside == Some(Made)
            && self.writer.as_ref().is_some_and(|writer| !writer.deliveries().never_left.is_empty())
    }
}

/// What has become of the writes of `run`, and of the runs that it has started. `None` if there
/// are none. `database` is the address of the run's database with its password, if that is at hand.
pub fn write_status<'a>(
    cx: &'a RunContext,
    run: &'a Run,
    database: Option<&'a str>,
) -> BoxFuture<'a, Result<Option<WriteStatus>>> {
    Box::pin(async move {
        let subject = write_owner(cx, run.clone()).await?;
        let mut state = write_state(cx, &subject, database).await?;
        if let Some(writer) = &state.writer
            && state.has_unsent_requests()
        {
            let has_committed =
                writer.steps.iter().any(|step| matches!(step, Step::Prepared { .. }));
            state.outside =
                Some(if has_committed { PartlyMade } else { writer.deliveries().status() });
        }
        let mut all = Vec::from_iter(state.status());
        for (_, child) in run.children() {
            if let Some(child) = find_run(cx, child).await? {
                all.extend(write_status(cx, &child, database).await?);
            }
        }
        Ok(all.into_iter().reduce(WriteStatus::and))
    })
}

/// The run whose writes `run` set out to make, or else `run` itself. A run that has made a held
/// write, and has then staged changes to files, owns those.
pub async fn write_owner(cx: &RunContext, mut run: Run) -> Result<Run> {
    while let Some(applied) = run.applied_run() {
        let has_staged_files = run.steps.contains(&Step::Changed { write: Write::Staged });
        let is_the_writer = cx.store.writer_of(applied).await?.as_ref() == Some(&run.id);
        if has_staged_files && is_the_writer && run.write_state() == Some(Write::Committed) {
            break;
        }
        let Some(earlier) = find_run(cx, applied).await? else { break };
        run = earlier;
    }
    Ok(run)
}

/// Works out how far the writes of `run` itself have got, and changes nothing.
pub(crate) async fn write_state(
    cx: &RunContext,
    run: &Run,
    database: Option<&str>,
) -> Result<WriteState> {
    let mut state = WriteState { outside: None, writer: None, has_ended: false, files: None };
    if run.write_state().is_some() {
        let journalled_as = run.applied_run().unwrap_or(&run.id);
        state.has_ended = cx.store.is_write_done(journalled_as).await? == Some(true);
        state.outside = Some(match cx.store.writer_of(journalled_as).await? {
            // An entry of the journal is pruned with the run that staged the writes.
            None if run.write_state() == Some(Write::Committed) => Made,
            None if run.write_state() == Some(Write::Unknown) => Unknown,
            None => NotMade,
            Some(id) => {
                state.writer = find_run(cx, &id).await?;
                progress_of(cx, state.writer.as_ref(), state.has_ended, database).await
            }
        });
    }
    // To make the other writes, the program ran again, and gave its changes to files anew. After
    // a held write, those are shown for the first time, and wait for an apply of their own.
    let owner = match &state.writer {
        Some(writer) if state.outside == Some(Made) && run.held_write().is_none() => writer,
        _ => run,
    };
    state.files = progress_of_files(cx, owner).await?.map(|status| (status, owner.clone()));
    Ok(state)
}

/// The status of the writes that `writer` began. If its commit was left open, asks the database.
async fn progress_of(
    cx: &RunContext,
    writer: Option<&Run>,
    has_ended: bool,
    database: Option<&str>,
) -> WriteStatus {
    // The writer's own record may have been pruned.
    let Some(writer) = writer else { return if has_ended { Made } else { Unknown } };
    let sent = writer.deliveries().status();
    match (writer.write_state(), writer.open_commit()) {
        (Some(Write::Unknown), _) if has_ended => Unknown,
        _ if has_ended => Made,
        (Some(Write::Committed), _) => Made,
        (Some(Write::Committing), _) => Unknown,
        (_, None) => sent,
        (_, Some(_)) if sent == Unknown => Unknown,
        (_, Some(evidence)) => {
            let recorded = writer.data().and_then(|data| data.database.as_ref());
            let recorded = recorded.map_or("", |database| &database.target);
            let given = database.filter(|&given| recorded_target(given) == recorded);
            match was_committed(cx, given.unwrap_or(recorded), evidence).await {
                Ok(Some(true)) => Made,
                Ok(Some(false)) => sent,
                Ok(None) | Err(_) => Unknown,
            }
        }
    }
}

async fn progress_of_files(cx: &RunContext, run: &Run) -> Result<Option<WriteStatus>> {
    let Some(last) = run.mount_write_state() else { return Ok(None) };
    let folder = staged_files(cx, &run.id);
    if Changes::are_kept(&folder) {
        return blocking(move || Ok(Some(Changes::open(&folder)?.status()))).await;
    }
    // The saved changes are gone: they were applied, or staged in another home. The record tells
    // which.
    let mut states = vec![last];
    if last != Write::Committed {
        for id in cx.store.runs_that_reuse(&run.id).await? {
            let later = find_run(cx, &id).await?;
            states.extend(
                later
                    .filter(|later| later.applied_run().is_some())
                    .and_then(|later| later.mount_write_state()),
            );
        }
    }
    Ok(Some(if states.contains(&Write::Committed) {
        Made
    } else if states.contains(&Write::Partial) {
        PartlyMade
    } else if states.contains(&Write::Begun) || states.contains(&Write::Committing) {
        Unknown
    } else {
        NotMade
    }))
}

/// Works out the state as [`write_state`] does, and acts on it: stops a writer on another machine,
/// brings the journal up to date, and removes what is no longer needed. The caller must hold the
/// lock on the run's writes.
pub async fn reconcile_journal(
    cx: &RunContext,
    run: &Run,
    database: Option<&str>,
) -> Result<WriteState> {
    let journalled_as = run.applied_run().unwrap_or(&run.id);
    if let Some(writer) = cx.store.writer_of(journalled_as).await? {
        settled_run(cx, &writer).await?;
    }
    if run.mount_write_state().is_none() {
        // It may have been killed between keeping its changes and saying so.
        Changes::discard(&staged_files(cx, &run.id));
    }
    let state = write_state(cx, run, database).await?;
    let Some(writer) = &state.writer else { return Ok(state) };
    let is_made = match state.outside {
        Some(Made) => true,
        Some(NotMade | PartlyMade) => false,
        Some(Unknown) | None => return Ok(state),
    };
    if writer.id != run.id {
        // Of two sets of changes to files, only that of the program's last good run counts.
        Changes::discard(&staged_files(cx, if is_made { &run.id } else { &writer.id }));
    }
    if state.outside != Some(PartlyMade) && !state.has_ended {
        ReplyStore::of(&cx.config.folders, journalled_as).discard();
        cx.store.end_write(journalled_as, &writer.id, is_made).await?;
    }
    Ok(state)
}

/// Whether `run` itself has staged or held writes that are not all made yet.
pub async fn awaits_apply(cx: &RunContext, run: &Run) -> Result<bool> {
    if ![run.write_state(), run.mount_write_state()].contains(&Some(Write::Staged)) {
        return Ok(false);
    }
    Ok(matches!(write_state(cx, run, None).await?.status(), Some(NotMade | PartlyMade)))
}

/// Whether any write of `run` itself has been made, or may have been.
pub async fn has_written(cx: &RunContext, run: &Run) -> Result<bool> {
    let run = write_owner(cx, run.clone()).await?;
    Ok(write_state(cx, &run, None).await?.status().is_some_and(|status| status != NotMade))
}

/// Whether `run` or any run below it has made a write, or may have. Unfinished children are marked
/// as abandoned, so that they make no more.
pub async fn may_have_written(cx: &RunContext, run: &Run) -> Result<bool> {
    for (_, child) in run.children() {
        if let Some(child) = settled_run(cx, child).await?
            && Box::pin(may_have_written(cx, &child)).await?
        {
            return Ok(true);
        }
    }
    has_written(cx, run).await
}

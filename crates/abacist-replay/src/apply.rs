//! Makes the writes that an earlier run staged, or finishes those that it began. Each such apply is
//! recorded as a run of its own.

use crate::{
    follow_up::add_applied_turn,
    replay::{last_request, recorded_request, reopen},
};
use abacist_execution::{
    accept::ValueRule,
    commit::{apply_files, commit_writes},
    context::RunContext,
    recorder::Recorder,
    replies::ReplyStore,
    run::execute,
    runs::{load_artifacts, load_run},
    staged::{lock_writes_of, staged_files},
    wanted::output_spec_of,
    write_status::{WriteState, awaits_apply, reconcile_journal, write_owner},
};
use abacist_staging::Changes;
use abacist_types::{
    AttemptError, Change, Error, ErrorKind::Usage, ExecRequest, Execution, Failure, FailureKind,
    Job, Outcome, REDACTED, Result, Run, Step, Value, Write, WriteStatus, WriteStatus::Made,
};
use futures::future::BoxFuture;

/// The error for a run whose writes may or may not have been made.
fn unknown_status_error(id: &str, writer: Option<&Run>) -> Error {
    let unanswered = writer.and_then(|writer| writer.deliveries().unanswered.first().copied());
    let (why, hint) = match (unanswered, writer.and_then(Run::open_commit)) {
        (Some(what), _) => (format!("{what} got no reply"), "look at what it writes to"),
        (None, Some(_)) => (
            "its database does not say whether it has committed".into(),
            "pass --db if that needs a password, or else look in it",
        ),
        (None, None) => ("it was interrupted".into(), "look at what it writes to"),
    };
    Usage
        .error(format!("it is not known whether the writes of {id} were made, since {why}"))
        .or_hint(format!("{hint}; abacist will not make them again"))
}

/// The runs, among `run` and its children, whose writes wait to be applied.
pub async fn awaiting_apply(cx: &RunContext, run: &Run) -> Result<Vec<Run>> {
    let mut all = Vec::new();
    if awaits_apply(cx, run).await? {
        all.push(run.clone());
    }
    for step in &run.steps {
        if let Step::Concluded { run: child, status, .. } = step
            && status == "staged"
        {
            let child = load_run(cx, child).await?;
            if awaits_apply(cx, &child).await? {
                all.push(child);
            }
        }
    }
    Ok(all)
}

/// The runs to pass to [`apply_writes`] when the user asks to apply `run`. If none is waiting, this
/// is the run that owns its writes, so that `apply_writes` can finish them or say why there is
/// nothing to do.
pub async fn to_apply(cx: &RunContext, run: Run) -> Result<Vec<Run>> {
    let run = write_owner(cx, run).await?;
    let awaiting = awaiting_apply(cx, &run).await?;
    Ok(if awaiting.is_empty() { vec![run] } else { awaiting })
}

/// Makes those writes of `staged` that are not made yet. Files get exactly the content that was
/// staged. For all other writes, the recorded program runs again. `database` is the address of the
/// run's database with its password, which no record holds.
pub fn apply_writes<'a>(
    cx: &'a RunContext,
    staged: &'a Run,
    database: Option<&'a str>,
) -> BoxFuture<'a, Result<Run>> {
    Box::pin(async move {
        let id = &staged.id;
        let _lock = lock_writes_of(cx, staged.applied_run().unwrap_or(id)).await?;
        let state = reconcile_journal(cx, staged, database).await?;
        let WriteState { outside, writer, files, .. } = &state;
        match (outside, files) {
            (None, None) => Err(Usage.error(format!("{id} has no changes to apply"))),
            (Some(WriteStatus::Unknown), _) => Err(unknown_status_error(id, writer.as_ref())),
            // Its writes are journalled under another run, which was pruned.
            (Some(WriteStatus::NotMade | WriteStatus::PartlyMade), _)
                if staged.applied_run().is_some() =>
            {
                Err(Usage.error(format!("{id} has no changes to apply")))
            }
            (Some(WriteStatus::NotMade), _) => run_again(cx, staged, None, database).await,
            (Some(WriteStatus::PartlyMade), _) => {
                run_again(cx, staged, writer.as_ref(), database).await
            }
            (_, Some((_, owner))) if Changes::are_kept(&staged_files(cx, &owner.id)) => {
                apply_staged_files(cx, owner).await
            }
            _ if state.status() != Some(WriteStatus::Made) => Err(Usage
                .error(format!("this home does not have the changes to files of {id}"))
                .or_hint("apply them in the home where they were staged, or run the program again")),
            _ if state.has_unsent_requests() => Err(Usage
                .error(format!("{id} has been applied already, but for requests that could not be sent"))
                .or_hint("to run it again would repeat its other changes; `abacist runs show` has those requests")),
            _ => Err(Usage.error(format!("{id} has been applied already"))),
        }
    })
}

/// Whether the changes to files that `run` had begun to apply are kept, and can still be made.
pub fn can_finish_files(cx: &RunContext, run: &Run) -> bool {
    run.steps.contains(&Step::Changed { write: Write::Begun })
        && Changes::open(&staged_files(cx, &run.id)).is_ok_and(|kept| kept.verify().is_ok())
}

/// Records a new, successful run with the value of `stopped`, which was interrupted after all its
/// writes were made. The program does not run again.
pub async fn conclude_written(cx: &RunContext, stopped: &Run) -> Result<Run> {
    let (recorder, value) = start_with_copied_result(cx, stopped).await?;
    recorder.finish(Ok(Outcome::Ran(value))).await
}

/// Starts the record of a run that reuses the program of `staged`.
async fn start_reusing_run<'cx>(
    cx: &'cx RunContext,
    staged: &Run,
    request: &ExecRequest,
) -> Result<Recorder<'cx>> {
    let (answer_type, schema) = staged.expected_type();
    let (program, question) = (request.program.clone(), staged.question().map(String::from));
    let job = Job::Exec { program, question, recipe: None, answer_type, schema: schema.cloned() };
    let mut recorder = Recorder::start(cx, job, &[], request.seed).await?;
    recorder.note(Step::Reused { run: staged.id.clone() });
    Ok(recorder)
}

/// Starts the record of a run that copies the program and the result of `earlier`, without running
/// anything.
async fn start_with_copied_result<'cx>(
    cx: &'cx RunContext,
    earlier: &Run,
) -> Result<(Recorder<'cx>, Option<Value>)> {
    let (request, execution) = last_request(cx, earlier).await?;
    let mut recorder = start_reusing_run(cx, earlier, &request).await?;
    if let Some(data) = earlier.data() {
        recorder.note(Step::Attached { data: data.clone() });
    }
    let mut execution = execution.clone();
    // The outcome of a good run has the value in the type that was wanted.
    if earlier.has_succeeded()
        && let Some((outcome, _)) = earlier.outcome()
    {
        execution.result = outcome.value().cloned();
    }
    // A file is kept for as long as a run that uses it.
    recorder.store_files(&load_artifacts(cx, earlier).await?).await?;
    let value = execution.result.clone();
    recorder.note(Step::Executed { request: request.into(), execution: execution.into() });
    Ok((recorder, value))
}

/// Applies the changes to files that `owner` staged, as a new run.
pub(crate) async fn apply_staged_files(cx: &RunContext, owner: &Run) -> Result<Run> {
    let changes = Changes::open(&staged_files(cx, &owner.id))?;
    changes.verify()?;
    let (mut recorder, value) = start_with_copied_result(cx, owner).await?;
    let applied = async {
        recorder.add(Step::Changed { write: Write::Begun }).await?;
        apply_files(cx, changes, &owner.id, &mut recorder).await
    };
    let applied = applied.await;
    recorder.finish(applied.map(|()| Outcome::Ran(value))).await
}

/// Runs the program of `staged` again, and lets its writes through. `interrupted` is the run that
/// has already sent some of those writes, if there is one.
async fn run_again(
    cx: &RunContext,
    staged: &Run,
    interrupted: Option<&Run>,
    database: Option<&str>,
) -> Result<Run> {
    let id = &staged.id;
    let files = staged_files(cx, id);
    let mut request = recorded_request(cx, staged).await?;
    if request.program.source.contains(REDACTED) {
        return Err(Usage.error(format!("a secret was masked in the program of {id}, so the record is not the program that was shown")).or_hint("ask again, with --apply"));
    } else if Changes::are_kept(&files) {
        Changes::open(&files)?.verify()?;
    }
    let answered = interrupted.map_or(0, |run| run.deliveries().answered.len());
    let replies = ReplyStore::of(&cx.config.folders, id).load(answered).ok_or_else(|| {
        Usage
            .error(format!(
                "the writes of {id} are partly made, and cannot be finished: a request or a reply was over 1M, held a secret, or is not on this machine"
            ))
            .or_hint("`abacist runs show` has what was sent; abacist will not make them again")
    })?;
    let mut attached = reopen(cx, staged, &mut request, database, true).await?;
    attached.effects().earlier_replies = replies;
    // A program that did not get to its end has shown neither its value nor its changes to files.
    let shown = staged.last_execution().map(|(_, execution)| execution);
    let shown = shown.filter(|shown| staged.held_write().is_none() && shown.error.is_none());
    attached.granted.applies_files = shown.is_some() && staged.mount_write_state().is_some();
    let wanted = output_spec_of(cx, staged)?;
    let question = staged.question().unwrap_or_default();
    // The staged run's value was accepted, so the same text must not count as a placeholder now.
    let shown_value = shown.and_then(|shown| shown.result.as_ref());
    let given = format!("{question}\n{}", shown_value.map_or("", Value::text));
    let rule = ValueRule::new(cx, (&attached, &request), &given, staged.expected_type().0, &wanted);
    let mut recorder = start_reusing_run(cx, staged, &request).await?;
    attached.record_inputs(&mut recorder);
    let is_as_shown = |execution: &mut Execution| {
        rule.enforce(execution);
        let outline = |changes: &[Change]| {
            changes
                .iter()
                .map(|change| (change.kind, cx.redactor.text(&change.path)))
                .collect::<Vec<_>>()
        };
        if execution.error.is_none()
            && shown.is_some_and(|shown| outline(&execution.changes) != outline(&shown.changes))
        {
            execution.fail(Failure::new(
                FailureKind::Blocked,
                "OtherChanges",
                "it changes other files than those that were shown",
            ));
        }
    };
    let apply = async {
        if let Some(interrupted) = interrupted {
            recorder.take_over_writes(&attached.effects, interrupted).await?;
        }
        let execution = execute(&mut recorder, &attached, request, is_as_shown).await?;
        if let Some(failure) = execution.error {
            return Ok(Outcome::Failed(AttemptError::Failed(failure)));
        }
        // The program runs again only once, even if it writes nothing this time. The exception is
        // when it tried to write and no request could be sent.
        if recorder.run().write_state() == Some(Write::NotMade) {
            return Err(Usage
                .error(format!("the writes of {id} are not made, since no request could be sent"))
                .or_hint(format!("`abacist runs apply {id}` tries again")));
        }
        recorder.record_intent(&attached.effects).await?;
        let settled = commit_writes(cx, &attached, &mut recorder).await;
        if recorder.run().write_state() == Some(Write::Committed) {
            Changes::discard(&files);
        }
        settled.map(|()| Outcome::Ran(execution.result))
    };
    let outcome = cx.unless_interrupted(apply).await;
    let applied = recorder.finish(outcome).await?;
    if staged.held_write().is_some() {
        add_applied_turn(cx, attached, staged, &applied).await?;
    }
    Ok(applied)
}

/// The status of the writes of a stopped run that the caller is about to take over. Unlike
/// [`write_status`](abacist_execution::write_status::write_status), it takes the lock and brings the journal up
/// to date.
pub async fn settled_write_status(
    cx: &RunContext,
    run: &Run,
    database: Option<&str>,
) -> Result<Option<WriteStatus>> {
    let run = write_owner(cx, run.clone()).await?;
    let _lock = lock_writes_of(cx, run.applied_run().unwrap_or(&run.id)).await?;
    let state = reconcile_journal(cx, &run, database).await?;
    // The run may have been killed after its last change, before it recorded that or tidied up.
    if let Some((Made, owner)) = &state.files
        && Changes::are_kept(&staged_files(cx, &owner.id))
    {
        apply_staged_files(cx, owner).await?.execution()?;
    }
    Ok(state.status())
}

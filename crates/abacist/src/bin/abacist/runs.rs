//! `abacist runs`

use crate::{
    NO_ANSWER,
    args::Runs,
    deliver::{hand_over_report, save_all},
    exec,
    output::{columns, indented, local_time, one_line, print_json, print_line, say},
    review::candidates,
    trail,
    writes::report_applied,
};
use abacist_engine::{
    Engine, Replay, RunFilter, RunSummary, apply_writes, clear_rating, load_artifacts, load_run,
    rate_run, replay, run_or_its_flow, run_report, to_apply, write_status,
};
use abacist_types::{
    Delivery, Execution, HttpRequest, Job, Outcome, Result, Run, Step, Timing, Write, WriteStatus,
    shorten,
};
use serde_json::json;

pub async fn run(engine: &Engine, command: &Runs, json: bool) -> Result<u8> {
    match command {
        Runs::List { limit, rating, search } => {
            let (text, rating) = (search.as_deref(), *rating);
            let filter = RunFilter { text, rating, limit: *limit, ..RunFilter::default() };
            match engine.cx.store.search(filter).await? {
                runs if json => print_json(&json!({"runs": runs}))?,
                runs if !runs.is_empty() => print_line(&table(&runs))?,
                _ if text.is_some() || rating.is_some() => say("No run matches."),
                _ => say("There are no runs yet."),
            }
        }
        Runs::Report { run, file } => {
            let run = run_or_its_flow(&engine.cx, run).await?;
            hand_over_report(&run_report(&engine.cx, &run).await?, file.as_deref())?
        }
        Runs::Show { run, out } => {
            let run = load_run(&engine.cx, run).await?;
            if let Some(folder) = out {
                save_all(&load_artifacts(&engine.cx, &run).await?, folder)?;
            }
            let writes = write_status(&engine.cx, &run, None).await?;
            if json {
                print_json(&record(&run, writes))?;
            } else {
                print_line(describe_run(&run, writes).trim_end())?;
            }
        }
        Runs::Apply { run, db } => {
            let (run, mut code) = (load_run(&engine.cx, run).await?, 0);
            let engine = &engine.as_owner_of(&run.id).await?;
            for staged in to_apply(&engine.cx, run).await? {
                let applied = apply_writes(&engine.cx, &staged, db.as_deref()).await?;
                code = code.max(report_applied(engine, &applied).await?);
                let execution = applied.execution()?;
                execution.result.iter().for_each(crate::deliver::say_if_empty);
                if json {
                    print_json(execution)
                } else {
                    execution.result.as_ref().map_or(Ok(()), |value| print_line(value.text()))
                }?;
            }
            return Ok(code);
        }
        Runs::Rate { run, rating } => {
            let run = load_run(&engine.cx, run).await?;
            let owner = engine.as_owner_of(&run.id).await?;
            let is_an_example = match &**rating {
                "none" => clear_rating(&owner.cx, &run.id).await.map(|()| false)?,
                _ => rate_run(&owner.cx, &run, rating == "right").await?,
            };
            if json {
                print_json(
                    &json!({"status": "ok", "id": run.id, "rating": rating, "example": is_an_example}),
                )?;
            }
            say(&format!(
                "Run {} {}.{}",
                run.id,
                if rating == "none" {
                    "has no rating".into()
                } else {
                    format!("is rated {rating}")
                },
                if is_an_example { " It is now a worked example." } else { "" }
            ));
        }
        Runs::Verify { head } => return trail::verify(engine, head.as_deref(), json).await,
        Runs::Export { file, since } => {
            return trail::export(engine, *since, file.as_deref()).await;
        }
        Runs::Import { file } => return trail::import(engine, file.as_deref(), json).await,
        Runs::Prune { .. } => unreachable!("it needs no engine"),
        Runs::Replay { run, db } => {
            let run = load_run(&engine.cx, run).await?;
            let owner = engine.as_owner_of(&run.id).await?;
            let replay = replay(&owner.cx, &run, db.as_deref()).await?;
            if json {
                print_json(&replay)?;
            } else {
                show_replay(&run, &replay)?;
            }
            return Ok(if replay.same { 0 } else { NO_ANSWER });
        }
    }
    Ok(0)
}

fn table(runs: &[RunSummary]) -> String {
    let row = |run: &RunSummary| {
        let value = one_line(run.result.as_deref().unwrap_or_default(), 20);
        [
            run.id.clone(),
            local_time(run.started_at),
            if run.owner.is_empty() {
                run.command.clone()
            } else {
                format!("{} by {}", run.command, run.owner)
            },
            match (run.is_right, run.review) {
                (Some(true), _) => format!("{}, rated right", run.status),
                (Some(false), _) => format!("{}, rated wrong", run.status),
                (None, Some(review)) => format!("{}, review {review}", run.status),
                (None, None) => run.status.clone(),
            },
            value,
            one_line(&run.subject, 48),
        ]
    };
    columns(["ID", "STARTED", "COMMAND", "STATUS", "VALUE", "SUBJECT"], runs.iter().map(row))
}

/// A run as `runs show --json` prints it.
fn record(run: &Run, writes: Option<WriteStatus>) -> serde_json::Value {
    let (outcome, timing) = run.outcome().unzip();
    json!({
        "id": run.id,
        "started_at": run.started_at,
        "status": outcome.map_or("unfinished", Outcome::status),
        "result": outcome.and_then(Outcome::value),
        "writes": writes,
        "usage": run.usage(),
        "timing": timing,
        "steps": run.steps,
    })
}

/// A run as `runs show` prints it.
fn describe_run(run: &Run, writes: Option<WriteStatus>) -> String {
    let steps: String = run.steps.iter().map(describe).collect();
    let now = writes.map_or(String::new(), |status| format!("\nIts writes, as of now: {status}\n"));
    format!("Run {}, started {}\n{steps}{now}", run.id, local_time(run.started_at))
}

fn describe(step: &Step) -> String {
    match step {
        Step::Started { job, inputs, seed, abacist_version } => {
            let inputs: String = inputs
                .iter()
                .map(|input| format!("Input {}: sha256 {}\n", input.name, input.sha256))
                .collect();
            let job = match job {
                Job::Ask { question, .. } => format!("Question:\n{}", indented(question)),
                Job::Exec { program, recipe: Some(name), .. } => {
                    format!("Program, of the recipe {name}:\n{}", indented(&program.source))
                }
                Job::Exec { program, .. } => format!("Program:\n{}", indented(&program.source)),
                Job::Flow { name, text } => format!("Flow {name}:\n{}", indented(text)),
            };
            format!("abacist {abacist_version}, seed {seed}\n{inputs}{job}")
        }
        Step::Chose { language, reason } => format!("Language: {language}, since {reason}\n"),
        Step::Attached { data } => {
            let files = data
                .files
                .iter()
                .map(|file| format!("File {}: sha256 {}\n", file.origin, file.sha256));
            files
                .chain(
                    data.database.iter().map(|database| {
                        format!("Database {}: {}\n", database.target, database.engine)
                    }),
                )
                .collect()
        }
        Step::Assigned { variant } => format!("Variant: {variant}\n"),
        Step::Sampled { sample, approach } => format!("\nSample {sample}: {approach}\n"),
        Step::Weighed { doubts, chance, .. } => {
            let doubts: String = doubts
                .iter()
                .map(|doubt| format!("Doubt ({}): {}\n", doubt.check, doubt.detail))
                .collect();
            format!("{doubts}Weight: {chance:.2}\n")
        }
        Step::Declined { reason } => format!("Declined: {reason}\n"),
        Step::Voted { tally } => format!(
            "\nVote of {} samples{}\n{}",
            tally.samples,
            if tally.confident { ", confident" } else { "" },
            candidates(&tally.candidates)
        ),
        Step::FellBack { stage } => format!("\nFallback: {stage}\n"),
        Step::Referred => "It is referred to a person\n".into(),
        Step::Reviewed { run } => format!("This is a person's decision on run {run}\n"),
        Step::Reused { run } => format!("The program is that of run {run}\n"),
        Step::WasConfirmed => "A second program confirmed it there\n".into(),
        Step::Looked => "The model looks at the data\n".into(),
        Step::Fixed { program, changes } => {
            format!("Fixed ({}):\n{}", changes.join("; "), indented(&program.source))
        }
        Step::Assumed { assumptions } => {
            assumptions.iter().map(|assumption| format!("Assumed: {assumption}\n")).collect()
        }
        Step::Cited { citations } => {
            citations.iter().map(|cited| format!("Source: {cited}\n")).collect()
        }
        Step::Wrote { write } => format!("Its writes {}\n", describe_write(*write)),
        Step::Changed { write } => format!("Its changes to files {}\n", describe_write(*write)),
        Step::Sending { what } => format!("Sending {what}\n"),
        Step::Sent { what, delivery } => match delivery {
            Delivery::Answered => String::new(),
            Delivery::NeverLeft => format!("Could not be sent: {what}\n"),
            Delivery::NoReply => format!("Got no reply: {what}\n"),
            Delivery::AnsweredEarlier => format!("Sent by an earlier run: {what}\n"),
        },
        Step::Writing { .. } | Step::Prepared { .. } => String::new(),
        Step::Held { what } => format!("Held back: {what}\n"),
        Step::Requested { request } => {
            let HttpRequest { method, url, status, bytes_sent, bytes_received, problem } = request;
            let outcome = [status.map(|status| status.to_string()), problem.clone()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", ");
            format!(
                "{method} {url}: {outcome} ({bytes_sent} bytes sent, {bytes_received} received)\n"
            )
        }
        Step::Called { call } => {
            let outcome = call
                .outcome
                .as_ref()
                .map_or_else(|why| format!("failed: {why}"), ToString::to_string);
            format!("Tool {}({}): {outcome}\n", call.tool, call.arguments)
        }
        Step::Private => "No value of the data reaches the model\n".into(),
        Step::Joined { session } => format!("Session: {session}\n"),
        Step::Planned { flow } => format!("Plan:\n{}", indented(flow)),
        Step::Delegated { name, run, .. } => format!("Step {name} is run {run}\n"),
        Step::Concluded { name, status, .. } => format!("Step {name}: {status}\n"),
        Step::Warned { warning } => format!("Warning: {warning}\n"),
        Step::Prompted { attempt, template, model, prompt } => {
            let own = prompt.messages.iter().skip(prompt.stable_prefix);
            let turns: String = own
                .map(|turn| {
                    format!(
                        "Prompt, {}:\n{}",
                        turn.role,
                        indented(&with_call(&turn.content, &turn.function_call))
                    )
                })
                .collect();
            format!(
                "\nAttempt {attempt}: {model}; template {} v{} (--json has its fixed part)\n{turns}",
                template.name, template.version
            )
        }
        Step::Replied { reply, cached, elapsed_ms } => {
            let usage = reply.usage;
            let cost = usage.cost_usd.map_or(String::new(), |cost| format!(", ${cost:.6}"));
            let spent = format!(
                "{} tokens in, {} out{cost}, {elapsed_ms:.0} ms",
                usage.input_tokens, usage.output_tokens
            );
            format!(
                "Reply ({}):\n{}",
                if *cached { "cached" } else { &spent },
                indented(&with_call(&reply.text, &reply.function_call))
            )
        }
        Step::Unanswered { usage, elapsed_ms } => {
            format!("No reply ({} tokens, {elapsed_ms:.0} ms)\n", usage.total_tokens())
        }
        Step::Extracted { program, rule } => {
            format!("Program ({rule}):\n{}", indented(&program.source))
        }
        Step::Executed { execution, .. } => {
            let stream = |name, text: &str| {
                if text.is_empty() { String::new() } else { format!("{name}:\n{}", indented(text)) }
            };
            format!(
                "Ran in {:.1} ms ({}; {}): {}\n{}{}{}{}",
                execution.usage.wall_ms,
                execution.toolchain,
                execution.isolation,
                describe_result(execution),
                stream("Standard output", &execution.stdout),
                stream("Standard error", &execution.stderr),
                stream(
                    "Changes",
                    &execution
                        .changes
                        .iter()
                        .map(|change| format!("{change}\n"))
                        .collect::<String>()
                ),
                stream(
                    "Files",
                    &execution
                        .artifacts
                        .iter()
                        .map(|file| format!("{file:?}\n"))
                        .collect::<String>()
                ),
            )
        }
        Step::Rejected { setback: attempt_error } => format!("Rejected: {attempt_error}\n"),
        Step::Finished {
            outcome,
            timing: Timing { generation_ms, execution_ms, overhead_ms, .. },
        } => {
            let detail = match outcome {
                Outcome::Failed(attempt_error) => attempt_error.to_string(),
                Outcome::Abstained(reason) => reason.to_string(),
                Outcome::Error(error) => error.to_string(),
                other => other.value().map_or("no value".into(), ToString::to_string),
            };
            format!(
                "\nOutcome ({}): {detail}\nTime: {generation_ms:.1} ms generation, {execution_ms:.1} ms execution, {overhead_ms:.1} ms overhead\n",
                outcome.status()
            )
        }
    }
}

/// The end of a sentence that says what became of some writes.
fn describe_write(write: Write) -> &'static str {
    match write {
        Write::Staged => "were staged",
        Write::Begun | Write::Committing => "were begun",
        Write::Committed => "were made",
        Write::Partial => "were made in part",
        Write::NotMade => "failed, and changed nothing",
        Write::Unknown => "got no reply",
    }
}

fn describe_result(execution: &Execution) -> String {
    match (&execution.result, &execution.error) {
        (Some(value), _) => format!("the {} {}", value.value_type(), shorten(value.text(), 200)),
        (None, Some(failure)) => failure.to_string(),
        (None, None) => "no value".into(),
    }
}

fn show_replay(run: &Run, Replay { same, recorded, replayed, .. }: &Replay) -> Result<()> {
    match run.outcome().and_then(|(outcome, _)| outcome.value()) {
        // As the run gave it, in the type that was asked for.
        Some(value) if *same => print_line(value.text())?,
        _ => {
            exec::show_all_but_the_value(replayed);
            replayed.result.iter().try_for_each(|value| print_line(value.text()))?;
        }
    }
    if recorded.toolchain != replayed.toolchain {
        say(&format!(
            "The run used {}, and the replay {}.",
            recorded.toolchain, replayed.toolchain
        ));
    }
    say(&match (same, &replayed.error) {
        (true, None) => "The value is the same.".into(),
        (true, Some(_)) => "The failure is the same.".into(),
        (false, _) => format!("The replay differs: the run gave {}.", describe_result(recorded)),
    });
    Ok(())
}

/// A message's text, and the function that it calls.
fn with_call(text: &str, call: &Option<abacist_types::FunctionCall>) -> String {
    match call {
        Some(call) => format!("{text}\nTool call: {} {}", call.name, call.arguments).trim().into(),
        None => text.into(),
    }
}

//! Reports what became of a program's writes, and asks at a terminal whether to apply staged ones.

use crate::{
    NO_ANSWER,
    output::{indented, say, say_part},
};
use abacist_engine::{Engine, apply_writes, awaiting_apply};
use abacist_types::{Context, Deliveries, ErrorKind::Usage, Result, Run, Write};
use std::io::{self, IsTerminal};

const MAX_LISTED: usize = 200;

/// Says which writes were made. Call it before anything that could fail, so that nobody runs the
/// program again in the belief that it wrote nothing.
pub fn report_commit(run: &Run) {
    let Deliveries { answered, never_left, unanswered } = run.deliveries();
    let list = |heading: &str, writes: Vec<&str>| {
        if !writes.is_empty() {
            say(&format!("{heading}\n{}", listed(writes.into_iter().map(String::from).collect())));
        }
    };
    if run.write_state() == Some(Write::Partial) {
        list("The program did not finish its writes, and had sent these by then:", answered);
    } else {
        list("Sent:", answered);
    }
    list("These got no reply, so it is not known whether they were made:", unanswered);
    list("These could not be sent:", never_left);
    if run.write_state() == Some(Write::Partial) {
        let id = run.applied_run().unwrap_or(&run.id);
        say(&format!("`abacist runs apply {id}` runs it again, and sends only the rest."));
    }
    let database = run.data().and_then(|data| data.database.as_ref());
    let may_write = database.is_some_and(|database| database.may_write);
    if run.write_state() == Some(Write::Committed) && may_write {
        say("The changes to the database are committed.");
    }
    if run.mount_write_state() == Some(Write::Committed) {
        say(&format!("These changes are applied:\n{}", changes(run)));
    }
}

fn listed(mut lines: Vec<String>) -> String {
    if lines.len() > MAX_LISTED {
        let more = lines.drain(MAX_LISTED..).count();
        lines.push(format!("and {more} more, which `abacist runs show` has"));
    }
    indented(&lines.join("\n"))
}

fn changes(run: &Run) -> String {
    listed(
        run.last_execution()
            .iter()
            .flat_map(|(_, execution)| &execution.changes)
            .map(ToString::to_string)
            .collect(),
    )
}

/// Describes the writes that a run has staged.
fn pending(run: &Run) -> String {
    let mut text = String::new();
    if run.write_state() == Some(Write::Staged) {
        match run.held_write() {
            Some(what) => {
                text += "The program was stopped before this write, which is not sent yet:\n";
                text += &indented(what);
            }
            None => text += "The database is not changed yet.\n",
        }
    }
    if run.mount_write_state() == Some(Write::Staged) {
        text += &format!("These changes are staged, and not made yet:\n{}", changes(run));
    }
    text
}

/// Offers to apply the staged writes, and says how to apply any that remain. Returns the exit code.
pub async fn follow_up(engine: &Engine, run: &Run, database: Option<&str>) -> Result<u8> {
    let code = offer(engine, run, database).await?;
    remind(engine, run).await.map(|()| code.unwrap_or(0))
}

/// Lists the staged writes, each with the command that applies it.
pub async fn remind(engine: &Engine, run: &Run) -> Result<()> {
    for staged in awaiting_apply(&engine.cx, run).await? {
        say(&format!(
            "{}`abacist runs apply {}` makes the program's changes.",
            pending(&staged),
            staged.id
        ));
    }
    Ok(())
}

/// At a terminal, asks whether to apply each program's staged writes. Returns the exit code, if any
/// was applied.
pub async fn offer(engine: &Engine, run: &Run, database: Option<&str>) -> Result<Option<u8>> {
    let mut code = None;
    if !run.is_staged() || !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(code);
    }
    for staged in awaiting_apply(&engine.cx, run).await? {
        let program = staged
            .last_execution()
            .map(|(request, _)| indented(&request.program.source))
            .unwrap_or_default();
        say_part(&format!("This program writes:\n{program}{}Apply it? [y/N] ", pending(&staged)));
        let reply = read_reply(engine).await?;
        if ["y", "yes"].contains(&&*reply.trim().to_lowercase()) {
            let applied = apply_writes(&engine.cx, &staged, database).await?;
            // The value can differ from the staged run's: a sequence gives other numbers.
            if let Some(value) = applied.execution()?.result.as_ref().filter(|&now| {
                staged.execution().is_ok_and(|then| then.result.as_ref() != Some(now))
            }) {
                say(&format!("As it was applied, its value is: {value}"));
            }
            code = code.max(Some(report_applied(engine, &applied).await?));
        }
    }
    Ok(code)
}

/// Says what came of applying a run's writes, and returns the exit code.
pub async fn report_applied(engine: &Engine, applied: &Run) -> Result<u8> {
    report_commit(applied);
    if let Some(failure) = &applied.execution()?.error {
        let is_unchanged = applied.write_state().is_none_or(|write| write == Write::NotMade);
        let unchanged = if is_unchanged { "nothing is changed, since " } else { "" };
        say(&format!("error: {unchanged}the program now fails: {failure}"));
        return Ok(NO_ANSWER);
    }
    remind(engine, applied).await.map(|()| 0)
}

/// Whether `run` is a flow that stopped for its writes, and the person at the terminal has now applied them.
pub async fn may_resume(engine: &Engine, run: &Run, database: Option<&str>) -> Result<bool> {
    let is_a_stopped_flow =
        !run.has_succeeded() && run.error().is_none() && run.children().next().is_some();
    Ok(is_a_stopped_flow && offer(engine, run, database).await? == Some(0))
}

/// Reads a line from the terminal, in a way that Ctrl-C can stop.
pub async fn read_reply(engine: &Engine) -> Result<String> {
    let reply = tokio::task::spawn_blocking(|| {
        io::stdin().lines().next().and_then(Result::ok).unwrap_or_default()
    });
    engine
        .cx
        .unless_interrupted(async { reply.await.context(Usage, "cannot read the reply") })
        .await
}

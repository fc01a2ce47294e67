//! Says what became of a program's changes to a database, and asks a person who is there.

use crate::{
    NO_ANSWER,
    output::{indented, say, say_part},
};
use abacist_engine::Engine;
use abacist_types::{Context, ErrorKind::Usage, Result, Run, Write};
use std::io::{self, IsTerminal};

const COMMITTED: &str = "The changes to the database are committed.";

/// This comes before all that could fail, so that nobody runs the program again for want of it.
pub fn report_commit(run: &Run) {
    if run.write() == Some(Write::Committed) {
        say(COMMITTED);
    }
}

/// Returns the exit code.
pub async fn follow_up(engine: &Engine, run: &Run, database: Option<&str>) -> Result<u8> {
    if let (Some(Write::Staged), Some((request, _))) = (run.write(), run.last_execution()) {
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            say_part(&format!(
                "This program changes the database:\n{}Apply it? [y/N] ",
                indented(&request.program.source)
            ));
            let reply = tokio::task::spawn_blocking(|| {
                io::stdin().lines().next().and_then(Result::ok).unwrap_or_default()
            });
            let reply = engine
                .unless_interrupted(async { reply.await.context(Usage, "cannot read the reply") })
                .await?;
            if ["y", "yes"].contains(&&*reply.trim().to_lowercase()) {
                let applied = engine.apply(run, database).await?;
                // A sequence, for one, gives other numbers this time.
                if let Some(value) = applied.execution()?.result.as_ref().filter(|&now| {
                    run.execution().is_ok_and(|then| then.result.as_ref() != Some(now))
                }) {
                    say(&format!("As it was applied, its value is: {value}"));
                }
                return report_applied(&applied);
            }
        }
        say(&format!(
            "The database is not changed yet. `abacist runs apply {}` makes the program's changes.",
            run.id
        ));
    }
    Ok(0)
}

pub fn report_applied(applied: &Run) -> Result<u8> {
    if let Some(failure) = &applied.execution()?.error {
        say(&format!("error: nothing is changed, since the program now fails: {failure}"));
        return Ok(NO_ANSWER);
    }
    report_commit(applied);
    Ok(0)
}

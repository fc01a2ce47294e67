//! Runs recorded programs and replies, and compares the outcomes with their authors'.

use crate::{
    Result,
    peer::Bubblewrap,
    scripted::{MODEL, Scripted},
};
use abacist::{Abacist, Exec, Value};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value as Json;
use std::{
    path::Path,
    time::{Duration, Instant},
};

#[derive(Deserialize)]
struct Row {
    input: String,
    #[serde(alias = "program", alias = "reply")]
    text: String,
    /// Null where the program failed.
    executed: Json,
}

fn read(file: &str) -> Result<Vec<Row>> {
    std::fs::read_to_string(file)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

fn is_recorded(value: Option<&Value>, recorded: &Json) -> bool {
    let Some(value) = value else { return recorded.is_null() };
    let number = recorded.as_f64().or_else(|| recorded.as_str()?.parse().ok());
    match value.as_f64().zip(number) {
        Some((found, recorded)) => (found - recorded).abs() <= 1e-9 * recorded.abs(),
        None => recorded == value.text() || recorded == value.json(),
    }
}

pub async fn programs(file: &str, home: &Path) -> Result<()> {
    let rows = read(file)?;
    let sources: Vec<_> = rows.iter().map(|row| format!("{}\nanswer = ans", row.text)).collect();
    let open = || Abacist::builder().home(home).build();
    let peer = Bubblewrap::around_the_python_of(&open().await?).await?;
    for callers in [1, std::thread::available_parallelism()?.get()] {
        // The clock runs from before the store is opened and the fork servers are started.
        let started = Instant::now();
        let abacist = open().await?;
        let runs = stream::iter(&sources).map(|source| abacist.exec(Exec::python(source)));
        let executions: Vec<_> = runs.buffered(callers).try_collect().await?;
        let ours = started.elapsed().as_secs_f64();
        let mut same = 0;
        for ((row, execution), line) in rows.iter().zip(&executions).zip(1..) {
            if is_recorded(execution.result.as_ref(), &row.executed) {
                same += 1;
            } else {
                println!(
                    "line {line}: recorded {}, got {:?} {:?}",
                    row.executed, execution.result, execution.error
                );
            }
        }
        let started = Instant::now();
        let runs = stream::iter(&sources).map(|source| peer.run(source)).buffered(callers);
        let peer_ran = runs.try_collect::<Vec<_>>().await?.into_iter().filter(|&ran| ran).count();
        let theirs = started.elapsed().as_secs_f64();
        println!(
            "{callers} at once: {same} of {} as recorded in {ours:.2} s; bubblewrap ran {peer_ran} in {theirs:.2} s; ratio {:.1}",
            rows.len(),
            theirs / ours
        );
    }
    Ok(())
}

pub async fn replies(file: &str, home: &Path) -> Result<()> {
    let rows = read(file)?;
    let server = Scripted::start(home)?;
    let abacist = Abacist::builder().home(home).model(MODEL).set("attempts", 1).build().await?;
    let mut same = 0;
    for (row, line) in rows.iter().zip(1..) {
        server.reply_with(&row.text, Duration::ZERO);
        let answer = abacist.ask(row.input.as_str()).await?;
        if is_recorded(answer.result.as_ref(), &row.executed) {
            same += 1;
        } else {
            let found = answer
                .result
                .map(|value| value.to_string())
                .or(answer.error.map(|error| error.message));
            println!("line {line}: recorded {}, got {:?}", row.executed, found.unwrap_or_default());
        }
    }
    println!(
        "{same} of {} as recorded ({:.1}%)",
        rows.len(),
        100.0 * same as f64 / rows.len() as f64
    );
    Ok(())
}

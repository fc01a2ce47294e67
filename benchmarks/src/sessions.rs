//! A follow-up over a large table.
//!
//! `follow-up` loads a table in a first turn, and then 50 follow-ups each sum a column, with a
//! scripted model. The peer is a new CPython that reads the file again, five times.

use crate::{
    Result,
    peer::Toolchain,
    scripted::{MODEL, Scripted},
    times::{Times, timed},
};
use abacist::{Abacist, Ask, Data, Language};
use std::{fmt::Write, fs, path::Path, time::Duration};

const TURNS: usize = 50;
const PEER_TURNS: usize = 5;
/// The pause between turns, which is far less than a model takes to write, or a person to type.
const PAUSE: Duration = Duration::from_millis(300);

pub async fn follow_up(rows: u64, home: &Path) -> Result<()> {
    let (file, mut csv) = (home.join("sales.csv"), "id,region,product,units,price\n".to_owned());
    for id in 0..rows {
        let region = ["North", "South", "East", "West"][id as usize % 4];
        writeln!(csv, "{id},{region},item {},{},{}.5", id % 997, id % 10, id % 90)?;
    }
    fs::write(&file, &csv)?;
    let server = Scripted::start(home)?;
    let session = Abacist::builder().home(home).model(MODEL).build().await?.session("large")?;
    server.reply_with(
        "```python\nsales['revenue'] = sales.units * sales.price\nanswer = len(sales)\n```",
        Duration::ZERO,
    );
    let (first, _) =
        timed(session.ask(Ask::new("Add the revenue").data(Data::new().file(&file)))).await;
    println!(
        "the first turn, which reads {rows} rows: {first:.0} ms; its save, afterwards: {:.0} ms",
        timed(session.flush()).await.0
    );
    let mut medians = Vec::new();
    for pause in [PAUSE, Duration::ZERO] {
        let (mut overheads, mut wholes) = (Vec::new(), Vec::new());
        for turn in 0..TURNS as u64 {
            server.reply_with(
                &format!("```python\nanswer = sales.units.sum() + {turn}\n```"),
                Duration::ZERO,
            );
            tokio::time::sleep(pause).await;
            let (whole, answer) = timed(session.ask("And the units?")).await;
            let answer = answer?;
            if answer.result.as_ref().and_then(|value| value.as_i64())
                != Some(((0..rows).map(|id| id % 10).sum::<u64>() + turn) as i64)
            {
                return Err(format!("the follow-up failed: {answer:?}").into());
            }
            wholes.push(whole - answer.timing.generation_ms);
            overheads.push(whole - answer.timing.generation_ms - answer.timing.execution_ms);
        }
        let (wholes, overheads) = (Times::new(wholes), Times::new(overheads));
        println!(
            "after a pause of {pause:?}\n  overhead: {overheads}\n  with the fork and the program: {wholes}"
        );
        medians.push(wholes.median());
    }
    session.flush().await;
    let (python, mut peers) = (Toolchain::of(Language::Python).await?, Vec::new());
    for _ in 0..PEER_TURNS {
        let source = format!("import pandas\nanswer = pandas.read_csv({file:?}).units.sum()");
        let (took, status) = timed(
            tokio::process::Command::new(python.python()).args(["-s", "-c", &source]).status(),
        )
        .await;
        if !status?.success() {
            return Err("the peer could not run the program".into());
        }
        peers.push(took);
    }
    let peers = Times::new(peers);
    println!(
        "a new CPython that reads the file again: {peers}, or {:.0} times as long",
        peers.median() / medians[0]
    );
    Ok(())
}

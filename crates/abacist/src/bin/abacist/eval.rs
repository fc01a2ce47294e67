//! `abacist eval`

use crate::{
    args,
    output::{print_json, print_line, report, say, to_json},
    read,
};
use abacist_engine::{
    Engine,
    eval::{Report, Scored, Verdict, read_set},
};
use abacist_types::{Context, ErrorKind, Result, shorten};
use std::{fs::File, io::Write};

pub async fn run(engine: &Engine, args: &args::Eval, json: bool) -> Result<u8> {
    let mut items = read(engine, &args.set, read_set).await?;
    items.truncate(args.limit.map_or(usize::MAX, usize::from));
    let writing = format!("cannot write {}", args.results.clone().unwrap_or_default().display());
    let mut results = args
        .results
        .as_ref()
        .map(File::create_new)
        .transpose()
        .context(ErrorKind::Usage, &writing)?;
    let mut done = 0;
    let on_item = |scored: &Scored| {
        done += 1;
        say(&format!("[{done}/{}] {}", items.len(), describe(scored)));
        match &mut results {
            Some(file) => {
                writeln!(file, "{}", to_json(scored)?).context(ErrorKind::Storage, &writing)
            }
            None => Ok(()),
        }
    };
    let scores = engine.eval(&items, args.baseline, args.fresh, on_item).await?;
    if json {
        print_json(&scores)?;
    } else {
        print_line(&summary(&scores))?;
    }
    Ok(scores.error.as_ref().map_or(0, report))
}

fn describe(scored: &Scored) -> String {
    let found = scored.result.as_ref().map(|value| shorten(value.text(), 60).replace('\n', " "));
    match (scored.verdict, found) {
        (Verdict::Wrong, Some(found)) => {
            format!("wrong: {found}, not {}", shorten(scored.target.text(), 60))
        }
        (verdict, Some(found)) => format!("{verdict}: {found}"),
        (verdict, None) => {
            format!("{verdict}: {}", scored.error.as_deref().unwrap_or("the reply names none"))
        }
    }
}

fn summary(scores: &Report) -> String {
    let Report { method, right, wrong, no_value, outages, usage, cached_replies, .. } = scores;
    let replied = right + wrong + no_value;
    let accuracy = scores.accuracy.map_or("none".into(), |share| format!("{:.1}%", share * 100.0));
    let cost = usage.cost_usd.map_or(String::new(), |cost| format!(", ${cost:.4}"));
    [
        format!("method      {method}"),
        format!("accuracy    {accuracy} ({right} of {replied})"),
        format!("with value  {} of {replied}", right + wrong),
        format!("not scored  {outages} outages, {} not tried", scores.total - replied - outages),
        format!(
            "model       {} calls, {cached_replies} cached replies, {} tokens{cost}",
            usage.model_calls,
            usage.total_tokens()
        ),
    ]
    .join("\n")
}

//! `abacist eval`

use crate::{
    NO_ANSWER,
    output::{columns, labelled, one_line, print_json, print_line, report, say},
    parsers::choice,
    progress::EvalProgress,
    read,
    setting_flags::{ModelFlags, SandboxFlags},
};
use abacist_disk::Folder;
use abacist_engine::{
    Engine,
    eval::{
        Baseline, CaseResult, Comparison, Grade, ResultsFile, Technique, fit_scorer, read_results,
        read_set,
    },
};
use abacist_types::{Context, ErrorKind, Result};
use clap::{Args, Subcommand};
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Eval {
    #[command(subcommand)]
    command: Option<Command>,
    /// JSON Lines or CSV, with `input` or `turns`, `target` or `gold`, and perhaps `files`, `db` and `context`
    #[arg(value_name = "SET", required = true)]
    sets: Vec<PathBuf>,
    /// Score `prose`, `plain-pal` or `bare` in place of abacist's own method
    #[arg(long, value_name = "NAME", value_parser = choice::<Baseline>)]
    baseline: Option<Baseline>,
    /// Turn off `linking`, `schema-examples`, `context-tables` or `fixes`, to see what it adds
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = choice::<Technique>)]
    without: Vec<Technique>,
    /// Take only the first N questions of each set
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Write each question's result to this new file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// If that file exists, ask only the questions that it lacks
    #[arg(long, requires = "results")]
    resume: bool,
    /// Write a report with plots to this new file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Exit with 1 if fewer are right, such as `0.8` or `80%`
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_accuracy: Option<f64>,
    /// Call the model again, even where a reply is cached
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub sandbox: SandboxFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Test whether two evals differ, and list the questions that flipped
    Compare {
        /// What `--results` wrote, or `--json` printed
        a: PathBuf,
        b: PathBuf,
        /// Score an abstention by its leading candidate
        #[arg(long)]
        leaders: bool,
        /// Write a report with plots to this new file
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Print a scorer whose weights are fitted to the samples of these results
    Fit {
        #[arg(required = true)]
        results: Vec<PathBuf>,
    },
}

fn share(text: &str) -> Result<f64, String> {
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    let share = digits.trim().parse::<f64>().ok().map(|number| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("it must be from 0 to 1, or a percentage such as 80%".into())
}

pub async fn run(engine: &Engine, args: &Eval, json: bool) -> Result<u8> {
    match &args.command {
        None => return score(engine, args, json).await,
        Some(Command::Compare { a, b, leaders, html }) => {
            let results =
                [read(engine, a, read_results).await?, read(engine, b, read_results).await?];
            let comparison =
                Comparison::of([a, b].map(|path| path.display().to_string()), results, *leaders)?;
            html.iter().try_for_each(|path| write_page(path, &comparison.html()?))?;
            if json {
                print_json(&comparison)
            } else {
                print_line(&describe_comparison(&comparison))
            }?;
        }
        Some(Command::Fit { results }) => {
            let mut all = Vec::new();
            for path in results {
                all.extend(read(engine, path, read_results).await?);
            }
            let scorer = fit_scorer(&engine.cx, &all)?;
            if json {
                print_json(&serde_json::json!({"scorer": scorer}))
            } else {
                print_line(&scorer)
            }?;
        }
    }
    Ok(0)
}

async fn score(engine: &Engine, args: &Eval, json: bool) -> Result<u8> {
    let mut items = Vec::new();
    for set in &args.sets {
        items.extend(
            read(engine, set, read_set)
                .await?
                .into_iter()
                .take(args.limit.map_or(usize::MAX, usize::from)),
        );
    }
    // Check now that the report can be written, since an eval can take hours.
    if let Some(path) = &args.html {
        write_page(path, "")?;
        std::fs::remove_file(path).context(ErrorKind::Storage, path.display())?;
    }
    let eval = abacist_engine::eval::Eval::new(
        &engine.cx,
        &engine.models,
        args.baseline,
        &args.without,
        args.fresh,
    )
    .await?;
    let opened =
        args.results.as_ref().map(|path| ResultsFile::open(path, args.resume, &eval.configuration));
    let (mut results, earlier) = opened.transpose()?.unzip();
    let mut counter = EvalProgress::new(items.len());
    let on_item = |scored: &CaseResult, is_earlier: bool| {
        let line = if is_earlier { None } else { Some(describe(scored)) };
        counter.add(scored.verdict == Grade::Right, line);
        if is_earlier {
            return Ok(());
        }
        results.iter_mut().try_for_each(|results| results.add(scored))
    };
    let scores = eval.run(&items, earlier.unwrap_or_default(), on_item).await?;
    drop(counter);
    if json { print_json(&scores) } else { print_line(&labelled(&scores.summary())) }?;
    if let Some(error) = &scores.error {
        return Ok(report(error));
    }
    args.html.iter().try_for_each(|path| write_page(path, &scores.html()?))?;
    if let Some(min) = args.min_accuracy.filter(|min| scores.accuracy.unwrap_or(0.0) < min - 1e-12)
    {
        say(&format!(
            "error: the accuracy is {}, and --min-accuracy is {:.1}%",
            scores.rate(),
            min * 100.0
        ));
        return Ok(NO_ANSWER);
    }
    Ok(0)
}

fn write_page(path: &Path, page: &str) -> Result<()> {
    abacist_disk::write_new(path, page.as_bytes())
        .context(ErrorKind::Usage, format_args!("cannot write {}", path.display()))
        .map_err(|error| Folder::Given(path.parent().unwrap_or(path)).explain_if_full(error))
}

fn describe(scored: &CaseResult) -> String {
    let found = one_line(&scored.shown(), 60);
    match scored.verdict {
        Grade::Right => format!("right: {found}"),
        Grade::Wrong => format!("wrong: {found}, not {}", one_line(scored.target.text(), 60)),
        Grade::Abstained => found,
        verdict => format!(
            "{verdict}: {}",
            one_line(scored.error.as_deref().unwrap_or("the reply names none"), 200)
        ),
    }
}

/// A comparison's summary, and a table of the questions that flipped.
fn describe_comparison(comparison: &Comparison) -> String {
    let flips = [("gained", &comparison.gained), ("lost", &comparison.lost)];
    let rows: Vec<_> = flips
        .iter()
        .flat_map(|(way, flips)| {
            flips.iter().map(move |flip| {
                [
                    way.to_string(),
                    format!("{}:{}", flip.set, flip.line),
                    one_line(&flip.target, 20),
                    one_line(&flip.a, 24),
                    one_line(&flip.b, 24),
                    one_line(&flip.input, 48),
                ]
            })
        })
        .collect();
    let summary = labelled(&comparison.summary());
    if rows.is_empty() {
        summary
    } else {
        format!(
            "{summary}\n\n{}",
            columns(["FLIP", "LINE", "TARGET", "A", "B", "QUESTION"], rows.into_iter())
        )
    }
}

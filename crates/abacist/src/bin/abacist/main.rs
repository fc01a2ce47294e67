//! The `abacist` command. Standard output carries the value alone; talk goes to standard error.

mod args;
mod ask;
mod eval;
mod exec;
mod output;
mod progress;
mod runs;

use abacist_engine::{Engine, Settings};
use abacist_types::{Context, Error, ErrorKind, Language, Problem, Result};
use args::{Cli, Command, Installable};
use clap::Parser;
use output::{print_json, print_line, report};
use progress::Detail;
use serde_json::json;
use std::{path::PathBuf, process::ExitCode};
use tokio::signal::unix::{SignalKind, signal};

const NO_ANSWER: u8 = 1;

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error)
            if error.use_stderr()
                && std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json") =>
        {
            let text = error.to_string();
            let message =
                text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return fail(&ErrorKind::Usage.error(message), true);
        }
        Err(error) => error.exit(),
    };
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let finished = runtime.context(ErrorKind::Setup, "cannot start").and_then(|runtime| {
        let finished = runtime.block_on(run(&cli));
        // Long enough for tasks to drop their sandboxes. A read of standard input may never end.
        runtime.shutdown_timeout(std::time::Duration::from_millis(500));
        finished
    });
    finished.map_or_else(|error| fail(&error, cli.json), ExitCode::from)
}

fn fail(error: &Error, json: bool) -> ExitCode {
    if json {
        // If this cannot be written either, the line below still says what went wrong.
        let _ =
            print_json(&json!({"status": "failed", "result": null, "error": Problem::from(error)}));
    }
    report(error).into()
}

/// The exit code of a command that has said all there is to say.
async fn run(cli: &Cli) -> Result<u8> {
    let mut settings = Settings::load(None, None)?;
    for (key, text) in cli.command.overrides() {
        settings.set(key, text, &format!("--{}", key.replace('_', "-")))?;
    }
    let (detail, spares) = match cli.command {
        Command::Ask(_) if !cli.json => (Detail::Workings, 0),
        Command::Eval(_) => (Detail::Notices, 1),
        _ => (Detail::Notices, 0),
    };
    let engine = Engine::open(settings, spares, progress::observer(detail)).await?;
    stop_on_signals(&engine)?;
    match &cli.command {
        Command::Ask(args) => ask::run(&engine, args, cli.json).await,
        Command::Exec(args) => exec::run(&engine, args, cli.json).await,
        Command::Eval(args) => eval::run(&engine, args, cli.json).await,
        Command::Runs(args) => runs::run(&engine, args, cli.json).await,
        Command::Setup { parts } => set_up(&engine, parts, cli.json).await,
    }
}

fn stop_on_signals(engine: &Engine) -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = signal(kind).context(ErrorKind::Setup, "cannot handle signals")?;
        let interruption = engine.interruption();
        tokio::spawn(async move {
            signals.recv().await;
            interruption.cancel();
        });
    }
    Ok(())
}

/// Reads a file off the main thread, so that Ctrl-C still works while a pipe or terminal is silent.
async fn read<T: Send + 'static>(
    engine: &Engine,
    path: impl Into<PathBuf>,
    reader: impl FnOnce(&std::path::Path) -> Result<T> + Send + 'static,
) -> Result<T> {
    let path = path.into();
    let reading = tokio::task::spawn_blocking(move || reader(&path));
    engine
        .unless_interrupted(async {
            reading.await.context(ErrorKind::Usage, "cannot read the input")?
        })
        .await
}

async fn set_up(engine: &Engine, parts: &[Installable], json: bool) -> Result<u8> {
    const MAIN_JOB: &[Installable] =
        &[Installable::Language(Language::Python), Installable::LocalModel];
    let mut ready = Vec::new();
    for part in if parts.is_empty() { MAIN_JOB } else { parts } {
        ready.push(match *part {
            Installable::Language(language) => engine.set_up_language(language).await?,
            Installable::LocalModel => engine.set_up_local_model().await?,
        });
    }
    if json {
        print_json(&json!({"status": "ok", "ready": ready}))?;
    } else {
        ready.iter().try_for_each(|part| print_line(&format!("Ready: {part}")))?;
    }
    Ok(0)
}

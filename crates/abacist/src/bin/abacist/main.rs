//! The `abacist` command. Standard output carries the value alone; messages go to standard error.

mod args;
mod ask;
mod chat;
mod cli;
mod cluster;
mod data;
mod deliver;
mod doctor;
mod eval;
mod example;
mod exec;
mod flow;
mod glossary;
mod inspect;
mod manual;
mod output;
mod packages;
mod parsers;
mod progress;
mod recipe;
mod review;
mod runs;
mod serve;
mod sessions;
mod setting_flags;
mod stats;
mod template;
mod token;
mod trail;
mod writes;

use abacist_disk::is_full_disk;
use abacist_engine::{
    Config, Engine, EngineOptions, SettingsTable, delete_session_files, set_up_language,
    set_up_local_model,
};
use abacist_types::{Context, Error, ErrorKind, Language, Problem, Result};
use args::Installable;
use clap::Parser;
use cli::{Cli, Command};
use output::{print_json, print_line, report};
use progress::Detail;
use serde_json::json;
use std::{path::PathBuf, process::ExitCode};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The exit code when abacist did its part, but there is no answer or a check failed.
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
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if !matches!(cli.command, Command::Serve(_) | Command::Worker(_)) {
        runtime.worker_threads(2);
    }
    let finished = runtime.enable_all().build().context(ErrorKind::Setup, "cannot start").and_then(
        |runtime| {
            let finished = runtime.block_on(run(&cli));
            // Long enough for tasks to drop their sandboxes. A read of standard input may never end.
            runtime.shutdown_timeout(std::time::Duration::from_millis(500));
            finished
        },
    );
    // An MCP client takes all of standard output for the protocol.
    let json = cli.json && !matches!(cli.command, Command::Mcp(_));
    finished.map_or_else(|error| fail(&error, json), ExitCode::from)
}

fn fail(error: &Error, json: bool) -> ExitCode {
    if json {
        // If this cannot be written either, the line below still says what went wrong.
        let _ =
            print_json(&json!({"status": "failed", "result": null, "error": Problem::from(error)}));
    }
    report(error).into()
}

/// Carries out the command, prints its output, and returns its exit code.
async fn run(cli: &Cli) -> Result<u8> {
    // These must work whatever the config holds, or load it in their own way.
    match cli.command {
        Command::Doctor(args::Doctor { apparmor_profile: true, .. }) => {
            return doctor::print_apparmor_profile();
        }
        Command::Completions { shell } => return manual::print_completions(shell),
        Command::Man => return manual::print_page(),
        Command::Packages { ref command } => {
            return tokio::select! {
                code = packages::run(command.as_ref(), cli.json) => code,
                () = signalled()? => Err(ErrorKind::Interrupted.error("interrupted")),
            };
        }
        _ => {}
    }
    let mut config = Config::load(None, None)?;
    let cluster = [("store", &cli.store), ("queue", &cli.queue)];
    let cluster = cluster.into_iter().filter_map(|(key, url)| Some((key, url.as_deref()?)));
    for (key, text) in cli.command.overrides().into_iter().chain(cluster) {
        config.settings.set(key, text, &format!("--{}", key.replace('_', "-")))?;
    }
    let open = async |detail, spares| {
        let options = EngineOptions { spares, is_attended: true };
        let engine = Engine::open(config.clone(), options, progress::observer(detail)).await?;
        let interruption = engine.cx.interruption.clone();
        let [mut interrupt, mut terminate] = signals()?;
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    Some(()) = interrupt.recv() => interruption.cancel(),
                    _ = terminate.recv() => return interruption.cancel_permanently(),
                }
            }
        });
        Ok::<_, Error>(engine)
    };
    let (json, quiet) = (cli.json, Detail::Notices);
    let unless_json = |detail| if json { quiet } else { detail };
    match &cli.command {
        Command::Ask(args) => {
            let detail = if args.plan { Detail::Steps } else { Detail::Workings };
            ask::run(&open(unless_json(detail), 0).await?, args, json).await
        }
        Command::Chat(args) => {
            chat::run(
                &open(unless_json(Detail::Chat), 0).await?,
                args,
                &config.folders.chat_history(),
                json,
            )
            .await
        }
        Command::Sessions { command } => {
            let engine = match (open(quiet, 0).await, command) {
                // Deleting the session's files frees the space that the store needs to open.
                (Err(error), Some(sessions::Sessions::Delete { name })) if is_full_disk(&error) => {
                    delete_session_files(&config.folders, name).await?;
                    open(quiet, 0).await?
                }
                (opened, _) => opened?,
            };
            sessions::run(&engine, command.as_ref(), json).await
        }
        Command::Flow(args) => {
            flow::run(&open(unless_json(Detail::Steps), 0).await?, args, json).await
        }
        Command::Exec(args) => exec::run(&open(quiet, 0).await?, args, json).await,
        Command::Inspect(args) => inspect::run(&open(quiet, 0).await?, args, json).await,
        Command::Recipe(args) => {
            recipe::run(&open(unless_json(Detail::Steps), 0).await?, args, json).await
        }
        Command::Eval(args) => eval::run(&open(quiet, 1).await?, args, json).await,
        // With no engine: it must run on a disk that is too full for the store to open.
        Command::Runs(args::Runs::Prune { older_than }) => tokio::select! {
            code = trail::prune(&config, *older_than, json) => code,
            () = signalled()? => Err(ErrorKind::Interrupted.error("interrupted")),
        },
        Command::Runs(args) => runs::run(&open(quiet, 0).await?, args, json).await,
        Command::Stats(args) => stats::run(&open(quiet, 0).await?, args, json).await,
        Command::Review { command } => {
            review::run(&open(quiet, 0).await?, command.as_ref(), json).await
        }
        Command::Template { command } => {
            template::run(&open(quiet, 0).await?, command.as_ref(), json)
        }
        Command::Example { command } => {
            example::run(&open(quiet, 0).await?, command.as_ref(), json).await
        }
        Command::Glossary(args) => glossary::run(&open(quiet, 0).await?, args, json).await,
        Command::Serve(args) => Box::pin(serve::run(config.clone(), args, json)).await,
        Command::Mcp(args) => Box::pin(serve::run_mcp(config.clone(), args)).await,
        Command::Worker(args) => Box::pin(cluster::run_worker(&config, args, json)).await,
        Command::Cluster { command } => {
            cluster::run(&open(quiet, 0).await?, command.as_ref(), json).await
        }
        Command::Token { command } => {
            token::run(&open(quiet, 0).await?, command.as_ref(), json).await
        }
        Command::Setup { parts } => set_up(&open(quiet, 0).await?, parts, json).await,
        // With no engine: it must run where the store cannot be opened.
        Command::Doctor(_) => tokio::select! {
            code = doctor::run(&config, json) => code,
            () = signalled()? => Err(ErrorKind::Interrupted.error("interrupted")),
        },
        Command::Completions { .. } | Command::Man | Command::Packages { .. } => {
            unreachable!("they are handled above")
        }
    }
}

fn signals() -> Result<[Signal; 2]> {
    let listen = |kind| signal(kind).context(ErrorKind::Setup, "cannot handle signals");
    Ok([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?])
}

/// A future that completes at the first Ctrl-C or `SIGTERM` from now on.
fn signalled() -> Result<impl Future<Output = ()>> {
    let [mut interrupt, mut terminate] = signals()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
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
        .cx
        .unless_interrupted(async {
            reading.await.context(ErrorKind::Usage, "cannot read the input")?
        })
        .await
}

async fn set_up(engine: &Engine, parts: &[Installable], json: bool) -> Result<u8> {
    const DEFAULT_PARTS: &[Installable] =
        &[Installable::Language(Language::Python), Installable::LocalModel];
    let mut ready = Vec::new();
    for part in if parts.is_empty() { DEFAULT_PARTS } else { parts } {
        ready.push(match *part {
            Installable::Language(language) => set_up_language(&engine.cx, language).await?,
            Installable::LocalModel => set_up_local_model(&engine.cx).await?,
        });
    }
    if json {
        print_json(&json!({"status": "ok", "ready": ready}))?;
    } else {
        ready.iter().try_for_each(|part| print_line(&format!("Ready: {part}")))?;
    }
    Ok(0)
}

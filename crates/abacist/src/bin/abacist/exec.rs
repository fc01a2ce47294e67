//! `abacist exec`

use crate::{
    NO_ANSWER, args,
    data::DataFlags,
    deliver::OutputFlags,
    output::{indented, print_json, print_line, say},
    read, sessions, writes,
};
use abacist_engine::{
    Engine, MAX_PROGRAM_BYTES, MAX_STDIN_BYTES, Script, exec_script, language_named,
    text::{Encoding, read_bytes, read_text_as},
};
use abacist_types::{ErrorKind, Execution, Language, Outcome, OutputStream, Program, Result, Run};
use std::{
    io::{self, IsTerminal},
    path::Path,
    sync::Arc,
};

/// Where a program's standard output has been streamed to.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Nothing,
    OnStdout,
    /// Standard output is kept for a document.
    OnStderr,
}

pub async fn run(engine: &Engine, args: &args::Exec, json: bool) -> Result<u8> {
    let mut script = script(engine, args).await?;
    let mut shown = Shown::Nothing;
    if args.stream {
        shown = if json || !args.output.is_plain() { Shown::OnStderr } else { Shown::OnStdout };
        script.caller.on_output = Some(Arc::new(move |stream, lines| match (shown, stream) {
            // An error here comes again when the value is printed.
            (Shown::OnStdout, OutputStream::Stdout) => {
                _ = print_line(lines.strip_suffix('\n').unwrap_or(lines))
            }
            _ => say(lines),
        }));
    }
    let session = script.session.clone();
    let run = exec_script(&engine.cx, script).await?;
    let code = conclude_after(engine, &run, &args.data, &args.output, json, shown).await;
    sessions::flush(session.as_ref()).await;
    code
}

/// Prints the outcome of a given program, and returns the exit code.
pub async fn conclude(
    engine: &Engine,
    run: &Run,
    data: &DataFlags,
    output: &OutputFlags,
    json: bool,
) -> Result<u8> {
    conclude_after(engine, run, data, output, json, Shown::Nothing).await
}

/// Does what [`conclude`] does, without repeating the output that has been `shown`.
async fn conclude_after(
    engine: &Engine,
    run: &Run,
    data: &DataFlags,
    output: &OutputFlags,
    json: bool,
    shown: Shown,
) -> Result<u8> {
    writes::report_commit(run);
    output.write_report(engine, run).await?;
    let execution = run.execution()?;
    if json {
        print_json(execution)?;
    } else if shown == Shown::Nothing {
        show_all_but_the_value(execution);
    } else {
        show_problems(execution);
    }
    if let Some((Outcome::Failed(attempt_error), _)) = run.outcome() {
        if execution.error.is_none() {
            say(&format!("error: {attempt_error}"));
        }
        return Ok(NO_ANSWER);
    }
    let is_value_shown =
        shown == Shown::OnStdout && execution.result.is_some() && execution.was_printed();
    output.deliver(engine, run, json || is_value_shown).await?;
    writes::follow_up(engine, run, data.database()).await
}

async fn script(engine: &Engine, args: &args::Exec) -> Result<Script> {
    let file = args.program.clone().unwrap_or_else(|| "-".into());
    let is_typed = file.as_os_str() == "-";
    let readers = [
        is_typed,
        args.stdin.as_ref().is_some_and(|path| path == "-"),
        args.data.reads_standard_input(),
    ];
    if readers.iter().filter(|&&reads| reads).count() > 1 {
        let which = if is_typed { "the program and its input" } else { "--stdin and --file" };
        return Err(ErrorKind::Usage
            .error(format!("{which} cannot both be standard input"))
            .or_hint("put one of them in a file"));
    }
    let program =
        read_program(engine, Some(&file), args.language, None, args.data.text_encoding()?).await?;
    let stdin = match &args.stdin {
        Some(path) => read(engine, path, |path| read_bytes(path, MAX_STDIN_BYTES)).await?,
        None => Vec::new(),
    };
    Ok(Script {
        stdin,
        args: args.args.clone(),
        inputs: args.data.inputs(true),
        wanted: args.output.wanted(engine).await?,
        answer_type: args.output.answer_type,
        session: args.session.open(engine).await?.map(abacist_engine::Session::saving_first),
        ..Script::new(program)
    })
}

/// Reads a program from a file or standard input. Its language is `named`, or else that of the
/// file's extension, or else `fallback`, or else Python.
pub async fn read_program(
    engine: &Engine,
    file: Option<&Path>,
    named: Option<Language>,
    fallback: Option<Language>,
    encoding: Option<&'static Encoding>,
) -> Result<Program> {
    let file = file.unwrap_or(Path::new("-"));
    if file.as_os_str() == "-" && io::stdin().is_terminal() {
        say("Type the program, then Ctrl-D.");
    }
    let by_extension = || language_named(file.extension()?.to_str()?).ok();
    let language = named.or_else(by_extension).or(fallback).unwrap_or(Language::Python);
    let source =
        read(engine, file, move |path| read_text_as(path, MAX_PROGRAM_BYTES, encoding)).await?;
    Ok(Program::new(language, source))
}

pub fn show_all_but_the_value(execution: &Execution) {
    if !execution.was_printed() {
        say(&execution.stdout);
    }
    say(&execution.stderr);
    show_problems(execution);
}

fn show_problems(execution: &Execution) {
    execution.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    if let Some(failure) = &execution.error {
        say(&format!("error: {failure}\n{}", indented(&failure.trace)));
    }
}

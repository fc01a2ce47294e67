//! `abacist exec`

use crate::{
    NO_ANSWER, args,
    output::{indented, print_json, print_line, say},
    read,
};
use abacist_engine::{
    Engine, LONGEST_PROGRAM, LONGEST_STDIN, Script, language_named,
    text::{read_bytes, read_text},
};
use abacist_types::{ErrorKind, Execution, Language, Program, Result};
use std::io::{self, IsTerminal};

pub async fn run(engine: &Engine, args: &args::Exec, json: bool) -> Result<u8> {
    let run = engine.exec(script(engine, args).await?).await?;
    let execution = run.execution()?;
    if json {
        print_json(execution)?;
    } else {
        show(execution)?;
    }
    Ok(if execution.error.is_some() { NO_ANSWER } else { 0 })
}

async fn script(engine: &Engine, args: &args::Exec) -> Result<Script> {
    let file = args.file.clone().unwrap_or_else(|| "-".into());
    if file.as_os_str() == "-" {
        if args.stdin.as_ref() == Some(&file) {
            return Err(ErrorKind::Usage
                .error("the program and its input cannot both be standard input")
                .or_hint("put the program in a file"));
        }
        if io::stdin().is_terminal() {
            say("Type the program, then Ctrl-D.");
        }
    }
    let by_extension = || language_named(file.extension()?.to_str()?).ok();
    let language = args.language.or_else(by_extension).unwrap_or(Language::Python);
    let source = read(engine, file, |path| read_text(path, LONGEST_PROGRAM)).await?;
    let stdin = match &args.stdin {
        Some(path) => read(engine, path, |path| read_bytes(path, LONGEST_STDIN)).await?,
        None => Vec::new(),
    };
    Ok(Script { program: Program::new(language, source), stdin, args: args.args.clone() })
}

pub fn show(execution: &Execution) -> Result<()> {
    if !execution.was_printed() {
        say(&execution.stdout);
    }
    say(&execution.stderr);
    execution.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    if let Some(failure) = &execution.error {
        say(&format!("error: {failure}\n{}", indented(&failure.trace)));
    }
    execution.result.as_ref().map_or(Ok(()), |value| print_line(value.text()))
}

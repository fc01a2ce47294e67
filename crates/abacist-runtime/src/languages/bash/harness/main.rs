//! Checks one Bash program, runs it, and reports its value or the line on which it failed.

mod arithmetic;
mod check;
mod commands;
mod policy;

use abacist_guest::{
    Channel, Raised, Report, Request, command, run_reporting, scratch, serve,
    tree::{Tree, children, line_of, within},
};
use serde_json::{Value as Json, json};
use std::{env, fs, io, path::Path, process::ExitStatus};

const PRELUDE: &str = include_str!("prelude.sh");
const CHECKS: &str = include_str!("checks.sh");
const END_MARK: &str = "__abacist_ended";

fn main() -> io::Result<()> {
    serve(&env::args().nth(1).unwrap_or_default(), run)
}

fn run(request: &Request, channel: &mut Channel) -> io::Result<Report> {
    let file = scratch()?.join("program.sh");
    fs::write(&file, &request.source)?;
    let tree = Tree::parse(&request.source, tree_sitter_bash::LANGUAGE)?;
    let unparsed = |error: Raised| Report { exit_code: 2, ..error.into() };
    // To start Bash takes as long as most programs do, so it is asked only where there is doubt.
    if tree.root().has_error()
        && let Some(error) = syntax_error(&file)?
    {
        return Ok(unparsed(error));
    }
    if request.is_strict() && !channel.note(&check::check(&tree, &request.allow_commands))? {
        return Ok(Report::blocked());
    }
    let (mut source, mut checks) = (request.source.clone(), "");
    if request.checks_overflow() {
        (source, checks) = (arithmetic::with_checks(&source, &tree, !request.answering), CHECKS);
    }
    if request.explains {
        source = with_steps(&source, &Tree::parse(&source, tree_sitter_bash::LANGUAGE)?);
    }
    if source != request.source {
        fs::write(&file, source)?;
    }
    let seeding = request.seed.map(|seed| format!("RANDOM={}\n", seed as u32)).unwrap_or_default();
    // A misspelt name would count as 0.
    let strictness = if request.answering { "set -u\n" } else { "" };
    let mut bash = command("bash")?;
    let (status, fields) = run_reporting(
        bash.arg("-c").arg(seeding + strictness + checks + PRELUDE).arg(&file).args(&request.args),
    )?;
    if !status.success()
        && let Ok(Some(error)) = syntax_error(&file)
    {
        return Ok(unparsed(error));
    }
    let has_reached_its_end = fields.iter().any(|field| field == END_MARK);
    let (value, failed) = read_report(fields, channel)?;
    // A last test that is false, or a `grep -c` of 0, is no failure. The host sees any complaint.
    let has_only_said_no = status.code() == Some(1)
        && has_reached_its_end
        && (value.is_some() || ends_with_a_count(&request.source));
    if status.success() || request.answering && has_only_said_no {
        return Ok(Report { value, ..Report::default() });
    }
    Ok(Report::ended(status, explain(status, failed, &tree)))
}

/// Whether its last command is `grep -c`, which prints its count even when that is 0.
fn ends_with_a_count(source: &str) -> bool {
    let last_line = source.trim_end().lines().last().unwrap_or_default();
    regex_lite::Regex::new(r"grep\b.* (-[a-zA-Z]*c[a-zA-Z]*|--count)\b")
        .is_ok_and(|count| count.is_match(last_line))
}

/// No line moves. `&& :` keeps a status that is not 0 from ending a script under `set -e`.
fn with_steps(source: &str, tree: &Tree) -> String {
    let mut rewritten = source.to_owned();
    for statement in
        children(tree.root()).into_iter().rev().filter(|node| node.kind() != "function_definition")
    {
        let parts = within(statement, &["command_substitution", "subshell"]);
        let assignments = parts.iter().filter(|part| part.kind() == "variable_assignment");
        let mut names: Vec<_> =
            assignments.filter_map(|&part| tree.field(part, "name").split('[').next()).collect();
        names.dedup();
        let can_be_followed = !source[statement.end_byte()..].trim_start().starts_with('&')
            && parts.iter().all(|part| part.kind() != "heredoc_body");
        if !names.is_empty() && can_be_followed {
            rewritten.insert_str(
                statement.end_byte(),
                &format!("; __abacist_step {} {} && :", line_of(statement), names.join(" ")),
            );
        }
    }
    rewritten
}

fn syntax_error(file: &Path) -> io::Result<Option<Raised>> {
    let parsed = command("bash")?.args(["-n", "-O", "extglob"]).arg(file).output()?;
    let said = String::from_utf8_lossy(&parsed.stderr);
    let mut complaints =
        said.lines().filter_map(|line| line.split_once(": line ")?.1.split_once(": "));
    Ok((!parsed.status.success()).then(|| {
        let found = complaints.find(|(_, message)| !message.starts_with("warning: "));
        let (line, message) = found.unwrap_or(("", "the program is not text"));
        Raised::syntax("SyntaxError", message).on_line(line.parse().ok())
    }))
}

/// The last command that failed.
struct Failed {
    status: Option<i32>,
    command: String,
    frames: Vec<(u32, String)>,
}

fn read_report(
    fields: Vec<String>,
    channel: &mut Channel,
) -> io::Result<(Option<Json>, Option<Failed>)> {
    let (mut fields, mut value, mut failed) = (fields.into_iter(), None, None);
    while let (Some(kind), Some(number)) = (fields.next(), fields.next()) {
        if kind == END_MARK {
            continue;
        }
        if kind == "step" {
            let [name, text] = [(); 2].map(|()| fields.next().unwrap_or_default());
            channel.step(number.parse().unwrap_or(0), &name, &json!({"printed": text}))?;
            continue;
        }
        if kind == "failed" {
            let [command, frames] = [(); 2].map(|()| fields.next().unwrap_or_default());
            let frame = |frame: &str| {
                let (line, function) = frame.split_once(' ')?;
                Some((line.parse().ok()?, if function == "source" { "" } else { function }.into()))
            };
            let frames = frames.lines().rev().filter_map(frame).collect();
            failed = Some(Failed { status: number.parse().ok(), command, frames });
            continue;
        }
        let count =
            number.parse().unwrap_or(0usize).saturating_mul(if kind == "map" { 2 } else { 1 });
        let items: Vec<_> = fields.by_ref().take(count).collect();
        value = datum(&kind, &items);
    }
    Ok((value, failed))
}

/// All that Bash holds is text, which the host reads as it would if it were printed.
fn datum(kind: &str, items: &[String]) -> Option<Json> {
    let printed = |text: &String| json!({"printed": text});
    match kind {
        "list" => Some(json!({"list": items.iter().map(printed).collect::<Vec<_>>()})),
        "map" => {
            let mut entries: Vec<_> = items.chunks_exact(2).collect();
            entries.sort();
            let entries: Vec<_> =
                entries.iter().map(|pair| (&pair[0], printed(&pair[1]))).collect();
            Some(json!({"map": entries}))
        }
        _ => items.first().map(printed),
    }
}

fn explain(status: ExitStatus, failed: Option<Failed>, tree: &Tree) -> Raised {
    let Some(code) = status.code() else {
        return Raised::runtime("Killed", format!("the program ended on {status}"));
    };
    let failed = failed.filter(|failed| failed.status == Some(code));
    // A variable that is unbound gives 127 too, and springs no trap.
    let name = if code == 127 && failed.is_some() { "CommandNotFound" } else { "Exit" };
    match failed {
        Some(Failed { command, frames, .. }) => {
            let message = format!("`{command}` ended with status {code}");
            Raised { frames, ..Raised::runtime(name, message) }
        }
        // A test that fails in a list, such as `[ -f a ] && echo`, springs no trap.
        None => Raised::runtime(name, format!("the program exited with status {code}"))
            .on_line(children(tree.root()).pop().map(line_of)),
    }
}

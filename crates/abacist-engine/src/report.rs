//! Gathers the runs of a report.

use abacist_execution::{
    context::RunContext,
    runs::{find_run, load_artifacts},
    session::Session,
};
use abacist_report::{Entry, Report, SIGNATURE};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Job, Result, Run,
};
use abacist_workflow::flow::Flow;
use std::{
    fs::File,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

/// The report of one run, as HTML. That of a flow or a saved conversation has each of its steps.
pub async fn run_report(cx: &RunContext, run: &Run) -> Result<String> {
    let mut steps: Vec<(&str, &str)> = Vec::new();
    if matches!(run.job(), Some(Job::Flow { .. })) {
        for (name, id) in run.children() {
            // A step that was repaired has run twice.
            steps.retain(|(earlier, _)| *earlier != name);
            steps.push((name, id));
        }
    }
    let mut entries = Vec::new();
    for (name, id) in steps {
        entries.push(entry(cx, recorded(cx, id).await?, Some(name.into())).await?);
    }
    if entries.is_empty() {
        entries.push(entry(cx, run.clone(), None).await?);
    }
    let title = match run.job() {
        Some(Job::Flow { text, .. }) => {
            Flow::parse(text, "the flow", None).ok().map(|flow| flow.question)
        }
        _ => None,
    };
    to_html(cx, title.filter(|title| !title.is_empty()), entries)
}

/// The report of a session's turns, as HTML.
pub async fn session_report(cx: &RunContext, session: &Session) -> Result<String> {
    let turns = session.history().await?;
    let mut entries = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        // The next turn has this question again, with the user's reply.
        if turn.missing_facts.is_none() || index + 1 == turns.len() {
            entries.push(entry(cx, recorded(cx, &turn.run).await?, turn.question.clone()).await?);
        }
    }
    if entries.is_empty() {
        return Err(Usage.error(format!("the session {} has no turns", session.name())));
    }
    to_html(cx, cx.store.session_title(session.name()).await?, entries)
}

async fn recorded(cx: &RunContext, id: &str) -> Result<Run> {
    let pruned =
        || Usage.error(format!("the run {id} has been pruned, so the report would lack it"));
    find_run(cx, id).await?.ok_or_else(pruned)
}

async fn entry(cx: &RunContext, run: Run, label: Option<String>) -> Result<Entry> {
    Ok(Entry { artifacts: load_artifacts(cx, &run).await?, run, label })
}

fn to_html(cx: &RunContext, title: Option<String>, entries: Vec<Entry>) -> Result<String> {
    let folders = &cx.config.folders;
    let mut private_folders = vec![folders.home.clone(), folders.cache.clone()];
    private_folders.extend(std::env::current_dir().into_iter().chain(std::env::home_dir()));
    Report { title, entries, private_folders, redact: &|text| cx.redactor.text(text) }.to_html()
}

/// Fails unless a report can be written to `path`. It replaces an earlier report, and no other file.
pub fn check_report_path(path: &Path) -> Result<()> {
    let folder = std::path::absolute(path).unwrap_or_default().with_file_name("");
    let mut start = Vec::new();
    let problem = match File::open(path).and_then(|file| file.take(1000).read_to_end(&mut start)) {
        _ if path.is_dir() => "it is a folder",
        _ if !folder.is_dir() => "its folder does not exist",
        Ok(1..) if !String::from_utf8_lossy(&start).contains(SIGNATURE) => {
            "it exists, and is no report"
        }
        _ => return Ok(()),
    };
    Err(Usage.error(format!("cannot write the report to {}: {problem}", path.display())))
}

/// Writes a report to `path`, whole or not at all.
pub fn write_report(path: &Path, html: &str) -> Result<()> {
    check_report_path(path)?;
    let write = || {
        let mut file = abacist_disk::temp_file_in(&std::path::absolute(path)?.with_file_name(""))?;
        file.write_all(html.as_bytes())?;
        file.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().context(Storage, format_args!("cannot write {}", path.display()))
}

//! Gives a recorded request back the tables and files that the data cache has lost.

use crate::expected::{ExpectedFile, attach_for};
use abacist_data::{DataCache, Dataset, Table};
use abacist_execution::{
    context::RunContext,
    context_tables::{CONTEXT_ORIGIN, add_context_tables},
    disk::hash_of_file,
    inputs::{FileSpec, Inputs},
    runs::{find_run, flow_of, load_artifacts, recorded_text},
    session::session_copy,
};
use abacist_types::{
    Artifact, Attachment, DataShape, Error, ErrorKind::Usage, ExecRequest, FileShape, Result, Run,
};
use std::collections::BTreeMap;

/// Whether a program gets `file`, or one of its tables, through `input`.
fn supplies(input: &Attachment, file: &FileShape) -> bool {
    let is_whole = file.file.as_ref().is_some_and(|name| input.path == format!("work/{name}"));
    is_whole || file.tables.iter().any(|table| input.path == format!("{}.parquet", table.name))
}

fn missing_input_error(origin: &str) -> Error {
    Usage
        .error(format!("the cache no longer has {origin}, and it is not here as the run read it"))
        .or_hint("run this command in the folder of that run, with the file unchanged")
}

/// What the steps of a flow gave: each one's value by its name, and their files in order.
#[derive(Default)]
struct StepResults {
    values: BTreeMap<String, abacist_types::Value>,
    files: Vec<Artifact>,
}

/// Puts back into the data cache any inputs of `request`, the last of `run`, that it has lost. They
/// come from the session's copies, from the original files, or from the earlier steps of the flow.
pub(crate) async fn restore_inputs(
    cx: &RunContext,
    run: &Run,
    request: &mut ExecRequest,
) -> Result<()> {
    let cache = DataCache::new(&cx.config.folders.cache);
    if let Some(session) = run.session() {
        for input in &request.inputs {
            // What the session has no copy of is read again below.
            let _ = cache.restore_entry(&input.content, &session_copy(cx, session, &input.content));
        }
    }
    let (missing, mut inputs): (Vec<_>, Vec<_>) =
        request.inputs.iter().cloned().partition(|input| cache.find(&input.content).is_none());
    // In a cluster, another front may have shared them.
    if missing.is_empty() || cx.uses_cluster() {
        return Ok(());
    }
    let results = earlier_step_results(cx, run).await?;
    let mut data = run.data().cloned().unwrap_or_default();
    data.files.retain(|file| missing.iter().any(|input| supplies(input, file)));
    let is_made = |file: &mut FileShape| file.origin == format!("the result {}", file.name);
    let made: Vec<_> = data.files.extract_if(.., is_made).collect();
    let in_context = data.files.extract_if(.., |file| file.origin == CONTEXT_ORIGIN).count();
    let mut dataset = read_again(cx, &data, request, &cache).await?;
    if in_context > 0 {
        let context = recorded_text(cx, run, "context").await?;
        let context = context.ok_or_else(|| missing_input_error(CONTEXT_ORIGIN))?;
        add_context_tables(cx, &mut dataset, &context)?;
    }
    for file in made {
        let table =
            results.values.get(&file.name).ok_or_else(|| missing_input_error(&file.origin))?;
        dataset.add_value(&cache, &file.name, table)?;
    }
    let left_by_steps = (missing.iter().filter(|input| input.is_writable))
        .map(|input| {
            let name = input.path.strip_prefix("work/").unwrap_or(&input.path);
            let file = results.files.iter().rfind(|file| file.name == name);
            file.cloned().ok_or_else(|| missing_input_error(name))
        })
        .collect::<Result<Vec<_>>>()?;
    let laid_out = cache.attach_artifacts(&left_by_steps)?;
    // These files are keyed by the hash of their contents, so a new key means that one has changed.
    if let Some(other) =
        laid_out.iter().find(|new| missing.iter().all(|old| old.content != new.content))
    {
        return Err(missing_input_error(&other.path));
    }
    inputs.extend(dataset.attachments(&request.program.source));
    inputs.retain(|input| laid_out.iter().all(|newer| newer.path != input.path));
    inputs.extend(laid_out);
    let is_there = |name: &str| inputs.iter().any(|input| input.path == format!("{name}.parquet"));
    let mut tables: Vec<_> = dataset.tables().map(Table::shape).collect();
    for table in &request.tables {
        if is_there(&table.name) && tables.iter().all(|new| new.name != table.name) {
            tables.push(table.clone());
        }
    }
    (request.inputs, request.tables) = (inputs, tables);
    Ok(())
}

/// Reads the files of `data` from where they were, if their contents are the same.
async fn read_again(
    cx: &RunContext,
    data: &DataShape,
    request: &ExecRequest,
    cache: &DataCache,
) -> Result<Dataset> {
    if data.files.is_empty() {
        return Ok(Dataset::default());
    }
    for file in &data.files {
        // A token's file is an upload, whose name is no path of this machine.
        if !cx.owner.is_empty()
            || hash_of_file(cache, &file.origin).await.as_ref() != Some(&file.sha256)
        {
            return Err(missing_input_error(&file.origin));
        }
    }
    let spec =
        |file: &FileShape| FileSpec::new(Some(file.name.clone()), file.origin.clone().into());
    let files = data.files.iter().map(spec).collect();
    let inputs = Inputs { files, flags: data.flags.clone(), ..Inputs::default() };
    let expected = ExpectedFile::all_of(data, &request.program, &[]);
    Ok(attach_for(cx, &request.program, &inputs, &expected).await?.dataset)
}

/// The results of the steps before `run`, if it is a step of a flow's latest run. Otherwise empty.
async fn earlier_step_results(cx: &RunContext, run: &Run) -> Result<StepResults> {
    let mut results = StepResults::default();
    let Some(flow) = flow_of(cx, run).await? else { return Ok(results) };
    for (name, id) in flow.children().take_while(|(_, id)| *id != run.id) {
        let Some(step) = find_run(cx, id).await? else { continue };
        let value = step.outcome().and_then(|(outcome, _)| outcome.value());
        results.values.extend(value.map(|value| (name.into(), value.clone())));
        results.files.extend(load_artifacts(cx, &step).await?);
    }
    Ok(results)
}

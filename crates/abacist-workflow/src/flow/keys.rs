//! The stored keys by which a stopped flow or plan, and each of its steps, is found again.
//!
//! No key depends on how a file is parsed. If one did, a new release could mistake a step that has
//! already written for a new step, and repeat the write.

use super::file::FlowStep;
use abacist_execution::{attached::Attached, context::RunContext, runs::find_run};
use abacist_solver::question::Question;
use abacist_store::{
    key,
    key::{list, optional, record, text, tuple},
};
use abacist_types::{DataShape, FileShape, Job, Mount, Result, Run, Step, content_hash};

/// The first half of a step's key: the hash of its own text.
pub(super) fn text_key(step: &FlowStep) -> String {
    content_hash(record(
        "FlowStep",
        [
            ("name", text(&step.name)),
            ("language", optional(step.language.map(key::language))),
            ("needs", key::texts(&step.needs)),
            ("question", optional(step.question.as_ref().map(text))),
            ("answer_type", optional(step.answer_type.map(key::choice))),
            ("policy", optional(step.policy.map(key::choice))),
            ("database", optional(step.database)),
            ("program", optional(step.program.as_ref().map(text))),
        ],
    ))
}

/// The second half of a step's key: the hash of its inputs. `needs` holds the run ids of the steps
/// that it needs.
pub(super) fn inputs_key(needs: &[String], data: &DataShape, mounts: &[Mount]) -> String {
    let pair = |one: &String, other: &String| tuple([text(one), text(other)]);
    let mount = |mount: &Mount| {
        let path = text(mount.path.to_string_lossy());
        record("Mount", [("path", path), ("is_writable", mount.is_writable.to_string())])
    };
    let database = optional(data.database.as_ref().map(|database| text(&database.target)));
    content_hash(tuple([
        key::texts(needs),
        list(data.files.iter().map(|file| pair(&file.name, &file.sha256))),
        list(data.flags.iter().map(|(flag, value)| pair(flag, value))),
        tuple([database, list(mounts.iter().map(mount))]),
    ]))
}

fn files_key(files: &[FileShape]) -> String {
    list(files.iter().map(|file| tuple([&file.origin, &file.name, &file.sha256].map(text))))
}

/// The key under which a plan's latest run is stored. If a stopped plan for the same question and
/// files is stored under another key, that key is returned.
pub(super) async fn plan_identity(
    cx: &RunContext,
    question: &Question,
    attached: &Attached,
) -> Result<String> {
    let files = files_key(&attached.shape().files);
    let own = content_hash(tuple([
        text(question.text.trim()),
        optional(question.context.as_ref().map(text)),
        text(&cx.config.settings.model),
        files.clone(),
    ]));
    if cx.store.flow_run(&own).await?.is_some() {
        return Ok(own);
    }
    for last in cx.store.flow_runs().await? {
        if !["answered", "ok"].contains(&&*last.status)
            && let Some(run) = find_run(cx, &last.run).await?
            && has_same_question(cx, &run, question)
            && files_key(run.data().map_or(&[], |data| &data.files)) == files
        {
            return Ok(last.identity);
        }
    }
    Ok(own)
}

/// Whether `run` had this question, its context and its model.
fn has_same_question(cx: &RunContext, run: &Run, question: &Question) -> bool {
    let Some(Step::Started { job: Job::Ask { question: asked, model, .. }, .. }) =
        run.steps.first()
    else {
        return false;
    };
    let context = question.context.as_deref().filter(|context| !context.is_empty());
    let context = context.map(|context| content_hash(cx.redactor.bytes(context.as_bytes())));
    asked.trim() == cx.redactor.text(question.text.trim())
        && *model == cx.config.settings.model
        && run.input("context").map(|input| &input.sha256) == context.as_ref()
}

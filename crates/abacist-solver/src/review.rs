//! The last fallback: a question waits for a person, who accepts a candidate, edits one, or rejects
//! them.

use crate::examples::{clear_rating, rate_run};
use abacist_data::{DataCache, Dataset};
use abacist_execution::{
    accept::ValueRule,
    context::{RunContext, new_id},
    exec::MAX_PROGRAM_BYTES,
    inputs::Writes,
    recorder::Recorder,
    run::execute,
    runs::load_run,
    runs::recorded_text,
    wanted::output_spec_of,
};
use abacist_replay::replay::reconnect;
use abacist_store::Decision;
use abacist_types::{
    Answer, AttemptError, Context,
    ErrorKind::{Setup, Usage},
    ExecRequest, Job, Outcome, Program, Result, Run, Step, Value, shorten,
};
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::json;
use std::time::Duration;
use url::Url;
use utoipa::ToSchema;

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);

/// A question that was referred to a person.
#[derive(Debug, Serialize, ToSchema)]
pub struct Review {
    /// The id of the run that asked the question.
    pub id: String,
    pub asked_at: jiff::Timestamp,
    pub question: String,
    /// Why abacist gave no answer.
    pub reason: String,
    pub candidates: Vec<abacist_types::Candidate>,
    /// The person's decision, which is absent while the review waits.
    #[serde(flatten)]
    #[schema(value_type = Decided)]
    pub decision: Option<Decision>,
}

/// The fields of a decision, which a review that waits lacks.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it is only a schema")]
struct Decided {
    /// `accepted`, `edited` or `rejected`.
    decision: Option<String>,
    /// The run that holds the answer.
    answer: Option<String>,
}

/// What a person does with a review.
pub enum ReviewAction {
    /// Accept the candidate with this number, from 1. It can be left out if there is only one.
    Accept(Option<usize>),
    /// Run this program instead. The second field is the database's URL, if that needs a password.
    Edit(Program, Option<String>),
    Reject,
}

impl Review {
    fn of(run: &Run, decision: Option<Decision>) -> Self {
        let Answer { id, error, candidates, .. } = run.into();
        let question = run.question().unwrap_or_default();
        let reason = error.map(|problem| problem.message).unwrap_or_default();
        Self {
            id,
            asked_at: run.started_at,
            question: question.into(),
            reason,
            candidates,
            decision,
        }
    }
}

/// Tells the webhook that a review waits. It sends no candidate's value, since the receiver may be
/// a chat room.
async fn notify_webhook(
    address: &Url,
    Review { id, question, candidates, .. }: &Review,
    kind: &str,
) -> Result<()> {
    // Slack and similar services show `text`, and these characters could make it mention people.
    let shown = shorten(question, 300)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}");

    let body = json!({
        "format": 1, "event": "review.waiting", "id": id, "question": question, "reason": kind, "candidates": candidates.len(),
        "text": format!("A question waits for a person: {shown} (abacist review show {id})"),
    });
    let sent = abacist_model::http_client(address)?
        .post(address.clone())
        .json(&body)
        .timeout(WEBHOOK_TIMEOUT)
        .send()
        .await;
    // The address is often a secret itself.
    let status =
        sent.map_err(|error| error.without_url()).context(Setup, "it cannot be reached")?.status();
    if status.is_success() {
        Ok(())
    } else {
        Err(Setup.error(format!("it answered {}", status.as_u16())))
    }
}

/// Opens a review of `run`, and tells the webhook if one is set. A webhook's failure is only a
/// notice.
pub(crate) async fn refer(cx: &RunContext, run: &Run) -> Result<()> {
    cx.store.open_review(&run.id).await?;
    let Some(address) = &cx.config.settings.review_webhook else { return Ok(()) };
    let kind = Answer::from(run).error.unwrap_or_default().kind;
    if let Err(error) =
        cx.unless_interrupted(notify_webhook(address, &Review::of(run, None), &kind)).await
    {
        cx.observer.notice(format!("The review waits, but review_webhook was not told: {error}"));
    }
    Ok(())
}

/// The reviews that wait, and with `with_decided` the others too, oldest first.
pub async fn list_reviews(cx: &RunContext, with_decided: bool) -> Result<Vec<Review>> {
    let mut reviews = Vec::new();
    for (id, decision) in cx.store.reviews().await? {
        if with_decided || decision.is_none() {
            reviews.push(Review::of(&load_run(cx, &id).await?, decision));
        }
    }
    Ok(reviews)
}

/// Loads a review. `name` is an id, the start of one, or `last` for the newest.
pub async fn load_review(cx: &RunContext, name: &str) -> Result<Review> {
    let mut all = cx.store.reviews().await?;
    if name != "last" {
        let id = load_run(cx, name).await?.id;
        all.retain(|(own, _)| *own == id);
    }
    let (id, decision) = all.pop().ok_or_else(|| {
        Usage
            .error(format!("there is no review {name:?}"))
            .or_hint("`abacist review` lists those that wait")
    })?;
    Ok(Review::of(&load_run(cx, &id).await?, decision))
}

/// Carries out a person's decision. Returns the run that holds their answer, or `None` for a
/// rejection. If their program fails, its run is returned and the review still waits.
pub fn decide_review<'a>(
    cx: &'a RunContext,
    review: &'a Review,
    action: ReviewAction,
) -> BoxFuture<'a, Result<Option<Run>>> {
    Box::pin(async move {
        let decided = || Usage.error(format!("{} has been decided already", review.id));
        if review.decision.is_some() {
            return Err(decided());
        }
        let asked = load_run(cx, &review.id).await?;
        let id = new_id()?;
        let (answer, decision) = match action {
            ReviewAction::Reject => (None, Decision::Rejected),
            ReviewAction::Accept(number) => (
                Some(candidate_of(&asked, review, number)?),
                Decision::Accepted { answer: id.clone() },
            ),
            ReviewAction::Edit(program, database) => {
                let run = try_for_review(cx, review, program.clone(), database.as_deref()).await?;
                let Some(value) = run.outcome().and_then(|(outcome, _)| outcome.value()).cloned()
                else {
                    return Ok(Some(run));
                };
                let executed = last_executed(&run.steps);
                (
                    Some(ChosenAnswer { program, executed, value }),
                    Decision::Edited { answer: id.clone() },
                )
            }
        };
        // The decision comes first, so that no run says that a person chose what lost to another's
        // choice.
        if !cx.store.decide_review(&review.id, &decision).await? {
            return Err(decided());
        }
        let Some(answer) = answer else { return Ok(None) };
        let recorded = record_answer(cx, id, &asked, answer).await;
        if recorded.is_err() {
            cx.store.reopen_review(&review.id).await?;
        }
        recorded.map(Some)
    })
}

/// Takes a decision back, so that the review waits again. Its answer is no longer rated, or an example.
pub async fn reopen_review(cx: &RunContext, review: &Review) -> Result<()> {
    if let Some(Decision::Accepted { answer } | Decision::Edited { answer }) = &review.decision {
        clear_rating(cx, answer).await?;
    }
    cx.store.reopen_review(&review.id).await
}

/// What a person has chosen. Its program does not run again, so the value is the one that was seen.
struct ChosenAnswer {
    program: Program,
    executed: Option<Step>,
    value: Value,
}

fn last_executed(steps: &[Step]) -> Option<Step> {
    steps.iter().rfind(|step| matches!(step, Step::Executed { .. })).cloned()
}

/// Records a person's answer as the run `id`, with the question, context and data of `asked`.
async fn record_answer(
    cx: &RunContext,
    id: String,
    asked: &Run,
    answer: ChosenAnswer,
) -> Result<Run> {
    let Some(Step::Started { job, seed, .. }) = asked.steps.first() else {
        return Err(Usage.error("the run has no start"));
    };
    let context = recorded_text(cx, asked, "context").await?.unwrap_or_default();
    let mut recorder =
        Recorder::start_as(id, cx, job.clone(), &[("context", context.as_bytes())], Some(*seed))
            .await?;
    recorder.note(Step::Reviewed { run: asked.id.clone() });
    if let Some(data) = asked.data() {
        recorder.note(Step::Attached { data: data.clone() });
    }
    recorder.note(Step::Extracted { program: answer.program, rule: "a person's decision".into() });
    answer.executed.into_iter().for_each(|step| recorder.note(step));
    let run = recorder.finish(Ok(Outcome::Answered(answer.value))).await?;
    rate_run(cx, &run, true).await.map(|_| run)
}

fn candidate_of(asked: &Run, review: &Review, number: Option<usize>) -> Result<ChosenAnswer> {
    let count = review.candidates.len();
    let only_number = if count == 1 { Some(1) } else { None };
    let candidate = number
        .or(only_number)
        .and_then(|number| review.candidates.get(number.checked_sub(1)?))
        .ok_or_else(|| match count {
            0 => Usage
                .error("no sample gave a value")
                .or_hint("`abacist review edit` takes a program of your own"),
            _ => Usage
                .error(format!("name a candidate, from 1 to {count}"))
                .or_hint(format!("`abacist review show {}` has them", review.id)),
        })?;
    Ok(ChosenAnswer {
        program: candidate.program.clone(),
        executed: last_executed(asked.through_sample(candidate.sample).unwrap_or_default()),
        value: candidate.result.clone(),
    })
}

/// Runs a person's program on the data of a review's question, with writes refused. That decides
/// nothing.
pub async fn try_for_review(
    cx: &RunContext,
    review: &Review,
    program: Program,
    database: Option<&str>,
) -> Result<Run> {
    abacist_data::text::refuse_over("the program", program.source.len(), MAX_PROGRAM_BYTES)?;
    let asked = &load_run(cx, &review.id).await?;
    let mut attached = reconnect(cx, asked, database, Writes::Refused).await?;
    let files = asked.data().map_or(&[][..], |data| &data.files);
    let earlier = if files.is_empty() { None } else { asked.last_request() };
    if earlier.is_none() {
        let cache = DataCache::new(&cx.config.folders.cache);
        attached.dataset = Dataset::recorded(&cache, files).ok_or_else(|| {
            Usage
                .error("this question's files are no longer at hand")
                .or_hint("ask it again with them, and reject the review")
        })?;
    }
    let mut request = ExecRequest { answering: true, ..attached.request(cx, program.clone(), 0)? };
    if let Some(earlier) = earlier {
        (request.inputs, request.tables, request.limits) =
            (earlier.inputs.clone(), earlier.tables.clone(), earlier.limits);
        if !cx.owner.is_empty() {
            cx.config.settings.confine(&mut request);
        }
    }
    let ((answer_type, schema), wanted) = (asked.expected_type(), output_spec_of(cx, asked)?);
    let rule = ValueRule::new(cx, (&attached, &request), &review.question, answer_type, &wanted);
    let question = Some(review.question.clone());
    let job = Job::Exec { program, question, recipe: None, answer_type, schema: schema.cloned() };
    let mut recorder = Recorder::start(cx, job, &[], None).await?;
    if let Some(data) = asked.data() {
        recorder.note(Step::Attached { data: data.clone() });
    }
    request.seed = Some(recorder.seed);
    let execute = execute(&mut recorder, &attached, request, |execution| rule.enforce(execution));
    let executed = cx.unless_interrupted(execute).await;
    let outcome = executed.map(|execution| match (execution.result, execution.error) {
        (Some(value), _) => Outcome::Ran(Some(value)),
        (_, failure) => Outcome::Failed(failure.map_or(
            AttemptError::NoValue("the program ran, but gave no value".into()),
            AttemptError::Failed,
        )),
    });
    recorder.finish(outcome).await
}

//! Lets the user's reply continue a question that was asked back.
//!
//! The reply is joined to that question, and the two are solved as one. A small model would otherwise
//! take the reply for the question, and so would the checks and the search for values.

use crate::question::Question;
use abacist_data::folded_words;
use abacist_execution::{
    context::RunContext, runs::find_run, session::Session, wanted::recorded_schema,
};
use abacist_types::{ErrorKind::Usage, Job, Result, Run, pattern};

/// How a new question starts or ends. Anything else is taken as the reply.
const NEW_QUESTION: &str = r"(?i)^(?:what|which|who|how|list|show|plot|chart|draw|count|find|give|compute|calculate)\b|[?？]$";

/// The run that `text` replies to: the last turn of `session`, if that asked something back.
pub async fn replied_to(cx: &RunContext, session: &Session, text: &str) -> Result<Option<Run>> {
    let Some(id) = session.waiting_question().await? else { return Ok(None) };
    let Some(run) = find_run(cx, &id).await? else { return Ok(None) };
    // "List price" starts like a question, and may be one of the alternatives on offer.
    let offered = folded_words(run.missing_facts().unwrap_or_default());
    let is_on_offer = folded_words(text).iter().all(|word| offered.contains(word));
    if is_on_offer || !pattern(NEW_QUESTION).is_match(text.trim()) {
        Ok(Some(run))
    } else {
        Ok(None)
    }
}

/// Gives a reply the database of the question that it continues, from the record. Only the user of
/// this machine may do so: a server checks that the database is on offer.
pub async fn reattach_database(cx: &RunContext, question: &mut Question) -> Result<()> {
    if let (Some(session), None) = (&question.session, &question.inputs.database)
        && let Some(run) = replied_to(cx, session, &question.text).await?
    {
        let database = run.data().and_then(|data| data.database.as_ref());
        question.inputs.database = database.map(|database| database.target.clone());
    }
    Ok(())
}

/// If `question` is a reply, makes it the whole question again, and returns true. Its session has the
/// files and the context.
pub(crate) async fn continue_question(cx: &RunContext, question: &mut Question) -> Result<bool> {
    let Some(session) = &question.session else { return Ok(false) };
    let Some(run) = replied_to(cx, session, &question.text).await? else { return Ok(false) };
    let (Some(Job::Ask { question: first, answer_type, schema, .. }), Some(asked)) =
        (run.job(), run.missing_facts())
    else {
        return Ok(false);
    };
    if run.data().is_some_and(|data| data.database.is_some()) && question.inputs.database.is_none()
    {
        return Err(Usage
            .error("the question that this replies to is about a database")
            .or_hint("give that again"));
    }
    // The question that was asked back lists the alternatives, which must not count as named.
    let topic = asked.split([':', '?']).next().unwrap_or_default();
    question.text =
        format!("{}\nAsked back: {topic}\nReply: {}", first.trim(), question.text.trim());
    question.answer_type = question.answer_type.or(*answer_type);
    if let (None, Some(schema)) = (&question.wanted.schema, schema) {
        question.wanted.schema = Some(recorded_schema(schema)?);
    }
    Ok(true)
}

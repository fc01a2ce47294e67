//! Sessions as a person finds them again: by a title, and by what was asked in them.

use abacist_execution::{
    context::RunContext,
    session::{Session, TurnRecord, list_sessions, open_session},
};
use abacist_store::SessionSummary;
use abacist_types::{ErrorKind::Usage, Result};
use serde::Serialize;
use utoipa::ToSchema;

const LONGEST_TITLE: usize = 200;

#[derive(Serialize, ToSchema)]
pub struct Conversation {
    #[serde(flatten)]
    pub session: SessionSummary,
    /// The title that it was given, or else its first question.
    pub title: String,
}

/// The sessions whose name, title or questions have every word of `search`, the last used first.
pub async fn list_conversations(cx: &RunContext, search: &str) -> Result<Vec<Conversation>> {
    let (search, mut found) = (search.to_lowercase(), Vec::new());
    for summary in list_sessions(cx).await? {
        let session = open_session(cx, Some(&summary.name))?;
        // A session that cannot be read is still listed, so that it can be deleted.
        let turns = session.history().await.unwrap_or_default();
        let title = title_of(cx, &session, &turns).await?;
        let asked =
            turns.iter().map(|turn| turn.question.clone().unwrap_or_else(|| turn.subject()));
        let text =
            asked.chain([summary.name.clone(), title.clone()]).collect::<Vec<_>>().join("\n");
        let text = text.to_lowercase();
        if search.split_whitespace().all(|word| text.contains(word)) {
            found.push(Conversation { session: summary, title });
        }
    }
    Ok(found)
}

/// The title of a session that has these `turns`.
pub async fn title_of(cx: &RunContext, session: &Session, turns: &[TurnRecord]) -> Result<String> {
    let given = cx.store.session_title(session.name()).await?;
    Ok(given.or(turns.first().map(TurnRecord::subject)).unwrap_or(session.name().into()))
}

/// Gives a session a title. With an empty one, it is known by its first question again.
pub async fn set_title(cx: &RunContext, session: &Session, title: &str) -> Result<()> {
    let title = title.trim();
    if title.chars().count() > LONGEST_TITLE || title.contains(char::is_control) {
        return Err(
            Usage.error(format!("a title is one line, of up to {LONGEST_TITLE} characters"))
        );
    }
    cx.store.set_session_title(session.name(), &cx.redactor.text(title)).await
}

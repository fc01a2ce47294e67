//! What the model is shown of a session's earlier turns. No model condenses them.

use crate::template::{Template, Variables};
use abacist_execution::session::TurnRecord;
use abacist_model::estimate_messages;
use abacist_types::{Message, Result, Role};

/// Old turns are dropped this many at a time, so that the prompt's cached prefix seldom changes.
const TURNS_AT_A_TIME: usize = 4;

/// The newest turns that fit in `room` tokens, as pairs of a question and its program. The first of
/// them carries the context of `asked`. A private question is shown only private turns.
pub(crate) fn exchanges(
    history: Vec<&TurnRecord>,
    template: &Template,
    asked: Variables,
    is_private: bool,
    room: u64,
) -> Result<Vec<Message>> {
    let exchange = |turn: &TurnRecord, context| -> Result<_> {
        let question = turn.question.as_deref().unwrap_or("Run this program.");
        Ok([
            template.question(Variables {
                question,
                today: asked.today,
                context,
                ..Variables::default()
            })?,
            Role::Assistant.says(turn.reply()),
        ])
    };
    let shown: Vec<_> =
        history.into_iter().filter(|turn| turn.was_private || !is_private).collect();
    let (mut start, mut tokens) = (shown.len(), 0);
    while start > 0 {
        tokens += estimate_messages(&exchange(shown[start - 1], None)?);
        if tokens > room {
            break;
        }
        start -= 1;
    }
    let rounded = start.next_multiple_of(TURNS_AT_A_TIME);
    if rounded + 1 < shown.len() {
        start = rounded;
    }
    let mut messages = Vec::new();
    for (index, turn) in shown[start..].iter().enumerate() {
        let context = if index == 0 { asked.context } else { None };
        messages.extend(exchange(turn, context)?);
    }
    Ok(messages)
}

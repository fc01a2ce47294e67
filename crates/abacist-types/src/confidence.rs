//! Says in words why an answer can be trusted, or cannot.

use crate::{Run, shorten};

/// How many of the other values are quoted.
const MOST_RIVALS: usize = 3;

/// The reason for a run that has a value. `reused` is the run whose program it took.
pub(crate) fn confidence_reason(run: &Run, is_confident: bool, reused: Option<&str>) -> String {
    if let Some(earlier) = reused {
        let by = if is_confident { "a second program" } else { "nothing" };
        return format!("its program is that of run {earlier}, where {by} confirmed it");
    }
    let tally = run.tally().cloned().unwrap_or_default();
    let Some((leader, rivals)) = tally.candidates.split_first() else {
        return "one program gave this value, and nothing else confirms it".into();
    };
    let mut reason = match (leader.votes, tally.samples) {
        (1, _) => "one program gave this value, and nothing else confirms it".to_owned(),
        (votes, samples) => format!("{votes} of {samples} samples agree"),
    };
    if !rivals.is_empty() {
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let values: Vec<_> = (rivals.iter().take(MOST_RIVALS))
            .map(|rival| format!("`{}`", shorten(&one_line(rival.result.text()), 40)))
            .collect();
        let who = if rivals.iter().map(|rival| rival.votes).sum::<u32>() == 1 {
            "another"
        } else {
            "others"
        };
        reason += &format!("; {who} gave {}", values.join(", "));
    } else if leader.votes > 1 && !is_confident && tally.unconfirmed_input.is_none() {
        reason += ", and their lead is slight";
    }
    if let Some(input) = &tally.unconfirmed_input {
        reason += &format!("; it rests on {input}, which was not confident");
    }
    reason
}

//! Chooses what a prompt shows of a glossary.

use crate::passages::scores;
use abacist_data::stems;
use std::collections::HashSet;

/// A passage of this many bytes takes no further line, since those may be a list of other terms.
const LONGEST_PASSAGE: usize = 600;

/// One definition or rule, which is shown whole or not at all.
struct Passage<'a> {
    /// The Markdown heading above it, which may be the term that it defines. Empty if it has none.
    heading: &'a str,
    text: String,
}

/// Each line is a passage, unless it goes on from the one before, as the lines of a paragraph do.
fn passages(glossary: &str) -> Vec<Passage<'_>> {
    let (mut all, mut heading, mut before) = (Vec::<Passage>::new(), "", "");
    for line in glossary.lines().map(str::trim_end) {
        let is_in_a_sentence = !before.ends_with(['.', '!', '?'])
            && line.starts_with(char::is_lowercase)
            && !line.contains([':', '=']);
        let goes_on = !before.is_empty()
            && !before.starts_with('#')
            && (line.starts_with([' ', '\t', ':']) || before.ends_with(':') || is_in_a_sentence);
        match all.last_mut() {
            _ if line.is_empty() => {}
            _ if line.starts_with('#') => heading = line,
            Some(last) if goes_on && last.text.len() < LONGEST_PASSAGE => {
                last.text = format!("{}\n{line}", last.text)
            }
            _ => all.push(Passage { heading, text: line.into() }),
        }
        before = line;
    }
    all
}

/// The whole of `glossary` if it fits `room` bytes. Otherwise its passages that share the rarest words
/// with the question, in their own order.
pub fn relevant_part(glossary: &str, question: &str, room: usize) -> String {
    if glossary.trim().len() <= room {
        return glossary.trim().into();
    }
    let passages = passages(glossary);
    let words: Vec<HashSet<_>> = (passages.iter())
        .map(|passage| [passage.heading, &passage.text].into_iter().flat_map(stems).collect())
        .collect();
    let scores = scores(&words, &stems(question).into_iter().collect());
    let mut order = Vec::from_iter(0..passages.len());
    order.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));

    let size_of = |at: usize| passages[at].heading.len() + passages[at].text.len() + 2;
    let (mut chosen, mut left) = (Vec::new(), room);
    for at in order {
        // The best one is shown even if its end must be cut off.
        if size_of(at) <= left || chosen.is_empty() {
            left = left.saturating_sub(size_of(at));
            chosen.push(at);
        }
    }
    chosen.sort();

    let (mut lines, mut last_heading) = (Vec::new(), "");
    for Passage { heading, text } in chosen.into_iter().map(|at| &passages[at]) {
        if *heading != last_heading {
            lines.push(*heading);
            last_heading = heading;
        }
        lines.push(text);
    }
    let shown = lines.join("\n");
    shown[..shown.floor_char_boundary(room)].into()
}

#[cfg(test)]
mod tests {
    use super::relevant_part;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_long_glossary_keeps_the_definition_that_the_question_needs() {
        let others: String = (0..500).map(|n| format!("term{n} is a thing\n")).collect();
        for definition in [
            "- A churned customer has no order in 90 days".into(),
            "## Churned customer\n\nNo order in 90 days.".into(),
            "Churned customer:\nNo order in 90 days.".into(),
            "A churned customer is one who has placed\nno order in 90 days.".into(),
            format!("Churned means no order in 90 days.{}", " And so on.".repeat(300)),
        ] {
            let glossary = format!("{others}\n{definition}\n\n## More\n{others}");
            let shown = relevant_part(&glossary, "How many customers have churned?", 200);
            assert!(shown.len() <= 200 && shown.contains("in 90 days"), "{definition}: {shown}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_glossary_is_cut_to_its_room(glossary in "[#aéB :.\n-]{0,200}", room in 0..100usize) {
            prop_assert!(relevant_part(&glossary, "a b", room).len() <= room);
        }
    }
}

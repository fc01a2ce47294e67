//! Chooses what a prompt shows of a glossary.

use abacist_data::stems;
use std::collections::HashSet;

/// The whole of `glossary` if it fits `room` bytes. Otherwise its lines that share the rarest words
/// with the question, in their own order.
pub fn relevant_part(glossary: &str, question: &str, room: usize) -> String {
    if glossary.trim().len() <= room {
        return glossary.trim().into();
    }
    let lines: Vec<_> = glossary.lines().filter(|line| !line.trim().is_empty()).collect();
    let words: Vec<HashSet<_>> =
        lines.iter().map(|line| stems(line).into_iter().collect()).collect();
    let mut scores = vec![0.0; lines.len()];
    for asked in stems(question).into_iter().collect::<HashSet<_>>() {
        let holders: Vec<_> = (0..lines.len()).filter(|&at| words[at].contains(&asked)).collect();
        for &at in &holders {
            scores[at] += 1.0 / holders.len() as f64;
        }
    }
    let mut order = Vec::from_iter(0..lines.len());
    order.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));
    let mut left = room;
    order.retain(|&at| left.checked_sub(lines[at].len() + 1).map(|rest| left = rest).is_some());
    order.sort();
    order.iter().map(|&at| lines[at]).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_glossary_keeps_the_lines_that_the_question_needs() {
        let mut glossary: String = (0..500).map(|n| format!("- term{n} is a thing\n")).collect();
        glossary += "- A churned customer has no order in 90 days\n";
        let shown = super::relevant_part(&glossary, "How many customers have churned?", 200);
        assert!(shown.len() <= 200 && shown.ends_with("in 90 days"), "{shown}");
    }
}

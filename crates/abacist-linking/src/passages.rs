//! Finds the passages of a text that bear on a question.

use abacist_data::{Passage, stems};
use std::collections::HashSet;

/// Words that any question has.
const COMMON_WORDS: &str = "a all an and any are as at be by did do does each for from had has have how i in \
    is it its many me much my of on or our per than that the their there this to total was we were what when \
    which who with would";
/// A passage is left out if it scores less than this share of the best one's score.
const LEAST_SHARE: f64 = 0.5;
const MOST_PASSAGES: usize = 6;

/// Scores each text, given as its words, by the words that it shares with `asked`. A word counts for
/// less the more texts have it.
pub(crate) fn scores(texts: &[HashSet<String>], asked: &HashSet<String>) -> Vec<f64> {
    let (mut scores, mut asked) = (vec![0.0; texts.len()], Vec::from_iter(asked));
    // Floats that are added in another order could break a tie in another way.
    asked.sort();
    for word in asked {
        let holders: Vec<_> = (0..texts.len()).filter(|&at| texts[at].contains(word)).collect();
        let rarity = (1.0 + texts.len() as f64 / holders.len() as f64).ln();
        holders.into_iter().for_each(|at| scores[at] += rarity);
    }
    scores
}

/// The passages that bear most on the question and fit `room` bytes, in their own order.
pub fn relevant_passages(mut passages: Vec<Passage>, question: &str, room: usize) -> Vec<Passage> {
    // A heading alone says nothing, and the passages below it have its words.
    passages.retain(|own| own.table.is_none() && own.section.as_ref() != Some(&own.text));
    let words_of = |own: &Passage| {
        own.section.iter().chain([&own.text]).flat_map(|text| stems(text)).collect()
    };
    let common: HashSet<_> = stems(COMMON_WORDS).into_iter().collect();
    let asked = &stems(question).into_iter().collect::<HashSet<_>>() - &common;
    let scores = scores(&passages.iter().map(words_of).collect::<Vec<_>>(), &asked);

    let mut order = Vec::from_iter(0..passages.len());
    order.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));
    let least = order.first().map_or(0.0, |&best| scores[best] * LEAST_SHARE);
    let (mut chosen, mut left) = (Vec::new(), room);
    for at in order.into_iter().filter(|&at| scores[at] > 0.0 && scores[at] >= least) {
        if chosen.len() < MOST_PASSAGES && passages[at].text.len() <= left {
            left -= passages[at].text.len();
            chosen.push(at);
        }
    }
    chosen.sort();
    chosen.into_iter().map(|at| passages[at].clone()).collect()
}

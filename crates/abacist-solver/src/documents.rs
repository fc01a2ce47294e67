//! Shows a model the passages of attached documents, and finds the figures that it has copied.

use abacist_data::{DataCache, Passage, Source};
use abacist_program::parameters::{IN_CODE, IN_PROSE, numbers};
use abacist_types::{Citation, pattern, shorten};
use std::ops::Range;

/// A small model reads a few hundred tokens in the time that it takes to write its program.
pub(crate) const ROOM_FOR_PASSAGES: usize = 1800;
/// Programs have these for reasons of their own, so one that a passage has too proves nothing.
const EVERYDAY_NUMBERS: [f64; 4] = [0.0, 1.0, 2.0, 100.0];

pub(crate) fn file_name(source: &Source) -> String {
    source.origin.rsplit('/').find(|part| !part.is_empty()).unwrap_or(&source.origin).into()
}

/// The passages of all these documents, each with the name of its file.
pub(crate) fn passages_of(cache: &DataCache, sources: &[Source]) -> Vec<Passage> {
    let named = |source: &Source| {
        let name = file_name(source);
        let with_name =
            move |own: Passage| Passage { file: own.file.or(Some(name.clone())), ..own };
        source.passages(cache).into_iter().map(with_name)
    };
    sources.iter().flat_map(named).collect()
}

/// The passages as a prompt has them. A document is named without its extension, which would tempt a
/// model to open the file.
pub(crate) fn describe_passages(passages: &[Passage]) -> String {
    let line = |Passage { file, page, section, text, .. }: &Passage| {
        let page = page.map(|page| format!("page {page}"));
        let name =
            file.as_ref().map(|file| file.rsplit_once('.').map_or(&**file, |(stem, _)| stem));
        let place: Vec<_> =
            [name.map(String::from), page, section.clone()].into_iter().flatten().collect();
        format!("From {}: {text}", place.join(", "))
    };
    passages.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The numbers of `code` that stand in a passage which the model was shown, and not in the question.
pub(crate) fn copied_figures(question: &str, passages: &[Passage], code: &str) -> Vec<Citation> {
    let is_close = |one: f64, other: f64| (one - other).abs() <= 1e-9 * one.abs();
    let asked = numbers(question, IN_PROSE);
    let mut used: Vec<_> = numbers(code, IN_CODE).into_iter().map(|(_, number)| number).collect();
    used.retain(|number| !EVERYDAY_NUMBERS.contains(number));
    let mut all = Vec::new();
    for Passage { file, page, section, text, .. } in passages {
        for (place, number) in numbers(text, IN_PROSE) {
            let unit = pattern(r"(?i)^ ?(?:%|per ?cent|thousand|million|billion)")
                .find(&text[place.end..]);
            let unit = unit.map_or("", |found| found.as_str());
            let forms = match &*unit.trim().to_lowercase() {
                "" => vec![number],
                "thousand" => vec![number, number * 1e3],
                "million" => vec![number, number * 1e6],
                "billion" => vec![number, number * 1e9],
                _ => vec![number, number / 100.0, 1.0 + number / 100.0, 1.0 - number / 100.0],
            };
            let is_used = forms.iter().any(|&form| used.iter().any(|&own| is_close(own, form)));
            if is_used && !asked.iter().any(|&(_, own)| is_close(own, number)) {
                let what = format!("{}{unit}", &text[place.clone()]);
                let file = file.clone().unwrap_or_default();
                let mut citation =
                    Citation::new(what, file, Vec::from_iter(*page), section.clone());
                citation.quote = Some(shorten(sentence_around(text, place), 400));
                all.push(citation);
            }
        }
    }
    all.dedup();
    all
}

fn sentence_around(text: &str, place: Range<usize>) -> &str {
    let start = text[..place.start].rfind(". ").map_or(0, |stop| stop + 2);
    let end = text[place.end..].find(". ").map_or(text.len(), |stop| place.end + stop + 1);
    &text[start..end]
}

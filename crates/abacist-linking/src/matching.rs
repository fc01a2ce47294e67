//! Finds the stored values that a question's words name, whatever their case, accents, spacing and
//! punctuation. A false match misleads a small model more than a missed one, so everyday words and
//! the schema's own names match nothing by themselves.

use abacist_data::{Table, ValueMatch, folded_words, quoted, stems};
use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

/// Words that ask, and name no value.
const EVERYDAY: &str = "a about above after all also among amount an and any are as at average be been before being below best \
    between both but by can come could count date day did different do does done each either else ever every exactly few fewest \
    find first for from get give greater greatest had has have her highest him his how i if in include into is it its largest last \
    least less list listed lowest made make many maximum me mean minimum month more most much my name named neither next no none \
    nor not number of off on once one only or order other our out over per percent percentage place please rate ratio return same \
    second share she show smallest so some sum than that the their them then there these they this those three time times to top \
    total two under up us use value was we were what when where which while who whom whose why will with without would year years \
    yes you your";
const LONGEST_PHRASE: usize = 12;
/// A value with more words than this is a sentence, and holds any word by chance.
const LONGEST_PARTLY_NAMED: usize = 8;
const MOST_PER_COLUMN: usize = 5;
const MOST_COLUMNS_PER_PHRASE: usize = 3;
const MOST_MATCHES: usize = 16;

/// A question as words, with each run of them ready to look up.
struct Phrases<'a> {
    question: &'a str,
    words: Vec<String>,
    /// For each word, the piece of the question that it came from.
    typed: Vec<&'a str>,
    /// The places of each run of words, by those words with no gaps.
    runs: HashMap<String, Vec<Range<usize>>>,
    schema_words: HashSet<String>,
}

fn is_everyday(word: &str) -> bool {
    EVERYDAY.split_whitespace().any(|listed| listed == word)
}

/// The longest words of a question that could be part of a value.
pub(crate) fn search_words(question: &str) -> Vec<String> {
    let mut words = folded_words(question);
    words.retain(|word| {
        word.len() > 3 && word.chars().all(char::is_alphanumeric) && !is_everyday(word)
    });
    words.sort_by_key(|word| std::cmp::Reverse(word.len()));
    words.truncate(8);
    words
}

impl<'a> Phrases<'a> {
    fn new(question: &'a str, tables: &[Table]) -> Self {
        let (mut words, mut typed) = (Vec::new(), Vec::new());
        let mut runs: HashMap<String, Vec<_>> = HashMap::new();
        for piece in question.split_whitespace() {
            for word in folded_words(piece) {
                words.push(word);
                typed.push(piece);
            }
        }
        for start in 0..words.len() {
            for end in start + 1..=words.len().min(start + LONGEST_PHRASE) {
                runs.entry(words[start..end].concat()).or_default().push(start..end);
            }
        }
        // `desks` names `Desk`, and `European` names `Europe`.
        for (run, places) in runs.clone() {
            let shorter = (1..=3).filter_map(|cut| run.get(..run.len().checked_sub(cut)?));
            for start in shorter {
                let ending = &run[start.len()..];
                let is_plural = start.len() >= 3 && ["s", "es"].contains(&ending);
                if is_plural || start.len() >= 4 && ["n", "an", "ian", "ese"].contains(&ending) {
                    runs.entry(start.into()).or_insert(places.clone());
                }
            }
        }
        let mut schema_words = HashSet::new();
        for table in tables {
            schema_words.extend(stems(&table.name));
            schema_words.extend(table.columns.iter().flat_map(|column| stems(&column.name)));
        }
        Self { question, words, typed, runs, schema_words }
    }

    fn as_typed(&self, place: &Range<usize>) -> String {
        let mut pieces = self.typed[place.clone()].to_vec();
        pieces.dedup_by(|one, other| one.as_ptr() == other.as_ptr());
        pieces.join(" ").trim_matches(|c: char| !c.is_alphanumeric()).into()
    }

    /// Whether a word of at least this length, at this place, could only be meant as a value.
    fn has_telling_word(&self, place: &Range<usize>, shortest: usize) -> bool {
        self.words[place.clone()].iter().any(|word| {
            word.chars().count() >= shortest
                && word.contains(char::is_alphabetic)
                && !is_everyday(word)
                && !self.schema_words.contains(&stems(word).concat())
        })
    }

    /// Where the question names the whole of `value`, whose words are `words`.
    fn names(&self, value: &str, words: &[String]) -> Option<Range<usize>> {
        let Some(places) = self.runs.get(&words.concat()) else {
            // Chinese and Japanese put no spaces between words.
            let is_unspaced = value.chars().count() > 1 && value.chars().all(|c| c >= '\u{2e80}');
            let at = self.typed.iter().position(|piece| is_unspaced && piece.contains(value))?;
            return Some(at..at + 1);
        };
        places.iter().find(|place| self.is_meant_as(place, value.trim())).cloned()
    }

    /// Whether the words at `place`, which spell `value`, are meant as that and not as prose.
    fn is_meant_as(&self, place: &Range<usize>, value: &str) -> bool {
        let typed = self.as_typed(place);
        let is_quoted = ["''", "\"\"", "“”", "‘’"].iter().any(|marks| {
            let [open, close] = [0, 1].map(|at| marks.chars().nth(at).unwrap_or_default());
            self.question.contains(&format!("{open}{typed}{close}"))
        });
        // A code such as `IN`, or a number, counts only as it is stored.
        let is_a_code = typed == value && value.len() > 1 && !value.contains(char::is_lowercase);
        let is_too_common = value.len() < 3 && !value.contains(char::is_alphabetic);
        let is_a_phrase = place.len() > 1
            && value.contains(char::is_alphabetic)
            && self.words[place.clone()].iter().any(|word| !is_everyday(word));
        is_quoted || is_a_code && !is_too_common || is_a_phrase || self.has_telling_word(place, 3)
    }

    /// Where the question has the longest run of a value's `words`.
    fn names_a_part(&self, words: &[String]) -> Option<Range<usize>> {
        if words.len() > LONGEST_PARTLY_NAMED {
            return None;
        }
        let runs = (1..words.len()).rev().flat_map(|length| words.windows(length));
        let mut places = runs.filter_map(|run| self.runs.get(&run.concat())).flatten();
        places.find(|place| self.has_telling_word(place, 4)).cloned()
    }
}

/// The values of `tables` that `question` names, in the order in which it does.
pub(crate) fn match_values(question: &str, tables: &[Table]) -> Vec<ValueMatch> {
    let phrases = Phrases::new(question, tables);
    let mut found: Vec<(Range<usize>, ValueMatch)> = Vec::new();
    for table in tables {
        for column in &table.columns {
            let mut counts = HashMap::new();
            for value in &column.values {
                let words = folded_words(value);
                let whole = phrases.names(value, &words);
                let is_partial = whole.is_none();
                let Some(place) = whole.or_else(|| phrases.names_a_part(&words)) else { continue };
                let count = counts.entry((place.clone(), is_partial)).or_insert(0);
                *count += 1;
                if *count <= MOST_PER_COLUMN {
                    let (table, column) = (table.name.clone(), column.name.clone());
                    let (value, phrase) = (value.clone(), phrases.as_typed(&place));
                    found.push((place, ValueMatch { table, column, value, phrase, is_partial }));
                }
            }
        }
    }
    // `New York` is meant, and not `York`, and `Holm` itself outranks `Mia Holm`.
    let places: HashSet<_> =
        found.iter().map(|(place, own)| (place.clone(), own.is_partial)).collect();
    found.retain(|(place, own)| {
        !places.iter().any(|(other, is_partial)| {
            let covers = other.start <= place.start && place.end <= other.end;
            let is_longer = other.len() > place.len() && (!is_partial || own.is_partial);
            covers && (is_longer || own.is_partial && !is_partial)
        })
    });
    found.sort_by_key(|(place, own)| (own.is_partial, place.start));
    let mut columns = HashMap::<_, HashSet<_>>::new();
    found.retain(|(place, own)| {
        let seen = columns.entry(place.clone()).or_default();
        let column = (own.table.clone(), own.column.clone());
        seen.contains(&column) || seen.len() < MOST_COLUMNS_PER_PHRASE && seen.insert(column)
    });
    found.into_iter().take(MOST_MATCHES).map(|(_, own)| own).collect()
}

/// The matches as one line of a prompt. Empty if there are none.
pub fn describe_matches(matches: &[ValueMatch]) -> String {
    let mut by_column = indexmap::IndexMap::<_, Vec<_>>::new();
    for ValueMatch { table, column, value, .. } in matches {
        by_column.entry(format!("{table}.{column}")).or_default().push(quoted(value, 100));
    }
    if by_column.is_empty() {
        return String::new();
    }
    let parts: Vec<_> = by_column
        .iter()
        .map(|(column, values)| format!("{} in {column}", values.join(", ")))
        .collect();
    format!("Values that the question names: {}", parts.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use abacist_data::Column;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn matched(question: &str, values: &[&str]) -> Vec<String> {
        let values = values.iter().map(|value| value.to_string()).collect();
        let columns = vec![Column { name: "station".into(), values, ..Column::default() }];
        let tables = [Table { name: "stops".into(), columns, ..Table::default() }];
        match_values(question, &tables).into_iter().map(|found| found.value).collect()
    }

    #[test]
    fn a_question_names_values_in_its_own_spelling() {
        let values = [
            "St. Étienne",
            "York",
            "New York",
            "O'Hare",
            "Desk",
            "Europe",
            "AND",
            "IN",
            "Total",
            "Station",
            "Mia Holm",
            "Ola Holm",
            "15",
            "1990",
            "東京",
            "F",
            "North Station",
        ];
        for (question, expected) in [
            ("How many leave st etienne?", &["St. Étienne"][..]),
            ("From new york to ohare", &["New York", "O'Hare"]),
            ("Which European desks?", &["Europe", "Desk"]),
            ("The total in each station, and its name", &[]),
            ("Who lives in IN, with the grade 'F'?", &["IN", "F"]),
            ("What did Holm buy?", &["Mia Holm", "Ola Holm"]),
            (
                "What did mia holm buy in 1990 at north station?",
                &["Mia Holm", "1990", "North Station"],
            ),
            ("Over 1.5 or 15?", &[]),
            ("東京の売上は?", &["東京"]),
        ] {
            assert_eq!(matched(question, &values), expected, "{question}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_value_is_found_among_any_words(before in "\\PC{0,30}", value in "Qz[a-zé]{2,6}( [A-Z][a-z]{1,5})?") {
            let question = format!("{before} {}?", value.to_lowercase());
            prop_assert!(matched(&question, &[&value]).contains(&value));
        }
    }
}

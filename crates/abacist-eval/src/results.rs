//! The result of each question of an eval, and the file in which results are stored.

use crate::set::EvalCase;
use abacist_data::text::read_text;
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result, Timing, Value,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, VecDeque},
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

const FORMAT: u32 = 1;
const MAX_RESULTS_BYTES: usize = 1 << 30;

/// How an eval graded one question.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Grade {
    Right,
    Wrong,
    Abstained,
    NoValue,
    /// The model could not be used, which says nothing of its accuracy.
    Outage,
}

/// One sample that gave a value, and whether that was right. The scorer is fitted to these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GradedSample {
    pub sample: u32,
    pub approach: String,
    pub doubts: Vec<String>,
    pub result: Value,
    pub is_right: bool,
}

/// The result of one question: one line of a results file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseResult {
    format: u32,
    /// The hash of the eval's model and settings.
    pub configuration: String,
    /// The set's name, which is its file's stem.
    pub set: String,
    pub line: usize,
    pub input: String,
    pub target: Value,
    pub verdict: Grade,
    pub result: Option<Value>,
    pub confident: bool,
    /// If abacist abstained, the value that led the vote.
    pub leader: Option<Value>,
    pub leader_is_right: bool,
    pub error: Option<String>,
    pub error_kinds: Vec<String>,
    /// How many programs ran.
    pub programs: usize,
    /// How many of those programs ended without an error.
    pub programs_ok: usize,
    pub samples_taken: u32,
    pub samples: Vec<GradedSample>,
    /// The id of the recorded run. The prose baseline has none.
    pub run: Option<String>,
    pub cached_replies: usize,
    pub usage: abacist_types::Usage,
    pub timing: Timing,
    pub elapsed_ms: f64,
}

impl CaseResult {
    /// The result of a question that has not been tried yet.
    pub(crate) fn blank(item: &EvalCase, configuration: &str) -> Self {
        Self {
            format: FORMAT,
            configuration: configuration.into(),
            set: item.set.clone(),
            line: item.line,
            input: item.question.text.clone(),
            target: item.target(),
            verdict: Grade::NoValue,
            result: None,
            confident: false,
            leader: None,
            leader_is_right: false,
            error: None,
            error_kinds: Vec::new(),
            programs: 0,
            programs_ok: 0,
            samples_taken: 0,
            samples: Vec::new(),
            run: None,
            cached_replies: 0,
            usage: Default::default(),
            timing: Timing::default(),
            elapsed_ms: 0.0,
        }
    }

    /// Whether the answer was right. With `by_leader`, an abstention is graded by its leading
    /// value.
    pub fn is_right(&self, by_leader: bool) -> bool {
        self.verdict == Grade::Right || by_leader && self.leader_is_right
    }
}

/// Matches `earlier` results to `items`. Returns each match with its item's index, and the indices
/// of the items that have none. `mask` redacts a text as the stored results were redacted.
pub(crate) fn match_earlier_results(
    items: &[EvalCase],
    earlier: Vec<CaseResult>,
    mask: impl Fn(&str) -> String,
) -> (Vec<(usize, CaseResult)>, Vec<usize>) {
    let mut known = by_question(earlier);
    let (mut done, mut pending) = (Vec::new(), Vec::new());
    for (index, item) in items.iter().enumerate() {
        match known
            .get_mut(&(mask(&item.question.text), mask(item.target().text())))
            .and_then(VecDeque::pop_front)
        {
            Some(scored) => done.push((index, scored)),
            None => pending.push(index),
        }
    }
    (done, pending)
}

/// Groups results by input and target, leaving out outages. The results of a repeated question are
/// in the set's order.
pub(crate) fn by_question(
    mut results: Vec<CaseResult>,
) -> HashMap<(String, String), VecDeque<CaseResult>> {
    let mut known = HashMap::<_, VecDeque<_>>::new();
    results.sort_by(|one, other| (&one.set, one.line).cmp(&(&other.set, other.line)));
    for scored in results.into_iter().filter(|scored| scored.verdict != Grade::Outage) {
        known
            .entry((scored.input.clone(), scored.target.text().into()))
            .or_default()
            .push_back(scored);
    }
    known
}

/// Reads the results that `eval --results` wrote, or that `eval --json` printed.
pub fn read_results(path: &Path) -> Result<Vec<CaseResult>> {
    let results = parse(&read_text(path, MAX_RESULTS_BYTES)?, path)?;
    if results.is_empty() {
        Err(Usage.error(format!("{} holds no results", path.display())))
    } else {
        Ok(results)
    }
}

fn parse(text: &str, path: &Path) -> Result<Vec<CaseResult>> {
    #[derive(Deserialize)]
    struct Whole {
        items: Vec<CaseResult>,
    }
    let refusal = |problem: String| {
        Usage
            .error(format!("{}{problem}", path.display()))
            .or_hint("`abacist eval SET --results FILE` writes such a file")
    };
    let mut results =
        serde_json::from_str::<Whole>(text).map(|whole| whole.items).unwrap_or_default();
    if results.is_empty() {
        for scored in serde_json::Deserializer::from_str(text).into_iter() {
            match scored {
                Ok(scored) => results.push(scored),
                // The eval was killed as it wrote its last line.
                Err(error) if error.is_eof() && !results.is_empty() => break,
                Err(error) => return Err(refusal(format!(" holds no eval's results: {error}"))),
            }
        }
    }
    match results.iter().find(|scored| scored.format != FORMAT) {
        Some(later) => {
            Err(refusal(format!(": format is {}, and this abacist reads {FORMAT}", later.format)))
        }
        None => Ok(results),
    }
}

/// A JSON Lines file of results, to which each is appended as it comes.
pub struct ResultsFile {
    file: File,
    path: PathBuf,
}

impl ResultsFile {
    /// Creates the file. With `resumes` it may exist already, and its results are returned.
    pub fn open(
        path: &Path,
        resumes: bool,
        configuration: &str,
    ) -> Result<(Self, Vec<CaseResult>)> {
        let writing = format!("cannot write {}", path.display());
        if !resumes || !path.exists() {
            let file = File::create_new(path).context(Usage, &writing).map_err(|error| {
                if path.exists() { error.or_hint("--resume goes on with it") } else { error }
            })?;
            return Ok((Self { file, path: path.into() }, Vec::new()));
        }
        let mut earlier = parse(&read_text(path, MAX_RESULTS_BYTES)?, path)?;
        if earlier.iter().any(|scored| scored.configuration != configuration) {
            return Err(Usage
                .error(format!(
                    "{} is of an eval with another model or other settings",
                    path.display()
                ))
                .or_hint("name a new file: the replies that they share are cached"));
        }
        earlier.retain(|scored| scored.verdict != Grade::Outage);
        // Rewrite the file without the outages, and without a last line that was cut short.
        let replace = || -> std::io::Result<File> {
            let real = fs::canonicalize(path)?;
            let mut fresh = abacist_disk::temp_file_in(&real.with_file_name(""))?;
            earlier.iter().try_for_each(|scored| write_line(&mut fresh, scored))?;
            fs::set_permissions(&fresh, real.metadata()?.permissions())?;
            Ok(fresh.persist(real)?)
        };
        Ok((Self { file: replace().context(Storage, &writing)?, path: path.into() }, earlier))
    }

    pub fn add(&mut self, scored: &CaseResult) -> Result<()> {
        write_line(&mut self.file, scored)
            .context(Storage, format_args!("cannot write {}", self.path.display()))
    }
}

fn write_line(file: &mut impl Write, scored: &CaseResult) -> std::io::Result<()> {
    file.write_all((serde_json::to_string(scored)? + "\n").as_bytes())
}

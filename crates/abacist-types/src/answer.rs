//! The summary of a question's run, derived from its steps.

use crate::{
    Abstention, Artifact, AttemptError, Candidate, Change, Citation, Doubt, Error, Isolation, Job,
    Outcome, Program, Run, Step, Timing, Usage, Value, Working, confidence::confidence_reason,
};
use serde::Serialize;
use utoipa::ToSchema;

/// Whether a question got an answer, was left unanswered on purpose, or failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AnswerStatus {
    Answered,
    Abstained,
    Failed,
}

/// How many of the sampled programs gave the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Agreement {
    /// The number of samples that gave this value.
    #[serde(rename = "for")]
    pub votes: u32,
    /// The number of samples in all.
    pub of: u32,
}

/// Why there is no answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Problem {
    /// A failure's kind or an error's kind; `no_program`, `truncated`, `refused` or `no_value`; or for
    /// an abstention `no_winner`, `not_confident`, `no_computation`, `missing_facts` or `ambiguous`.
    pub kind: String,
    pub name: Option<String>,
    pub message: String,
    pub line: Option<u32>,
    pub trace: Option<String>,
    pub hint: Option<String>,
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        Self {
            kind: error.kind.to_string(),
            message: error.message.clone(),
            hint: error.hint.clone(),
            ..Self::default()
        }
    }
}

impl From<&Abstention> for Problem {
    fn from(reason: &Abstention) -> Self {
        Self { kind: <&str>::from(reason).into(), message: reason.to_string(), ..Self::default() }
    }
}

impl From<&AttemptError> for Problem {
    fn from(setback: &AttemptError) -> Self {
        let kind = match setback {
            AttemptError::Failed(failure) => {
                return Self {
                    kind: failure.kind.to_string(),
                    name: Some(failure.name.clone()),
                    message: failure.message.clone(),
                    line: failure.line,
                    trace: Some(failure.trace.clone()),
                    hint: None,
                };
            }
            AttemptError::NoProgram => "no_program",
            AttemptError::Truncated => "truncated",
            AttemptError::Looped => "looped",
            AttemptError::Refused => "refused",
            AttemptError::Repeated => "repeated",
            AttemptError::NoValue(_) => "no_value",
        };
        Self { kind: kind.into(), message: setback.to_string(), ..Self::default() }
    }
}

/// The record of one question, as `ask --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Answer {
    /// The run's id in the store.
    pub id: String,
    pub status: AnswerStatus,
    /// The computed value. `None` unless the status is `Answered`, and also when the answer is a
    /// file or a change to a database.
    #[schema(value_type = Option<crate::TypedValue>)]
    pub result: Option<Value>,
    /// The program that computed the result, or else the leading one, or else the last one tried.
    pub program: Option<Program>,
    /// Why the program is in its language.
    pub language_reason: Option<String>,
    pub agreement: Agreement,
    /// Whether enough samples agree on the result. One alone is never enough.
    pub confident: bool,
    /// Why the result is confident, or is not. `None` if there is no result.
    pub confidence_reason: Option<String>,
    /// What the result takes for granted, where the question or the data left something open.
    pub assumptions: Vec<String>,
    /// Where in the attached documents its tables and figures stand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    /// The mistakes in the model's program that abacist mended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<String>,
    /// What abacist asks back, if the question is ambiguous or lacks a fact. Send the reply as the
    /// next question in `session`.
    pub asks: Option<String>,
    /// The values that the samples gave, the best supported first. Empty unless the run abstained.
    pub candidates: Vec<Candidate>,
    /// Signs that the program may be wrong, although it ran.
    pub doubts: Vec<Doubt>,
    pub model: String,
    pub session: Option<String>,
    /// The tier in which the program ran. `None` when no program ran.
    pub isolation: Option<Isolation>,
    /// The id of the review, if the question was passed to a person to decide.
    pub review: Option<String>,
    pub artifacts: Vec<Artifact>,
    /// What the program did to its writable mounts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Whether the run has writes that wait for `runs apply`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub staged: bool,
    /// The value of each step, if the answer was to be explained.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workings: Vec<Working>,
    /// The id of the earlier run whose program was reused for this answer, with no model call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused: Option<String>,
    pub warnings: Vec<String>,
    pub error: Option<Problem>,
    pub usage: Usage,
    pub timing: Timing,
}

impl From<&Run> for Answer {
    fn from(run: &Run) -> Self {
        let (outcome, timing) = run.outcome().unzip();
        let (status, error) = match outcome {
            Some(Outcome::Answered(_) | Outcome::Ran(_)) => (AnswerStatus::Answered, None),
            Some(Outcome::Drafted) => (AnswerStatus::Abstained, None),
            Some(Outcome::Abstained(reason)) => (AnswerStatus::Abstained, Some(reason.into())),
            Some(Outcome::Failed(setback)) => (AnswerStatus::Failed, Some(setback.into())),
            Some(Outcome::Error(error)) => (AnswerStatus::Failed, Some(error.into())),
            None => (AnswerStatus::Failed, None),
        };
        let result = outcome.and_then(Outcome::value).cloned();
        let execution = run.last_execution().map(|(_, execution)| execution);
        let (tally, deciding) = (run.tally().cloned().unwrap_or_default(), run.deciding_steps());
        let votes = tally.candidates.first().map_or(result.is_some().into(), |leader| leader.votes);
        let samples = run.steps.iter().filter(|step| matches!(step, Step::Sampled { .. })).count();
        let reused = (run.steps.iter().rev())
            .find_map(|step| match step {
                Step::Reused { run } => Some(Some(run.clone())),
                Step::Rejected { .. } => Some(None),
                _ => None,
            })
            .flatten();
        let is_confirmed =
            tally.confident || reused.is_some() && run.steps.contains(&Step::WasConfirmed);
        let confident = is_confirmed && status == AnswerStatus::Answered;
        let confidence_reason =
            result.as_ref().map(|_| confidence_reason(run, confident, reused.as_deref()));
        Self {
            id: run.id.clone(),
            status,
            agreement: Agreement { votes, of: tally.samples.max(samples as u32).max(1) },
            result,
            program: deciding.iter().rev().find_map(|step| match step {
                Step::Extracted { program, .. } => Some(program.clone()),
                Step::Executed { request, .. } => Some(request.program.clone()),
                _ => None,
            }),
            language_reason: run.language_choice().map(|(_, reason)| reason.into()),
            confident,
            confidence_reason,
            assumptions: (run.steps.iter())
                .flat_map(|step| match step {
                    Step::Assumed { assumptions } => assumptions.clone(),
                    _ => Vec::new(),
                })
                .collect(),
            citations: run.citations().into(),
            fixes: fixes_of(deciding),
            asks: run.missing_facts().map(String::from),
            candidates: if status == AnswerStatus::Abstained {
                tally.candidates
            } else {
                Vec::new()
            },
            doubts: (deciding.iter().rev())
                .find_map(|step| match step {
                    Step::Weighed { doubts, .. } => Some(doubts.clone()),
                    Step::Extracted { .. } => Some(Vec::new()),
                    _ => None,
                })
                .unwrap_or_default(),
            model: model_of(run).unwrap_or_default().into(),
            session: run.session().map(String::from),
            isolation: execution.map(|execution| execution.isolation),
            review: if run.steps.contains(&Step::Referred) { Some(run.id.clone()) } else { None },
            artifacts: execution.map(|e| e.artifacts.clone()).unwrap_or_default(),
            changes: execution.map(|e| e.changes.clone()).unwrap_or_default(),
            staged: run.is_staged(),
            workings: execution.map(|e| e.workings.clone()).unwrap_or_default(),
            reused,
            warnings: (run.steps.iter())
                .filter_map(
                    |step| if let Step::Warned { warning } = step { Some(warning) } else { None },
                )
                .chain(execution.iter().flat_map(|execution| &execution.warnings))
                .cloned()
                .collect(),
            error,
            usage: run.usage(),
            timing: timing.unwrap_or_default(),
        }
    }
}

impl Run {
    /// Whether the program that decided the answer only states a constant, and computes nothing.
    pub fn answer_is_constant(&self) -> bool {
        Answer::from(self).doubts.iter().any(|doubt| doubt.check == "constant")
    }
}

/// The fixes that were made to the last program of `steps`.
fn fixes_of(steps: &[Step]) -> Vec<String> {
    let mut newest_first =
        steps.iter().rev().skip_while(|step| !matches!(step, Step::Executed { .. }));
    let before_it = newest_first.by_ref().skip(1).find(|step| {
        matches!(step, Step::Fixed { .. } | Step::Extracted { .. } | Step::Executed { .. })
    });
    match before_it {
        Some(Step::Fixed { changes, .. }) => changes.clone(),
        _ => Vec::new(),
    }
}

/// The model that wrote the deciding program: a fallback stage's model, or else the run's own.
fn model_of(run: &Run) -> Option<&str> {
    let steps = run.deciding_steps();
    let last_call =
        steps.iter().rposition(|step| matches!(step, Step::Prompted { .. })).unwrap_or(0);
    let stage = steps[..last_call]
        .iter()
        .rev()
        .find_map(|step| if let Step::FellBack { stage } = step { Some(stage) } else { None });
    let own = if let Some(Job::Ask { model, .. }) = run.job() { Some(&**model) } else { None };
    stage.and_then(|stage| stage.strip_prefix("model:")).or(own)
}

//! A run is an append-only list of steps. Stores hold them as JSON: a change to these types must
//! keep reading what earlier releases wrote.

use crate::{
    Abstention, Citation, CommitEvidence, DataShape, Delivery, Doubt, Error, ExecRequest,
    Execution, Failure, HttpRequest, Input, Language, Program, Prompt, Reply, Tally, ToolCall,
    TypedValue, Usage, Value, ValueType, Write,
};
use serde::{Deserialize, Serialize};
use std::fmt;
use utoipa::ToSchema;

/// The record of one `ask`, `exec` or flow. Progress, output, replay and metrics all derive from
/// it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub started_at: jiff::Timestamp,
    pub steps: Vec<Step>,
}

/// One entry in a run's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// The first step of every run, with what was asked.
    Started { job: Job, inputs: Vec<Input>, seed: u64, abacist_version: String },
    /// The run was given this data.
    Attached { data: DataShape },
    /// The program that follows is the one that this earlier run accepted.
    Reused { run: String },
    /// The program that is reused was confirmed when it was written.
    WasConfirmed,
    /// The run is private: no value of its data is sent to a model.
    Private,
    /// What became of the last program's changes to its mounts.
    Changed { write: Write },
    /// What became of the last program's writes to a database, to hosts and to tools.
    Wrote { write: Write },
    /// The running program is about to send its first write. The request is recorded now, so that a
    /// later command can finish the program if this one is killed.
    Writing { request: Box<ExecRequest> },
    /// This write is about to be sent. If no `Sent` step follows, nobody knows whether it arrived.
    Sending { what: String },
    /// What became of the write that a `Sending` step announced.
    Sent { what: String, delivery: Delivery },
    /// The database's transaction is about to be committed.
    Prepared { evidence: CommitEvidence },
    /// This write was not sent, because `--apply` was not given.
    Held { what: String },
    /// The program made an HTTP request.
    Requested { request: HttpRequest },
    /// The program called a tool.
    Called { call: ToolCall },
    /// The run is a turn of this session.
    Joined { session: String },
    /// The model's plan, as the text of a flow.
    Planned { flow: String },
    /// A step of a flow, or an agent's action, starts as a run of its own. `key` is the hash of all that goes into it.
    Delegated { name: String, key: String, run: String },
    /// A run that a `Delegated` step started has ended.
    Concluded { name: String, run: String, status: String, usage: Usage },
    /// The variant of an A/B test of templates that this run was given.
    Assigned { variant: String },
    /// One of several samples starts. They count from 1.
    Sampled { sample: u32, approach: String },
    /// The sample gave a value, which has this chance of being right.
    Weighed { sample: u32, doubts: Vec<Doubt>, chance: f64 },
    /// The model wrote no program, and said why.
    Declined { reason: Abstention },
    /// The samples' values were counted.
    Voted { tally: Tally },
    /// There is no answer yet, so this stage of the fallback chain starts.
    FellBack { stage: String },
    /// The question was passed to a person for review.
    Referred,
    /// The program that follows is a person's decision on this earlier run.
    Reviewed { run: String },
    /// The language of the programs from here on.
    Chose { language: Language, reason: String },
    /// Something that whoever reads the result should know.
    Warned { warning: String },
    /// A prompt was sent to the model.
    Prompted { attempt: u32, template: TemplateId, model: String, prompt: Prompt },
    /// The model replied.
    Replied { reply: Reply, cached: bool, elapsed_ms: f64 },
    /// The call gave no reply that could be used, and may have been billed all the same.
    Unanswered { usage: Usage, elapsed_ms: f64 },
    /// A program was taken from the reply. `rule` says which part of the reply it was.
    Extracted { program: Program, rule: String },
    /// The model's program had mistakes that need no model to mend, so this one runs in its place.
    Fixed { program: Program, changes: Vec<String> },
    /// The program that follows only looks at the data. The model is shown what it gives.
    Looked,
    /// What the answer takes for granted.
    Assumed { assumptions: Vec<String> },
    /// Where the documents have the tables and the figures that the answer uses.
    Cited { citations: Vec<Citation> },
    /// A program ran. The request's standard input is not recorded here: it is the input named
    /// `stdin`.
    Executed { request: Box<ExecRequest>, execution: Box<Execution> },
    /// The last attempt gave no answer, for this reason.
    Rejected { setback: AttemptError },
    /// The last step of every run that ends.
    Finished { outcome: Outcome, timing: Timing },
}

/// The name of the stage in which a chat message goes to the model as it is.
pub const PASS_THROUGH: &str = "pass-through";

impl Step {
    /// Whether this step starts the [`PASS_THROUGH`] stage.
    pub fn starts_to_pass_through(&self) -> bool {
        matches!(self, Self::FellBack { stage } if stage == PASS_THROUGH)
    }
}

/// What a run was asked to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Job {
    Ask {
        question: String,
        model: String,
        answer_type: Option<ValueType>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        schema: Option<serde_json::Value>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_eval: bool,
    },
    Exec {
        program: Program,
        /// The question that the program answers, if it is a recipe's or an edit of a model's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        question: Option<String>,
        /// The name of the recipe that the program is from.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        recipe: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer_type: Option<ValueType>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        schema: Option<serde_json::Value>,
    },
    /// Run a flow. `text` is the flow's file, with its programs written in.
    Flow { name: String, text: String },
}

/// Identifies the exact prompt template that was used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TemplateId {
    pub name: String,
    pub version: u32,
    pub sha256: String,
}

/// Why an attempt gave no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
pub enum AttemptError {
    /// The reply held no program.
    NoProgram,
    /// The reply was cut off at its length limit.
    Truncated,
    /// The reply kept repeating itself.
    Looped,
    /// The provider declined to reply.
    Refused,
    /// The model sent the same failing program again.
    Repeated,
    /// The program failed.
    Failed(Failure),
    /// The program ran, and what it gave cannot be the answer.
    NoValue(String),
}

impl fmt::Display for AttemptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoProgram => f.write_str("the reply holds no program"),
            Self::Truncated => f.write_str("the reply was cut off at its length limit"),
            Self::Looped => f.write_str("the reply kept repeating itself"),
            Self::Refused => f.write_str("the model's provider declined to reply"),
            Self::Repeated => f.write_str("the model sent the same failing program again"),
            Self::Failed(failure) => failure.fmt(f),
            Self::NoValue(why) => f.write_str(why),
        }
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
pub enum Outcome {
    Answered(TypedValue),
    /// A given program ran, with or without a value. Or a model's did, and its answer is the files
    /// that it made, or its changes to a database.
    Ran(Option<TypedValue>),
    /// A dry run wrote a program and stopped.
    Drafted,
    Abstained(Abstention),
    Failed(AttemptError),
    Error(Error),
}

impl Outcome {
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Answered(value) => Some(value),
            Self::Ran(value) => value.as_ref(),
            _ => None,
        }
    }

    /// The word for this outcome in lists of runs and in the store.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Answered(_) => "answered",
            Self::Ran(_) => "ok",
            Self::Drafted | Self::Abstained(_) => "abstained",
            Self::Error(error) if error.kind == crate::ErrorKind::Interrupted => "interrupted",
            Self::Failed(_) | Self::Error(_) => "failed",
        }
    }
}

/// Where a run's time went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Timing {
    pub generation_ms: f64,
    pub execution_ms: f64,
    /// Everything else.
    pub overhead_ms: f64,
}

impl Run {
    /// What the run was asked to do.
    pub fn job(&self) -> Option<&Job> {
        self.steps.iter().find_map(|step| match step {
            Step::Started { job, .. } => Some(job),
            _ => None,
        })
    }

    /// The question that the run answers, if it has one.
    pub fn question(&self) -> Option<&str> {
        match self.job()? {
            Job::Ask { question, .. } => Some(question.trim()),
            Job::Exec { question, .. } => question.as_deref(),
            Job::Flow { .. } => None,
        }
    }

    /// Where in its documents the answer's tables and figures stand.
    pub fn citations(&self) -> &[Citation] {
        let cited = self.steps.iter().rev().find_map(|step| match step {
            Step::Cited { citations } => Some(&citations[..]),
            _ => None,
        });
        cited.unwrap_or_default()
    }

    /// The run's input of this name, such as `context`, if it had one.
    pub fn input(&self, name: &str) -> Option<&Input> {
        let Some(Step::Started { inputs, .. }) = self.steps.first() else { return None };
        inputs.iter().find(|input| input.name == name)
    }

    /// The type and the schema that the run's value had to have.
    pub fn expected_type(&self) -> (Option<ValueType>, Option<&serde_json::Value>) {
        match self.job() {
            Some(Job::Ask { answer_type, schema, .. } | Job::Exec { answer_type, schema, .. }) => {
                (*answer_type, schema.as_ref())
            }
            _ => (None, None),
        }
    }

    /// How the run ended, and its timing. `None` while it is under way, or if its process was
    /// killed.
    pub fn outcome(&self) -> Option<(&Outcome, Timing)> {
        match self.steps.last()? {
            Step::Finished { outcome, timing } => Some((outcome, *timing)),
            _ => None,
        }
    }

    /// What kept abacist from finishing the run.
    pub fn error(&self) -> Option<&Error> {
        match self.outcome()? {
            (Outcome::Error(error), _) => Some(error),
            _ => None,
        }
    }

    /// The last vote, unless sampling went on after it.
    pub fn tally(&self) -> Option<&Tally> {
        self.steps.iter().rev().find_map(|step| match step {
            Step::Voted { tally } => Some(Some(tally)),
            Step::Sampled { .. } => Some(None),
            _ => None,
        })?
    }

    /// The steps up to the end of this sample, if it gave a value.
    pub fn through_sample(&self, number: u32) -> Option<&[Step]> {
        let is_its_end =
            |step: &Step| matches!(step, Step::Weighed { sample, .. } if *sample == number);
        Some(&self.steps[..=self.steps.iter().position(is_its_end)?])
    }

    /// The steps that lead to the answer: all of them, or after a vote those up to the end of the
    /// leading sample. The last program among them is the "deciding" one.
    pub(crate) fn deciding_steps(&self) -> &[Step] {
        let leader = self.tally().and_then(|tally| tally.candidates.first());
        leader.and_then(|leader| self.through_sample(leader.sample)).unwrap_or(&self.steps)
    }

    /// The language of the deciding program, and why it was chosen.
    pub fn language_choice(&self) -> Option<(Language, &str)> {
        self.deciding_steps().iter().rev().find_map(|step| match step {
            Step::Chose { language, reason } => Some((*language, &**reason)),
            _ => None,
        })
    }

    /// The structure of the data that the run was given.
    pub fn data(&self) -> Option<&DataShape> {
        self.steps
            .iter()
            .find_map(|step| if let Step::Attached { data } = step { Some(data) } else { None })
    }

    /// The model's own reply to a chat message that needed no computation.
    pub fn passed_through(&self) -> Option<&Reply> {
        let mut after = self.steps.iter().skip_while(|step| !step.starts_to_pass_through());
        after.find_map(
            |step| if let Step::Replied { reply, .. } = step { Some(reply) } else { None },
        )
    }

    /// The flow that the model planned, as text.
    pub fn plan(&self) -> Option<&str> {
        self.steps
            .iter()
            .find_map(|step| if let Step::Planned { flow } = step { Some(&**flow) } else { None })
    }

    /// The name of the session of which this run is a turn.
    pub fn session(&self) -> Option<&str> {
        self.steps.iter().find_map(|step| match step {
            Step::Joined { session } => Some(&**session),
            _ => None,
        })
    }

    /// The name and the id of each run that this one has started.
    pub fn children(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steps.iter().filter_map(|step| match step {
            Step::Delegated { name, run, .. } => Some((&**name, &**run)),
            _ => None,
        })
    }

    /// Whether the run started other runs, or its last program used state, values or files that
    /// earlier programs left.
    pub fn depends_on_other_runs(&self) -> bool {
        let is_a_follow_up = |request: &ExecRequest| {
            request.session.as_ref().is_some_and(|state| !state.ends_with("#start"))
                || !request.values.is_empty()
                || request.inputs.iter().any(|input| input.is_writable)
        };
        self.children().next().is_some()
            || self.last_execution().is_some_and(|(request, _)| is_a_follow_up(request))
    }

    /// Whether the run gave an answer, or its program ran without failure.
    pub fn has_succeeded(&self) -> bool {
        matches!(self.outcome(), Some((Outcome::Answered(_) | Outcome::Ran(_), _)))
    }

    /// What the user is asked back, if that is why the run has no answer.
    pub fn missing_facts(&self) -> Option<&str> {
        match self.outcome()? {
            (Outcome::Abstained(reason), _) => reason.asks(),
            _ => None,
        }
    }

    /// The execution of the run's last program, or the error that kept the run from finishing.
    pub fn execution(&self) -> Result<&Execution, Error> {
        match (self.error(), self.last_execution()) {
            (Some(error), _) => Err(error.clone()),
            (None, Some((_, execution))) => Ok(execution),
            (None, None) => {
                Err(crate::ErrorKind::Usage.error(format!("no program ran in {}", self.id)))
            }
        }
    }

    /// The last program that ran, and its result. After a vote, it is the leading sample's.
    pub fn last_execution(&self) -> Option<(&ExecRequest, &Execution)> {
        self.deciding_steps().iter().rev().find_map(|step| match step {
            Step::Executed { request, execution } => Some((&**request, &**execution)),
            _ => None,
        })
    }

    /// The model usage of this run, and of the runs that it started.
    pub fn usage(&self) -> Usage {
        let mut usage = self.own_usage();
        for step in &self.steps {
            if let Step::Concluded { usage: theirs, .. } = step {
                usage += *theirs;
            }
        }
        usage
    }

    /// The model usage of this run alone.
    pub fn own_usage(&self) -> Usage {
        let mut usage = Usage::default();
        for step in &self.steps {
            match step {
                Step::Replied { reply, .. } => usage += reply.usage,
                Step::Unanswered { usage: wasted, .. } => usage += *wasted,
                _ => {}
            }
        }
        usage
    }

    /// Splits `total_ms` into what the steps account for and the rest.
    pub fn timing(&self, total_ms: f64) -> Timing {
        let (mut generation, mut execution_ms) = (0.0, 0.0);
        for step in &self.steps {
            match step {
                Step::Replied { elapsed_ms, .. } | Step::Unanswered { elapsed_ms, .. } => {
                    generation += elapsed_ms
                }
                Step::Executed { execution, .. } => {
                    execution_ms +=
                        execution.usage.wall_ms + execution.usage.compile_ms.unwrap_or(0.0)
                }
                _ => {}
            }
        }
        // Calls that ran side by side overlap.
        generation = f64::min(generation, total_ms - execution_ms);
        let to_microseconds = |ms: f64| (ms.max(0.0) * 1000.0).round() / 1000.0;
        Timing {
            generation_ms: to_microseconds(generation),
            execution_ms: to_microseconds(execution_ms),
            overhead_ms: to_microseconds(total_ms - generation - execution_ms),
        }
    }
}

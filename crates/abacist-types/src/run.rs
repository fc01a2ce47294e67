//! A run is an append-only list of steps. Stores hold them as JSON: a change to these types must
//! keep reading what earlier releases wrote.

use crate::{
    Abstention, CommitEvidence, DataShape, Delivery, Doubt, Error, ExecRequest, Execution, Failure,
    HttpRequest, Input, Language, Program, Prompt, Reply, Tally, ToolCall, TypedValue, Usage,
    Value, ValueType, Write,
};
use serde::{Deserialize, Serialize};
use std::fmt;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub started_at: jiff::Timestamp,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    Started {
        job: Job,
        inputs: Vec<Input>,
        seed: u64,
        abacist_version: String,
    },
    Attached {
        data: DataShape,
    },
    /// The program that follows is the one that this earlier run accepted.
    Reused {
        run: String,
    },
    /// No value of the data reaches a model.
    Private,
    /// What became of the last program's changes to its mounts.
    Changed {
        write: Write,
    },
    /// What became of its writes to a database, to hosts and to tools.
    Wrote {
        write: Write,
    },
    /// The program that is running is about to send its first write. With this, it can be finished
    /// even if it is killed.
    Writing {
        request: Box<ExecRequest>,
    },
    /// This write is about to leave. If no later step tells of it, its fate is not known.
    Sending {
        what: String,
    },
    /// What became of that write.
    Sent {
        what: String,
        delivery: Delivery,
    },
    /// The database's transaction is about to be committed.
    Prepared {
        evidence: CommitEvidence,
    },
    /// This write was not sent, for want of `--apply`.
    Held {
        what: String,
    },
    Requested {
        request: HttpRequest,
    },
    Called {
        call: ToolCall,
    },
    /// The run is a turn of this session.
    Joined {
        session: String,
    },
    /// The model's plan, as the text of a flow.
    Planned {
        flow: String,
    },
    /// A step of a flow, or an agent's action, starts as a run of its own. `key` is the hash of all that goes into it.
    Delegated {
        name: String,
        key: String,
        run: String,
    },
    Concluded {
        name: String,
        run: String,
        status: String,
        usage: Usage,
    },
    /// The template of an A/B test that this run has.
    Assigned {
        variant: String,
    },
    /// One of several samples starts. They count from 1.
    Sampled {
        sample: u32,
        approach: String,
    },
    /// The sample gave a value, which has this chance of being right.
    Weighed {
        sample: u32,
        doubts: Vec<Doubt>,
        chance: f64,
    },
    /// The model wrote no program, and said why.
    Declined {
        reason: Abstention,
    },
    Voted {
        tally: Tally,
    },
    /// There is no answer yet, so this stage of the fallback chain starts.
    FellBack {
        stage: String,
    },
    /// The question waits for a person.
    Referred,
    /// The program that follows is a person's decision on this earlier run.
    Reviewed {
        run: String,
    },
    /// The language of the programs from here on.
    Chose {
        language: Language,
        reason: String,
    },
    /// Something that whoever reads the result should know.
    Warned {
        warning: String,
    },
    Prompted {
        attempt: u32,
        template: TemplateId,
        model: String,
        prompt: Prompt,
    },
    Replied {
        reply: Reply,
        cached: bool,
        elapsed_ms: f64,
    },
    /// The call gave no reply that could be used, and may have been billed all the same.
    Unanswered {
        usage: Usage,
        elapsed_ms: f64,
    },
    /// `rule` says which part of the reply became the program.
    Extracted {
        program: Program,
        rule: String,
    },
    /// The request's standard input is not here: it is the input named `stdin`.
    Executed {
        request: Box<ExecRequest>,
        execution: Box<Execution>,
    },
    Rejected {
        setback: Setback,
    },
    Finished {
        outcome: Outcome,
        timing: Timing,
    },
}

/// The name of the stage in which a chat message goes to the model as it is.
pub const PASS_THROUGH: &str = "pass-through";

impl Step {
    pub fn starts_to_pass_through(&self) -> bool {
        matches!(self, Self::FellBack { stage } if stage == PASS_THROUGH)
    }
}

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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer_type: Option<ValueType>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        schema: Option<serde_json::Value>,
    },
    /// `text` is the flow's file, with its programs written in.
    Flow { name: String, text: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TemplateId {
    pub name: String,
    pub version: u32,
    pub sha256: String,
}

/// Why an attempt gave no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
pub enum Setback {
    NoProgram,
    Truncated,
    Refused,
    Repeated,
    Failed(Failure),
    /// The program ran, and what it gave cannot be the answer.
    NoValue(String),
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoProgram => f.write_str("the reply holds no program"),
            Self::Truncated => f.write_str("the reply was cut off at its length limit"),
            Self::Refused => f.write_str("the model's provider declined to reply"),
            Self::Repeated => f.write_str("the model sent the same failing program again"),
            Self::Failed(failure) => failure.fmt(f),
            Self::NoValue(why) => f.write_str(why),
        }
    }
}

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
    Failed(Setback),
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
    pub fn job(&self) -> Option<&Job> {
        self.steps.iter().find_map(|step| match step {
            Step::Started { job, .. } => Some(job),
            _ => None,
        })
    }

    /// The type and the schema that its value had to have.
    pub fn wanted(&self) -> (Option<ValueType>, Option<&serde_json::Value>) {
        match self.job() {
            Some(Job::Ask { answer_type, schema, .. } | Job::Exec { answer_type, schema, .. }) => {
                (*answer_type, schema.as_ref())
            }
            _ => (None, None),
        }
    }

    /// `None` while the run is under way, or if its process was killed.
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

    /// All the steps, or after a vote those up to the end of the leading sample.
    pub(crate) fn deciding_steps(&self) -> &[Step] {
        let leader = self.tally().and_then(|tally| tally.candidates.first());
        leader.and_then(|leader| self.through_sample(leader.sample)).unwrap_or(&self.steps)
    }

    /// The language of the deciding program, and why it was chosen.
    pub fn choice(&self) -> Option<(Language, &str)> {
        self.deciding_steps().iter().rev().find_map(|step| match step {
            Step::Chose { language, reason } => Some((*language, &**reason)),
            _ => None,
        })
    }

    pub fn data(&self) -> Option<&DataShape> {
        self.steps
            .iter()
            .find_map(|step| if let Step::Attached { data } = step { Some(data) } else { None })
    }

    /// Whether the deciding program only states its value.
    pub fn is_stated(&self) -> bool {
        crate::Answer::from(self).doubts.iter().any(|doubt| doubt.check == "constant")
    }

    /// The model's own reply to a chat message that needed no computation.
    pub fn passed_through(&self) -> Option<&Reply> {
        let mut after = self.steps.iter().skip_while(|step| !step.starts_to_pass_through());
        after.find_map(
            |step| if let Step::Replied { reply, .. } = step { Some(reply) } else { None },
        )
    }

    pub fn plan(&self) -> Option<&str> {
        self.steps
            .iter()
            .find_map(|step| if let Step::Planned { flow } = step { Some(&**flow) } else { None })
    }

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

    /// Whether its last program uses what other programs have left.
    pub fn leans_on_others(&self) -> bool {
        let is_a_follow_up = |request: &ExecRequest| {
            request.session.as_ref().is_some_and(|state| !state.ends_with("#start"))
                || !request.values.is_empty()
                || request.inputs.iter().any(|input| input.is_writable)
        };
        self.children().next().is_some()
            || self.last_execution().is_some_and(|(request, _)| is_a_follow_up(request))
    }

    /// Whether it gave a value, or did what it was to do.
    pub fn has_succeeded(&self) -> bool {
        matches!(self.outcome(), Some((Outcome::Answered(_) | Outcome::Ran(_), _)))
    }

    /// The model's words for what the question lacks, if that is why it has no answer.
    pub fn missing_facts(&self) -> Option<&str> {
        match self.outcome()? {
            (Outcome::Abstained(Abstention::MissingFacts(what)), _) => Some(what),
            _ => None,
        }
    }

    /// What came of an `exec`.
    pub fn execution(&self) -> Result<&Execution, Error> {
        match (self.error(), self.last_execution()) {
            (Some(error), _) => Err(error.clone()),
            (None, Some((_, execution))) => Ok(execution),
            (None, None) => {
                Err(crate::ErrorKind::Usage.error(format!("no program ran in {}", self.id)))
            }
        }
    }

    /// After a vote, it is that of the leading sample.
    pub fn last_execution(&self) -> Option<(&ExecRequest, &Execution)> {
        self.deciding_steps().iter().rev().find_map(|step| match step {
            Step::Executed { request, execution } => Some((&**request, &**execution)),
            _ => None,
        })
    }

    /// With that of the runs which it has started.
    pub fn usage(&self) -> Usage {
        let mut usage = self.own_usage();
        for step in &self.steps {
            if let Step::Concluded { usage: theirs, .. } = step {
                usage += *theirs;
            }
        }
        usage
    }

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

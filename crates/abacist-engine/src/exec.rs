//! Runs a given program, or one from the record, with no model.

use crate::{Engine, recorder::Recorder, text::refuse_over};
use abacist_types::{
    ErrorKind::Usage, ExecRequest, Execution, Job, Outcome, Policy, Program, REDACTED, Result, Run,
    Setback, Step, Value,
};
use serde::Serialize;

pub const LONGEST_PROGRAM: usize = 1 << 20;
pub const LONGEST_STDIN: usize = 64 << 20;
const STDIN: &str = "stdin";

#[derive(Clone, Debug)]
pub struct Script {
    pub program: Program,
    pub stdin: Vec<u8>,
    pub args: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Replay {
    pub id: String,
    /// Whether it gave the same value, or failed in the same way.
    pub same: bool,
    pub recorded: Execution,
    pub replayed: Execution,
}

impl Engine {
    pub(crate) fn request(&self, program: Program, seed: u64) -> ExecRequest {
        ExecRequest {
            limits: self.settings.limits,
            seed: Some(seed),
            policy: self.settings.policy.unwrap_or(Policy::Open),
            allow_imports: self.settings.allow_imports.clone(),
            allow_commands: self.settings.allow_commands.clone(),
            ..ExecRequest::new(program)
        }
    }

    /// Runs a program. An `Err` means that no run could be recorded.
    pub async fn exec(&self, Script { program, stdin, args }: Script) -> Result<Run> {
        refuse_over("the program", program.source.len(), LONGEST_PROGRAM)?;
        refuse_over("the program's input", stdin.len(), LONGEST_STDIN)?;
        refuse_over(
            "the list of arguments",
            args.iter().map(|arg| arg.len() + 1).sum(),
            LONGEST_PROGRAM,
        )?;
        let job = Job::Exec { program: program.clone() };
        let mut recorder =
            Recorder::start(self, job, &[(STDIN, &stdin)], self.settings.seed).await?;
        let request = ExecRequest { stdin, args, ..self.request(program, recorder.seed) };
        let execution = self.unless_interrupted(recorder.execute(request)).await;
        let outcome = execution.map(|execution| match execution.error {
            Some(failure) => Outcome::Failed(Setback::Failed(failure)),
            None => Outcome::Ran(execution.result),
        });
        recorder.finish(outcome).await
    }

    /// Runs the last program of `run` again, with the same input, limits and seed.
    pub async fn replay(&self, run: &Run) -> Result<Replay> {
        let (request, recorded) = run.last_execution().ok_or_else(|| {
            Usage.error(format!("no program ran in {}, so there is none to replay", run.id))
        })?;
        let mut request = request.clone();
        if let Some(Step::Started { inputs, .. }) = run.steps.first()
            && let Some(stdin) = inputs.iter().find(|input| input.name == STDIN)
        {
            request.stdin = self.store.blob(&stdin.sha256).await?;
        }
        let stdin = String::from_utf8_lossy(&request.stdin).into_owned();
        if [&request.program.source, &stdin]
            .into_iter()
            .chain(&request.args)
            .any(|text| text.contains(REDACTED))
        {
            self.cache.observer.notice(
                "A secret was masked in the stored program or its input, so this is not quite the run that was",
            );
        }
        let mut replayed = self.unless_interrupted(self.executor.execute(&request, &())).await?;
        self.redactor.mask(&mut replayed);
        let failure =
            |execution: &Execution| execution.error.clone().map(|error| (error.kind, error.name));
        // What stands beside a value, and how a print is typed, can differ between releases.
        let core = |value: &Value| (value.value_type(), value.json().clone());
        let is_same_value = recorded.result.as_ref().map(core)
            == replayed.result.as_ref().map(core)
            || replayed.was_printed()
                && recorded
                    .result
                    .as_ref()
                    .is_some_and(|value| value.text() == replayed.stdout.trim_end());
        let same = is_same_value && failure(recorded) == failure(&replayed);
        Ok(Replay { id: run.id.clone(), same, recorded: recorded.clone(), replayed })
    }
}

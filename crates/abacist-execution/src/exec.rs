//! Runs a given program, with no model.

use crate::{
    accept::ValueRule, access::SendPolicy, attach::attach, attached::Attached, caller::Caller,
    commit::commit_writes, context::RunContext, diagnose::misspelling, inputs::Inputs,
    run::execute, session::Session, wanted::OutputSpec,
};
use abacist_data::text::refuse_over;
use abacist_types::{
    Artifact, AttemptError, Execution, Job, Outcome, Policy, Program, Result, Run, Style, ValueType,
};
use futures::future::BoxFuture;

/// The limit on a program's source, and separately on its arguments.
pub const MAX_PROGRAM_BYTES: usize = 1 << 20;
pub const MAX_STDIN_BYTES: usize = 64 << 20;
/// The name under which a run keeps its standard input.
pub const STDIN: &str = "stdin";

/// A program that the caller supplies, with all that it runs with.
#[derive(Clone, Debug)]
pub struct Script {
    pub program: Program,
    pub stdin: Vec<u8>,
    pub args: Vec<String>,
    pub inputs: Inputs,
    pub wanted: OutputSpec,
    pub answer_type: Option<ValueType>,
    /// Whether the program answers a question. It must then give a value, and not only report that
    /// it could not.
    pub answering: bool,
    /// The question that the program answers, or empty if that is not known.
    pub question: String,
    /// The name of the recipe that the program is from.
    pub recipe: Option<String>,
    /// The policy to use if the `policy` setting is not given.
    pub policy: Option<Policy>,
    pub session: Option<Session>,
    /// Files to put in the working directory unchanged, without reading them as tables.
    pub files: Vec<Artifact>,
    pub style: Style,
    pub caller: Caller,
}

impl Script {
    pub fn new(program: Program) -> Self {
        Self {
            program,
            stdin: Vec::new(),
            args: Vec::new(),
            inputs: Inputs::default(),
            wanted: OutputSpec::default(),
            answer_type: None,
            answering: false,
            question: String::new(),
            recipe: None,
            policy: None,
            session: None,
            files: Vec::new(),
            style: Style::Usual,
            caller: Caller::default(),
        }
    }

    /// Makes it an edit of the program of `run`: it answers the same question, under the same policy,
    /// and in a session it takes the place of that turn.
    pub fn editing(self, run: &Run) -> Self {
        Self {
            question: run.question().unwrap_or_default().into(),
            policy: run.last_request().map(|request| request.policy),
            session: self.session.map(|session| session.editing(&run.id)),
            ..self
        }
    }

    /// Fails if the source, the standard input or the arguments are too large.
    pub fn validate(&self) -> Result<()> {
        refuse_over("the program", self.program.source.len(), MAX_PROGRAM_BYTES)?;
        refuse_over("the program's input", self.stdin.len(), MAX_STDIN_BYTES)?;
        refuse_over(
            "the list of arguments",
            self.args.iter().map(|arg| arg.len() + 1).sum(),
            MAX_PROGRAM_BYTES,
        )
    }
}

/// Runs a program. An `Err` means that no run could be recorded.
pub fn exec_script<'a>(cx: &'a RunContext, mut script: Script) -> BoxFuture<'a, Result<Run>> {
    Box::pin(async move {
        script.validate()?;
        let mut attached = attach(cx, &script.inputs).await?;
        if !script.inputs.access.is_guest_program {
            attached.granted.send_policy = SendPolicy::Send;
        }
        attached.carried.files.clone_from(&script.files);
        attached.caller = std::mem::take(&mut script.caller);
        if let Some(session) = &script.session {
            attached.join(cx, session, None, false).await?;
        }
        exec_over(cx, script, &attached).await
    })
}

/// Runs a program over inputs that are open already.
pub async fn exec_over(cx: &RunContext, script: Script, attached: &Attached) -> Result<Run> {
    exec_with_warnings(cx, script, attached, &|_| Vec::new()).await
}

/// Runs a program as [`exec_over`] does, and records with it the warnings that `warnings` derives
/// from its execution.
pub fn exec_with_warnings<'a>(
    cx: &'a RunContext,
    mut script: Script,
    attached: &'a Attached,
    warnings: &'a (dyn Fn(&Execution) -> Vec<String> + Sync),
) -> BoxFuture<'a, Result<Run>> {
    Box::pin(async move {
        let mut request = attached.request(cx, script.program.clone(), 0)?;
        let job = Job::Exec {
            program: script.program.clone(),
            question: Some(script.question.clone()).filter(|text| !text.is_empty()),
            recipe: script.recipe.clone(),
            answer_type: script.answer_type,
            schema: script.wanted.schema.as_ref().map(|schema| schema.json().clone()),
        };
        let mut recorder =
            attached.start_run(cx, job, &[(STDIN, &script.stdin)], cx.config.settings.seed).await?;
        request.stdin = std::mem::take(&mut script.stdin);
        request.args = std::mem::take(&mut script.args);
        request.seed = Some(recorder.seed);
        request.answering = script.answering;
        request.explains = script.wanted.explains && attached.can_explain(script.program.language);
        request.style = script.style;
        request.policy = cx.config.settings.policy.or(script.policy).unwrap_or(request.policy);
        let Script { program, question, answer_type, wanted, .. } = &script;
        let rule = ValueRule::new(cx, (attached, &request), question, *answer_type, wanted);
        let review = |execution: &mut Execution| {
            rule.enforce(execution);
            execution.warnings.splice(..0, attached.warnings());
            if script.answering {
                execution.warnings.extend(misspelling(attached, program).map(|found| found.hint));
            }
            execution.warnings.extend(warnings(execution));
        };
        let run = async {
            let execution = execute(&mut recorder, attached, request, review).await?;
            if let Some(failure) = execution.error {
                return Ok(Outcome::Failed(AttemptError::Failed(failure)));
            }
            commit_writes(cx, attached, &mut recorder)
                .await
                .map(|()| Outcome::Ran(execution.result))
        };
        let outcome = cx.unless_interrupted(run).await;
        attached.finish(recorder, outcome).await
    })
}

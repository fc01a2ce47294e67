//! Runs a flow's steps, each as soon as the steps that it needs are done.
//!
//! Each step gets copies of the files of the steps that it needs, so parallel steps cannot disturb
//! each other and a failed step spoils nothing. Deleting a file does not hide it from later steps.

use super::file::{Flow, FlowStep};
use crate::saved_program::{RecipeChecks, refuse_short_range};
use abacist_data::{DataCache, has_word};
use abacist_execution::{
    access::SendPolicy,
    attach::attach_again,
    attached::Attached,
    carried::{CarriedState, has_columns},
    context::{RunContext, new_id},
    diagnose::error_for_model,
    exec::{Script, exec_over},
    inputs::{Inputs, Writes},
    recorder::Recorder,
    runs::load_artifacts,
    session::Session,
    wanted::OutputSpec,
};
use abacist_runtime::LanguageProfile;
use abacist_solver::{
    client::ModelClient, question::Question, setup::SolverSetup, solver::Solver, task::Task,
};
use abacist_types::{
    Answer, Artifact, AttemptError, ErrorKind::Usage, Execution, Outcome, Program, Result, Run,
    Step, Value, ValueType, Write,
};
use futures::{StreamExt, stream::FuturesUnordered};

/// The caller's options for one run of a flow.
#[derive(Clone, Debug, Default)]
pub struct FlowOptions {
    pub inputs: Inputs,
    /// Values that override the defaults of the flow's parameters.
    pub parameters: Vec<(String, String)>,
    /// The form that the last step's value must have.
    pub wanted: OutputSpec,
    /// The type that the last step's value must have.
    pub answer_type: Option<ValueType>,
    /// Start again, even if the flow's last run was stopped.
    pub is_fresh: bool,
    /// The model may repair any program that fails, and not only one whose step has a question.
    pub repairs: bool,
    /// Send the model no value of the data.
    pub is_private: bool,
    /// The name of the recipe that it runs as. Its programs are then treated as written by a model,
    /// and no model is called.
    pub recipe: Option<String>,
    pub context: Option<String>,
    pub system: Option<String>,
    /// The maximum number of samples that vote on each step that has a question.
    pub samples: Option<u32>,
    /// The user key that selects the A/B variant for steps that have a question.
    pub user: Option<String>,
}

/// How far one step of a running flow has got.
pub(super) enum StepState {
    Waiting,
    /// Its program failed, and the model is to write another. Holds the failure as the model is
    /// told it.
    NeedsRepair(String),
    Running,
    Done(StepOutput),
    /// It has writes that wait to be applied, so what needs it waits too.
    Staged(StepOutput),
    /// It failed for good. There is no run if it could not start.
    Failed(Outcome, Option<Run>),
}

/// The run of a step that succeeded, and the files that it made.
pub(super) struct StepOutput {
    pub run: Run,
    pub files: Vec<Artifact>,
}

impl StepOutput {
    fn value(&self) -> Option<&Value> {
        self.run.outcome()?.0.value()
    }
}

/// One run of a flow in progress.
pub(super) struct FlowRunner<'a> {
    pub cx: &'a RunContext,
    /// The flow as its file has it, with its `{{parameters}}` still in place.
    pub unfilled: &'a Flow,
    /// The flow with its parameters filled in.
    pub flow: &'a Flow,
    pub options: &'a FlowOptions,
    pub attached: &'a Attached,
    /// `None` if no model may be called.
    pub client: Option<ModelClient<'a>>,
    /// The stopped run that this one resumes.
    pub stopped: Option<&'a Run>,
    /// The session whose turns the steps are, if the flow is a conversation.
    pub session: Option<&'a Session>,
}

impl FlowRunner<'_> {
    /// Runs the steps to the end. After a failure no new step starts, and those that are running
    /// finish.
    pub async fn run(
        &self,
        identity: Option<&str>,
        recorder: &mut Recorder<'_>,
    ) -> Result<Outcome> {
        let mut states: Vec<_> = self.flow.steps.iter().map(|_| StepState::Waiting).collect();
        self.reuse_finished_steps(&mut states, recorder).await?;
        recorder.write().await?;
        if let Some(identity) = identity {
            self.cx.store.set_flow_run(identity, &recorder.id()).await?;
        }
        let mut running = FuturesUnordered::new();
        loop {
            let has_failed = states.iter().any(|state| matches!(state, StepState::Failed(..)));
            for index in 0..states.len() {
                if has_failed {
                    break;
                }
                let (StepState::Waiting | StepState::NeedsRepair(_), Some(key)) =
                    (&states[index], self.key(index, &states))
                else {
                    continue;
                };
                let id = new_id()?;
                let carried = self.results(self.flow.ancestors(index), &states);
                let masked = self.flow.ancestors(index).into_iter().find(|&need| {
                    let StepState::Done(done) = &states[need] else { return false };
                    done.run.execution().is_ok_and(Execution::has_masked_result)
                });
                if let Some(need) = masked {
                    let why = format!(
                        "what the step {} gave held a secret, which is masked, so it is not passed on",
                        self.flow.steps[need].name
                    );
                    let error = Usage.error(why).or_hint(
                        "if that is no secret, change the redact settings, and pass --fresh",
                    );
                    states[index] = StepState::Failed(Outcome::Error(error), None);
                    break;
                }
                recorder
                    .add(Step::Delegated {
                        name: self.flow.steps[index].name.clone(),
                        key,
                        run: id.clone(),
                    })
                    .await?;
                let problem = match std::mem::replace(&mut states[index], StepState::Running) {
                    StepState::NeedsRepair(problem) => Some(problem),
                    _ => None,
                };
                running.push(async move {
                    (
                        index,
                        problem.is_some(),
                        Box::pin(self.step(index, id, carried, problem)).await,
                    )
                });
            }
            let Some((index, was_a_repair, ended)) = running.next().await else { break };
            states[index] = match ended {
                Ok(run) => self.conclude(index, run, !was_a_repair, recorder).await?,
                Err(error) => StepState::Failed(Outcome::Error(error), None),
            };
        }
        self.outcome(states, recorder).await
    }

    /// The values, files and programs of `steps`. Of two files with one name, the later step's is
    /// kept.
    fn results(&self, steps: Vec<usize>, states: &[StepState]) -> CarriedState {
        let mut carried = CarriedState::default();
        let CarriedState { values, files, programs, .. } = &mut carried;
        for index in steps {
            let (StepState::Done(done) | StepState::Staged(done)) = &states[index] else {
                continue;
            };
            values.extend(
                done.value().map(|value| (self.flow.steps[index].name.clone(), value.clone())),
            );
            files.retain(|file| done.files.iter().all(|newer| newer.name != file.name));
            files.extend(done.files.iter().cloned());
            programs.extend(
                done.run.last_execution().map(|(request, _)| request.program.source.clone()),
            );
        }
        carried
    }

    /// Runs one step as a run of its own, with this `id`. `problem` is set if its program has
    /// failed, and the model is to repair it.
    async fn step(
        &self,
        index: usize,
        id: String,
        mut carried: CarriedState,
        problem: Option<String>,
    ) -> Result<Run> {
        let (cx, options, step) = (self.cx, self.options, &self.flow.steps[index]);
        let can_query = step
            .language
            .is_none_or(|language| LanguageProfile::of(language).database_prompt.is_some());
        let is_users_program = step.program.is_some()
            && problem.is_none()
            && options.recipe.is_none()
            && !options.inputs.access.is_guest_program;
        let mut inputs = options.inputs.clone();
        if !step.database.unwrap_or(can_query) {
            inputs.database = None;
        }
        if is_users_program && inputs.writes == Writes::Staged {
            inputs.writes = Writes::Applied;
        }
        let mut attached = attach_again(cx, self.attached, &inputs, id).await?;
        if is_users_program {
            attached.granted.send_policy = SendPolicy::Send;
        }
        if let Some(language) = step.language {
            attached.granted = attached.granted.for_language(language);
        }
        if let Some(session) = self.session {
            attached.join(cx, session, None, false).await?;
            carried = CarriedState::default();
        }
        let tables: Vec<_> =
            carried.values.extract_if(.., |(_, value)| has_columns(value)).collect();
        attached.carried = carried;
        if problem.is_some() {
            attached.failed_program.clone_from(&step.program);
        }
        let disclosable_text = attached.disclosable_text();
        for (name, table) in tables {
            attached.dataset.add_value(&DataCache::new(&cx.config.folders.cache), &name, &table)?;
        }
        if self.is_private() {
            let names = attached
                .dataset
                .tables()
                .flat_map(|table| &table.columns)
                .map(|column| column.name.clone());
            attached.carried.hidden_columns =
                names.filter(|name| !has_word(&disclosable_text, name)).collect();
        }
        let is_last = index + 1 == self.flow.steps.len();
        let wanted = if is_last { options.wanted.clone() } else { OutputSpec::default() };
        let answer_type =
            if is_last { options.answer_type.or(step.answer_type) } else { step.answer_type };
        match (step.language.zip(step.program.as_ref()), &self.client) {
            (Some((language, source)), _) if problem.is_none() => {
                let program = Program::new(language, source);
                if options.recipe.is_some() {
                    refuse_short_range(&attached, &program)?;
                }
                let question = step.question.clone().unwrap_or_default();

                let script = Script {
                    wanted,
                    answer_type,
                    answering: options.recipe.is_some() && step.question.is_some(),
                    question,
                    recipe: options.recipe.clone(),
                    policy: step.policy,
                    ..Script::new(program)
                };
                if options.recipe.is_none() {
                    return exec_over(cx, script, &attached).await;
                }
                let saved = self.unfilled.steps[index].program.as_deref().unwrap_or_default();
                let saved = Program::new(language, saved);
                let defaults = &self.unfilled.parameters;
                let recipe_checks =
                    RecipeChecks::new(&saved, &script.question, defaults, &options.parameters);
                recipe_checks.run(cx, script, &attached).await
            }
            (_, Some(client)) => {
                let question = Question { wanted, answer_type, ..self.question(step, problem) };
                let setup = SolverSetup::load(cx)?;
                let task = Task::new(cx, &setup, question, attached);
                Ok(Solver::start(client.clone(), task).await?.solve().await?.run)
            }
            (_, None) => Err(Usage.error(format!("the step {} needs a model", step.name))),
        }
    }

    fn is_private(&self) -> bool {
        self.options.is_private || self.cx.config.settings.private
    }

    /// The question with which the model writes a step's program, or repairs it after `problem`.
    fn question(&self, step: &FlowStep, problem: Option<String>) -> Question {
        let mut whole = None;
        if !self.flow.question.is_empty() {
            whole = Some(format!(
                "This is one step, {}, of a larger task: {}",
                step.name, self.flow.question
            ));
        }
        let background: Vec<_> =
            [self.options.context.clone(), whole, problem].into_iter().flatten().collect();
        Question {
            text: step.question.clone().unwrap_or(
                "Write that program again, corrected, to do what it was meant to.".into(),
            ),
            context: if background.is_empty() { None } else { Some(background.join("\n\n")) },
            system: self.options.system.clone(),
            language: step.language,
            is_private: self.is_private(),
            samples: self.options.samples,
            user: self.options.user.clone(),
            ..Question::default()
        }
    }

    /// Records how a step's run ended, and returns the step's next state.
    async fn conclude(
        &self,
        index: usize,
        run: Run,
        may_repair: bool,
        recorder: &mut Recorder<'_>,
    ) -> Result<StepState> {
        let step = &self.flow.steps[index];
        let outcome = run.outcome().map_or(Outcome::Drafted, |(outcome, _)| outcome.clone());
        recorder.conclude_child(&step.name, &run);
        if run.has_succeeded() {
            let done = StepOutput { files: load_artifacts(self.cx, &run).await?, run };
            return Ok(if done.run.is_staged() {
                StepState::Staged(done)
            } else {
                StepState::Done(done)
            });
        }
        let is_repairable = may_repair
            && self.client.is_some()
            && (self.options.repairs || step.question.is_some())
            && run.write_state().is_none_or(|write| write == Write::NotMade);
        Ok(match (outcome, step.language.zip(step.program.as_ref())) {
            (Outcome::Failed(error), Some((language, source))) if is_repairable => {
                let explanation = error_for_model(
                    &error,
                    &Program::new(language, source),
                    self.attached,
                    self.is_private(),
                );
                let source = self.cx.redactor.text(source.trim());
                StepState::NeedsRepair(format!(
                    "This program failed:\n```{language}\n{source}\n```\n{explanation}"
                ))
            }
            (outcome, _) => StepState::Failed(outcome, Some(run)),
        })
    }

    /// The outcome of the whole flow: the first failed step's, or else the last step's value.
    async fn outcome(
        &self,
        states: Vec<StepState>,
        recorder: &mut Recorder<'_>,
    ) -> Result<Outcome> {
        let named = || self.flow.steps.iter().map(|step| &step.name).zip(&states);
        if let Some((name, StepState::Failed(outcome, run))) =
            named().find(|(_, state)| matches!(state, StepState::Failed(..)))
        {
            if let Some(run) = run {
                recorder.take_result(run, Vec::new(), Vec::new());
            }
            let in_its_step = |text: &mut String| *text = format!("{text} (in the step {name})");
            let mut outcome = outcome.clone();
            match &mut outcome {
                Outcome::Error(error) => in_its_step(&mut error.message),
                Outcome::Failed(AttemptError::Failed(failure)) => in_its_step(&mut failure.message),
                Outcome::Failed(error) => {
                    *error = AttemptError::NoValue(format!("{error} (in the step {name})"))
                }
                _ => {}
            }
            return Ok(outcome);
        }
        if states.iter().any(|state| matches!(state, StepState::Waiting)) {
            let staged: Vec<_> = named()
                .filter(|(_, state)| matches!(state, StepState::Staged(_)))
                .map(|(name, _)| &**name)
                .collect();
            return Ok(Outcome::Failed(AttemptError::NoValue(format!(
                "the flow waits until the writes of {} are applied",
                staged.join(" and ")
            ))));
        }
        let Some(StepState::Done(last) | StepState::Staged(last)) = states.last() else {
            return Ok(Outcome::Ran(None));
        };
        let mut order = self.flow.ancestors(states.len() - 1);
        order.splice(
            ..0,
            (0..states.len() - 1).filter(|index| !order.contains(index)).collect::<Vec<_>>(),
        );
        order.push(states.len() - 1);
        let (mut warnings, of_last) = (Vec::new(), Answer::from(&last.run).warnings);
        for (name, state) in named().take(states.len() - 1) {
            if let StepState::Done(done) | StepState::Staged(done) = state {
                // Every step has the notes on how the files were read.
                let own = Answer::from(&done.run).warnings.into_iter();
                let own = own.filter(|warning| !of_last.contains(warning));
                warnings.extend(own.map(|warning| format!("{warning} (in the step {name})")));
            }
        }
        for step in &last.run.steps {
            if let Step::Warned { warning } = step {
                warnings.push(warning.clone());
            }
        }
        recorder.take_result(&last.run, self.results(order, &states).files, warnings);
        Ok(Outcome::Ran(last.value().cloned()))
    }
}

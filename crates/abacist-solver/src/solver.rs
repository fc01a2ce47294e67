//! Solves one question: takes samples until a vote settles it, and else tries the fallbacks.

mod sampling;
mod weighing;

use crate::{
    agent::AgentSession,
    ask_back,
    assumptions::note_assumptions,
    briefing::Briefing,
    calls::consult,
    chat::{chat_background, end_chat},
    client::ModelClient,
    glossary::glossary_for,
    question::{AskMode, Question},
    reply::continue_question,
    reuse::Reuse,
    review::refer,
    sample::SentPrompts,
    setup::SolverSetup,
    strategy::{Round, Strategy},
    task::Task,
    template::Variables,
};
use abacist_checks::{shape::AskedShape, vote::Poll};
use abacist_config::Fallback;
use abacist_execution::{
    attach::attach, context_tables::is_from_context, recorder::Recorder, session::open_session,
};
use abacist_types::{
    Abstention, AttemptError, Error, ErrorKind, Outcome, Program, Result, Run, Step, Value,
};
use futures::future::BoxFuture;
use std::{mem, sync::Arc};

/// The state of the search for one answer.
pub struct Solver<'cx> {
    task: Task<'cx>,
    strategy: Arc<Strategy>,
    client: ModelClient<'cx>,
    recorder: Recorder<'cx>,
    briefing: Briefing,
    sent: SentPrompts,
    agent: Option<AgentSession>,
    /// Set if the answer's program may be one from an earlier run, and may be kept for a later one.
    reuse: Option<Reuse>,
    poll: Poll,
    /// Why the last sample that failed did so.
    last_error: Option<AttemptError>,
}

/// A question's record, and beside it what came of it before any masking.
pub struct Solution {
    pub run: Run,
    pub value: Option<Value>,
    pub poll: Poll,
}

/// What is set aside while a fallback's model votes.
struct FirstModel<'cx> {
    client: ModelClient<'cx>,
    sent: SentPrompts,
    poll: Poll,
}

impl<'cx> Solver<'cx> {
    /// Opens the question's inputs and its session, and starts its record.
    pub fn open(
        client: ModelClient<'cx>,
        setup: &'cx SolverSetup,
        mut question: Question,
    ) -> BoxFuture<'cx, Result<Self>> {
        Box::pin(async move {
            let cx = client.cx;
            if let Some(chat) = &question.chat {
                question.context = chat_background(chat, &client).await?;
            }
            let is_reply = continue_question(cx, &mut question).await?;
            if question.mode == AskMode::Agent {
                let access = &mut question.inputs.access;
                if access.tools.is_empty() && !access.only_named_tools {
                    access.tools.push("*".into());
                }
                if question.session.is_none() {
                    question.session = Some(open_session(cx, None)?);
                }
            }
            let attached = attach(cx, &question.inputs).await?;
            let mut task = Task::new(cx, setup, question, attached);
            task.is_reply = is_reply;
            let mut agent = None;
            if let Some(session) = task.question.session.clone() {
                if task.question.mode == AskMode::Agent {
                    agent = Some(AgentSession::new(&task, session.clone()));
                }
                task.join(&session).await?;
            }
            task.read_context_tables()?;
            // An agent's steps are turns of their own, so the question itself holds none.
            if let (Some(_), Some(turn)) = (&agent, &task.attached.turn) {
                turn.release().await;
            }
            Ok(Self { agent, ..Self::start(client, task).await? })
        })
    }

    /// Starts the record of a task whose inputs are open already, such as a flow's step.
    pub async fn start(client: ModelClient<'cx>, task: Task<'cx>) -> Result<Self> {
        let mut strategy = Strategy::new(&task)?;
        let mut recorder = task.start_run().await?;
        for step in strategy.notes.drain(..) {
            recorder.note(step);
        }
        let shape = AskedShape::of(&task.question.text);
        Ok(Self {
            task,
            strategy: Arc::new(strategy),
            client,
            recorder,
            briefing: Briefing::default(),
            sent: SentPrompts::default(),
            agent: None,
            reuse: None,
            poll: Poll { shape, ..Poll::default() },
            last_error: None,
        })
    }

    /// Looks for the answer, and ends the record. An `Err` means that the run could not be recorded.
    pub fn solve(mut self) -> BoxFuture<'cx, Result<Solution>> {
        Box::pin(async move {
            let (cx, strategy, is_agent) =
                (self.task.cx, self.strategy.clone(), self.agent.is_some());
            let search = async {
                if let Some(reused) = cx.unless_interrupted(self.prepare()).await? {
                    return Ok(reused);
                }
                let mut outcome = Outcome::Failed(AttemptError::NoProgram);
                for round in &strategy.rounds {
                    if let Some(fallback) = &round.fallback
                        && !self.fall_back(fallback, &outcome).await?
                    {
                        break;
                    }
                    let first_model = self.switch_model(round)?;
                    let mut ending = self.take_samples(round).await;
                    if let Some(first_model) = first_model {
                        ending = self.switch_back(first_model, ending);
                    }
                    let ending = self.excuse_failed_confirmation(ending);
                    outcome = ending?.unwrap_or_else(|| self.close_vote());
                }
                self.conclude(outcome).await
            };
            // An agent's step is a run of its own, which must live to record that it was interrupted.
            let outcome = if is_agent { search.await } else { cx.unless_interrupted(search).await };
            self.finish(outcome).await
        })
    }

    /// Tries an earlier run's program, and returns its outcome if it does for this data. Else
    /// gathers what the model is to be shown.
    async fn prepare(&mut self) -> Result<Option<Outcome>> {
        let task = &mut self.task;
        task.link().await?;
        task.find_unconfirmed_results().await?;
        task.glossary = glossary_for(task).await?;
        if self.strategy.is_one_sample()
            || self.strategy.confirms && !self.strategy.requires_confidence
        {
            self.reuse = Reuse::for_task(task, self.strategy.template.as_ref());
        }
        if let Some(reuse) = &self.reuse
            && let Some(outcome) = reuse.try_earlier_program(task, &mut self.recorder).await?
        {
            return Ok(Some(outcome));
        }
        self.briefing = Briefing::gather(task, &self.client, &self.strategy.views()).await?;
        if let Some(agent) = &mut self.agent
            && self.strategy.may_take_several()
        {
            agent.set_checkpoint().await?;
        }
        Ok(None)
    }

    /// Starts `fallback`, if the outcome so far calls for one. Returns whether samples follow.
    async fn fall_back(&mut self, fallback: &Fallback, outcome: &Outcome) -> Result<bool> {
        let lacks_an_answer = match outcome {
            Outcome::Abstained(reason) => *reason != Abstention::NoComputation,
            Outcome::Failed(_) => true,
            _ => false,
        };
        let has_written = self.task.attached.effects().has_begun
            || self.agent.as_ref().is_some_and(|agent| agent.has_written);
        if !lacks_an_answer || has_written {
            return Ok(false);
        }
        self.recorder.add(Step::FellBack { stage: fallback.to_string() }).await?;
        if *fallback == Fallback::Person {
            self.recorder.note(Step::Referred);
            return Ok(false);
        }
        if *fallback == Fallback::Restate {
            let data = self.briefing.data();
            let variables = Variables { data: data.as_deref(), ..self.task.variables() };
            self.briefing.restatement =
                consult(&mut self.recorder, &self.client, &self.task, "restate", variables).await?;
        }
        Ok(true)
    }

    /// If `round` is another model's, gives that model a vote of its own.
    fn switch_model(&mut self, round: &Round) -> Result<Option<FirstModel<'cx>>> {
        let Some(Fallback::Model(name)) = &round.fallback else { return Ok(None) };
        let stronger = self.client.for_model(name)?;
        let Poll { samples, shape, .. } = self.poll;
        let poll = Poll { samples, shape, ..Poll::default() };
        Ok(Some(FirstModel {
            client: mem::replace(&mut self.client, stronger),
            sent: mem::take(&mut self.sent),
            poll: mem::replace(&mut self.poll, poll),
        }))
    }

    /// The stronger model overrules the earlier samples that it disagrees with.
    fn switch_back(
        &mut self,
        first: FirstModel<'cx>,
        ending: Result<Option<Outcome>>,
    ) -> Result<Option<Outcome>> {
        let stronger = mem::replace(&mut self.client, first.client);
        self.sent = first.sent;
        self.poll.overrule(first.poll);
        match ending {
            Err(error @ Error { kind: ErrorKind::Model, .. })
                if !self.task.setup.requires_every_model =>
            {
                let warning = format!("the fallback {} could not be used: {error}", stronger.name);
                self.recorder.note(Step::Warned { warning });
                Ok(None)
            }
            ending => ending,
        }
    }

    /// An answer stands, unconfirmed, if the model, the budget or a toolchain fails its confirmation.
    fn excuse_failed_confirmation(
        &mut self,
        ending: Result<Option<Outcome>>,
    ) -> Result<Option<Outcome>> {
        let Err(error) = &ending else { return ending };
        let is_excused = match error.kind {
            ErrorKind::Model | ErrorKind::Budget | ErrorKind::Setup => {
                !self.task.setup.requires_every_model
            }
            // The other approach's prompt may not fit the window.
            ErrorKind::Usage => true,
            _ => false,
        };
        if !self.strategy.confirms || !is_excused || self.poll.leader().is_none() {
            return ending;
        }
        self.recorder
            .note(Step::Warned { warning: format!("the answer could not be confirmed: {error}") });
        Ok(None)
    }

    /// The outcome of the samples so far.
    fn close_vote(&mut self) -> Outcome {
        let mut tally = self.poll.tally(self.task.setup.scorer.leads);
        // Programs that agree prove nothing about a figure that they both take for granted.
        if tally.confident
            && let Some(program) = self.poll.leader().and_then(|own| own.program.as_ref())
        {
            let is_used = |name: &&String| abacist_data::has_word(&program.source, name);
            tally.unconfirmed_input = self.task.unconfirmed_results.iter().find(is_used).cloned();
            tally.confident = tally.unconfirmed_input.is_none();
        }
        let mut objection = self.poll.objection();
        // With a fallback at hand, programs that differ are a reason to try it.
        let has_fallbacks = self.strategy.rounds.len() > 1;
        if self.strategy.confirms && !has_fallbacks && objection == Some(Abstention::NoWinner) {
            objection = None;
        }
        let outcome = match (objection, self.poll.leader()) {
            (Some(reason), _) => Outcome::Abstained(reason),
            (None, None) => {
                let error = self.last_error.clone().unwrap_or(AttemptError::NoProgram);
                ask_back::missing_column(&self.task, &error)
                    .map_or(Outcome::Failed(error), Outcome::Abstained)
            }
            (None, Some(_)) if self.strategy.requires_confidence && !tally.confident => {
                Outcome::Abstained(Abstention::NotConfident)
            }
            (None, Some(leader)) => Outcome::Answered(leader.value.clone()),
        };
        if !self.strategy.is_one_sample() || tally.samples > 1 {
            self.recorder.note(Step::Voted { tally });
        }
        outcome
    }

    /// Does what follows from the last round's outcome, and returns the question's.
    async fn conclude(&mut self, outcome: Outcome) -> Result<Outcome> {
        if let (Outcome::Answered(_), Some(winner)) = (&outcome, self.poll.leader().cloned()) {
            self.adopt(winner.program, winner.warnings).await?;
        }
        match &self.task.question.chat {
            Some(chat) => {
                end_chat(chat, outcome, &self.task, &self.client, &mut self.recorder).await
            }
            None => Ok(outcome),
        }
    }

    /// Passes on the warnings and the assumptions of the program that is the answer, and keeps that
    /// for reuse.
    async fn adopt(&mut self, program: Option<Program>, warnings: Vec<String>) -> Result<()> {
        for warning in warnings {
            self.recorder.note(Step::Warned { warning });
        }
        let Some(program) = program else { return Ok(()) };
        note_assumptions(&self.task, &mut self.recorder, &program);
        if let Some(reuse) = &self.reuse
            && !self.task.is_data_ignored_by(&program)
        {
            reuse.keep(&self.task, &self.recorder.id(), &program).await?;
        }
        Ok(())
    }

    /// Makes a question that is asked back the first turn of a session, in which its reply finds it.
    async fn await_reply(&mut self) -> Result<()> {
        let Self { task, recorder, .. } = self;
        let Question { session, chat, dry_run, .. } = &task.question;
        if session.is_some()
            || chat.is_some()
            || *dry_run
            || task.setup.is_eval
            || task.attached.run.is_some()
        {
            return Ok(());
        }
        let session = open_session(task.cx, None)?.saving_first();
        task.attached.dataset.sources.retain(|source| !is_from_context(source));
        task.join(&session).await?;
        recorder.note(Step::Joined { session: session.name().into() });
        Ok(())
    }

    async fn finish(mut self, mut outcome: Result<Outcome>) -> Result<Solution> {
        if matches!(&outcome, Ok(Outcome::Abstained(reason)) if reason.asks().is_some()) {
            outcome = self.await_reply().await.and(outcome);
        }
        let Self { task, recorder, agent, poll, .. } = self;
        let value = outcome.as_ref().ok().and_then(Outcome::value).cloned();
        let run = if let Some(mut agent) = agent {
            let winner = value.as_ref().and(poll.leader()).map(|leader| leader.sample);
            // A sample that ended the question by itself, with its files, keeps its turns.
            if !matches!(outcome, Ok(Outcome::Ran(_))) {
                let kept = agent.keep_sample(winner).await;
                outcome = outcome.and_then(|outcome| kept.map(|()| outcome));
            }
            agent.session.flush().await;
            let run = recorder.finish(outcome).await?;
            if run.missing_facts().is_some() {
                agent.keep_question(&task, &run).await?;
            }
            run
        } else {
            task.attached.finish(recorder, outcome).await?
        };
        // A value stands only if its turn could be saved.
        let value = if run.error().is_none() { value } else { None };
        if run.steps.contains(&Step::Referred) {
            refer(task.cx, &run).await?;
        }
        Ok(Solution { run, value, poll })
    }
}

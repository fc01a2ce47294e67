//! `ask --plan`: the model splits a task into steps, and each is then a question of its own.

use super::{
    file::{FORMAT, Flow, FlowStep},
    keys::plan_identity,
    run::{FlowOptions, FlowRunner},
    start::lock_flow,
};
use abacist_execution::attach::attach;
use abacist_solver::{
    client::ModelClient,
    plan::{PlannedStep, write_plan},
    question::Question,
    setup::SolverSetup,
    task::Task,
};
use abacist_types::{Outcome, Result, Run, Step};
use futures::future::BoxFuture;

/// Has the model write a plan, and runs it as a flow. If this question has a stopped run, its plan
/// is resumed instead.
pub fn ask_by_plan<'cx>(
    client: ModelClient<'cx>,
    setup: &'cx SolverSetup,
    mut question: Question,
) -> BoxFuture<'cx, Result<Run>> {
    Box::pin(async move {
        // Each step gets the context, and so the glossary too.
        if let Some(glossary) = question.glossary.take() {
            let glossary = client.cx.redactor.text(&glossary);
            let context = question.context.unwrap_or_default();
            question.context = Some(format!("{context}\n\nGlossary:\n{glossary}").trim().into());
        }
        let cx = client.cx;
        let attached = attach(cx, &question.inputs).await?;
        let identity = plan_identity(cx, &question, &attached).await?;
        let (_lock, stopped) =
            lock_flow(cx, &identity, question.is_fresh || question.dry_run).await?;
        let task = Task::new(cx, setup, question, attached);
        let mut recorder = task.start_run().await?;
        let work = async {
            let earlier = stopped.as_ref().and_then(Run::plan);
            let flow = match earlier.and_then(|text| Flow::parse(text, "the plan", None).ok()) {
                Some(flow) => flow,
                None => {
                    match cx.unless_interrupted(write_plan(&client, &task, &mut recorder)).await? {
                        Ok(steps) => plan_as_flow(&task.question, steps)?,
                        Err(error) => return Ok(Outcome::Failed(error)),
                    }
                }
            };
            recorder.add(Step::Planned { flow: flow.text()? }).await?;
            if task.question.dry_run {
                return Ok(Outcome::Drafted);
            }
            let runner = FlowRunner {
                cx,
                unfilled: &flow,
                flow: &flow,
                options: &options_of(task.question.clone()),
                attached: &task.attached,
                client: Some(client.clone()),
                stopped: stopped.as_ref(),
                session: None,
            };
            Ok(match runner.run(Some(&identity), &mut recorder).await? {
                Outcome::Ran(Some(value)) => Outcome::Answered(value),
                other => other,
            })
        };
        let outcome = work.await;
        recorder.finish(outcome).await
    })
}

fn plan_as_flow(question: &Question, steps: Vec<PlannedStep>) -> Result<Flow> {
    let step = |PlannedStep { name, language, needs, question }| FlowStep {
        name,
        language: Some(language),
        needs,
        question: Some(question),
        ..FlowStep::default()
    };
    let flow = Flow {
        format: FORMAT,
        question: question.text.trim().into(),
        parameters: Default::default(),
        steps: steps.into_iter().map(step).collect(),
        ..Flow::default()
    };
    // A plan is resumed from its recorded text, so the first run must use what that text parses to.
    Flow::parse(&flow.text()?, "the plan", None)
}

/// Passes the question's options on to the steps of its plan.
fn options_of(question: Question) -> FlowOptions {
    let Question {
        inputs, wanted, answer_type, is_private, context, system, samples, user, ..
    } = question;
    FlowOptions {
        inputs,
        wanted,
        answer_type,
        is_private,
        context,
        system,
        samples,
        user,
        ..FlowOptions::default()
    }
}

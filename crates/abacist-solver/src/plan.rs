//! Has the model write a plan, for `ask --plan`. `abacist-workflow` runs it.

pub use crate::sample::PlannedStep;

use crate::{
    approach::Approach,
    briefing::Briefing,
    client::ModelClient,
    sample::{Sample, SampleEnd, SentPrompts},
    solve_loop::run_loop,
    task::Task,
};
use abacist_execution::recorder::Recorder;
use abacist_types::{AttemptError, Result};
use futures::future::BoxFuture;

/// The bytes of the data's profile that a planner is shown. Each step is shown more.
const LONGEST_PROFILE: usize = 2000;

/// Runs the loop with a plan as the only action on offer. The inner error says why no plan came.
pub fn write_plan<'a, 'cx>(
    client: &'a ModelClient<'cx>,
    task: &'a Task<'cx>,
    recorder: &'a mut Recorder<'cx>,
) -> BoxFuture<'a, Result<Result<Vec<PlannedStep>, AttemptError>>> {
    Box::pin(async move {
        let data = task.attached.profile(&task.question.text, task.config.private, LONGEST_PROFILE);
        let mut sample = Sample {
            task,
            briefing: &Briefing::of_data(task, &data),
            approach: &Approach::plan(task)?,
            client,
            recorder,
            sent: &mut SentPrompts::default(),
            earlier_fault: None,
            skips_repairs: false,
            agent: None,
        };
        match run_loop(&mut sample, None).await? {
            SampleEnd::Planned(steps) => Ok(Ok(steps)),
            SampleEnd::Failed(error) => Ok(Err(error)),
            _ => unreachable!("a plan is the only action on offer"),
        }
    })
}

//! Runs one program on the record. `ask`, `exec`, flows, recipes and `runs apply` all come here.

use crate::{
    attached::Attached,
    gateway::{Gateway, GatewayEvent},
    recorder::Recorder,
    replies::ReplyStore,
};
use abacist_types::{Delivery, ExecRequest, Execution, Result, Step, WriteStatus};
use std::time::Duration;
use tokio::{sync::mpsc, time::timeout};

/// How long a program runs before its run is first written to the store. A write takes as long as a
/// short program, so a run that ends sooner is written only once, whole.
const FIRST_WRITE_DELAY: Duration = Duration::from_millis(10);
/// How many steps may wait in memory. The store writes them in one statement, whose length is
/// limited.
const MAX_UNWRITTEN_STEPS: usize = 500;

/// Runs the program of `request`, and records all that it does. `review` can amend the execution
/// before it is recorded.
///
/// What comes back is not masked, since a masked number would read as another. The database's
/// transaction is still open: the caller then commits the program's writes, or rolls them back.
pub async fn execute(
    recorder: &mut Recorder<'_>,
    attached: &Attached,
    request: ExecRequest,
    review: impl FnOnce(&mut Execution),
) -> Result<Execution> {
    record_execution(recorder, attached, request, review, false).await
}

/// Runs a program that only looks. It can send no write, and whatever it changes in a database, a
/// mounted folder or a session is dropped.
pub async fn execute_read_only(
    recorder: &mut Recorder<'_>,
    attached: &Attached,
    request: ExecRequest,
) -> Result<Execution> {
    let source = request.program.source.clone();
    let execution = record_execution(recorder, attached, request, |_| {}, true).await?;
    attached.effects().changes = None;
    attached.roll_back(&source).await?;
    Ok(execution)
}

async fn record_execution(
    recorder: &mut Recorder<'_>,
    attached: &Attached,
    mut request: ExecRequest,
    review: impl FnOnce(&mut Execution),
    is_read_only: bool,
) -> Result<Execution> {
    let cx = recorder.cx;
    let (sender, events) = mpsc::unbounded_channel();
    let mut gateway = Gateway::new(cx, attached, Some(sender));
    gateway.is_read_only = is_read_only;
    let running = Box::pin(gateway.run(&mut request));
    let (mut execution, ()) =
        tokio::try_join!(biased; running, record_events(recorder, attached, events))?;
    if attached.effects().has_begun && recorder.run().deliveries().status() == WriteStatus::NotMade
    {
        // No request has left, so another program may follow.
        attached.effects().has_begun = false;
        recorder.give_up_writes().await?;
    }
    if let Some(error) = attached.database.as_ref().and_then(|database| database.error()) {
        return Err(error);
    }
    request.provisions = Default::default();
    review(&mut execution);
    request.stdin = Vec::new();
    let mut recorded = Box::new(execution.clone());
    cx.redactor.mask(&mut *recorded);
    // A step must name no file that the store lacks, so the files go first.
    let stored = recorder.store_files(&recorded.artifacts).await;
    if stored.is_err() {
        recorded.artifacts.clear();
    }
    cx.redactor.mask(&mut request);
    recorder.note_masked(Step::Executed { request: Box::new(request), execution: recorded });
    stored.map(|()| execution)
}

/// Records what the gateway reports, until the program has ended.
async fn record_events(
    recorder: &mut Recorder<'_>,
    attached: &Attached,
    mut events: mpsc::UnboundedReceiver<GatewayEvent>,
) -> Result<()> {
    let mut is_on_the_record = false;
    // The program's request, until its first write to the outside puts it on the record.
    let mut running = None;
    loop {
        let next = match timeout(FIRST_WRITE_DELAY, events.recv()).await {
            Ok(next) => next,
            Err(_) if is_on_the_record => events.recv().await,
            Err(_) => {
                recorder.write().await?;
                is_on_the_record = true;
                continue;
            }
        };
        let Some(event) = next else { return Ok(()) };
        match event {
            GatewayEvent::Step(step) if recorder.unwritten() < MAX_UNWRITTEN_STEPS => {
                recorder.note(*step)
            }
            GatewayEvent::Step(step) => recorder.add(*step).await?,
            GatewayEvent::Running(request) => running = Some(request),
            GatewayEvent::Intent(what, recorded) => {
                if let Some(request) = running.take() {
                    recorder.note(Step::Writing { request });
                }
                recorder.note(Step::Sending { what: what.clone() });
                let intent = recorder.record_intent(&attached.effects).await;
                // The program may have ended meanwhile.
                if intent.is_err() || recorded.send(()).is_err() {
                    recorder.note(Step::Sent { what, delivery: Delivery::NeverLeft });
                }
                intent?;
            }
            GatewayEvent::Sent(what, delivery, reply) => {
                if let (Delivery::Answered, Some(reply)) = (delivery, reply) {
                    let number = recorder.run().deliveries().answered.len();
                    let replies =
                        ReplyStore::of(&recorder.cx.config.folders, &recorder.writes_of());
                    // If the reply cannot be saved, the run goes on. It just cannot be finished
                    // after an interruption.
                    let _ = replies.keep(number, &reply);
                }
                recorder.add(Step::Sent { what, delivery }).await?;
            }
        }
    }
}

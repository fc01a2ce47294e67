//! The host's side of one running program. All that it does to the outside passes here, and onto the record.

use crate::{Engine, access::Sending, attached::Attached, blocking};
use abacist_egress::{Notice, Proxy};
use abacist_runtime::{Connection, Host};
use abacist_staging::{Changes, Replica};
use abacist_types::{
    ExecRequest, ExecStatus, Execution, Failure, FailureKind, Result, Step, ToolCall, Value,
    shorten,
};
use async_trait::async_trait;
use futures::stream::BoxStream;
use serde_json::Value as Json;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::{mpsc, oneshot};

const LONGEST_RECORDED: usize = 4000;
const MOST_REFUSALS_SHOWN: usize = 3;

/// For the recorder.
pub(crate) enum Note {
    Step(Box<Step>),
    /// This write leaves once the reply says that it is on the record.
    Intent(String, oneshot::Sender<()>),
}

/// What a run's last program did, or would do, to the outside.
#[derive(Default)]
pub(crate) struct Effects {
    pub is_held: bool,
    pub changes: Option<Changes>,
    /// This is for the whole run. Once it is true, no other program may follow.
    pub has_begun: bool,
    pub has_changed_the_database: bool,
}

#[derive(Default)]
struct Complaints {
    refused: Vec<String>,
    exceeded: Option<String>,
}

pub(crate) struct Gateway<'a> {
    engine: &'a Engine,
    attached: &'a Attached,
    /// With none, nothing is recorded, and so nothing is written.
    notes: Option<mpsc::UnboundedSender<Note>>,
    proxy: Option<(Arc<Proxy>, tokio::sync::Mutex<mpsc::UnboundedReceiver<Notice>>)>,
    complaints: Mutex<Complaints>,
}

impl<'a> Gateway<'a> {
    pub fn new(
        engine: &'a Engine,
        attached: &'a Attached,
        notes: Option<mpsc::UnboundedSender<Note>>,
    ) -> Self {
        let proxy =
            attached.granted.proxy.clone().map(|(permit, authority)| Proxy::new(permit, authority));
        let proxy = proxy.map(|(proxy, notices)| (proxy, notices.into()));
        Self { engine, attached, notes, proxy, complaints: Mutex::default() }
    }

    /// It completes `request` with what the program gets of earlier ones.
    pub async fn run(self, request: &mut ExecRequest) -> Result<Execution> {
        let (engine, attached) = (self.engine, self.attached);
        let has_begun = attached.effects().has_begun;
        *attached.effects() = Effects { has_begun, ..Effects::default() };
        let replicas = self.replicate(request).await?;
        let mut execution = match &attached.turn {
            Some(turn) => turn.run(engine, &attached.dataset, request, &self).await?,
            None => {
                attached.carried.furnish(engine, request)?;
                engine.executor.execute(request, &self).await?
            }
        };
        if let Some((_, notices)) = &self.proxy {
            let mut notices = notices.lock().await;
            while let Ok(notice) = notices.try_recv() {
                // A write that has not left yet never will.
                if !matches!(notice, Notice::Write { .. }) {
                    self.heed(notice).await;
                }
            }
        }
        self.judge(request, &mut execution);
        if !replicas.is_empty() {
            let is_wanted = execution.error.is_none() && !attached.effects().is_held;
            let (parent, room) = (
                engine.settings.staged(),
                attached.granted.surveys.iter().map(|own| own.bytes).sum::<u64>()
                    + request.limits.disk_bytes,
            );
            match blocking(move || {
                is_wanted.then(|| Changes::gather(&replicas, &parent, room)).transpose()
            })
            .await?
            {
                Some(Ok(changes)) if !changes.is_empty() => {
                    execution.changes = changes.list();
                    attached.effects().changes = Some(changes);
                }
                Some(Err(failure)) => execution.fail(failure),
                _ => {}
            }
        }
        Ok(execution)
    }

    async fn replicate(&self, request: &mut ExecRequest) -> Result<Vec<Replica>> {
        let (mut replicas, granted) = (Vec::new(), &self.attached.granted);
        for (mount, survey) in granted.grants.mounts.iter().cloned().zip(&granted.surveys) {
            let (mut folder, parent) = (mount.path.clone(), self.engine.settings.staged());
            if survey.needs_a_copy {
                let replica = blocking(move || Replica::of(&mount, &parent)).await?;
                folder = replica.path();
                replicas.push(replica);
            }
            request.provisions.folders.push(folder);
        }
        Ok(replicas)
    }

    /// A program may take a refusal's text for data, and go on to a value.
    fn judge(&self, request: &ExecRequest, execution: &mut Execution) {
        let Complaints { refused, exceeded } = std::mem::take(&mut *self.complaints());
        // A page asks for much that it can do without.
        let is_blocked = !refused.is_empty()
            && !request.grants.browser
            && (request.answering || execution.error.is_some());
        let line = execution.error.as_ref().and_then(|failure| failure.line);
        let at_its_line = |failure: Failure| {
            failure.at(
                &Vec::from_iter(line.map(|line| (line, String::new()))),
                &request.program.source,
            )
        };
        if self.attached.effects().is_held {
            (execution.status, execution.result, execution.error) = (ExecStatus::Ok, None, None);
            execution.artifacts.clear();
        } else if let Some(why) = exceeded {
            execution.fail(at_its_line(Failure::new(FailureKind::Output, "TransferLimit", why)));
        } else if is_blocked {
            execution.fail(at_its_line(Failure::new(
                FailureKind::Blocked,
                "BlockedHost",
                &refused[0],
            )));
        } else {
            execution.warnings.extend(refused);
        }
    }

    fn complaints(&self) -> MutexGuard<'_, Complaints> {
        self.complaints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, note: Note) {
        // If the recorder has failed, the run ends with its error.
        let _ = self.notes.as_ref().map(|notes| notes.send(note));
    }

    fn refuse(&self, why: String) {
        let refused = &mut self.complaints().refused;
        if refused.len() < MOST_REFUSALS_SHOWN && !refused.contains(&why) {
            refused.push(why);
        }
    }

    async fn heed(&self, notice: Notice) {
        match notice {
            Notice::Write { what, verdict } => drop(verdict.send(self.permit(what).await)),
            Notice::Refused(why) => self.refuse(why),
            Notice::Exceeded(why) => self.complaints().exceeded = Some(why),
            Notice::Ended(request) => self.note(Note::Step(Step::Requested { request }.into())),
        }
    }

    async fn permit(&self, what: String) -> Result<(), String> {
        let granted = &self.attached.granted;
        match granted.sending {
            _ if granted.made_before.contains(&self.engine.redactor.text(&what)) => {
                let why = "an earlier action has made this write, and it is not made twice";
                self.refuse(why.into());
                Err(why.into())
            }
            Sending::Sent => {
                let (recorded, is_recorded) = oneshot::channel();
                self.note(Note::Intent(what, recorded));
                is_recorded.await.map_err(|_| "the write could not be recorded".into())
            }
            Sending::Held => {
                if !std::mem::replace(&mut self.attached.effects().is_held, true) {
                    self.note(Note::Step(Step::Held { what }.into()));
                }
                Err("this write is held back until it is applied".into())
            }
            Sending::Refused => Err("nothing may be changed here".into()),
        }
    }
}

/// The start of one that is long.
fn abridged(json: &Json) -> Json {
    let text = json.to_string();
    if text.len() > LONGEST_RECORDED {
        shorten(&text, LONGEST_RECORDED).into()
    } else {
        json.clone()
    }
}

#[async_trait]
impl Host for Gateway<'_> {
    fn tenant(&self) -> &str {
        &self.engine.owner
    }

    async fn carry(&self, connections: BoxStream<'_, Box<dyn Connection>>) {
        let Some((proxy, notices)) = &self.proxy else { return };
        let heed_all = async {
            let mut notices = notices.lock().await;
            while let Some(notice) = notices.recv().await {
                self.heed(notice).await;
            }
        };
        tokio::join!(proxy.serve(connections), heed_all);
    }

    async fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Json, String> {
        let granted = &self.attached.granted;
        let Some(tool) = granted.tools.iter().find(|tool| tool.name == name) else {
            return self
                .attached
                .database
                .as_ref()
                .map_or(&() as &dyn Host, |database| database)
                .call(name, arguments)
                .await;
        };
        let exact = |value: &Value| {
            serde_json::from_str(&value.exact_json()).unwrap_or(value.json().clone())
        };
        let arguments = tool.bind(arguments.iter().map(exact).collect())?;
        let recorded = abridged(&arguments.clone().into());
        if tool.writes {
            self.permit(format!("{name}({recorded})")).await?;
        }
        let outcome = self.engine.redactor.without_known(tool.call(arguments).await);
        let call = ToolCall {
            tool: name.into(),
            arguments: recorded,
            outcome: outcome.as_ref().map(abridged).map_err(String::clone),
        };
        self.note(Note::Step(Step::Called { call }.into()));
        outcome
    }
}

//! The host's side of one running program. Each request, query and tool call that it makes passes
//! through here, where writes are allowed or refused, and reported to the recorder.

use crate::{
    access::SendPolicy,
    attached::Attached,
    caller::{CallFunction, OutputRelay, callback_arguments},
    context::{RunContext, blocking},
    database::RunDatabase,
    effects::Effects,
    replies::SavedReply,
};
use abacist_egress::{OutgoingWrite, Proxy, ProxyEvent, WriteDecision};
use abacist_runtime::{ExecEvent, Host, ProxyConnection};
use abacist_staging::{Changes, Replica};
use abacist_types::{
    Delivery, ExecRequest, ExecStatus, Execution, Failure, FailureKind, OutputStream, Result, Step,
    ToolCall, Value, content_hash, shorten,
};
use async_trait::async_trait;
use futures::stream::BoxStream;
use serde_json::Value as Json;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::{mpsc, oneshot};

/// A tool call's arguments and result are cut to this length in the record.
const MAX_RECORDED_LENGTH: usize = 4000;
const MAX_REFUSALS_SHOWN: usize = 3;

/// What the gateway reports to the recorder while a program runs.
pub enum GatewayEvent {
    Step(Box<Step>),
    /// A write is about to be sent. It waits until the recorder confirms that it is on the record.
    Intent(String, oneshot::Sender<()>),
    /// What became of a write, with its reply if that can be replayed.
    Sent(String, Delivery, Option<SavedReply>),
    /// The complete request of a program that may send writes. It is recorded before the first
    /// write.
    Running(Box<ExecRequest>),
}

/// The rules that a program has broken so far. They decide its outcome once it has ended.
#[derive(Default)]
struct Violations {
    /// Why its first few refused requests were refused.
    refused: Vec<String>,
    /// The message for the transfer limit, if it went over that.
    exceeded: Option<String>,
    /// A write that the program sent in place of one that it had sent before.
    other_write: Option<String>,
}

/// Runs one program, and serves its calls to the host.
pub struct Gateway<'a> {
    cx: &'a RunContext,
    attached: &'a Attached,
    /// The channel to the recorder. Without one, nothing is recorded, and so no write is sent.
    events: Option<mpsc::UnboundedSender<GatewayEvent>>,
    proxy: Option<(Arc<Proxy>, tokio::sync::Mutex<mpsc::UnboundedReceiver<ProxyEvent>>)>,
    violations: Mutex<Violations>,
    output: Option<OutputRelay<'a>>,
    /// Set for a program that may send no write, whatever the grants allow.
    pub is_read_only: bool,
}

impl<'a> Gateway<'a> {
    pub fn new(
        cx: &'a RunContext,
        attached: &'a Attached,
        events: Option<mpsc::UnboundedSender<GatewayEvent>>,
    ) -> Self {
        let proxy =
            attached.granted.proxy.clone().map(|(policy, authority)| Proxy::new(policy, authority));
        let proxy = proxy.map(|(proxy, proxy_events)| (proxy, proxy_events.into()));
        let output =
            attached.caller.on_output.as_ref().map(|own| OutputRelay::new(own, &cx.redactor));
        Self {
            cx,
            attached,
            events,
            proxy,
            violations: Mutex::default(),
            output,
            is_read_only: false,
        }
    }

    /// Runs the program, and collects its changes to mounted folders. `request` is first completed
    /// with the values and files that the program inherits.
    pub async fn run(self, request: &mut ExecRequest) -> Result<Execution> {
        let (cx, attached) = (self.cx, self.attached);
        let Effects { has_begun, earlier_replies, .. } = std::mem::take(&mut *attached.effects());
        *attached.effects() = Effects { has_begun, earlier_replies, ..Effects::default() };
        let replicas = self.replicate(request).await?;
        let mut execution = match &attached.turn {
            Some(turn) => turn.run(cx, &attached.dataset, request, &self).await?,
            None => {
                attached.carried.add_to_request(cx, request)?;
                let commits = attached.database.as_ref().is_some_and(|own| own.commits);
                if (attached.granted.may_send() || commits) && !self.is_read_only {
                    // Leave out the standard input, which can be large and is on the record
                    // already.
                    let stdin = std::mem::take(&mut request.stdin);
                    let recorded =
                        ExecRequest { provisions: Default::default(), ..request.clone() };
                    request.stdin = stdin;
                    self.report(GatewayEvent::Running(recorded.into()));
                }
                cx.executor.execute(request, &self).await?
            }
        };
        self.output.iter().for_each(OutputRelay::finish);
        if let Some((_, proxy_events)) = &self.proxy {
            let mut proxy_events = proxy_events.lock().await;
            while let Ok(event) = proxy_events.try_recv() {
                // A write that has not left yet never will.
                if !matches!(event, ProxyEvent::Write { .. }) {
                    self.handle_proxy_event(event).await;
                }
            }
        }
        self.apply_violations(request, &mut execution);
        if !replicas.is_empty() {
            let is_wanted = execution.error.is_none() && !attached.effects().is_held;
            let parent = cx.config.folders.staged();
            let mounted_bytes: u64 =
                attached.granted.mount_scans.iter().map(|scan| scan.bytes).sum();
            let room = mounted_bytes + request.limits.disk_bytes;
            let gather = move || {
                if is_wanted {
                    Changes::gather(&replicas, &parent, room).map(Some)
                } else {
                    Ok(None)
                }
            };
            match blocking(gather).await? {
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

    /// Gives `request` the folder of each mount, or a private copy where one is needed. Returns the
    /// copies.
    async fn replicate(&self, request: &mut ExecRequest) -> Result<Vec<Replica>> {
        let mut replicas = Vec::new();
        let granted = &self.attached.granted;
        for (mount, scan) in granted.grants.mounts.iter().cloned().zip(&granted.mount_scans) {
            let mut folder = mount.path.clone();
            let parent = self.cx.config.folders.staged();
            if scan.needs_a_copy {
                let replica = blocking(move || Replica::of(&mount, &parent)).await?;
                folder = replica.path();
                replicas.push(replica);
            }
            request.provisions.folders.push(folder);
        }
        Ok(replicas)
    }

    /// Amends the execution for any held write, refused request or exceeded limit. Its own outcome
    /// is not enough: a program may take a refusal's text for data, and go on to give a value.
    fn apply_violations(&self, request: &ExecRequest, execution: &mut Execution) {
        let Violations { refused, exceeded, other_write } = std::mem::take(&mut *self.violations());
        // A refusal does not fail a browser's program: a page asks for much that it can do without.
        let is_blocked = !refused.is_empty()
            && !request.grants.browser
            && (request.answering || execution.error.is_some());
        let line = execution.error.as_ref().and_then(|failure| failure.line);
        let with_line = |failure: Failure| {
            failure.at(
                &Vec::from_iter(line.map(|line| (line, String::new()))),
                &request.program.source,
            )
        };
        if self.attached.effects().is_held {
            (execution.status, execution.result, execution.error) = (ExecStatus::Ok, None, None);
            execution.artifacts.clear();
        } else if let Some(why) = other_write {
            execution.fail(with_line(Failure::new(FailureKind::Blocked, "OtherWrite", why)));
        } else if let Some(why) = exceeded {
            execution.fail(with_line(Failure::new(FailureKind::Output, "TransferLimit", why)));
        } else if is_blocked {
            execution.fail(with_line(Failure::new(
                FailureKind::Blocked,
                "BlockedHost",
                &refused[0],
            )));
        } else {
            execution.warnings.extend(refused);
        }
    }

    fn violations(&self) -> MutexGuard<'_, Violations> {
        self.violations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, event: GatewayEvent) {
        // If the recorder has failed, the run ends with its error.
        let _ = self.events.as_ref().map(|events| events.send(event));
    }

    fn refuse(&self, why: String) {
        let refused = &mut self.violations().refused;
        if refused.len() < MAX_REFUSALS_SHOWN && !refused.contains(&why) {
            refused.push(why);
        }
    }

    async fn handle_proxy_event(&self, event: ProxyEvent) {
        match event {
            ProxyEvent::Write { write, decision } => {
                // The program may have ended while the write was put on the record.
                if let Err(WriteDecision::Send) = decision.send(self.decide_write(&write).await) {
                    self.report_sent(write, Delivery::NeverLeft, None);
                }
            }
            ProxyEvent::Sent { write, delivery, reply } => self.report_sent(write, delivery, reply),
            ProxyEvent::Refused(why) => self.refuse(why),
            ProxyEvent::Exceeded(why) => self.violations().exceeded = Some(why),
            ProxyEvent::Ended(request) => {
                self.report(GatewayEvent::Step(Step::Requested { request }.into()))
            }
        }
    }

    fn report_sent(
        &self,
        OutgoingWrite { what, digest }: OutgoingWrite,
        delivery: Delivery,
        reply: Option<Vec<u8>>,
    ) {
        // No file of abacist's holds a secret, and a masked reply would not be the same reply.
        let reply = reply.filter(|reply| self.cx.redactor.bytes(reply) == *reply);
        let saved = digest.zip(reply).map(|(digest, reply)| SavedReply { digest, reply });
        self.report(GatewayEvent::Sent(what, delivery, saved));
    }

    /// Decides a write of a program that is running again to finish its writes. One that was sent
    /// before gets its saved reply. A new one is refused until all of those have come again, since
    /// it could be an old write with another time or id in it. `None` once they all have.
    fn decide_repeated_write(&self, write: &OutgoingWrite) -> Option<WriteDecision> {
        let earlier = &mut self.attached.effects().earlier_replies;
        let is_this_one = |saved: &SavedReply| Some(&saved.digest) == write.digest.as_ref();
        if let Some(place) = earlier.iter().position(is_this_one) {
            return Some(WriteDecision::Replay(earlier.remove(place).reply));
        } else if earlier.is_empty() {
            return None;
        }
        let why = format!(
            "{} is not what it sent before it was interrupted, and could be the same write again",
            write.what
        );
        Some(WriteDecision::Refuse(self.violations().other_write.get_or_insert(why).clone()))
    }

    /// Runs a program's statement. One that cannot be rolled back, as MySQL's DDL cannot, is treated
    /// as a request that writes: it is held back until it is applied, and is made at most once.
    async fn query(
        &self,
        database: &RunDatabase,
        name: &str,
        arguments: Vec<Value>,
    ) -> Result<Json, String> {
        let sql = arguments.first().map_or("", Value::text);
        if !database.is_irreversible(sql).await? {
            return database.call(name, arguments).await;
        }
        // With no digest its reply is not saved, so an interrupted program is never run again. That
        // would repeat the earlier statements, which this one commits.
        let write = OutgoingWrite { what: shorten(sql.trim(), MAX_RECORDED_LENGTH), digest: None };
        let policy = if database.commits { SendPolicy::Send } else { SendPolicy::Hold };
        if let WriteDecision::Refuse(why) = self.decide_write_by(&write, policy).await {
            return Err(why);
        }
        let outcome = database.call(name, arguments).await;
        let is_lost = database.error().is_some();
        self.report_sent(write, if is_lost { Delivery::NoReply } else { Delivery::Answered }, None);
        outcome
    }

    /// Calls a function of the caller's. What that does is the caller's own doing, so it is no write.
    async fn call_back(
        &self,
        name: &str,
        function: &CallFunction,
        sent: &[Value],
    ) -> Result<Json, String> {
        let arguments = self.cx.redactor.mask_known_secrets(callback_arguments(sent))?;
        let recorded = truncated(&arguments);
        let outcome = function(name, arguments).await;
        self.report_call(name, recorded, &outcome);
        outcome
    }

    fn report_call(&self, name: &str, arguments: Json, outcome: &Result<Json, String>) {
        let outcome =
            outcome.as_ref().map(truncated).map_err(|why| shorten(why, MAX_RECORDED_LENGTH));
        let call = ToolCall { tool: name.into(), arguments, outcome };
        self.report(GatewayEvent::Step(Step::Called { call }.into()));
    }

    /// Decides whether `write` may be sent. If it may, it is on the record when this returns.
    async fn decide_write(&self, write: &OutgoingWrite) -> WriteDecision {
        self.decide_write_by(write, self.attached.granted.send_policy).await
    }

    async fn decide_write_by(&self, write: &OutgoingWrite, policy: SendPolicy) -> WriteDecision {
        if let Some(decision) = self.decide_repeated_write(write) {
            return decision;
        }
        let granted = &self.attached.granted;
        let what = write.what.clone();
        let policy = if self.is_read_only { SendPolicy::Refuse } else { policy };
        let why = match policy {
            _ if granted.earlier_writes.contains(&self.cx.redactor.text(&what)) => {
                let why = "an earlier action has made this write, and it is not made twice";
                self.refuse(why.into());
                why
            }
            _ if self.violations().other_write.is_some() => "an earlier write was refused",
            SendPolicy::Send => {
                let (recorded, is_recorded) = oneshot::channel();
                self.report(GatewayEvent::Intent(what, recorded));
                if is_recorded.await.is_ok() {
                    return WriteDecision::Send;
                }
                "the write could not be recorded"
            }
            SendPolicy::Hold => {
                if !std::mem::replace(&mut self.attached.effects().is_held, true) {
                    self.report(GatewayEvent::Step(Step::Held { what }.into()));
                }
                "this write is held back until it is applied"
            }
            SendPolicy::Refuse => "nothing may be changed here",
        };
        WriteDecision::Refuse(why.into())
    }
}

/// `json` itself, or the start of its text if it is too long to record.
fn truncated(json: &Json) -> Json {
    let text = json.to_string();
    if text.len() > MAX_RECORDED_LENGTH {
        shorten(&text, MAX_RECORDED_LENGTH).into()
    } else {
        json.clone()
    }
}

#[async_trait]
impl Host for Gateway<'_> {
    fn on_event(&self, event: ExecEvent<'_>) {
        match (&self.output, event) {
            (Some(output), ExecEvent::Stdout(bytes)) => output.push(OutputStream::Stdout, bytes),
            (Some(output), ExecEvent::Stderr(bytes)) => output.push(OutputStream::Stderr, bytes),
            (None, _) => {}
        }
    }

    fn watches_output(&self) -> bool {
        self.output.is_some()
    }

    fn tenant(&self) -> &str {
        &self.cx.owner
    }

    async fn serve_connections(&self, connections: BoxStream<'_, Box<dyn ProxyConnection>>) {
        let Some((proxy, proxy_events)) = &self.proxy else { return };
        let handle_events = async {
            let mut proxy_events = proxy_events.lock().await;
            while let Some(event) = proxy_events.recv().await {
                self.handle_proxy_event(event).await;
            }
        };
        tokio::join!(proxy.serve(connections), handle_events);
    }

    async fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Json, String> {
        if let Some(function) = self.attached.caller.function(name) {
            return self.call_back(name, function, &arguments).await;
        }
        let granted = &self.attached.granted;
        let Some(tool) = granted.tools.iter().find(|tool| tool.name == name) else {
            return match &self.attached.database {
                Some(database) => self.query(database, name, arguments).await,
                None => ().call(name, arguments).await,
            };
        };
        let exact = |value: &Value| {
            serde_json::from_str(&value.exact_json()).unwrap_or(value.json().clone())
        };
        let arguments = tool.bind(arguments.iter().map(exact).collect())?;
        let recorded = truncated(&arguments.clone().into());
        let digest = content_hash(format!("{name} {}", Json::from(arguments.clone())));
        let write = OutgoingWrite { what: format!("{name}({recorded})"), digest: Some(digest) };
        if tool.writes {
            match self.decide_write(&write).await {
                WriteDecision::Send => {}
                WriteDecision::Refuse(why) => return Err(why),
                WriteDecision::Replay(reply) => {
                    let unreadable = |_| "its earlier reply cannot be read".to_owned();
                    return serde_json::from_slice(&reply).map_err(unreadable)?;
                }
            }
        }
        let outcome = tool.call(arguments).await;
        let delivery = outcome.as_ref().map_or_else(|error| error.delivery, |_| Delivery::Answered);
        let outcome = self.cx.redactor.mask_known_secrets(outcome.map_err(|error| error.message));
        if tool.writes {
            self.report_sent(write, delivery, serde_json::to_vec(&outcome).ok());
        }
        self.report_call(name, recorded, &outcome);
        outcome
    }
}

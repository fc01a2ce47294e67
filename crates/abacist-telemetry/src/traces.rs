//! OpenTelemetry spans, named by the GenAI conventions. They derive from a run's steps.

use crate::locked;
use abacist_types::{Context as _, ErrorKind, Event, Finish, Job, Result, Step, Usage};
use axum::http::{HeaderMap, Method, StatusCode};
use opentelemetry::{
    Array, Context, KeyValue, Value,
    propagation::TextMapPropagator,
    trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};
use std::{
    collections::HashMap,
    env,
    sync::Mutex,
    time::{Duration, SystemTime},
};

/// The exporter of spans. It does nothing unless the environment names an OTLP endpoint.
pub struct Traces(Option<(SdkTracerProvider, SdkTracer)>);

impl Traces {
    pub fn from_env() -> Result<Self> {
        let is_set = |name| env::var(name).is_ok_and(|text| !text.is_empty());
        if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            return Ok(Self(None));
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let exporter = exporter.context(ErrorKind::Usage, "cannot export traces")?;
        let name = env::var("OTEL_SERVICE_NAME").unwrap_or("abacist".into());
        let resource = Resource::builder().with_service_name(name).build();
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_resource(resource)
            .build();
        Ok(Self(Some((provider.clone(), provider.tracer("abacist")))))
    }

    /// Starts a request's span, under the caller's span if a `traceparent` header names one.
    pub fn begin_request(&self, headers: &HeaderMap, method: &Method, route: &str) -> Context {
        let Some((_, tracer)) = &self.0 else { return Context::new() };
        let header =
            |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
        let carried: HashMap<_, _> =
            ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &carried);
        let attributes = [text("http.request.method", method), text("http.route", route)];
        let span = SpanBuilder::from_name(format!("{method} {route}")).with_kind(SpanKind::Server);
        parent.with_span(span.with_attributes(attributes).start_with_context(tracer, &parent))
    }

    pub fn end_request(&self, request: &Context, status: StatusCode) {
        let span = request.span();
        span.set_attribute(count("http.response.status_code", status.as_u16().into()));
        if status.is_server_error() {
            span.set_status(Status::error(""));
        }
        span.end();
    }

    pub fn for_runs(&self, request: &Context) -> Option<RunTrace> {
        let (_, tracer) = self.0.as_ref()?;
        Some(RunTrace { tracer: tracer.clone(), request: request.clone(), state: Mutex::default() })
    }

    /// Sends the last spans.
    pub async fn close(&self) {
        let Some((provider, _)) = self.0.clone() else { return };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await {
            tracing::warn!("the last spans were not sent: {error}");
        }
    }
}

/// The spans of one call's runs.
pub struct RunTrace {
    tracer: SdkTracer,
    request: Context,
    state: Mutex<TraceState>,
}

#[derive(Default)]
struct TraceState {
    /// The span around the whole question or flow.
    outer: Option<Context>,
    model: String,
    /// The attributes of the model call whose reply comes next.
    prompted: Vec<KeyValue>,
}

fn text(key: &'static str, value: impl ToString) -> KeyValue {
    KeyValue::new(key, value.to_string())
}

fn count(key: &'static str, value: u64) -> KeyValue {
    KeyValue::new(key, value as i64)
}

fn usage_attributes(usage: &Usage) -> [KeyValue; 2] {
    [
        count("gen_ai.usage.input_tokens", usage.input_tokens),
        count("gen_ai.usage.output_tokens", usage.output_tokens),
    ]
}

impl RunTrace {
    pub fn on_event(&self, event: Event) {
        let state = &mut *locked(&self.state);
        match event {
            Event::Step(step) => self.step(state, step),
            // The outermost run ends last, so its figures stay.
            Event::Ended(run) => {
                let span = state.outer.as_ref().unwrap_or(&self.request).span();
                span.set_attribute(text("abacist.run.id", &run.id));
                span.set_attributes(
                    run.outcome().map(|(outcome, _)| text("abacist.run.status", outcome.status())),
                );
                if state.outer.is_some() {
                    span.set_attributes(usage_attributes(&run.usage()));
                    span.set_attributes(
                        run.session().map(|name| text("gen_ai.conversation.id", name)),
                    );
                }
                if let Some(error) = run.error()
                    && state.outer.is_some()
                {
                    span.set_attribute(text("error.type", error.kind));
                    span.set_status(Status::error(""));
                }
            }
            _ => {}
        }
    }

    fn step(&self, state: &mut TraceState, step: &Step) {
        match step {
            Step::Started { job: Job::Ask { model, .. }, .. } => {
                state.model.clone_from(model);
                self.open(state, "invoke_agent", "gen_ai.agent.name");
            }
            Step::Started { job: Job::Flow { .. }, .. } => {
                self.open(state, "invoke_workflow", "gen_ai.workflow.name")
            }
            Step::FellBack { stage } => {
                state.model = stage.strip_prefix("model:").unwrap_or(&state.model).into()
            }
            Step::Prompted { prompt, .. } => {
                let temperature = KeyValue::new("gen_ai.request.temperature", prompt.temperature);
                state.prompted =
                    vec![count("gen_ai.request.max_tokens", prompt.max_output_tokens), temperature];
            }
            Step::Replied { reply, elapsed_ms, .. } => {
                let reason = match reply.finish {
                    Finish::Complete => "stop",
                    Finish::Length | Finish::Looped => "length",
                    Finish::Refused => "content_filter",
                };
                let reasons = Value::Array(Array::String(vec![reason.into()]));
                state.prompted.push(KeyValue::new("gen_ai.response.finish_reasons", reasons));
                self.chat(state, &reply.usage, *elapsed_ms, None);
            }
            Step::Unanswered { usage, elapsed_ms } => {
                self.chat(state, usage, *elapsed_ms, Some("model".into()))
            }
            Step::Executed { execution, .. } => {
                let name = format!("run_{}", execution.language);
                let attributes = vec![
                    text("gen_ai.tool.name", &name),
                    text("abacist.isolation", execution.isolation),
                ];
                let error = execution.error.as_ref().map(|failure| failure.kind.to_string());
                self.record_span(
                    state,
                    ("execute_tool", &name),
                    attributes,
                    execution.usage.wall_ms,
                    error,
                );
            }
            _ => {}
        }
    }

    /// Starts the span around a question or a flow, unless an enclosing run has started it.
    fn open(&self, state: &mut TraceState, operation: &str, name_key: &'static str) {
        state.outer.get_or_insert_with(|| {
            let attributes = [
                text("gen_ai.operation.name", operation),
                text("gen_ai.provider.name", "abacist"),
                text(name_key, "abacist"),
            ];
            let span =
                SpanBuilder::from_name(format!("{operation} abacist")).with_attributes(attributes);
            self.request.with_span(span.start_with_context(&self.tracer, &self.request))
        });
    }

    fn chat(&self, state: &mut TraceState, usage: &Usage, ms: f64, error: Option<String>) {
        let mut attributes = std::mem::take(&mut state.prompted);
        let (provider, model) = state.model.split_once('/').unwrap_or(("ollama", &state.model));
        attributes
            .extend([text("gen_ai.provider.name", provider), text("gen_ai.request.model", model)]);
        attributes.extend(usage_attributes(usage));
        self.record_span(state, ("chat", model), attributes, ms, error);
    }

    /// Records a span that lasted `ms` milliseconds, and ends now.
    fn record_span(
        &self,
        state: &TraceState,
        (operation, subject): (&str, &str),
        mut attributes: Vec<KeyValue>,
        ms: f64,
        error: Option<String>,
    ) {
        attributes.push(text("gen_ai.operation.name", operation));
        attributes.extend(error.as_ref().map(|kind| text("error.type", kind)));
        let mut span = SpanBuilder::from_name(format!("{operation} {subject}"))
            .with_kind(if operation == "chat" { SpanKind::Client } else { SpanKind::Internal })
            .with_start_time(SystemTime::now() - Duration::from_secs_f64(ms / 1000.0))
            .with_attributes(attributes)
            .start_with_context(&self.tracer, state.outer.as_ref().unwrap_or(&self.request));
        if error.is_some() {
            span.set_status(Status::error(""));
        }
    }

    pub fn end(&self) {
        if let Some(outer) = locked(&self.state).outer.take() {
            outer.span().end();
        }
    }
}

//! Prometheus metrics. Those of runs derive from their steps.

use abacist_engine::{Load, stats::error_kinds};
use abacist_types::{Answer, Context, ErrorKind, Job, Outcome, Problem, Result, Run};
use axum::http::StatusCode;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use std::{sync::atomic::AtomicU64, time::Duration};

type Labels = Vec<(&'static str, String)>;

const GAUGES: [(&str, &str); 8] = [
    ("pool_running", "Programs that run"),
    ("pool_capacity", "The most programs that run at once"),
    ("pool_warm", "Sandboxes that wait for a program"),
    ("queue_depth", "Programs that wait for a turn"),
    ("requests_working", "Requests and jobs that are under way"),
    ("sessions_live", "Sessions that are kept in memory"),
    ("jobs_queued", "Jobs that wait"),
    ("jobs_running", "Jobs that run"),
];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    request_seconds: Family<Labels, Histogram>,
    runs: Family<Labels, Counter>,
    run_seconds: Family<Labels, Histogram>,
    errors: Family<Labels, Counter>,
    tokens: Family<Labels, Counter>,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
    gauges: [Gauge; GAUGES.len()],
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.replace(['"', '\\', '\n'], "_"))).into()
}

impl Default for Metrics {
    fn default() -> Self {
        // From a quarter of a millisecond to nine minutes.
        let seconds = || {
            Family::<_, _>::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.00025, 2.0, 22))
            })
        };
        let mut all = Self {
            registry: Registry::with_prefix("abacist"),
            requests: Family::default(),
            request_seconds: seconds(),
            runs: Family::default(),
            run_seconds: seconds(),
            errors: Family::default(),
            tokens: Family::default(),
            cost: Family::default(),
            gauges: Default::default(),
        };
        let registry = &mut all.registry;
        registry.register("http_requests", "Requests, by route and status", all.requests.clone());
        registry.register(
            "http_request_seconds",
            "Time to the start of the response",
            all.request_seconds.clone(),
        );
        registry.register("runs", "Finished runs, by command and status", all.runs.clone());
        registry.register("run_seconds", "A run's time, by phase", all.run_seconds.clone());
        registry.register("errors", "Failed attempts and runs, by kind", all.errors.clone());
        registry.register("model_tokens", "Tokens, by model and direction", all.tokens.clone());
        registry.register("model_cost_usd", "Cost, where a price is known", all.cost.clone());
        for ((name, help), gauge) in GAUGES.into_iter().zip(&all.gauges) {
            registry.register(name, help, gauge.clone());
        }
        all
    }
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: StatusCode, time: Duration) {
        self.requests.get_or_create(&labels([("route", route), ("status", status.as_str())])).inc();
        self.request_seconds.get_or_create(&labels([("route", route)])).observe(time.as_secs_f64());
    }

    pub fn count_run(&self, run: &Run) {
        let Some((outcome, timing)) = run.outcome() else { return };
        let command = match run.job() {
            Some(Job::Ask { .. }) => "ask",
            Some(Job::Flow { .. }) => "flow",
            _ => "exec",
        };
        self.runs
            .get_or_create(&labels([("command", command), ("status", outcome.status())]))
            .inc();
        let phases = [
            ("generation", timing.generation_ms),
            ("execution", timing.execution_ms),
            ("overhead", timing.overhead_ms),
        ];
        for (phase, ms) in phases.into_iter().skip((command == "exec").into()) {
            self.run_seconds
                .get_or_create(&labels([("command", command), ("phase", phase)]))
                .observe(ms / 1000.0);
        }
        let mut kinds = error_kinds(run);
        if let (Outcome::Failed(attempt_error), "exec") = (outcome, command) {
            kinds.push(Problem::from(attempt_error).kind);
        }
        kinds
            .iter()
            .for_each(|kind| _ = self.errors.get_or_create(&labels([("kind", kind)])).inc());
        let usage = run.own_usage();
        if usage.model_calls > 0 {
            let model = &Answer::from(run).model;
            for (direction, count) in
                [("input", usage.input_tokens), ("output", usage.output_tokens)]
            {
                self.tokens
                    .get_or_create(&labels([("model", model), ("direction", direction)]))
                    .inc_by(count);
            }
            self.cost
                .get_or_create(&labels([("model", model)]))
                .inc_by(usage.cost_usd.unwrap_or(0.0));
        }
    }

    /// Encodes all the metrics as OpenMetrics text. `working` counts the requests under way, and
    /// `sessions` those that have a sandbox.
    pub async fn text(
        &self,
        engine: &abacist_engine::Engine,
        working: usize,
        sessions: usize,
    ) -> Result<String> {
        let Load { running, capacity, warm, waiting } = engine.cx.executor.load();

        let (queued, taken) = engine.cx.store.job_counts().await?;
        let counts =
            [running, capacity, warm, waiting, working, sessions].map(|count| count as i64);
        self.gauges
            .iter()
            .zip(counts.into_iter().chain([queued, taken]))
            .for_each(|(gauge, now)| _ = gauge.set(now));
        let mut text = String::new();
        encode(&mut text, &self.registry)
            .context(ErrorKind::Storage, "cannot encode the metrics")?;
        Ok(text)
    }
}

//! The hash by which the results of evals with other models or settings are told apart.

use crate::baseline::Baseline;
use abacist_config::{Config, Fallback, Settings, Variant};
use abacist_solver::setup::SolverSetup;
use abacist_store::{
    key,
    key::{optional, record, text, texts, tuple},
};
use abacist_types::{Limits, content_hash};

const LENGTH: usize = 12;

/// A short hash of the model and of every setting that can change an eval's results. It is a stored
/// key, so its text must not change.
pub(crate) fn configuration(
    model: &str,
    baseline: Option<Baseline>,
    setup: &SolverSetup,
    config: &Config,
) -> String {
    let settings = &setup.config;
    let template = optional(setup.template.as_ref().map(|own| key::template(&own.id)));
    let how = tuple([
        text(model),
        optional(baseline.map(key::choice)),
        tuple([template, setup.catalog.key()]),
        optional(settings.language.map(key::language)),
        settings.max_attempts().to_string(),
        key::choice(settings.model_policy()),
        optional(settings.seed),
        selection(settings),
        setup.scorer.key(),
    ]);
    let mut whole = tuple([
        how,
        optional(settings.system.as_ref().map(text)),
        limits(&settings.limits()),
        settings.private.to_string(),
        settings.max_rows.to_string(),
        texts(&settings.allow_imports),
        texts(&settings.allow_commands),
    ]);
    // These count only where they are given, so that the hash of an eval without them stays as it is.
    if settings.confirms() {
        whole += "confirm";
    }
    if settings.is_given("max_looks") {
        whole += &tuple([text("max_looks"), optional(settings.max_looks)]);
    }
    if baseline.is_none() {
        whole.extend(setup.without.iter().map(|technique| text(technique.to_string())));
    }
    let other_models = settings.other_models();
    for name in [settings.model.as_str()].into_iter().chain(other_models) {
        let Some(own) = config.models.get(name) else { continue };
        let sampling = [
            own.reply_tokens.map(|tokens| tokens as f64),
            own.temperature,
            own.resample_temperature,
        ];
        if sampling.iter().any(Option::is_some) {
            whole += &tuple([
                text(name),
                key::list(sampling.map(|value| optional(value.map(key::float)))),
            ]);
        }
        if let Some(reasoning) = own.reasoning {
            whole += &tuple([text(name), text(reasoning.to_string())]);
        }
    }
    content_hash(whole)[..LENGTH].into()
}

/// The key's text for the settings that control sampling and voting. The names in it are part of
/// the stored format, and do not follow those of `Settings`.
fn selection(settings: &Settings) -> String {
    let stage = |stage: &Fallback| match stage {
        Fallback::Approach(name) => format!("Approach({})", optional(name.as_ref().map(text))),
        Fallback::Model(name) => format!("Model({})", text(name)),
        other => key::choice(other),
    };
    let variant = |Variant { name, template, weight }: &Variant| {
        let weight = key::float(*weight);
        record("Variant", [("name", text(name)), ("template", text(template)), ("weight", weight)])
    };
    let scorer = settings.scorer.as_ref().map(|path| text(path.to_string_lossy()));
    record(
        "Selection",
        [
            ("samples", settings.samples.to_string()),
            ("stops_early", settings.stop_early.to_string()),
            ("requires_confidence", settings.require_confidence.to_string()),
            ("approaches", texts(&settings.approaches)),
            ("fallbacks", key::list(settings.fallbacks.iter().map(stage))),
            ("examples", settings.examples.to_string()),
            ("example_tokens", settings.example_tokens.to_string()),
            ("scorer", optional(scorer)),
            ("reviewer", optional(settings.reviewer.as_ref().map(text))),
            // An eval calls no webhook.
            ("review_webhook", "None".into()),
            ("variants", key::list(settings.variants.iter().map(variant))),
            ("user", optional(settings.user.as_ref().map(text))),
        ],
    )
}

fn limits(limits: &Limits) -> String {
    record(
        "Limits",
        [
            ("timeout_ms", limits.timeout_ms.to_string()),
            ("cpu_ms", optional(limits.cpu_ms)),
            ("memory_bytes", limits.memory_bytes.to_string()),
            ("disk_bytes", limits.disk_bytes.to_string()),
            ("output_bytes", limits.output_bytes.to_string()),
            ("processes", limits.processes.to_string()),
            ("files", limits.files.to_string()),
        ],
    )
}

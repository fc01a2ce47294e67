//! The hash by which the results of evals with other models or settings are told apart.

use super::Baseline;
use crate::{
    Settings,
    ask::Method,
    key::{self, optional, record, text, texts, tuple},
    selection::{Selection, Stage},
    variants::Variant,
};
use abacist_types::{Limits, content_hash};

const LENGTH: usize = 12;

pub(super) fn configuration(
    model: &str,
    baseline: Option<Baseline>,
    method: &Method,
    settings: &Settings,
) -> String {
    let template = optional(method.template.as_ref().map(|own| key::template(&own.id)));
    let how = tuple([
        text(model),
        optional(baseline.map(key::choice)),
        tuple([template, method.catalog.key()]),
        optional(method.language.map(key::language)),
        method.attempts.to_string(),
        key::choice(method.policy),
        optional(method.seed),
        selection(&method.selection),
        method.scorer.key(),
    ]);
    let whole = tuple([
        how,
        optional(settings.system.as_ref().map(text)),
        limits(&settings.limits),
        settings.is_private.to_string(),
        settings.max_rows.to_string(),
        texts(&settings.allow_imports),
        texts(&settings.allow_commands),
    ]);
    content_hash(whole)[..LENGTH].into()
}

fn selection(selection: &Selection) -> String {
    let stage = |stage: &Stage| match stage {
        Stage::Approach(name) => format!("Approach({})", optional(name.as_ref().map(text))),
        Stage::Model(name) => format!("Model({})", text(name)),
        other => key::choice(other),
    };
    let variant = |Variant { name, template, weight }: &Variant| {
        let weight = key::float(*weight);
        record("Variant", [("name", text(name)), ("template", text(template)), ("weight", weight)])
    };
    let scorer = selection.scorer.as_ref().map(|path| text(path.to_string_lossy()));
    record(
        "Selection",
        [
            ("samples", selection.samples.to_string()),
            ("stops_early", selection.stops_early.to_string()),
            ("requires_confidence", selection.requires_confidence.to_string()),
            ("approaches", texts(&selection.approaches)),
            ("fallbacks", key::list(selection.fallbacks.iter().map(stage))),
            ("examples", selection.examples.to_string()),
            ("example_tokens", selection.example_tokens.to_string()),
            ("scorer", optional(scorer)),
            ("reviewer", optional(selection.reviewer.as_ref().map(text))),
            // An eval calls no webhook.
            ("review_webhook", "None".into()),
            ("variants", key::list(selection.variants.iter().map(variant))),
            ("user", optional(selection.user.as_ref().map(text))),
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

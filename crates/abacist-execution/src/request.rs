//! Builds the request for a program from the settings, with limits that grow with its data.

use crate::context::RunContext;
use abacist_config::PlotFormat;
use abacist_data::Dataset;
use abacist_types::{ExecRequest, Language, Limits, Policy, Program};

/// For data larger than this, the limits that the user has not set grow with its size.
const SMALL_DATA: u64 = 16 << 20;

/// The time limit grows by one second for each this many bytes.
const BYTES_PER_SECOND: u64 = 4 << 20;

/// A table in a language's own objects takes several times the room of its text.
const MEMORY_PER_BYTE: u64 = 10;

/// The request for a program that has no data and no grants.
pub fn new_request(cx: &RunContext, program: Program, seed: u64) -> ExecRequest {
    ExecRequest {
        limits: cx.config.settings.limits(),
        seed: Some(seed),
        policy: cx.config.settings.policy.unwrap_or(Policy::Open),
        allow_imports: cx.config.settings.allowed_imports(),
        allow_commands: cx.config.settings.allowed_commands(),
        plots_as_svg: cx.config.settings.plot_format == PlotFormat::Svg,
        ..ExecRequest::new(program)
    }
}

/// Gives a program the tables and files of `dataset`, and limits that suit their size.
pub(crate) fn add_dataset(cx: &RunContext, request: &mut ExecRequest, dataset: &Dataset) {
    request.inputs = dataset.attachments(&request.program.source);
    request.tables = dataset.shapes_for(&request.program.source);
    request.limits = limits_for(cx, dataset.bytes(), request.program.language);
}

/// The limits for a program in `language` over `bytes` of data. SQL gets no more memory, since it
/// reads a large table from its file and spills to the scratch folder.
pub(crate) fn limits_for(cx: &RunContext, bytes: u64, language: Language) -> Limits {
    let mut limits = cx.config.settings.limits();
    let beyond = bytes.saturating_sub(SMALL_DATA);
    let growth = |key: &str, more: u64| if cx.config.settings.is_given(key) { 0 } else { more };
    limits.timeout_ms += growth("timeout", beyond.div_ceil(BYTES_PER_SECOND) * 1000);
    limits.memory_bytes += growth(
        "memory",
        if language == Language::Sql {
            0
        } else {
            (beyond * MEMORY_PER_BYTE).next_multiple_of(1 << 20)
        },
    );
    limits.disk_bytes += growth("disk", beyond.next_multiple_of(1 << 20));
    limits
}

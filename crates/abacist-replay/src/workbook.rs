//! A run's value as a file. In a workbook, a formula's answer stays a formula, over the data.

use crate::{replay::recorded_request, restore::restore_inputs};
use abacist_document::{Format, live_workbook};
use abacist_execution::{context::RunContext, wanted::render};
use abacist_types::{ErrorKind::Usage, Language, Result, Run, Value};

/// Has the formula language's harness write out its cells, and not just their result.
const LAY_OUT: &str = "lay-out-workbook";

/// Writes `value`, which `run` gave, in `format`.
pub async fn result_file(
    cx: &RunContext,
    run: &Run,
    value: &Value,
    format: Format,
) -> Result<Vec<u8>> {
    let is_of_a_formula = run
        .last_execution()
        .is_some_and(|(request, _)| request.program.language == Language::Formula);
    if format == Format::Xlsx && is_of_a_formula {
        match with_formulas(cx, run).await {
            Ok(Some(workbook)) => return Ok(workbook),
            Ok(None) => {}
            Err(error) => {
                cx.observer.notice(format!("The workbook has the value, and no formula: {error}"))
            }
        }
    }
    render(value, format)
}

/// `None` if the formula had no cells to compute over, so that its value is its own text.
async fn with_formulas(cx: &RunContext, run: &Run) -> Result<Option<Vec<u8>>> {
    let mut request = recorded_request(cx, run).await?;
    if !cx.owner.is_empty() {
        cx.config.settings.confine(&mut request);
    }
    restore_inputs(cx, run, &mut request).await?;
    (request.args, request.grants, request.explains) =
        (vec![LAY_OUT.into()], Default::default(), false);
    let execution = cx.unless_interrupted(cx.executor.execute(&request, &())).await?;
    let layout = match (execution.artifacts.first(), execution.error, execution.warnings.first()) {
        (_, Some(failure), _) => return Err(Usage.error(failure.message)),
        (Some(layout), None, _) => cx.redactor.bytes(layout.content()),
        (None, None, Some(too_large)) => return Err(Usage.error(too_large.clone())),
        (None, None, None) => return Ok(None),
    };
    live_workbook(&layout).map(Some).map_err(|why| Usage.error(why))
}

//! The parts of reading a file that happen in a sandbox.
//!
//! A workbook's formula is a program, which can take any amount of time or memory, and the formula
//! language's harness already has the engine to run it. A PDF is parsed by a large library in C++,
//! which a hostile file could take over.

use abacist_runtime::Executor;
use abacist_types::{
    ErrorKind::{Interrupted, Usage},
    ExecRequest, Failure, FailureKind, Language, Limits, Program, Result,
};
use std::sync::Arc;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// A whole workbook or a long report takes longer than the default limit allows.
const MIN_TIMEOUT_MS: u64 = 60_000;
const MIN_DOCUMENT_MEMORY: u64 = 1 << 30;
const MIN_DOCUMENT_DISK: u64 = 256 << 20;
/// The extractor's package stands beside the harness's, in a folder that programs do not import from.
const EXTRACT: &str = "\
import os, sys
sys.path.append(os.path.dirname(sys.modules['_abacist'].__path__[0]))
import _abacist_documents
_abacist_documents.main()";

/// Its methods block, so call them from a blocking thread.
pub(crate) struct ReadingSandbox {
    pub executor: Arc<dyn Executor>,
    pub limits: Limits,
    pub runtime: Handle,
    /// Kills the sandbox once nobody waits for the reading.
    pub abandoned: CancellationToken,
}

impl ReadingSandbox {
    /// Returns the results of a workbook's formulas.
    pub fn calculate(&self, workbook: Vec<u8>) -> Result<Vec<u8>> {
        let program = Program::new(Language::Formula, "");
        self.run(program, "calculate-workbook", workbook, self.limits)?.map_err(|failure| {
            Usage
                .error(format!(
                    "it has formulas with no saved result, and to calculate them failed: {}",
                    failure.message
                ))
                .or_hint("open it in a spreadsheet program, and save it")
        })
    }

    /// Returns the tables and the text of a document of this kind.
    pub fn extract(&self, kind: &str, document: Vec<u8>) -> Result<Vec<u8>> {
        let limits = Limits {
            memory_bytes: self.limits.memory_bytes.max(MIN_DOCUMENT_MEMORY),
            disk_bytes: self.limits.disk_bytes.max(MIN_DOCUMENT_DISK),
            ..self.limits
        };
        let program = Program::new(Language::Python, EXTRACT);
        self.run(program, kind, document, limits)?.map_err(|failure| {
            let hint = match failure.kind {
                _ if failure.name == "ModuleNotFoundError" => {
                    "your own Python needs the packages pypdfium2 and lxml for documents"
                }
                FailureKind::Timeout => "raise the limit with --timeout, or split the document",
                _ => "save it again, or save its tables as CSV",
            };
            Usage.error(format!("it cannot be read: {}", failure.message)).or_hint(hint)
        })
    }

    /// Runs `program` on `input`, and returns the one file that it writes.
    fn run(
        &self,
        program: Program,
        argument: &str,
        input: Vec<u8>,
        limits: Limits,
    ) -> Result<Result<Vec<u8>, Failure>> {
        let timeout_ms = limits.timeout_ms.max(MIN_TIMEOUT_MS);
        let request = ExecRequest {
            args: vec![argument.into()],
            stdin: input,
            limits: Limits { timeout_ms, cpu_ms: None, ..limits },
            ..ExecRequest::new(program)
        };
        let executing = self.abandoned.run_until_cancelled(self.executor.execute(&request, &()));
        let execution =
            self.runtime.block_on(executing).ok_or(Interrupted.error("interrupted"))??;
        Ok(match (execution.artifacts.first(), execution.error) {
            (Some(output), None) => Ok(output.content().into()),
            (_, Some(failure)) => Err(failure),
            (None, None) => Err(Failure::new(FailureKind::Runtime, "NoValue", "no result came")),
        })
    }
}

//! The model works a problem out in words, and its equations become a program.

use crate::extract::Extraction;
use abacist_checks::working::{Transcription, transcribe};
use abacist_types::{AttemptError, Language, Value};

pub(super) enum WorkingAction {
    Program(Extraction),
    Stated(Value),
}

/// `None` if the reply has a fenced block, and so is a program after all. Any other is read as a
/// working, since a line of one can look like a line of code.
pub(super) fn read(reply: &str, question: &str) -> Result<Option<WorkingAction>, AttemptError> {
    if reply.contains("```") {
        return Ok(None);
    }
    Ok(Some(match transcribe(reply, question).ok_or(AttemptError::NoProgram)? {
        Transcription::Program(source) => WorkingAction::Program(Extraction {
            language: Language::Python,
            source,
            rule: "the equations of its working".into(),
        }),
        Transcription::Stated(value) => WorkingAction::Stated(value),
    }))
}

use crate::{Language, Program, ValueType};
use abacist_engine::{Question, Script};

/// A question for [`Abacist::ask`](crate::Abacist::ask). A plain string is one too.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ask(pub(crate) Question);

impl Ask {
    /// A question of up to 32 KiB.
    pub fn new(question: impl Into<String>) -> Self {
        Self(Question { text: question.into(), ..Question::default() })
    }

    /// Background text that the question refers to.
    pub fn context(self, text: impl Into<String>) -> Self {
        Self(Question { context: Some(text.into()), ..self.0 })
    }

    /// Standing instructions, in place of the `system` setting.
    pub fn system(self, text: impl Into<String>) -> Self {
        Self(Question { system: Some(text.into()), ..self.0 })
    }

    /// The language of its programs. Without this, abacist chooses one.
    pub fn language(self, language: Language) -> Self {
        Self(Question { language: Some(language), ..self.0 })
    }

    /// The type that the answer must have. A program that gives another is repaired.
    pub fn answer_type(self, answer_type: ValueType) -> Self {
        Self(Question { answer_type: Some(answer_type), ..self.0 })
    }
}

impl From<&str> for Ask {
    fn from(question: &str) -> Self {
        Self::new(question)
    }
}

impl From<String> for Ask {
    fn from(question: String) -> Self {
        Self::new(question)
    }
}

/// A program for [`Abacist::exec`](crate::Abacist::exec).
#[derive(Clone, Debug)]
#[must_use]
pub struct Exec(pub(crate) Script);

impl Exec {
    /// A program of up to 1 MiB.
    pub fn new(language: Language, source: impl Into<String>) -> Self {
        Self(Script {
            program: Program::new(language, source),
            stdin: Vec::new(),
            args: Vec::new(),
        })
    }

    /// A Python program.
    pub fn python(source: impl Into<String>) -> Self {
        Self::new(Language::Python, source)
    }

    /// The program's standard input, of up to 64 MiB.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self(Script { stdin: bytes.into(), ..self.0 })
    }

    /// The program's arguments.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Script { args: args.into_iter().map(Into::into).collect(), ..self.0 })
    }
}

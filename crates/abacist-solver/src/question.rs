//! A question, as the command line, the library and the server all put it.

use abacist_data::text::refuse_over;
use abacist_execution::{inputs::Inputs, session::Session, wanted::OutputSpec};
use abacist_types::{ErrorKind, Language, Message, Result, ValueType};

pub const LONGEST_QUESTION: usize = 32 << 10;

pub const LONGEST_CONTEXT: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Question {
    pub text: String,
    /// Background text that the question refers to.
    pub context: Option<String>,
    /// Terms, units, codes and rules for the data, beside those that are kept with it.
    pub glossary: Option<String>,
    /// Standing instructions, in place of the `system` setting.
    pub system: Option<String>,
    /// The type that the answer must have.
    pub answer_type: Option<ValueType>,
    /// The language of the program that gives the answer, in place of the `language` setting.
    pub language: Option<Language>,
    /// Stop at the first program or plan, and run nothing.
    pub dry_run: bool,
    pub inputs: Inputs,
    pub wanted: OutputSpec,
    /// No value of the data reaches the model, whatever the `private` setting is.
    pub is_private: bool,
    /// Reuse no earlier program, and resume no plan.
    pub is_fresh: bool,
    /// The most samples that vote, in place of the `samples` setting.
    pub samples: Option<u32>,
    /// The key that fixes an A/B variant, in place of the `user` setting.
    pub user: Option<String>,
    pub session: Option<Session>,
    pub mode: AskMode,
    /// Set if the question is the last message of a chatbot's conversation.
    pub chat: Option<Chat>,
}

/// How the model goes about a question.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum AskMode {
    /// It writes one program, and repairs that if it fails.
    #[default]
    OneProgram,
    /// It splits the task into the steps of a flow, each of which is then a question of its own.
    Plan,
    /// It runs programs and calls tools, and sees what each gives, until one computes the answer.
    Agent,
}

/// The rest of a chatbot's conversation.
#[derive(Clone, Debug, Default)]
pub struct Chat {
    /// The messages before the question, with no system message.
    pub history: Vec<Message>,
    /// Whether a message that needs no computing gets the model's own reply.
    pub passes_through: bool,
    /// The room for a reply that passes through.
    pub max_output_tokens: Option<u64>,
    /// The temperature of a reply that passes through.
    pub temperature: Option<f64>,
}

impl Question {
    pub fn validate(&self) -> Result<()> {
        if self.text.trim().is_empty() {
            return Err(ErrorKind::Usage.error("the question is empty"));
        }
        if self.samples.is_some_and(|samples| !(1..=100).contains(&samples)) {
            return Err(ErrorKind::Usage.error("samples must be 1 to 100"));
        }
        if self.mode == AskMode::Plan && self.session.is_some() {
            return Err(
                ErrorKind::Usage.error("a plan has a state of its own, so it takes no session")
            );
        }
        refuse_over("the question", self.text.len(), LONGEST_QUESTION)
            .map_err(|error| error.or_hint("background text can go in a file, with --context"))?;
        refuse_over(
            "the glossary",
            self.glossary.as_ref().map_or(0, String::len),
            LONGEST_CONTEXT,
        )?;
        refuse_over("the context", self.context.as_ref().map_or(0, String::len), LONGEST_CONTEXT)
    }
}

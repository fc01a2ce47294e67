//! The ways in which a sample can be made. They fail on different questions, which is what makes a
//! vote worth taking.

use crate::{
    Engine, Question,
    ask::Method,
    attached::Attached,
    choose::{Basis, Choice},
    language_named,
    template::{Given, Template},
};
use abacist_types::{Language, Result, ValueType};

const WORKING: &str = "working";
/// Built-in templates whose prompts have no place for data, a date or a type.
const FOR_STORIES: &[&str] = &[WORKING, "plain-pal"];

#[derive(Clone)]
pub(crate) struct Approach {
    pub name: String,
    pub language: Language,
    pub reason: String,
    pub template: Template,
    pub retrieves: Retrieval,
}

/// Which of the examples that are like the question follow the template's own.
#[derive(Clone, Copy)]
pub(crate) enum Retrieval {
    None,
    /// The user's. The shipped ones make a vote more varied, and one sample no better.
    Own,
    All,
}

impl Approach {
    pub fn is_in_words(&self) -> bool {
        self.name == WORKING
    }
}

/// What decides which approaches suit a question.
pub(crate) struct Occasion<'a> {
    pub engine: &'a Engine,
    pub method: &'a Method,
    pub question: &'a Question,
    pub attached: &'a Attached,
    pub choice: &'a Choice,
    pub others: &'a [Language],
    /// The user's, or their variant's.
    pub template: Option<&'a Template>,
}

impl Occasion<'_> {
    pub fn usual(&self) -> Result<Approach> {
        let Choice { language, reason, .. } = self.choice;
        let template = match self.template {
            Some(own) if own.serves(*language) => own.clone(),
            own => {
                if let Some(own) = own {
                    let its = own.language().unwrap_or(Language::Python);
                    self.engine.cache.observer.notice(format!(
                        "The template is for {its}, so the built-in one for {language} is used."
                    ));
                }
                self.template_for(*language)?
            }
        };
        Ok(Approach {
            name: "usual".into(),
            language: *language,
            reason: reason.clone(),
            template,
            retrieves: Retrieval::Own,
        })
    }

    /// `None` if it does not suit. The user's own choice of a language or a template always stands.
    pub fn named(&self, name: &str, usual: &Approach) -> Result<Option<Approach>> {
        let like_the_usual = |retrieves| Approach { name: name.into(), retrieves, ..usual.clone() };
        let (language, template) = match (name, language_named(name)) {
            ("usual", _) => return Ok(Some(like_the_usual(Retrieval::Own))),
            ("library", _) => return Ok(Some(like_the_usual(Retrieval::All))),
            ("fixed", _) => return Ok(Some(like_the_usual(Retrieval::None))),
            (_, Ok(language)) => (language, self.template_for(language)?),
            _ => {
                let template = self.method.catalog.named(name).map_err(|mut error| {
                    error.message = format!("the approach {name:?}: {}", error.message);
                    error
                })?;
                let language = if template.serves(usual.language) {
                    Some(usual.language)
                } else {
                    template.language()
                };
                (language.unwrap_or(Language::Python), template)
            }
        };
        let is_a_story = usual.template.id.name == "python"
            && self.attached.is_empty()
            && self.attached.stands_alone()
            && self.question.wanted.schema.is_none()
            && matches!(
                self.question.answer_type,
                None | Some(ValueType::Integer | ValueType::Number)
            );
        let is_allowed = if language == usual.language {
            template.id != usual.template.id
        } else {
            self.choice.basis == Basis::Default
                && self.others.contains(&language)
                && (language != Language::Sql || !self.attached.tables().is_empty())
        };
        let suits = is_allowed
            && self.template.is_none()
            && self.method.selection.variants.is_empty()
            && (is_a_story || !FOR_STORIES.contains(&name));
        let reason =
            if language == usual.language { &usual.reason } else { "it is another approach" };
        Ok(suits.then(|| Approach {
            language,
            reason: reason.into(),
            template,
            ..like_the_usual(Retrieval::None)
        }))
    }

    fn template_for(&self, language: Language) -> Result<Template> {
        let Self { question, attached, .. } = self;
        let given = if attached.granted.grants.browser {
            Some(Given::Page)
        } else if attached.database.is_some()
            && (language == Language::Sql || attached.dataset.sources.is_empty())
        {
            Some(Given::Database)
        } else if !attached.tables().is_empty() {
            Some(Given::Tables)
        } else if attached.granted.proxy.is_some() {
            Some(Given::Hosts)
        } else {
            (question.wanted.schema.is_some() || question.wanted.document().is_some())
                .then_some(Given::Document)
        };
        self.method.catalog.choose(language, question.text.trim(), given)
    }
}

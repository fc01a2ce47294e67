//! The ways in which a sample can be made. They fail on different questions, which is what makes a
//! vote worth taking.

use crate::{
    choose::{ChoiceBasis, ChosenLanguage, LanguageFacts, choose},
    rules::{ActionKind, LoopRules},
    task::Task,
    template::{InputKind, Template, Variables},
};
use abacist_config::language_named;
use abacist_data::Table;
use abacist_linking::may_refer_to_each_other;
use abacist_model::ModelProfile;
use abacist_runtime::LanguageProfile;
use abacist_types::{Language, Result, ValueType};

const WORKING: &str = "working";
/// Built-in templates whose prompts have no place for data, a date or a type.
const FOR_WORD_PROBLEMS: &[&str] = &[WORKING, "plain-pal"];

/// A template, a language and the rules of the loop, for one sample.
#[derive(Clone)]
pub(crate) struct Approach {
    pub name: String,
    pub rules: LoopRules,
    pub template: Template,
    /// The language of the program that gives the answer.
    pub language: Language,
    /// Why it is that language, for the record.
    pub reason: String,
    /// The other languages in which a reply's program runs, or that a plan's steps can have.
    pub other_languages: Vec<Language>,
    /// Whether the model is told of those.
    mentions_other_languages: bool,
    /// How a program gets at the data and the grants.
    pub directions: String,
    /// For an agent whose answer is not in Python, how to write a program in that language.
    pub answer_task: Option<String>,
    pub retrieves: Retrieval,
    /// The last line of the question, if this is one of its template's other ways.
    pub instruction: Option<String>,
    /// Whether the prompt has the template's examples of other ways. They make the usual way worse.
    pub shows_ways: bool,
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
    fn new(task: &Task, name: &str, template: Template, language: Language) -> Self {
        Self {
            name: name.into(),
            rules: LoopRules::one_program(&task.config),
            template,
            language,
            reason: String::new(),
            other_languages: Vec::new(),
            mentions_other_languages: false,
            directions: task.attached.directions(language),
            answer_task: None,
            retrieves: Retrieval::None,
            instruction: None,
            shows_ways: false,
        }
    }

    /// The language that the system message is about. Another way may have its own.
    fn system_language(&self) -> Language {
        match (&self.instruction, self.template.language()) {
            (Some(_), Some(language)) => language,
            _ => self.language,
        }
    }

    /// The sentence that lists what a program can import or run.
    pub fn installed(&self, task: &Task) -> Option<String> {
        let (language, settings) = (self.system_language(), &task.config);
        // Nothing is known of the user's own interpreter.
        if language == Language::Python && settings.python.is_some() {
            return None;
        }
        let mut all = LanguageProfile::of(language).installed.to_vec();
        let mut added = settings.added_modules(language);
        added.retain(|name| !all.contains(name));
        all.extend(added);
        if all.is_empty() { None } else { Some(format!("Installed: {}.", all.join(", "))) }
    }

    /// An agent's steps are in Python. Its answer is too, unless the user has named another language.
    pub fn agent(task: &Task) -> Result<Self> {
        let catalog = &task.setup.catalog;
        if task.setup.template.is_some() {
            task.cx
                .observer
                .notice("The template is for a single program, so the agent's own is used.");
        }
        let mut approach = Self::new(task, "agent", catalog.named("agent")?, Language::Python);
        approach.rules = LoopRules::agent(&task.config);
        approach.reason = "an agent's steps are in it".into();
        if let Some(language) = task.config.language.filter(|&named| named != Language::Python) {
            // Tools and the browser are for the steps before the answer, but a database may be needed for it.
            if task.attached.database.is_some()
                && LanguageProfile::of(language).database_prompt.is_none()
                && let Some(error) = task.attached.language_error(language)
            {
                return Err(error);
            }
            let mut sentences = vec![catalog.named(&language.to_string())?.task().to_owned()];
            sentences.extend(task.attached.data_directions(language));
            approach.answer_task = Some(sentences.join(" "));
            (approach.language, approach.reason) = (language, "it was named".into());
            approach.other_languages = vec![Language::Python];
        }
        Ok(approach)
    }

    pub fn plan(task: &Task) -> Result<Self> {
        let on_offer = match task.config.language {
            Some(named) => vec![named],
            None => Language::all().filter(|&language| task.cx.executor.offers(language)).collect(),
        };
        Ok(Self {
            rules: LoopRules::plan(&task.config),
            other_languages: on_offer,
            directions: task.attached.granted.directions(Language::Python).join(" "),
            ..Self::new(task, "plan", task.setup.catalog.named("plan")?, Language::Python)
        })
    }

    /// The languages that the prompt lists.
    pub fn languages_to_mention(&self, model: &ModelProfile) -> Vec<Language> {
        let mut languages = self.other_languages.clone();
        if !self.rules.offers(ActionKind::Plan) {
            // A model that copies its mistakes writes only what its examples show.
            let is_told = self.mentions_other_languages && !model.copies_its_mistakes;
            languages.retain(|&language| is_told && language != self.system_language());
        }
        languages
    }
}

/// What decides which approaches suit a question that is answered by one program.
pub(crate) struct ApproachContext<'a, 'cx> {
    task: &'a Task<'cx>,
    pub choice: ChosenLanguage,
    /// The languages in which a reply would run.
    on_offer: Vec<Language>,
    /// The template of the user, or of their variant.
    template: Option<&'a Template>,
}

impl<'a, 'cx> ApproachContext<'a, 'cx> {
    /// Chooses the language. Fails if that cannot use the data.
    pub fn new(task: &'a Task<'cx>, template: Option<&'a Template>) -> Result<Self> {
        let Task { cx, attached, .. } = task;
        let is_usable =
            |language: &Language| cx.executor.offers(*language) && attached.can_use(*language);
        let mut on_offer: Vec<_> = Language::all().filter(is_usable).collect();
        let Variables { question, instructions, context, .. } = task.variables();
        let clues = LanguageFacts {
            flag: task.config.language,
            question,
            instructions,
            template: template.map(|own| own.language().unwrap_or(Language::Python)),
            context,
            has_files: !attached.dataset.sources.is_empty()
                || !attached.granted.grants.mounts.is_empty(),
            has_large_tables: attached.is_large(),
            has_a_database: attached.database.is_some(),
            has_a_browser: attached.granted.grants.browser,
            reaches_out: attached.granted.proxy.is_some() || !attached.granted.tools.is_empty(),
        };
        let choice = choose(clues, &on_offer)?;
        if let Some(error) = attached.language_error(choice.language) {
            return Err(error);
        }
        if choice.basis == ChoiceBasis::Required {
            on_offer.clear();
        }
        Ok(Self { task, choice, on_offer, template })
    }

    fn approach(&self, name: &str, template: Template, language: Language) -> Approach {
        let is_chosen = language == self.choice.language;
        let Task { attached, config, .. } = self.task;
        // A look would show values, and a tool may cost something or have an effect.
        let has_something_to_see = attached.has_own_data() || !attached.granted.is_empty();
        let may_look = has_something_to_see && !config.private && attached.granted.tools.is_empty();
        let max_looks = if may_look { config.max_looks.unwrap_or(0) } else { 0 };
        Approach {
            rules: LoopRules { max_looks, ..LoopRules::one_program(config) },
            reason: if is_chosen {
                self.choice.reason.clone()
            } else {
                "it is another approach".into()
            },
            other_languages: self.on_offer.clone(),
            mentions_other_languages: self.choice.basis == ChoiceBasis::Default,
            ..Approach::new(self.task, name, template, language)
        }
    }

    /// The chosen language, with the user's template or else its own.
    pub fn usual(&self) -> Result<Approach> {
        let language = self.choice.language;
        let template = match self.template {
            Some(own) if own.serves(language) => own.clone(),
            Some(own) => {
                let its = own.language().unwrap_or(Language::Python);
                self.task.cx.observer.notice(format!(
                    "The template is for {its}, so the built-in one for {language} is used."
                ));
                self.template_for(language)?
            }
            None => self.template_for(language)?,
        };
        Ok(Approach { retrieves: Retrieval::Own, ..self.approach("usual", template, language) })
    }

    /// The approach of this name, or `None` if it does not suit. The user's own choice of a language
    /// or a template always stands.
    pub fn named(&self, name: &str, usual: &Approach) -> Result<Option<Approach>> {
        let like_the_usual = |retrieves| Approach { name: name.into(), retrieves, ..usual.clone() };
        if let Some(way) = usual.template.way(name) {
            let language = way.language.unwrap_or(usual.language);
            if language != usual.language && !self.may_change_to(language) {
                return Ok(None);
            }
            let mut approach = like_the_usual(Retrieval::Own);
            if language != usual.language {
                (approach.language, approach.reason) = (language, "it is another approach".into());
            }
            return Ok(Some(Approach {
                instruction: Some(way.instruction.clone()),
                shows_ways: true,
                ..approach
            }));
        }
        let (language, template) = match (name, language_named(name)) {
            ("usual", _) => return Ok(Some(like_the_usual(Retrieval::Own))),
            ("library", _) => return Ok(Some(like_the_usual(Retrieval::All))),
            ("fixed", _) => return Ok(Some(like_the_usual(Retrieval::None))),
            (_, Ok(language)) => (language, self.template_for(language)?),
            _ => {
                let template = self.task.setup.catalog.named(name).map_err(|mut error| {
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
        let is_allowed = if language == usual.language {
            template.id != usual.template.id
        } else {
            self.may_change_to(language)
        };
        let has_own_template = self.template.is_some() || !self.task.config.variants.is_empty();
        if !is_allowed
            || has_own_template
            || FOR_WORD_PROBLEMS.contains(&name) && !self.is_word_problem(usual)
        {
            return Ok(None);
        }
        let mut approach = self.approach(name, template, language);
        if name == WORKING {
            approach.rules = LoopRules::working(&self.task.config);
        }
        Ok(Some(approach))
    }

    fn may_change_to(&self, language: Language) -> bool {
        self.choice.basis == ChoiceBasis::Default
            && self.on_offer.contains(&language)
            && (language != Language::Sql || !self.task.attached.tables().is_empty())
    }

    fn is_word_problem(&self, usual: &Approach) -> bool {
        let Task { question, attached, .. } = self.task;
        usual.template.id.name == "python"
            && attached.is_empty()
            && attached.is_self_contained()
            && question.wanted.schema.is_none()
            && matches!(question.answer_type, None | Some(ValueType::Integer | ValueType::Number))
    }

    /// The language's template for what the question comes with.
    fn template_for(&self, language: Language) -> Result<Template> {
        let Task { question, attached, setup, .. } = self.task;
        let tables_of_files: Vec<_> =
            attached.dataset.tables().map(Table::without_values).collect();
        let given = if attached.granted.grants.browser {
            Some(InputKind::Page)
        } else if attached.database.is_some()
            && (language == Language::Sql || attached.dataset.sources.is_empty())
        {
            Some(InputKind::Database)
        } else if self.task.has_figures() && language == Language::Python {
            Some(InputKind::Report)
        } else if may_refer_to_each_other(&tables_of_files) {
            Some(InputKind::LinkedTables)
        } else if !attached.tables().is_empty() {
            Some(InputKind::Tables)
        } else if attached.granted.proxy.is_some() {
            Some(InputKind::Hosts)
        } else if question.wanted.schema.is_some() || question.wanted.document().is_some() {
            Some(InputKind::Document)
        } else if !attached.granted.grants.mounts.is_empty()
            && matches!(language, Language::Bash | Language::PowerShell)
        {
            Some(InputKind::Folder)
        } else {
            None
        };
        setup.catalog.choose(language, question.text.trim(), given)
    }
}

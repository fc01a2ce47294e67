//! Prompt templates: TOML files whose texts are Jinja. `docs/asking.md` gives the format.

use crate::{
    config_file::{LONGEST_TOML, parse_toml},
    text::read_text,
};
use abacist_types::{ErrorKind::Usage, Message, Result, Role, TemplateId, ValueType, content_hash};
use minijinja::{Environment, UndefinedBehavior, value::Serde};
use serde::{Deserialize, Serialize};
use std::path::Path;

pub(crate) const PYTHON: &str = include_str!("../templates/python.toml");
pub(crate) const PLAIN_PAL: &str = include_str!("../templates/plain-pal.toml");
pub(crate) const PROSE: &str = include_str!("../templates/prose.toml");
const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    name: String,
    version: u32,
    system: String,
    question: String,
    #[serde(default = "the_problem_alone")]
    repair: String,
    #[serde(default)]
    stop: Vec<String>,
    #[serde(default)]
    example: Vec<Example>,
}

fn the_problem_alone() -> String {
    "{{ problem }}".into()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Example {
    question: String,
    #[serde(default)]
    today: String,
    reply: String,
}

/// What a template's texts can use. Users' words are values here, and never template text.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Variables<'a> {
    pub question: &'a str,
    pub today: &'a str,
    pub instructions: Option<&'a str>,
    pub context: Option<&'a str>,
    pub answer_type: Option<ValueType>,
    /// What went wrong with the last attempt.
    pub problem: Option<&'a str>,
    pub trace: Option<&'a str>,
}

pub(crate) struct Template {
    pub id: TemplateId,
    file: File,
    jinja: Environment<'static>,
}

impl Template {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path, LONGEST_TOML)?, &path.display().to_string())
    }

    pub fn built_in(text: &str) -> Result<Self> {
        Self::parse(text, "a built-in template")
    }

    fn parse(text: &str, place: &str) -> Result<Self> {
        let file: File = parse_toml(text, place)?;
        if file.format != FORMAT {
            return Err(Usage.error(format!(
                "{place}: format is {}, and this abacist reads {FORMAT}",
                file.format
            )));
        }
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        for (name, text) in
            [("system", &file.system), ("question", &file.question), ("repair", &file.repair)]
        {
            jinja
                .add_template_owned(name, text.clone())
                .map_err(|error| Usage.error(format!("{place}: {error}")))?;
        }
        let id = TemplateId {
            name: file.name.clone(),
            version: file.version,
            sha256: content_hash(text),
        };
        let template = Self { id, file, jinja };
        // A misspelt variable shows only when a text is rendered.
        let filled = Some("x");
        let all = Variables {
            instructions: filled,
            context: filled,
            problem: filled,
            trace: filled,
            answer_type: Some(ValueType::Text),
            ..Variables::default()
        };
        for variables in [Variables::default(), all] {
            template
                .system(variables)
                .and(template.question(variables))
                .and(template.repair(variables))?;
        }
        Ok(template)
    }

    pub fn stop(&self) -> Vec<String> {
        self.file.stop.clone()
    }

    pub fn system(&self, variables: Variables) -> Result<Message> {
        self.render("system", Role::System, variables)
    }

    pub fn question(&self, variables: Variables) -> Result<Message> {
        self.render("question", Role::User, variables)
    }

    pub fn repair(&self, variables: Variables) -> Result<Message> {
        self.render("repair", Role::User, variables)
    }

    /// Each worked example, as a question and its reply.
    pub fn examples(&self) -> Result<Vec<[Message; 2]>> {
        let exchange = |Example { question, today, reply }: &Example| {
            let asked = self.question(Variables { question, today, ..Variables::default() })?;
            Ok([asked, Role::Assistant.says(reply.trim())])
        };
        self.file.example.iter().map(exchange).collect()
    }

    fn render(&self, name: &str, role: Role, variables: Variables) -> Result<Message> {
        let text =
            self.jinja.get_template(name).and_then(|template| template.render(Serde(variables)));
        let text =
            text.map_err(|error| Usage.error(format!("the template {}: {error}", self.id.name)))?;
        Ok(role.says(text.trim()))
    }
}

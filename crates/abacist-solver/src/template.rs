//! Prompt templates: TOML files whose texts are Jinja. `docs/prompts.md` gives the format.

mod catalog;

pub use catalog::{
    Catalog, TemplateSummary, list_templates, override_template, template_diff, template_text,
};

use abacist_config::parse_toml;
use abacist_runtime::LanguageProfile;
use abacist_types::{
    ErrorKind::Usage, Language, Message, Result, Role, TemplateId, ValueType, content_hash, pattern,
};
use minijinja::{Environment, UndefinedBehavior, value::Serde};

use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use toml::Table;

/// The keys that a template never inherits.
const OWN_KEYS: &[&str] = &["format", "name", "version"];
const FORMAT: u32 = 1;

/// A template's TOML file, with the keys that it inherits.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct TemplateFile {
    format: u32,
    name: String,
    version: u32,
    /// `standard`, or a language. What this file lacks is taken from that template.
    extends: Option<String>,
    /// For a topic template: a regular expression that matches the questions that it is for.
    #[expect(dead_code, reason = "`TemplateHeader` reads it")]
    when: Option<String>,
    /// For a topic template: the kind of input that those questions must come with.
    #[expect(dead_code, reason = "`TemplateHeader` reads it")]
    given: Option<InputKind>,
    /// The instructions for writing a program.
    #[serde(default)]
    task: String,
    #[serde(default)]
    type_hints: HashMap<ValueType, String>,
    system: String,
    question: String,
    #[serde(default = "the_problem_alone")]
    repair: String,
    /// Stop sequences for the model.
    #[serde(default)]
    stop: Vec<String>,
    #[serde(default = "the_problem_alone")]
    observation: String,
    #[serde(default)]
    view: DataView,
    #[serde(default)]
    date: DateLine,
    /// The ways or approaches by which a value is confirmed, in turn. With none, it is not.
    #[serde(default)]
    confirm: Vec<String>,
    #[serde(default)]
    way: Vec<Way>,
    #[serde(default)]
    example: Vec<TemplateExample>,
}

/// How a template has the data described.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataView {
    /// Each column's type, range and some values.
    #[default]
    Profile,
    /// `CREATE TABLE` statements, and then examples that are written on those tables.
    Schema,
    /// `CREATE TABLE` statements alone.
    Definitions,
    /// A file's first lines, or a database's schema with nothing else.
    Head,
}

/// When a prompt says what day it is. A small model that sees a date tends to filter by it.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum DateLine {
    #[default]
    Always,
    IfMentioned,
    Never,
}

/// A `[[way]]` table: another way to write the program. Its prompt differs from the usual one only in
/// a last line, so a model that has read the one has all but read the other.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Way {
    pub name: String,
    /// The language of its program, if that is not the template's.
    pub language: Option<Language>,
    pub instruction: String,
}

/// Words by which a question refers to the present. "The last season" is the data's last.
const MENTIONS_THE_PRESENT: &str = r"(?i)\b(?:today|yesterday|tomorrow|now|ago|so far|to date|ytd|overdue|expired|how old|(?:this|last|past|next|previous|current|coming) (?:\w+ )?(?:day|week|month|quarter|year)s?|(?:this|current) season)\b";

fn the_problem_alone() -> String {
    "{{ problem }}".into()
}

/// An `[[example]]` table: a question and its ideal reply.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct TemplateExample {
    question: String,
    #[serde(default)]
    today: String,
    data: Option<String>,
    schema: Option<String>,
    document: Option<String>,
    context: Option<String>,
    /// The name of the way that it shows, if that is not the usual one.
    way: Option<String>,
    reply: String,
}

/// The kind of input that a question comes with, by which a topic template is chosen.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Tables,
    /// Tables of which one seems to refer to another. A template for `Tables` serves these too.
    LinkedTables,
    Database,
    /// A schema, or a format such as YAML.
    Document,
    Hosts,
    /// The browser.
    Page,
    /// A context with a table of figures.
    Report,
    /// A mounted folder.
    Folder,
}

/// The variables that a template's texts can use. Users' words are only ever values, and are never
/// rendered as Jinja.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Variables<'a> {
    pub question: &'a str,
    pub today: &'a str,
    /// Whether the prompt should give `today`.
    pub shows_date: bool,
    pub instructions: Option<&'a str>,
    pub context: Option<&'a str>,
    pub answer_type: Option<ValueType>,
    /// The profile of the user's tables.
    pub data: Option<&'a str>,
    /// Directions for how a program reads the data. They are appended to `task`.
    #[serde(skip)]
    pub directions: &'a str,
    /// The database's engine, with its version.
    pub engine: Option<&'a str>,
    pub schema: Option<&'a str>,
    /// The format in which the answer will be written, such as `yaml`.
    pub document: Option<&'a str>,
    /// What went wrong with the last attempt.
    pub problem: Option<&'a str>,
    pub trace: Option<&'a str>,
    pub language: Option<Language>,
    /// The languages in which the model may write instead.
    pub other_languages: &'a [Language],
    /// Whether the model is told how to say that it has nothing to compute.
    pub may_decline: bool,
    /// Whether the model is told that it may look at the data first.
    pub may_look: bool,
    /// A sentence that lists the packages or commands which a program can use.
    pub installed: Option<&'a str>,
    /// The instruction for the way in which this program is to be written.
    pub way: Option<&'a str>,
    /// Whether the model is sent no value of the data.
    pub private: bool,
    /// Whether an agent acts through its provider's own tool calls.
    pub tool_calls: bool,
    /// For an agent whose answer is not in Python, how to write a program in `language`.
    pub answer_task: Option<&'a str>,
    /// The program that a reviewer is shown.
    pub program: Option<&'a str>,
    /// The value that a reviewer is shown.
    pub value: Option<&'a str>,
}

impl Variables<'_> {
    /// The question, the context and the instructions, as one text.
    pub fn users_words(&self) -> String {
        let parts = [Some(self.question), self.context, self.instructions];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

/// Everything that Jinja sees: the caller's variables, and those that the template and language
/// add.
#[derive(Serialize)]
struct RenderContext<'a> {
    #[serde(flatten)]
    given: Variables<'a>,
    task: String,
    type_hint: Option<&'a String>,
    title: Option<String>,
}

/// The keys that are read before a template is parsed in full, to choose it and to find its base.
#[derive(Deserialize)]
struct TemplateHeader {
    extends: Option<String>,
    when: Option<String>,
    given: Option<InputKind>,
}

/// A parsed template, which renders the messages of a prompt.
#[derive(Clone)]
pub struct Template {
    pub id: TemplateId,
    file: TemplateFile,
    jinja: Environment<'static>,
}

impl Template {
    /// The language whose template this is, or extends.
    pub fn language(&self) -> Option<Language> {
        let extends = self.file.extends.as_deref()?;
        LanguageProfile::named(if extends == "standard" { &self.id.name } else { extends })
    }

    /// Whether the template can be used for `language`. One that extends `standard` is for any,
    /// unless it is named after one. One that extends nothing is for Python.
    pub fn serves(&self, language: Language) -> bool {
        let is_for_any = self.file.extends.as_deref() == Some("standard");
        self.language().map_or(is_for_any || language == Language::Python, |own| own == language)
    }

    fn parse(text: &str, origin: &str, catalog: &Catalog) -> Result<Self> {
        let (text, file) = resolve_extends(text, origin, catalog)?;
        if file.format != FORMAT {
            return Err(Usage.error(format!(
                "{origin}: format is {}, and this abacist reads {FORMAT}",
                file.format
            )));
        }
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        for (name, text) in [
            ("system", &file.system),
            ("question", &file.question),
            ("repair", &file.repair),
            ("observation", &file.observation),
        ] {
            jinja
                .add_template_owned(name, text.clone())
                .map_err(|error| Usage.error(format!("{origin}: {error}")))?;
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
            data: filled,
            engine: filled,
            schema: filled,
            document: filled,
            problem: filled,
            trace: filled,
            program: filled,
            value: filled,
            may_decline: true,
            may_look: true,
            installed: filled,
            way: filled,
            today: "x",
            shows_date: true,
            private: true,
            tool_calls: true,
            answer_task: filled,
            answer_type: Some(ValueType::Text),
            language: Some(Language::Python),
            other_languages: &[Language::Sql],
            ..Variables::default()
        };
        for variables in [Variables::default(), all] {
            template
                .system(variables)
                .and(template.question(variables))
                .and(template.repair(variables))
                .and(template.observation(variables))?;
        }
        let mut ways = template.file.example.iter().filter_map(|example| example.way.as_ref());
        if let Some(name) = ways.find(|name| template.way(name).is_none()) {
            return Err(Usage.error(format!(
                "{origin}: an example has the way {name:?}, and no [[way]] has that name"
            )));
        }
        Ok(template)
    }

    /// The instructions for writing a program, with which `system` starts.
    pub fn task(&self) -> &str {
        self.file.task.trim()
    }

    /// The stop sequences for the model.
    pub fn stop(&self) -> Vec<String> {
        self.file.stop.clone()
    }

    pub fn system(&self, variables: Variables) -> Result<Message> {
        self.render("system", Role::System, variables)
    }

    pub fn view(&self) -> DataView {
        self.file.view
    }

    /// The names of the ways or approaches by which a value is confirmed.
    pub fn confirming_approaches(&self) -> &[String] {
        &self.file.confirm
    }

    pub fn way(&self, name: &str) -> Option<&Way> {
        self.file.way.iter().find(|way| way.name == name)
    }

    pub fn question(&self, mut variables: Variables) -> Result<Message> {
        variables.shows_date = !variables.today.is_empty()
            && match self.file.date {
                DateLine::Always => true,
                DateLine::IfMentioned => pattern(MENTIONS_THE_PRESENT).is_match(variables.question),
                DateLine::Never => false,
            };
        self.render("question", Role::User, variables)
    }

    /// The message that tells the model what went wrong, and asks for another program.
    pub fn repair(&self, variables: Variables) -> Result<Message> {
        self.render("repair", Role::User, variables)
    }

    /// The message that gives the model what its look at the data has shown, which is `problem`.
    pub fn observation(&self, variables: Variables) -> Result<Message> {
        self.render("observation", Role::User, variables)
    }

    /// Each worked example, as a question and its reply. Those of other ways come only `with_ways`.
    pub fn examples(&self, with_ways: bool) -> Result<Vec<[Message; 2]>> {
        let (mut exchanges, mut latest) = (Vec::new(), None);
        for example in &self.file.example {
            // An example is over the data of the one before it, unless it has its own.
            latest = example.data.as_deref().map(str::trim).or(latest);
            if example.way.is_some() && !with_ways {
                continue;
            }
            let way = example.way.as_ref().and_then(|name| self.way(name));
            let asked = self.question(Variables {
                question: &example.question,
                today: &example.today,
                context: example.context.as_deref().map(str::trim),
                data: latest.filter(|data| !data.is_empty()),
                schema: example.schema.as_deref(),
                document: example.document.as_deref(),
                way: way.map(|way| &*way.instruction),
                ..Variables::default()
            })?;
            exchanges.push([asked, Role::Assistant.says(example.reply.trim())]);
        }
        Ok(exchanges)
    }

    /// Whether the template uses the `data` variable. If not, the data's profile is passed as
    /// context.
    pub fn shows_data(&self) -> bool {
        ["system", "question"].iter().any(|name| {
            self.jinja
                .get_template(name)
                .is_ok_and(|text| text.undeclared_variables(false).contains("data"))
        })
    }

    fn render(&self, name: &str, role: Role, variables: Variables) -> Result<Message> {
        let scope = RenderContext {
            given: variables,
            task: format!("{} {}", self.file.task.trim(), variables.directions).trim().into(),
            type_hint: variables.answer_type.and_then(|wanted| self.file.type_hints.get(&wanted)),
            title: variables.language.map(|language| match variables.engine {
                Some(engine) if language == Language::Sql => format!("SQL for {engine}"),
                Some(engine) => {
                    format!("{}, and its database is {engine}", LanguageProfile::of(language).title)
                }
                None => LanguageProfile::of(language).title.into(),
            }),
        };
        let text =
            self.jinja.get_template(name).and_then(|template| template.render(Serde(&scope)));
        let text =
            text.map_err(|error| Usage.error(format!("the template {}: {error}", self.id.name)))?;
        Ok(role.says(text.trim()))
    }
}

/// Resolves `extends`. Returns the texts of the template and its bases joined, for hashing, and the
/// file with the keys that it inherits.
fn resolve_extends(text: &str, origin: &str, catalog: &Catalog) -> Result<(String, TemplateFile)> {
    let mut whole = text.to_owned();
    let mut keys = parse_toml::<Table>(text, origin)?;
    let mut extends = parse_toml::<TemplateHeader>(text, origin)?.extends;
    if extends.is_none() {
        // Parse the text, and not the table, so that errors have line numbers.
        return Ok((whole, parse_toml(text, origin)?));
    }
    let mut origins = vec![origin.to_owned()];
    while let Some(name) = extends {
        let (base, base_origin) = catalog.base(&name, &origins).map_err(|known| {
            Usage.error(format!("{origin}: extends must be standard, or {known}"))
        })?;
        let inherited = parse_toml::<Table>(base, &base_origin)?.into_iter();
        for (key, value) in inherited.filter(|(key, _)| !OWN_KEYS.contains(&&**key)) {
            keys.entry(key).or_insert(value);
        }
        whole += base;
        extends = parse_toml::<TemplateHeader>(base, &base_origin)?.extends;
        origins.push(base_origin);
    }
    let file =
        keys.try_into().map_err(|error| Usage.error(format!("{origin}: {}", error.message())))?;
    Ok((whole, file))
}

#[cfg(test)]
mod tests;

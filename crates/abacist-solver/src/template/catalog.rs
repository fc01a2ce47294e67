//! The built-in templates, and the user's, which take the place of those of the same name.

use super::{InputKind, Template, TemplateHeader};
use abacist_config::{LONGEST_TOML, language_named, parse_toml};
use abacist_data::text::read_text;
use abacist_execution::context::RunContext;
use abacist_runtime::LanguageProfile;
use abacist_store::key;
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Language, Result,
};
use regex_lite::Regex;
use serde::Serialize;
use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

const BUILT_IN: &str = "a built-in template";
/// The built-in templates that belong to no one language.
const COMMON: &[&str] = &[
    include_str!("../../templates/standard.toml"),
    include_str!("../../templates/working.toml"),
    include_str!("../../templates/sql-planned.toml"),
    include_str!("../../templates/dates-in-words.toml"),
    include_str!("../../templates/restate.toml"),
    include_str!("../../templates/reviewer.toml"),
    include_str!("../../templates/plan.toml"),
    include_str!("../../templates/agent.toml"),
    include_str!("../../templates/plain-pal.toml"),
    include_str!("../../templates/prose.toml"),
    include_str!("../../templates/bare.toml"),
];

/// Looks templates up by name. The default catalog has only the built-in ones.
#[derive(Debug, Default)]
pub struct Catalog {
    /// The text and path of each of the user's files, by its stem.
    own: BTreeMap<String, (String, String)>,
}

/// One line of `template list`.
#[derive(Debug, Serialize)]
pub struct TemplateSummary {
    pub name: String,
    pub version: u32,
    pub sha256: String,
    pub language: Option<Language>,
    pub is_built_in: bool,
    /// The user's file, which overrides any built-in one.
    pub path: Option<String>,
}

fn name_of(built_in: &str) -> &str {
    built_in
        .lines()
        .find_map(|line| line.strip_prefix("name = "))
        .unwrap_or_default()
        .trim_matches('"')
}

fn all_built_in() -> impl Iterator<Item = &'static str> {
    Language::all()
        .flat_map(|language| LanguageProfile::of(language).templates)
        .chain(COMMON)
        .copied()
}

fn built_in(name: &str) -> Option<&'static str> {
    all_built_in().find(|text| name_of(text) == name)
}

impl Catalog {
    /// The catalog's part of an eval's configuration hash. It is a stored key, so its text must not
    /// change.
    pub fn key(&self) -> String {
        let file = |(text, path): &(String, String)| key::tuple([text, path].map(key::text));
        let own = key::map(self.own.iter().map(|(stem, own)| (stem, file(own))));
        key::record("Catalog", [("own", own)])
    }

    /// Reads the user's templates from `folder`, which need not exist.
    pub fn read(folder: &Path) -> Result<Self> {
        let files = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            files => files.context(Usage, format_args!("cannot read {}", folder.display()))?,
        };
        let mut own = BTreeMap::new();
        for path in files.flatten().map(|file| file.path()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // An editor leaves files such as `.#python.toml`.
            if let Some(stem) = name.strip_suffix(".toml").filter(|stem| !stem.starts_with('.')) {
                own.insert(
                    stem.into(),
                    (read_text(&path, LONGEST_TOML)?, path.display().to_string()),
                );
            }
        }
        Ok(Self { own })
    }

    /// A template's text, and its origin for errors. A `name` that no template has is read as a
    /// path, if it has a `/` or a `.`.
    fn text(&self, name: &str) -> Result<(String, String)> {
        match (self.own.get(name), built_in(name)) {
            (Some(own), _) => Ok(own.clone()),
            (_, Some(text)) => Ok((text.into(), BUILT_IN.into())),
            _ if name.contains(['/', '.']) => {
                Ok((read_text(Path::new(name), LONGEST_TOML)?, name.into()))
            }
            _ => Err(Usage
                .error(format!("there is no template {name:?}"))
                .or_hint("`abacist template list` shows the names")),
        }
    }

    /// Parses the template with this name or path.
    pub fn named(&self, name: &str) -> Result<Template> {
        let (text, origin) = self.text(name)?;
        Template::parse(&text, &origin, self)
    }

    /// The text and origin of the template that `extends` names. A user's file that is among the
    /// `origins` already read is skipped, so an override can extend the template that it overrides.
    pub(super) fn base(&self, extends: &str, origins: &[String]) -> Result<(&str, String), String> {
        let name = if extends == "standard" {
            extends.into()
        } else {
            language_named(extends)?.to_string()
        };
        Ok(match self.own.get(&name).filter(|(_, origin)| !origins.contains(origin)) {
            Some((text, origin)) => (text, origin.clone()),
            None => (built_in(&name).unwrap_or_default(), BUILT_IN.into()),
        })
    }

    /// The first topic template whose `when` matches the question and whose `given` is `given`, or
    /// else the language's general template. Those that the user added are tried first.
    pub fn choose(
        &self,
        language: Language,
        question: &str,
        given: Option<InputKind>,
    ) -> Result<Template> {
        let added = self.own.keys().map(String::as_str).filter(|name| built_in(name).is_none());
        for name in added
            .chain(LanguageProfile::of(language).templates[1..].iter().map(|text| name_of(text)))
        {
            let (text, origin) = self.text(name)?;
            let mut header = parse_toml::<TemplateHeader>(&text, &origin)?;
            if header.when.is_none() && header.given.is_none() {
                let Some(original) = built_in(name) else { continue };
                header = parse_toml(original, BUILT_IN)?;
            }
            let when = Regex::new(&header.when.unwrap_or_default())
                .context(Usage, format_args!("{origin}: when"))?;
            let fits = header.given == given
                || (header.given, given)
                    == (Some(InputKind::Tables), Some(InputKind::LinkedTables));
            if fits && when.is_match(question) {
                let template = self.named(name)?;
                if template.serves(language) {
                    return Ok(template);
                }
            }
        }
        self.named(&language.to_string())
    }
}

/// The built-in templates, and then those that the user has added.
pub fn list_templates(cx: &RunContext) -> Result<Vec<TemplateSummary>> {
    let catalog = Catalog::read(&cx.config.folders.templates())?;
    let added = catalog.own.keys().map(String::as_str).filter(|name| built_in(name).is_none());
    let list = |name: &str| {
        let template = catalog.named(name)?;
        Ok(TemplateSummary {
            name: name.into(),
            language: template.language(),
            version: template.id.version,
            sha256: template.id.sha256,
            is_built_in: built_in(name).is_some(),
            path: catalog.own.get(name).map(|(_, origin)| origin.clone()),
        })
    };
    all_built_in().map(|text| list(name_of(text))).chain(added.map(list)).collect()
}

/// The text of a template's file, without what it inherits.
pub fn template_text(cx: &RunContext, name: &str) -> Result<String> {
    Ok(Catalog::read(&cx.config.folders.templates())?.text(name)?.0)
}

/// A unified diff from `name` to `other`, or else from the built-in template to its override.
pub fn template_diff(cx: &RunContext, name: &str, other: Option<&str>) -> Result<String> {
    let catalog = Catalog::read(&cx.config.folders.templates())?;
    let (old, label) = match (other, built_in(name)) {
        (None, Some(text)) => (text.into(), format!("{name} (built in)")),
        (None, None) => {
            catalog.text(name)?;
            return Err(Usage
                .error(format!("{name} overrides no built-in template"))
                .or_hint("name a second one to compare it with"));
        }
        _ => (catalog.text(name)?.0, name.into()),
    };
    let new = catalog.text(other.unwrap_or(name))?.0;
    let [old, new] = [old, new].map(|text: String| text.replace("\r\n", "\n"));
    Ok(similar::TextDiff::from_lines(&old, &new)
        .unified_diff()
        .header(&label, other.unwrap_or(name))
        .to_string())
}

/// Copies a built-in template into the user's folder, where it overrides the built-in one. Returns
/// the path for the user to edit.
pub fn override_template(cx: &RunContext, name: &str) -> Result<PathBuf> {
    let text = built_in(name).ok_or_else(|| {
        Usage
            .error(format!("there is no built-in template {name:?}"))
            .or_hint("`abacist template list` shows the names")
    })?;
    let path = cx.config.folders.templates().join(format!("{name}.toml"));
    if path.exists() {
        return Err(Usage
            .error(format!("{} exists", path.display()))
            .or_hint("edit it, or delete it first"));
    }
    let write = || {
        fs::create_dir_all(cx.config.folders.templates())?;
        abacist_disk::write_new(&path, text.as_bytes())
    };
    write().context(Storage, format_args!("cannot write {}", path.display()))?;
    Ok(path)
}

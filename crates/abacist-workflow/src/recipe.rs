//! Recipes: a run's program saved as a file, which runs on new data with no model.
//! `docs/recipes.md` gives the format.

use crate::{
    flow::{Flow, FlowOptions, conversation_as_flow, flow_as_recipe, run_flow},
    saved_inputs::SavedInputs,
    saved_program::{RecipeChecks, parameterise, refuse_short_range},
};
use abacist_config::{LONGEST_TOML, parse_toml, unquoted};
use abacist_data::text::read_text;
use abacist_execution::{
    attach::attach,
    context::RunContext,
    exec::Script,
    inputs::Inputs,
    inspect::{Inspection, inspect_attached},
    session::{Session, TurnRecord, open_session},
    wanted::{OutputSpec, parse_stored_schema},
};
use abacist_program::parameters;
use abacist_replay::{
    expected,
    expected::{Columns, ExpectedFile},
};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Job, Language, Outcome, Policy, Program, REDACTED, Result, Run, ValueType,
};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};
use utoipa::ToSchema;

const FORMAT: u32 = 1;

/// The file of a recipe that has one program. A recipe of several steps is a [`Flow`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    format: u32,
    #[serde(default)]
    pub question: String,
    pub language: Language,
    #[serde(rename = "type")]
    answer_type: Option<ValueType>,
    policy: Option<Policy>,
    program: String,
    /// The JSON Schema that the value must match, as JSON text.
    schema: Option<String>,
    /// The flags with which the files were read, such as `sheet`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    flags: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    parameters: BTreeMap<String, toml::Value>,
    #[serde(default, rename = "input", skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<ExpectedFile>,
    /// The database columns that the program uses.
    database: Option<Columns>,
}

/// What a recipe does, and what it takes. A recipe is one program or a flow.
#[derive(Debug, Serialize, ToSchema)]
pub struct RecipeSummary {
    /// The program's language, `flow` or `conversation`.
    pub language: String,
    pub question: String,
    pub parameters: BTreeMap<String, String>,
    /// The names of the files that it takes. A flow takes any.
    pub inputs: Vec<String>,
    /// The columns that it needs of each of those.
    pub columns: BTreeMap<String, Vec<String>>,
    /// For a flow or a conversation, the name and the question of each step that has one.
    pub questions: Vec<(String, String)>,
    pub needs_a_database: bool,
}

impl RecipeSummary {
    fn new(
        language: String,
        question: String,
        parameters: BTreeMap<String, String>,
        saved: Option<SavedInputs>,
    ) -> Self {
        let files = saved.map_or(&[][..], |saved| saved.files);
        let columns = |input: &ExpectedFile| {
            (input.name.clone(), input.columns.values().flat_map(BTreeMap::keys).cloned().collect())
        };
        Self {
            language,
            question,
            parameters,
            inputs: files.iter().map(|input| input.name.clone()).collect(),
            columns: files.iter().map(columns).collect(),
            questions: Vec::new(),
            needs_a_database: saved.is_some_and(|saved| saved.database.is_some()),
        }
    }
}

impl From<Flow> for RecipeSummary {
    fn from(flow: Flow) -> Self {
        let language = if flow.conversation { "conversation" } else { "flow" };
        let (question, parameters) = (flow.question.clone(), flow.parameters.clone());
        let summary = Self::new(language.into(), question, parameters, flow.saved_inputs());
        Self { questions: flow.questions(), ..summary }
    }
}

impl Recipe {
    /// Makes a recipe from the run's program. Also returns warnings for the user.
    fn of(run: &Run) -> Result<(Self, Vec<String>)> {
        let (Some((Outcome::Answered(_) | Outcome::Ran(_), _)), Some((request, _))) =
            (run.outcome(), run.last_execution())
        else {
            return Err(
                Usage.error(format!("{} gave no answer, so it has no program to keep", run.id))
            );
        };
        if request.program.source.contains(REDACTED) {
            return Err(Usage.error(format!(
                "a secret was masked in the program of {}, so it would not run as it did",
                run.id
            )));
        }
        if run.depends_on_other_runs() {
            return Err(Usage.error(format!(
                "the program of {} uses what earlier programs have left, which a recipe cannot give it",
                run.id
            )));
        }
        let has_stdin = match run.steps.first() {
            Some(abacist_types::Step::Started { job: Job::Exec { .. }, inputs, .. }) => {
                !inputs.is_empty()
            }
            _ => false,
        };
        if has_stdin || !request.args.is_empty() {
            return Err(Usage.error(format!(
                "the program of {} took arguments or standard input, which a recipe cannot give it",
                run.id
            )));
        }
        let question = run.question().unwrap_or_default();
        let (answer_type, schema) = run.expected_type();
        let program = &request.program;
        let (found, notes) = parameterise(program, question, parameters::day_of(run.started_at));
        let data = run.data().cloned().unwrap_or_default();
        let recipe = Self {
            format: FORMAT,
            question: question.into(),
            language: program.language,
            answer_type,
            policy: Some(request.policy),
            program: format!("{}\n", found.source.trim_end()),
            schema: schema.map(ToString::to_string),
            parameters: found.values.into_iter().map(|(name, text)| (name, text.into())).collect(),
            inputs: ExpectedFile::all_of(&data, program, run.citations()),
            flags: data.flags,
            database: data.database.map(|own| expected::used_columns(&own.tables, program, false)),
        };
        Ok((recipe, notes))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, LONGEST_TOML * 16)?;
        let place = path.display().to_string();
        match parse_toml::<toml::Table>(&text, &place)?.get("format") {
            Some(format) if format.as_integer() != Some(FORMAT.into()) => Err(Usage
                .error(format!("{place}: format is {format}, and this abacist reads {FORMAT}"))),
            _ => parse_toml(&text, &place),
        }
    }

    /// Each parameter's name and default value.
    pub fn parameters(&self) -> BTreeMap<String, String> {
        self.parameters.iter().map(|(name, value)| (name.clone(), unquoted(value))).collect()
    }

    /// The program with its parameters filled in. `settings` override the defaults.
    fn program(&self, settings: &[(String, String)]) -> Result<Program> {
        let has_today = self.program.contains("{{today");
        let today = jiff::Zoned::now().date();
        let (values, today) =
            parameters::apply_overrides(self.parameters(), has_today, settings, today)?;
        Ok(Program::new(self.language, parameters::fill_checked(&self.program, &values, today)?))
    }

    fn summary(&self) -> RecipeSummary {
        let (language, saved) = (self.language.to_string(), Some(self.saved_inputs()));
        RecipeSummary::new(language, self.question.clone(), self.parameters(), saved)
    }

    fn saved_inputs(&self) -> SavedInputs<'_> {
        SavedInputs { files: &self.inputs, flags: &self.flags, database: self.database.as_ref() }
    }
}

/// The path of a recipe's file. A name that has a `/` or ends in `.toml` is itself a path, and any
/// other is in the recipes folder.
pub fn recipe_path(cx: &RunContext, name: &str) -> Result<PathBuf> {
    if name.contains('/') || name.ends_with(".toml") {
        Ok(name.into())
    } else if name.is_empty() || name.starts_with('.') {
        Err(Usage.error(format!("{name:?} is no name for a recipe")))
    } else {
        Ok(cx.config.folders.recipes.join(format!("{name}.toml")))
    }
}

fn existing_recipe(cx: &RunContext, name: &str) -> Result<PathBuf> {
    let path = recipe_path(cx, name)?;
    if !path.exists() {
        return Err(Usage
            .error(format!("there is no recipe {name:?}"))
            .or_hint("`abacist recipe list` shows the names"));
    }
    Ok(path)
}

/// A summary of each recipe in the recipes folder, by name, or the reason that it cannot be read.
pub async fn list_recipes(cx: &RunContext) -> Result<BTreeMap<String, Result<RecipeSummary>>> {
    let _lock = refresh_recipes(cx).await?;
    let files = fs::read_dir(&cx.config.folders.recipes).into_iter().flatten().flatten();
    Ok(files
        .filter_map(|file| {
            Some((
                file.file_name().to_str()?.strip_suffix(".toml")?.into(),
                if Flow::is_at(&file.path()) {
                    Flow::read(&file.path()).map(Into::into)
                } else {
                    Recipe::read(&file.path()).map(|recipe| recipe.summary())
                },
            ))
        })
        .collect())
}

/// Saves the run's program or flow as a recipe. A follow-up is saved with the turns before it, which
/// it needs. Returns the recipe's summary, and warnings for the user.
pub async fn save_recipe(
    cx: &RunContext,
    run: &Run,
    name: &str,
    replaces: bool,
) -> Result<(RecipeSummary, Vec<String>)> {
    if let Some((flow, notes)) = flow_as_recipe(cx, run).await? {
        write_recipe(cx, name, &flow.text()?, replaces).await?;
        return Ok((flow.into(), notes));
    }
    if let (Some(session), true) = (run.session(), run.depends_on_other_runs()) {
        let turns = open_session(cx, Some(session))?.history().await?;
        if let Some(last) = turns.iter().position(|turn| turn.run == run.id) {
            return save_turns(cx, session, &turns[..=last], name, replaces).await;
        }
    }
    let (recipe, notes) = Recipe::of(run)?;
    let text = toml::to_string(&recipe).context(Storage, "cannot encode the recipe")?;
    write_recipe(cx, name, &text, replaces).await?;
    Ok((recipe.summary(), notes))
}

/// Saves all of a session's turns as one recipe, and returns what [`save_recipe`] does.
pub async fn save_conversation(
    cx: &RunContext,
    session: &Session,
    name: &str,
    replaces: bool,
) -> Result<(RecipeSummary, Vec<String>)> {
    save_turns(cx, session.name(), &session.history().await?, name, replaces).await
}

async fn save_turns(
    cx: &RunContext,
    session: &str,
    turns: &[TurnRecord],
    name: &str,
    replaces: bool,
) -> Result<(RecipeSummary, Vec<String>)> {
    let title = cx.store.session_title(session).await?.unwrap_or_default();
    let (flow, notes) = conversation_as_flow(cx, turns, title).await?;
    write_recipe(cx, name, &flow.text()?, replaces).await?;
    Ok((flow.into(), notes))
}

async fn write_recipe(cx: &RunContext, name: &str, text: &str, replaces: bool) -> Result<()> {
    let path = recipe_path(cx, name)?;
    let _lock = refresh_recipes(cx).await?;
    let failing = format!("cannot write {}", path.display());
    let folder = std::path::absolute(&path).context(Usage, &failing)?.with_file_name("");
    let mut file = fs::create_dir_all(&folder)
        .and_then(|()| abacist_disk::temp_file_in(&folder))
        .context(Storage, &failing)?;
    file.write_all(text.as_bytes()).context(Storage, &failing)?;
    let persisted = if replaces { file.persist(&path) } else { file.persist_noclobber(&path) };
    match persisted {
        Err(_) if !replaces && path.exists() => Err(Usage
            .error(format!("{} exists already", path.display()))
            .or_hint("choose another name, or pass --force")),
        written => written.context(Storage, &failing),
    }?;
    if let Some(shared_files) = cx.file_share.as_deref() {
        shared_files.publish(&cx.config.folders.recipes).await?;
    }
    Ok(())
}

/// Describes `inputs` as the recipe called `name` would read them. Fails as it would if they do not fit.
pub async fn inspect_for_recipe(
    cx: &RunContext,
    name: &str,
    mut inputs: Inputs,
    max_values: usize,
) -> Result<Inspection> {
    let path = existing_recipe(cx, name)?;
    let attached = if Flow::is_at(&path) {
        let flow = Flow::read(&path)?;
        match flow.saved_inputs() {
            Some(saved) => saved.attach(cx, &flow.as_one_program(), &mut inputs).await?,
            None => attach(cx, &inputs).await?,
        }
    } else {
        let recipe = Recipe::read(&path)?;
        recipe.saved_inputs().attach(cx, &recipe.program(&[])?, &mut inputs).await?
    };
    inspect_attached(cx, attached, max_values).await
}

/// Runs the recipe called `name` on `inputs`. `settings` override its parameters' defaults.
pub fn run_recipe<'a>(
    cx: &'a RunContext,
    name: &'a str,
    mut inputs: Inputs,
    settings: &'a [(String, String)],
    mut wanted: OutputSpec,
) -> BoxFuture<'a, Result<Run>> {
    Box::pin(async move {
        refresh_recipes(cx).await?;
        let path = existing_recipe(cx, name)?;
        let shown_name = path.file_stem().unwrap_or_default().display().to_string();
        if Flow::is_at(&path) {
            let options = FlowOptions {
                inputs,
                parameters: settings.into(),
                wanted,
                recipe: Some(shown_name),
                ..FlowOptions::default()
            };
            return run_flow(cx, None, &path, &options).await;
        }
        let recipe = Recipe::read(&path)?;
        let program = recipe.program(settings)?;
        if let (None, Some(schema)) = (&wanted.schema, &recipe.schema) {
            wanted.schema = Some(
                parse_stored_schema(cx, schema)
                    .map_err(|why| Usage.error(format!("the recipe's schema: {why}")))?,
            );
        }
        let attached = recipe.saved_inputs().attach(cx, &program, &mut inputs).await?;
        refuse_short_range(&attached, &program)?;
        let saved = Program::new(recipe.language, &recipe.program);
        let recipe_checks =
            RecipeChecks::new(&saved, &recipe.question, &recipe.parameters(), settings);
        let script = Script {
            wanted,
            answer_type: recipe.answer_type,
            answering: !recipe.question.is_empty(),
            recipe: Some(shown_name),
            question: recipe.question,
            policy: recipe.policy,
            ..Script::new(program)
        };
        recipe_checks.run(cx, script, &attached).await
    })
}

/// In a cluster, brings this server's copy of the owner's recipes up to date. No other server can
/// change them until the returned lock is dropped.
pub async fn refresh_recipes(cx: &RunContext) -> Result<Option<abacist_store::ClusterLock>> {
    let Some(share) = &cx.file_share else { return Ok(None) };
    let lock = share.lock(&cx.config.folders.recipes, &|| {}).await?;
    share.mirror(&cx.config.folders.recipes, &|_| true).await?;
    Ok(Some(lock))
}

//! The tools. The comments on their arguments are what a model reads.

use super::report::{self, Report};
use crate::{
    access::Scope,
    api::{Answered, Executed, ask::Ask, exec::Exec, files::inspection, recipes},
    api_error::{ApiError, ApiResult},
    call::{Call, Client, WORK_SCOPES},
    extract::parse,
    options::{ResolvedOptions, RunOptions, With, parameters},
    uploads::plain_name,
};
use abacist_disk::{Folder, TempDir};
use abacist_engine::{
    FileSpec, Inputs, LanguageProfile, SEARCH_TOOLS, Writes, exec_script, run_recipe, search_tools,
};
use abacist_types::{Context, ErrorKind::Storage, Language, shorten};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value as Json;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Deserialize, JsonSchema)]
struct Data {
    /// Files to load as tables: paths in a mounted folder, or ids of uploads. Each table is named after its file.
    #[serde(default)]
    files: Vec<String>,
    /// Small files to load likewise, each as its name and its text, such as {"sales.csv": "a,b\n1,2"}.
    #[serde(default)]
    inline_files: BTreeMap<String, String>,
    /// The name of a database that the server offers.
    db: Option<String>,
    /// Read only these sheets of a workbook.
    #[serde(default)]
    sheet: Vec<String>,
    /// dmy, mdy or ymd, if a file's dates are ambiguous.
    date_order: Option<String>,
    /// point or comma, if a file's numbers are ambiguous.
    decimal: Option<String>,
    /// The encoding of a text file, such as windows-1251, if it is misread.
    encoding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct RunCode {
    /// The program. Its value is its variable `answer`, or else its last expression, or else what it prints.
    #[serde(alias = "source")]
    code: String,
    /// By default, python.
    #[schemars(extend("examples" = Language::all().collect::<Vec<_>>()))]
    language: Option<String>,
    /// A name of letters, digits and ._-. Calls with the same one share their files, their results and Python's variables.
    session: Option<String>,
    stdin: Option<String>,
    /// A shorter time limit than the server's.
    timeout_ms: Option<u64>,
    #[serde(flatten)]
    data: Data,
}

#[derive(Deserialize, JsonSchema)]
struct AskQuestion {
    question: String,
    /// Background text that the question refers to.
    context: Option<String>,
    /// Terms, units, codes and rules for the data.
    glossary: Option<String>,
    /// A name of letters, digits and ._-. A question can follow up the earlier ones with the same name. To reply to a result's `asks`, send the reply as the question, with that result's session.
    session: Option<String>,
    /// The most programs that vote.
    samples: Option<u32>,
    /// Whether a second program confirms the value, if `samples` is not given. By default, only with a free model.
    confirm: Option<bool>,
    #[serde(flatten)]
    data: Data,
}

#[derive(Deserialize, JsonSchema)]
struct RunRecipe {
    name: String,
    /// Values for its parameters, by name.
    #[serde(default)]
    set: BTreeMap<String, Json>,
    #[serde(flatten)]
    data: Data,
}

#[derive(Deserialize, JsonSchema)]
struct SearchTools {
    /// A few words about what the function does, or its name. With none, all the names are listed.
    #[serde(default)]
    query: String,
}

/// The tools, as one client may call them.
pub(super) struct Toolbox {
    pub client: Client,
    /// On standard input, the data and grants from the command line, which every call gets.
    pub base_inputs: Option<Arc<Inputs>>,
}

/// The JSON Schema of `T`, with no `$ref`, which some clients do not follow.
fn schema_of<T: JsonSchema>(settings: SchemaSettings) -> Arc<JsonObject> {
    let schema = settings
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>();
    Arc::new(schema.as_object().cloned().unwrap_or_default())
}

fn tool<Arguments: JsonSchema>(name: &'static str, description: String) -> Tool {
    Tool::new(name, description, schema_of::<Arguments>(SchemaSettings::draft2020_12()))
}

/// Parses a tool's arguments. It refuses an unknown one, which serde would ignore.
fn read<T: JsonSchema + DeserializeOwned>(arguments: Json) -> ApiResult<T> {
    let schema = schema_of::<T>(SchemaSettings::draft2020_12());
    let known = schema.get("properties").and_then(Json::as_object).cloned().unwrap_or_default();
    let mut given = arguments.as_object().into_iter().flat_map(|fields| fields.keys());
    let is_known = |name: &str| known.contains_key(if name == "source" { "code" } else { name });
    if let Some(name) = given.find(|name| !is_known(name)) {
        let names: Vec<_> = known.keys().map(String::as_str).collect();
        return Err(ApiError::usage(format!("there is no argument {name:?}"))
            .hint(format!("it takes {}", names.join(", "))));
    }
    parse(arguments).map_err(ApiError::usage)
}

impl Toolbox {
    /// The tools that the client's token may call.
    pub async fn list(&self) -> Vec<Tool> {
        let output = schema_of::<Report>(SchemaSettings::draft2020_12().for_serialize());
        let access_notes = self.describe_access();
        let languages: Vec<_> = Language::all().map(|language| language.to_string()).collect();
        let granted = self.granted_tools();
        let code_mode = if granted.is_empty() {
            ""
        } else {
            " Python and JavaScript can call the functions that search_tools finds, with no import. \
             Filter and sum their results in the program, and return only what you need."
        };
        let search = format!(
            "Find functions that run_code's programs can call, and get their types. They are those of: {}.",
            granted.join(", ").replace('*', "all the configured tools")
        );
        let run_code = format!(
            "Run a program in a sandbox, and get its value, what it printed, and its plots as images. Languages: {}. \
             Python has {}, and each loaded table is a DataFrame of its name. \
             SQL is DuckDB's, over the same tables.{access_notes}{code_mode}",
            languages.join(", "),
            LanguageProfile::of(Language::Python).installed.join(", ")
        );
        let ask = "Have the server's model write and run a program that answers a question. It gives the value and the program, or no answer.";
        let inspect = format!(
            "Show how files or a database are read: tables, columns, types, and what was skipped.{access_notes}"
        );
        let reads = ToolAnnotations::new().read_only(true);
        let tools = [
            (
                &[Scope::Exec][..],
                tool::<RunCode>("run_code", run_code).with_raw_output_schema(output.clone()),
            ),
            (
                &[Scope::Ask],
                tool::<AskQuestion>("ask", ask.into()).with_raw_output_schema(output.clone()),
            ),
            (WORK_SCOPES, tool::<Data>("inspect_data", inspect).with_annotations(reads.clone())),
            (&[Scope::Exec], tool::<SearchTools>(SEARCH_TOOLS, search).with_annotations(reads)),
            (
                &[Scope::Exec],
                tool::<RunRecipe>("run_recipe", self.recipes().await)
                    .with_raw_output_schema(output),
            ),
        ];
        tools
            .into_iter()
            .filter(|(scopes, _)| self.client.token.needs(scopes).is_ok())
            .map(|(_, tool)| tool)
            .filter(|tool| tool.name != SEARCH_TOOLS || !granted.is_empty())
            .collect()
    }

    /// The tools and MCP servers that programs can call: those of `--tool`, or over HTTP the token's.
    fn granted_tools(&self) -> &[String] {
        match &self.base_inputs {
            Some(base_inputs) => &base_inputs.access.tools,
            None => &self.client.token.rights.offer.tools,
        }
    }

    /// Sentences for a tool's description, about the databases, folder and hosts that it can use.
    fn describe_access(&self) -> String {
        let (offer, mut parts) = (&self.client.token.rights.offer, String::new());
        if !offer.databases.is_empty() {
            parts += &format!(" The databases are {}.", offer.databases.join(", "));
        }
        let Some(Inputs { access, database, .. }) = self.base_inputs.as_deref() else {
            return parts;
        };
        if let Some(first) = self.folders().first() {
            parts += &format!(" The working directory is the user's folder {}.", first.display());
        }
        if !access.hosts.is_empty() {
            parts += &format!(" Programs can reach {}.", access.hosts.join(", "));
        }
        parts
            + if database.is_some() {
                " A database is attached: SQL runs on it, as does query() in Python."
            } else {
                ""
            }
    }

    /// The description of `run_recipe`, which lists the saved recipes.
    async fn recipes(&self) -> String {
        let all = async {
            let engine = self.client.view(WORK_SCOPES)?;
            ApiResult::Ok(abacist_engine::list_recipes(&engine.cx).await?)
        };
        let all = all.await.unwrap_or_default();
        let line =
            |(name, recipe): (String, abacist_types::Result<abacist_engine::RecipeSummary>)| {
                let recipe = recipe.ok()?;
                Some(format!(
                    "\n- {name}: {} Inputs: {:?}. Parameters: {:?}.",
                    shorten(&recipe.question, 200),
                    recipe.inputs,
                    recipe.parameters
                ))
            };
        let lines: String = all.into_iter().filter_map(line).take(30).collect();
        format!(
            "Run a saved program on new data, with no model.{}",
            if lines.is_empty() { " None is saved yet." } else { &lines }
        )
    }

    /// The mounted folders, with their links resolved.
    fn folders(&self) -> Vec<PathBuf> {
        let flags = self
            .base_inputs
            .iter()
            .flat_map(|base_inputs| &base_inputs.access.mounts)
            .filter_map(|flag| flag.to_str());
        flags
            .flat_map(|flag| {
                Path::new(flag.trim_end_matches(":rw").trim_end_matches(":ro")).canonicalize()
            })
            .collect()
    }

    /// Calls the tool of this name. `None` if there is no such tool.
    pub async fn call(self, name: &str, arguments: Json) -> Option<ApiResult<CallToolResult>> {
        Some(match name {
            "run_code" => self.run_code(arguments).await,
            "ask" => self.ask(arguments).await,
            "inspect_data" => self.inspect_data(arguments).await,
            "run_recipe" => self.run_recipe(arguments).await,
            SEARCH_TOOLS => self.search_tools(arguments).await,
            _ => return None,
        })
    }

    async fn run_code(self, arguments: Json) -> ApiResult<CallToolResult> {
        let RunCode { code, language, session, stdin, timeout_ms, data } = read(arguments)?;
        let mut call = self.client.clone().call(&[Scope::Exec]).await?;
        let (options, local_files) = self.split_data(data)?;
        let exec = Exec { source: code, language, session, stdin, ..Exec::default() };
        let (mut script, render_options) =
            With(exec, RunOptions { timeout_ms, ..options }).prepare(&mut call).await?;
        self.complete_inputs(&mut script.inputs, &local_files);
        let (access, language) = (&mut script.inputs.access, script.program.language);
        access.browser &= language == Language::JavaScript;
        access.tools.clear();
        if matches!(language, Language::Python | Language::JavaScript)
            && !self.granted_tools().is_empty()
        {
            access.tools = self.granted_tools().into();
            // A tool of the config may have this name, and must then be granted like any other.
            if !call.engine.cx.config.tools.contains_key(SEARCH_TOOLS) {
                access.tools.push(SEARCH_TOOLS.into());
            }
        }
        call.work(|call| async move {
            // The task owns the inline files, so that they last as long as the run.
            let _files = local_files;
            let run = exec_script(&call.engine.cx, script).await?;
            Ok(report::of_execution(Executed::of(&call, &run, &render_options)?))
        })
        .await
    }

    async fn search_tools(self, arguments: Json) -> ApiResult<CallToolResult> {
        let SearchTools { query } = read(arguments)?;
        let call = self.client.clone().call(&[Scope::Exec]).await?;
        let found =
            search_tools(&call.engine.cx, self.granted_tools(), &shorten(&query, 500)).await?;
        Ok(CallToolResult::success(vec![ContentBlock::text(found)]))
    }

    async fn ask(self, arguments: Json) -> ApiResult<CallToolResult> {
        let AskQuestion { question, context, glossary, session, samples, confirm, data } =
            read(arguments)?;
        let mut call = self.client.clone().call(&[Scope::Ask]).await?;
        let (options, local_files) = self.split_data(data)?;
        let ask = Ask { question, context, glossary, session, samples, confirm, ..Ask::default() };
        let (mut question, render_options) = With(ask, options).prepare(&mut call).await?;
        self.complete_inputs(&mut question.inputs, &local_files);
        call.work(|call| async move {
            let _files = local_files;
            let run = call.engine.ask(&question).await?;
            Ok(report::of_answer(Answered::of(&call, &run, &render_options)?.answer))
        })
        .await
    }

    async fn resolve(
        &self,
        call: &mut Call,
        data: Data,
    ) -> ApiResult<(ResolvedOptions, LocalFiles)> {
        let (options, local_files) = self.split_data(data)?;
        let mut resolved = options.resolve(call, false).await?;
        self.complete_inputs(&mut resolved.inputs, &local_files);
        Ok((resolved, local_files))
    }

    async fn inspect_data(self, arguments: Json) -> ApiResult<CallToolResult> {
        let mut call = self.client.clone().call(WORK_SCOPES).await?;
        let (ResolvedOptions { inputs, .. }, local_files) =
            self.resolve(&mut call, read(arguments)?).await?;
        if inputs.files.is_empty() && inputs.database.is_none() {
            return Err(ApiError::usage("name some files, or a database"));
        }
        call.work(|call| async move {
            let _files = local_files;
            let inspection = inspection(&call, &inputs).await?;
            Ok(report::of_inspection(inspection))
        })
        .await
    }

    async fn run_recipe(self, arguments: Json) -> ApiResult<CallToolResult> {
        let RunRecipe { name, set, data } = read(arguments)?;
        let mut call = self.client.clone().call(&[Scope::Exec]).await?;
        if let Err(api_error) = recipes::existing(&call.engine, &name).await {
            return Err(api_error.hint(self.recipes().await));
        }
        let (ResolvedOptions { inputs, wanted, render_options }, local_files) =
            self.resolve(&mut call, data).await?;
        call.work(|call| async move {
            let _files = local_files;
            let run = run_recipe(&call.engine.cx, &name, inputs, &parameters(set), wanted).await?;
            Ok(report::of_execution(Executed::of(&call, &run, &render_options)?))
        })
        .await
    }

    /// Splits a tool's data arguments into the usual options, and files that are not uploads.
    fn split_data(&self, data: Data) -> ApiResult<(RunOptions, LocalFiles)> {
        let Data { files, inline_files, db, sheet, date_order, decimal, encoding } = data;
        let mut options =
            RunOptions { db, sheet, date_order, decimal, encoding, ..RunOptions::default() };
        let mut local_files = LocalFiles::default();
        if files.len() + inline_files.len() > crate::options::MAX_FILES {
            return Err(ApiError::usage(format!(
                "a call takes up to {} files",
                crate::options::MAX_FILES
            )));
        }
        match self.base_inputs {
            Some(_) => {
                local_files.files =
                    files.iter().map(|given| self.mounted_file(given)).collect::<ApiResult<_>>()?
            }
            None => options.files = files,
        }
        for (name, text) in inline_files {
            let parent = std::env::temp_dir();
            let if_full = |error| Folder::Temporary(&parent).explain_if_full(error);
            let folder = TempDir::new_in(&parent)
                .context(Storage, "cannot keep the file")
                .map_err(if_full)?;
            let place = folder.path().join(plain_name(&name)?);
            std::fs::write(&place, text)
                .context(Storage, "cannot keep the file")
                .map_err(if_full)?;
            local_files.files.push(FileSpec::uploaded(None, place));
            local_files.folders.push(folder);
        }
        Ok((options, local_files))
    }

    /// Finds a file in a mounted folder. A model chose the path, so no `..` or link may lead out of
    /// the folders that the user has granted.
    fn mounted_file(&self, given: &str) -> ApiResult<FileSpec> {
        let folders = self.folders();
        let found = folders.first().and_then(|first| first.join(given).canonicalize().ok());
        let is_granted = |path: &PathBuf| {
            path.is_file() && folders.iter().any(|folder| path.starts_with(folder))
        };
        let refusal = || {
            ApiError::forbidden(format!("{:?} is no file in a mounted folder", shorten(given, 200)))
                .hint("the user grants a folder with `abacist mcp --mount DIR`; inline_files needs none")
        };
        found.filter(is_granted).map(|place| FileSpec::new(None, place)).ok_or_else(refusal)
    }

    /// Adds the command line's data and grants, and the call's local files, to `inputs`.
    fn complete_inputs(&self, inputs: &mut Inputs, local_files: &LocalFiles) {
        if let Some(base_inputs) = self.base_inputs.as_deref() {
            inputs.access.clone_from(&base_inputs.access);
            inputs.files.extend(base_inputs.files.iter().cloned());
            inputs.flags.splice(..0, base_inputs.flags.iter().cloned());
            if inputs.database.is_none() {
                (inputs.database, inputs.writes) =
                    (base_inputs.database.clone(), base_inputs.writes);
            }
        }
        for file in &local_files.files {
            if inputs.database.is_none() && Inputs::is_a_database(&file.place) {
                (inputs.database, inputs.writes) =
                    (Some(file.place.display().to_string()), Writes::Refused);
            } else {
                inputs.files.push(file.clone());
            }
        }
        // Whatever a tool is given, a model wrote it, so it is not trusted as the user's own.
        inputs.access.is_guest_program = true;
    }
}

/// A call's files that are not uploads: those in a mount, and those given inline.
#[derive(Default)]
struct LocalFiles {
    files: Vec<FileSpec>,
    /// The inline files' temporary folders, which are deleted when this is dropped.
    folders: Vec<TempDir>,
}

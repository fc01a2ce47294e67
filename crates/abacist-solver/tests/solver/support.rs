//! A model that gives prepared replies, and an executor that does what a program's comment says.

use abacist_config::{Config, Folders};
use abacist_execution::{attach::attach, context::RunContext};
use abacist_model::{Budget, Model, ModelProfile};
use abacist_runtime::{
    Executor, Host, Load, RestoreResult, SavedVariable, SessionSandbox, Variable,
};
use abacist_solver::{
    client::{ModelClient, ReplyCache},
    models::Models,
    plan::{PlannedStep, write_plan},
    question::{AskMode, Question},
    setup::SolverSetup,
    solver::Solver,
    task::Task,
};
use abacist_store::SqliteStore;
use abacist_types::{
    Artifact, AttemptError, ExecRequest, Execution, Failure, FailureKind, Finish, FunctionCall,
    Isolation, Language, Observer, Outcome, Prompt, Reply, Result, Run, from_printed,
};
use async_trait::async_trait;
use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

type Log<T> = Arc<Mutex<Vec<T>>>;

pub fn text(text: &str) -> Reply {
    Reply {
        text: text.into(),
        finish: Finish::Complete,
        usage: Default::default(),
        function_call: None,
        log_probabilities: Vec::new(),
    }
}

/// A reply with a Python block. The program's comment says what it does: `# gives 42`, `# prints a
/// text` or `# fails KeyError: 'a'`. With no such comment it runs, and gives nothing.
pub fn program(source: &str) -> Reply {
    text(&format!("```python\n{source}\n```"))
}

pub fn cut(reply: Reply) -> Reply {
    Reply { finish: Finish::Length, ..reply }
}

pub fn refusal() -> Reply {
    Reply { finish: Finish::Refused, ..text("") }
}

/// A reply that is a tool call of the provider's own.
pub fn call(name: &str, arguments: serde_json::Value) -> Reply {
    let call = FunctionCall { id: "call_1".into(), name: name.into(), arguments };
    Reply { function_call: Some(call), ..text("") }
}

pub fn question(text: &str) -> Question {
    Question { text: text.into(), ..Question::default() }
}

pub fn agent(text: &str) -> Question {
    Question { mode: AskMode::Agent, ..question(text) }
}

pub fn outcome(run: &Run) -> &Outcome {
    run.outcome().unwrap().0
}

pub fn value(run: &Run) -> &str {
    outcome(run).value().unwrap_or_else(|| panic!("no value: {:?}", outcome(run))).text()
}

pub struct Fixture {
    pub cx: RunContext,
    models: Models,
    prompts: Log<Prompt>,
    programs: Log<String>,
    _home: tempfile::TempDir,
}

impl Fixture {
    /// `settings` is the top level of a `config.toml`.
    pub async fn new(settings: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with_profile(settings, "", replies).await
    }

    /// `profile` has the fields in which the model's profile differs from the default.
    pub async fn with_profile(
        settings: &str,
        profile: &str,
        replies: impl IntoIterator<Item = Reply>,
    ) -> Self {
        let home = tempfile::tempdir().unwrap();
        // The model is named `local`, which would have each answer confirmed.
        let confirm = if settings.contains("confirm") { "" } else { "confirm = false\n" };
        let config = Config {
            settings: toml::from_str(&format!("{confirm}{settings}")).unwrap(),
            folders: Folders::find(Some(home.path().into()), Some(home.path().join("cache")))
                .unwrap(),
            models: BTreeMap::new(),
            tools: BTreeMap::new(),
            library_tools: Vec::new(),
            server: Arc::default(),
        };
        let store = SqliteStore::open(&config.folders.store_file()).await.unwrap();
        let programs = Log::default();
        let executor = Arc::new(ScriptedExecutor { programs: programs.clone() });
        let cx = RunContext::new(config, Arc::new(store), executor, Observer::silent());
        let fixture = Self {
            cx,
            models: Models::new(Observer::silent()),
            prompts: Log::default(),
            programs,
            _home: home,
        };
        fixture.add_model("local", profile, replies);
        fixture
    }

    pub fn add_model(&self, name: &str, profile: &str, replies: impl IntoIterator<Item = Reply>) {
        let model = ScriptedModel {
            profile: ModelProfile::layered(name.into(), "", &[&toml::from_str(profile).unwrap()])
                .unwrap(),
            replies: Mutex::new(replies.into_iter().collect()),
            prompts: self.prompts.clone(),
        };
        self.models.insert(name, Box::new(model));
    }

    fn client(&self) -> ModelClient<'_> {
        ModelClient::new(&self.cx, &self.models, ReplyCache::Off).unwrap()
    }

    pub async fn ask(&self, question: Question) -> Run {
        let setup = SolverSetup::load(&self.cx).unwrap();
        let solver = Solver::open(self.client(), &setup, question).await.unwrap();
        solver.solve().await.unwrap().run
    }

    pub async fn plan(&self, question: Question) -> Result<Vec<PlannedStep>, AttemptError> {
        let setup = SolverSetup::load(&self.cx).unwrap();
        let attached = attach(&self.cx, &question.inputs).await.unwrap();
        let task = Task::new(&self.cx, &setup, question, attached);
        write_plan(&self.client(), &task, &mut task.start_run().await.unwrap()).await.unwrap()
    }

    /// Every prompt so far, to any model.
    pub fn prompts(&self) -> Vec<Prompt> {
        self.prompts.lock().unwrap().clone()
    }

    /// The last message of every prompt so far.
    pub fn last_messages(&self) -> Vec<String> {
        self.prompts()
            .iter()
            .map(|prompt| prompt.messages.last().unwrap().content.clone())
            .collect()
    }

    /// The source of every program that has run.
    pub fn programs(&self) -> Vec<String> {
        self.programs.lock().unwrap().clone()
    }
}

struct ScriptedModel {
    profile: ModelProfile,
    replies: Mutex<VecDeque<Reply>>,
    prompts: Log<Prompt>,
}

#[async_trait]
impl Model for ScriptedModel {
    async fn profile(&self) -> Result<ModelProfile> {
        Ok(self.profile.clone())
    }

    async fn complete(&self, prompt: &Prompt, _: &mut Budget, _: &Observer) -> Result<Reply> {
        self.prompts.lock().unwrap().push(prompt.clone());
        Ok(self
            .replies
            .lock()
            .unwrap()
            .pop_front()
            .expect("the model is called more often than it has replies"))
    }
}

struct ScriptedExecutor {
    programs: Log<String>,
}

fn run_as_commented(programs: &Log<String>, request: &ExecRequest) -> Execution {
    let source = &request.program.source;
    programs.lock().unwrap().push(source.clone());
    let after = |word: &str| {
        source.split_once(&format!("# {word} ")).and_then(|(_, rest)| rest.lines().next())
    };
    let result = match after("fails").and_then(|error| error.split_once(": ")) {
        Some((name, message)) => Err(Failure::new(FailureKind::Runtime, name, message)),
        None => Ok(after("gives").and_then(from_printed)),
    };
    let mut execution = Execution::new(request.program.language, Isolation::Namespaces, result);
    execution.stdout = after("prints").unwrap_or_default().into();
    execution
}

#[async_trait]
impl Executor for ScriptedExecutor {
    async fn prepare(&self, _: &ExecRequest) -> Result<()> {
        Ok(())
    }

    fn offers(&self, language: Language) -> bool {
        matches!(language, Language::Python | Language::Sql)
    }

    async fn execute(&self, request: &ExecRequest, _: &dyn Host) -> Result<Execution> {
        Ok(run_as_commented(&self.programs, request))
    }

    async fn open_session(
        &self,
        request: &ExecRequest,
        _: &str,
    ) -> Result<Box<dyn SessionSandbox>> {
        Ok(Box::new(ScriptedSession {
            programs: self.programs.clone(),
            fit: abacist_runtime::sandbox_key(request),
        }))
    }

    fn load(&self) -> Load {
        Load::default()
    }
}

/// Its variables are those that the last program set with `name = …`, each a `str`.
struct ScriptedSession {
    programs: Log<String>,
    fit: String,
}

#[async_trait]
impl SessionSandbox for ScriptedSession {
    fn sandbox_key(&self) -> String {
        self.fit.clone()
    }

    fn is_alive(&self) -> bool {
        true
    }

    async fn attempt(
        &mut self,
        request: &ExecRequest,
        _: &[(String, String)],
        _: &dyn Host,
    ) -> Result<Option<(u32, Execution)>> {
        Ok(Some((0, run_as_commented(&self.programs, request))))
    }

    async fn keep(&mut self, _: Option<u32>) -> bool {
        true
    }

    async fn discard(&mut self, _: u32) {}

    async fn save(
        &mut self,
        _: &BTreeMap<String, String>,
        ignored: &[String],
    ) -> Result<Vec<SavedVariable>, Failure> {
        let source = self.programs.lock().unwrap().last().unwrap().clone();
        let mut saved = Vec::new();
        for (name, value) in source.lines().filter_map(|line| line.split_once(" = ")) {
            let variable = Variable {
                name: name.into(),
                outline: "str".into(),
                preview: value.into(),
                is_table: false,
                stamp: None,
                problem: None,
            };
            if !ignored.contains(&variable.name) {
                // A generator stands for all that cannot be saved.
                let pickle = Artifact::new(name.into(), String::new(), value.into());
                let pickle = if value.contains("generator") { None } else { Some(pickle) };
                saved.push(SavedVariable { variable, pickle, datum: None });
            }
        }
        Ok(saved)
    }

    async fn restore(&mut self, _: &[[&str; 3]]) -> Result<RestoreResult> {
        Ok(Ok(Vec::new()))
    }

    async fn export(&mut self, name: &str) -> Result<(Vec<String>, Vec<Artifact>), Failure> {
        panic!("{name} is no table")
    }
}

//! One folder for each language, and what each must provide.

use crate::RuntimeOptions;
use abacist_sandbox::ServerSpec;
use abacist_toolchain::{Cache, CondaEnvironment, ResolvedPackage};
use abacist_types::{
    ErrorKind, ErrorKind::Usage, ExecRequest, Execution, FailureKind, Isolation, Language, Limits,
    Result, with_languages,
};
use async_trait::async_trait;
use std::path::Path;

macro_rules! register {
    ($($variant:ident $folder:ident,)*) => {
        $(mod $folder;)*

        pub(crate) fn runtime(language: Language) -> &'static dyn LanguageRuntime {
            match language {
                $(Language::$variant => &$folder::$variant,)*
                _ => unreachable!("the same list defines `Language`"),
            }
        }
    };
}

with_languages!(register);

pub use javascript::PAGE_OUTLINE;

/// How one language is installed and started.
#[async_trait]
pub(crate) trait LanguageRuntime: Send + Sync {
    fn profile(&self) -> &'static LanguageProfile;

    /// Installs the toolchain if it is missing, and says how to start a fork server.
    async fn install(&self, cache: &Cache, options: &RuntimeOptions) -> Result<ServerSpec>;

    /// Chooses the files for this language's packages in `options`, which need not be pinned yet.
    async fn resolve_packages(
        &self,
        _cache: &Cache,
        _options: &RuntimeOptions,
        _scratch: &Path,
    ) -> Result<Vec<ResolvedPackage>> {
        Err(ErrorKind::Usage.error(format!("no packages can be added to {}", self.profile().title)))
    }

    /// The names under which a program imports an installed package.
    fn modules_of(&self, package: &str, _cache: &Cache, _options: &RuntimeOptions) -> Vec<String> {
        vec![package.into()]
    }

    /// Changes a fork server so that its programs can drive Chromium.
    async fn add_browser(&self, _: &mut ServerSpec, _: &Cache, _: &RuntimeOptions) -> Result<()> {
        Err(Usage.error("only JavaScript has the browser"))
    }

    /// The slow libraries that a fork server for this request should load.
    fn preloads(&self, _request: &ExecRequest) -> Vec<String> {
        Vec::new()
    }

    /// More arguments for a fork server. One that `rehearses` warms up: it takes longer to start,
    /// and loads all that a first program would otherwise wait for.
    fn arguments(&self, _preloads: &[String], _rehearses: bool) -> Vec<String> {
        Vec::new()
    }

    /// Corrects an execution from the program's output, which the harness does not see.
    fn review(&self, _request: &ExecRequest, _execution: &mut Execution) {}
}

/// The facts of one language, for prompts, extraction and limits. The patterns are for
/// `regex_lite`.
pub struct LanguageProfile {
    /// The language's name in a prompt.
    pub title: &'static str,
    /// The first version of the series that abacist installs, for protocols that list versions.
    pub series: &'static str,
    /// Other names that a code fence, a flag or a file's extension may use for the language.
    pub aliases: &'static [&'static str],
    /// Matches the language's name in a sentence.
    pub name_pattern: &'static str,
    /// What starts a line of comment.
    pub comment: &'static str,
    /// Matches the start of a line that is code, and could be no prose.
    pub statement_pattern: &'static str,
    /// Matches a declaration that cannot stand twice, so that a block which repeats it is a rewrite.
    pub declaration: Option<&'static str>,
    /// The shortest valid program.
    pub empty_program: &'static str,
    /// Completes "the program …", for one that gave no value.
    pub no_value_message: &'static str,
    /// The language's prompt template, and then those for single topics.
    pub templates: &'static [&'static str],
    /// The packages or commands, beyond the language's own, of which a model is told.
    pub installed: &'static [&'static str],
    /// The sentence that tells a model how a program gets the user's tables.
    pub tables_prompt: &'static str,
    /// The sentence that tells a model how a program queries a database. `None` if the language
    /// cannot call the host's functions.
    pub database_prompt: Option<&'static str>,
    /// The library or command that a model is told to make HTTP requests with. `None` if there is
    /// none.
    pub http_client: Option<&'static str>,
    /// The modules or commands that the strict policy allows once files or variables are granted.
    pub file_tools: &'static [&'static str],
    /// Patterns that match a way to read today's date, each with its replacement in a recipe.
    pub today_patterns: &'static [(&'static str, &'static str)],
    /// Words by which a program reaches a variable whose name it computes. One that starts with a
    /// point counts as a member's name too.
    pub(crate) reflection: &'static [&'static str],
    /// A sign in a question that this language suits it.
    pub suits_question: Option<LanguageHint>,
    /// A sign in a question's context that this language suits it.
    pub suits_context: Option<LanguageHint>,
    /// The packages of a toolchain that is too large to install unless the user asks for it.
    pub(crate) large_toolchain: Option<CondaEnvironment<'static>>,
    /// The memory that the idle runtime takes, which comes on top of a program's limit.
    pub(crate) overhead_bytes: u64,
    /// The processes and threads that the idle runtime takes, on top of a program's limit.
    pub(crate) overhead_tasks: u64,
    /// Whether the harness has no JSON parser, and is sent plain fields. See `channel.rs`.
    pub(crate) reads_fields: bool,
    /// The limits of a sandbox that compiles each program first.
    pub(crate) compiler: Option<Limits>,
    /// How long a program is first tried with the compiler off. If it needs longer, it starts again.
    pub(crate) first_try_ms: Option<u64>,
    /// What the runtime says, in an error or last on standard error, when the kernel enforces a
    /// limit. Each comes with that limit's kind of failure.
    pub(crate) limit_messages: &'static [(&'static str, FailureKind)],
}

/// A sign in a text that a language suits the task.
pub struct LanguageHint {
    pub pattern: &'static str,
    pub reason: &'static str,
}

impl LanguageProfile {
    pub fn compiles(&self) -> bool {
        self.compiler.is_some()
    }

    /// Whether a program may reach a table or a variable that it never names, as through `globals()`.
    pub fn uses_reflection(&self, source: &str) -> bool {
        let mut words = source.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
        words.any(|path| {
            self.reflection.iter().any(|word| match word.strip_prefix('.') {
                Some(member) => path.split('.').any(|part| part.eq_ignore_ascii_case(member)),
                None => path.split('.').next().is_some_and(|own| own.eq_ignore_ascii_case(word)),
            })
        })
    }

    /// The defaults, which each language's profile overrides.
    const DEFAULTS: Self = Self {
        title: "",
        series: "",
        aliases: &[],
        name_pattern: "",
        comment: "#",
        statement_pattern: "",
        declaration: None,
        empty_program: "",
        no_value_message: "set no variable named `answer`",
        templates: &[],
        installed: &[],
        suits_question: None,
        suits_context: None,
        large_toolchain: None,
        overhead_bytes: 0,
        overhead_tasks: 0,
        reads_fields: false,
        tables_prompt: "Each table is a CSV file in the working directory, named after it, with a header.",
        database_prompt: None,
        http_client: None,
        file_tools: &[],
        today_patterns: &[],
        reflection: &[],
        compiler: None,
        first_try_ms: None,
        limit_messages: &[],
    };

    pub fn of(language: Language) -> &'static Self {
        runtime(language).profile()
    }

    /// The language that has this name or alias.
    pub fn named(name: &str) -> Option<Language> {
        let has_alias = |&language: &Language| {
            Self::of(language).aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name))
        };
        name.parse().ok().or_else(|| Language::all().find(has_alias))
    }

    /// `limits`, with what the runtime itself takes added.
    pub(crate) fn with_overhead(&self, limits: &Limits, isolation: Isolation) -> Limits {
        // gVisor counts all of a file that is mapped, and a runtime maps large ones.
        let mapped = if isolation == Isolation::Gvisor {
            (self.overhead_bytes * 2).min(192 << 20)
        } else {
            0
        };
        Limits {
            memory_bytes: limits.memory_bytes + self.overhead_bytes + mapped,
            processes: limits.processes + self.overhead_tasks,
            ..*limits
        }
    }
}

/// The hint of the compiled languages: a task that needs very many iterations.
const HEAVY_LOOPS: LanguageHint = LanguageHint {
    pattern: r"(?is)\b(?:primes?|collatz|permutations|iterations|simulat\w+|monte carlo|brute[- ]force|trials)\b.{0,120}\b(?:\d+ billion|a billion|[1-9]00 million|10 ?(?:\^|\*\*) ?(?:[89]|1\d)\b|[1-9]e(?:[89]|1\d)\b|[1-9]00(?:,?000){2}|\d+(?:,?000){3})|\b(?:billion|[1-9]00 million) (?:\w+ )?(?:primes|iterations|trials|steps|samples|terms)\b",
    reason: "the task needs heavy loops",
};

/// Chooses the files for a language's packages in `options`, and installs none. `scratch` is a
/// temporary folder.
pub async fn resolve_packages(
    language: Language,
    cache: &Cache,
    options: &RuntimeOptions,
    scratch: &Path,
) -> Result<Vec<ResolvedPackage>> {
    runtime(language).resolve_packages(cache, options, scratch).await
}

/// The names under which a program imports a package that is installed with these `options`.
pub fn modules_of(
    language: Language,
    package: &str,
    cache: &Cache,
    options: &RuntimeOptions,
) -> Vec<String> {
    runtime(language).modules_of(package, cache, options)
}

/// Installs what `language` needs, and says how its fork server starts.
pub async fn install(
    language: Language,
    cache: &Cache,
    options: &RuntimeOptions,
) -> Result<ServerSpec> {
    runtime(language).install(cache, options).await.map_err(|mut error| {
        if let Some(hint) = error.hint.as_mut().filter(|hint| hint.contains("network")) {
            *hint = format!("{hint}; then run `abacist setup {language}`");
        }
        error
    })
}

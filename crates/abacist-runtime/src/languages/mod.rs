//! One folder for each language, and what each must provide.

use crate::RuntimeOptions;
use abacist_sandbox::ServerSpec;
use abacist_toolchain::{Cache, CondaEnvironment};
use abacist_types::{
    ErrorKind::Usage, ExecRequest, Execution, FailureKind, Isolation, Language, Limits, Result,
    with_languages,
};
use async_trait::async_trait;

macro_rules! register {
    ($($variant:ident $folder:ident,)*) => {
        $(mod $folder;)*

        pub(crate) fn runtime(language: Language) -> &'static dyn Runtime {
            match language {
                $(Language::$variant => &$folder::$variant,)*
                _ => unreachable!("the same list defines `Language`"),
            }
        }
    };
}

with_languages!(register);

pub use javascript::PAGE_OUTLINE;

#[async_trait]
pub(crate) trait Runtime: Send + Sync {
    fn profile(&self) -> &'static Profile;

    /// Installs the toolchain if it is missing, and says how to start a fork server.
    async fn install(&self, cache: &Cache, options: &RuntimeOptions) -> Result<ServerSpec>;

    /// Changes a fork server so that its programs can drive Chromium.
    async fn add_browser(&self, _: &mut ServerSpec, _: &Cache, _: &RuntimeOptions) -> Result<()> {
        Err(Usage.error("only JavaScript has the browser"))
    }

    /// The slow libraries that a fork server for this request should load.
    fn preloads(&self, _request: &ExecRequest) -> Vec<String> {
        Vec::new()
    }

    /// More arguments for a fork server. One that `rehearses` takes longer to start, and loads
    /// all that a first program would otherwise wait for.
    fn arguments(&self, _preloads: &[String], _rehearses: bool) -> Vec<String> {
        Vec::new()
    }

    /// Adds what the harness could not see, since it does not read the program's output.
    fn review(&self, _request: &ExecRequest, _execution: &mut Execution) {}
}

/// The facts of one language. The patterns are for `regex_lite`.
pub struct Profile {
    /// What a model is told that it writes.
    pub title: &'static str,
    /// The first version of the series that abacist installs, for protocols that list versions.
    pub series: &'static str,
    /// Beside its own name, what a fence, a flag or a file's extension may call it.
    pub aliases: &'static [&'static str],
    /// Matches its name in a sentence.
    pub spoken: &'static str,
    /// What starts a line of comment.
    pub comment: &'static str,
    /// Matches the start of a line that is code, and could be no prose.
    pub statement: &'static str,
    /// Matches a declaration that cannot stand twice, so that a block which repeats it is a rewrite.
    pub declaration: Option<&'static str>,
    pub empty_program: &'static str,
    /// What a program lacks that gives no value.
    pub without_value: &'static str,
    /// Its prompt, and then those for single topics.
    pub templates: &'static [&'static str],
    /// How its programs get a user's tables, as a model is told.
    pub tables_are: &'static str,
    /// Likewise how they query a database, if they can. That takes calling the host.
    pub database_is: Option<&'static str>,
    /// Likewise how they make a request, if they can.
    pub network_is: Option<&'static str>,
    /// The modules or commands that the strict policy allows once files or variables are granted.
    pub file_tools: &'static [&'static str],
    /// Each pattern matches a way to read today's date, and has what stands for it in a recipe.
    pub todays: &'static [(&'static str, &'static str)],
    /// Words by which a program reaches a variable whose name it computes. One that starts with a
    /// point counts as a member's name too.
    pub(crate) reflection: &'static [&'static str],
    pub suits_question: Option<Cue>,
    pub suits_context: Option<Cue>,
    /// The packages of a toolchain that is too large to install unless the user asks for it.
    pub(crate) large_toolchain: Option<CondaEnvironment<'static>>,
    /// What the idle runtime takes, which comes on top of a program's limits.
    pub(crate) own_bytes: u64,
    pub(crate) own_tasks: u64,
    /// Its harness has no JSON parser. See `channel.rs`.
    pub(crate) reads_fields: bool,
    /// The limits of a sandbox that compiles each program first.
    pub(crate) compiler: Option<Limits>,
    /// How long a program is first tried with the compiler off. If it needs longer, it starts again.
    pub(crate) first_try_ms: Option<u64>,
    /// Its words, in an error or last on standard error, for a limit that the kernel held.
    pub(crate) limit_signs: &'static [(&'static str, FailureKind)],
}

/// A sign in a text that a language suits the task.
pub struct Cue {
    pub pattern: &'static str,
    pub reason: &'static str,
}

impl Profile {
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

    const PLAIN: Self = Self {
        title: "",
        series: "",
        aliases: &[],
        spoken: "",
        comment: "#",
        statement: "",
        declaration: None,
        empty_program: "",
        without_value: "set no variable named `answer`",
        templates: &[],
        suits_question: None,
        suits_context: None,
        large_toolchain: None,
        own_bytes: 0,
        own_tasks: 0,
        reads_fields: false,
        tables_are: "Each table is a CSV file in the working directory, named after it, with a header.",
        database_is: None,
        network_is: None,
        file_tools: &[],
        todays: &[],
        reflection: &[],
        compiler: None,
        first_try_ms: None,
        limit_signs: &[],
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

    pub(crate) fn with_own_needs(&self, limits: &Limits, isolation: Isolation) -> Limits {
        // gVisor counts all of a file that is mapped, and a runtime maps large ones.
        let mapped =
            if isolation == Isolation::Gvisor { (self.own_bytes * 2).min(192 << 20) } else { 0 };
        Limits {
            memory_bytes: limits.memory_bytes + self.own_bytes + mapped,
            processes: limits.processes + self.own_tasks,
            ..*limits
        }
    }
}

/// Compiled languages suit these.
const HEAVY_LOOPS: Cue = Cue {
    pattern: r"(?is)\b(?:primes?|collatz|permutations|iterations|simulat\w+|monte carlo|brute[- ]force|trials)\b.{0,120}\b(?:\d+ billion|a billion|[1-9]00 million|10 ?(?:\^|\*\*) ?(?:[89]|1\d)\b|[1-9]e(?:[89]|1\d)\b|[1-9]00(?:,?000){2}|\d+(?:,?000){3})|\b(?:billion|[1-9]00 million) (?:\w+ )?(?:primes|iterations|trials|steps|samples|terms)\b",
    reason: "the task needs heavy loops",
};

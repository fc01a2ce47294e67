//! CPython. The harness in `_abacist/` checks, runs and reports from inside the sandbox.

mod interpreter;

pub(super) use interpreter::Interpreter;

use super::{LanguageProfile, LanguageRuntime};
use crate::{
    RuntimeOptions, fonts,
    harness::{self, Harness, HarnessFiles, files},
};
use abacist_sandbox::{LOCKDOWN_LIBRARY, ServerSpec};
use abacist_toolchain::{Cache, CondaEnvironment, ResolvedPackage};
use abacist_types::{ErrorKind::Usage, ExecRequest, Result, ValueType};
use async_trait::async_trait;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub(super) const PREFIX: &str = "/opt/python";
const MANAGED: CondaEnvironment = CondaEnvironment {
    name: "python",
    specs: &[
        "python 3.13.* *_cp313",
        "cloudpickle 3.*",
        "numpy 2.*",
        "scipy 1.*",
        "pandas >=2.2,<4",
        "sympy 1.*",
        "matplotlib-base 3.*",
        "numpy-financial 1.*",
        "pint",
        "pyyaml 6.*",
        "requests 2.*",
        "scikit-learn 1.*",
        "statsmodels",
        "seaborn-base",
        "openpyxl 3.*",
        // The package `pyarrow` would add Substrait too.
        "pyarrow-core",
        "libarrow-acero",
        "libarrow-dataset",
        "libparquet",
        "tabulate",
        "jinja2 3.*",
        // `_abacist_documents` reads PDF, Word and HTML with these.
        "pypdfium2 5.*",
        "lxml",
        "libblas * *openblas",
    ],
    added: &[],
    prefix: PREFIX,
};
const HARNESS: HarnessFiles = files!("_abacist":
    "__init__.py", "aliases.py", "branches.py", "channel.py", "check.py", "conduct.py", "displayed.py", "encode.py",
    "errors.py", "fonts.py", "functions.py", "loading.py", "names.py", "native.py", "open_files.py", "overflow.py",
    "overflow_numpy.py", "overflow_pandas.py", "overflow_syntax.py", "patching.py", "plots.py", "policy.py", "program.py",
    "queries.py", "rehearsal.py", "seeding.py", "semaphores.py", "server.py", "session.py", "session_folder.py",
    "state.py", "symbolic.py", "tables.py", "tagged.py", "tree.py", "values.py", "workings.py",
);
/// The package that extracts a document's tables and text.
const DOCUMENTS: HarnessFiles = files!("_abacist_documents":
    "__init__.py", "content.py", "pdf.py", "pdf_geometry.py", "pdf_tables.py", "pdf_text.py", "web.py", "word.py",
);
const HARNESS_INSIDE: &str = "/opt/abacist/python";

const ENVIRONMENT: &[(&str, &str)] = &[
    // A process with threads cannot be forked.
    ("OPENBLAS_NUM_THREADS", "1"),
    ("OMP_NUM_THREADS", "1"),
    ("MKL_NUM_THREADS", "1"),
    // A replay must walk a set of strings in the same order.
    ("PYTHONHASHSEED", "0"),
    // Every digit survives. The time limit does what this cap was for.
    ("PYTHONINTMAXSTRDIGITS", "0"),
    ("MPLBACKEND", "Agg"),
    // Else matplotlib's own folders appear among the program's files.
    ("MPLCONFIGDIR", "/scratch/tmp"),
];

/// Each slow library, with the names by which a program calls for it.
///
/// Each set of these has its own fork server. A fork costs more the more is loaded, and a single
/// command pays for its server's start. So a program that uses SymPy gets a server with SymPy
/// alone, and not the whole science stack.
const PRELOADS: &[(&str, &[&str])] = &[
    (
        "numpy",
        &[
            "numpy",
            "np",
            "scipy",
            "pandas",
            "pd",
            "matplotlib",
            "numpy_financial",
            "pint",
            "sklearn",
            "statsmodels",
            "seaborn",
        ],
    ),
    ("pandas", &["pandas", "pd", "statsmodels", "seaborn"]),
    ("sympy", &["sympy"]),
];

pub(crate) struct Python;

#[async_trait]
impl LanguageRuntime for Python {
    fn profile(&self) -> &'static LanguageProfile {
        &LanguageProfile {
            title: "Python",
            series: "3.13.0",
            aliases: &["py", "py3", "python3"],
            name_pattern: "python|numpy|pandas|scipy|sympy",
            statement_pattern: concat!(
                r#"[^\s=(),:\[\]"'<>!+*/\d-][^\s=(),:\[\]"'<>!+*/-]*(?:, ?[^\s=(),:\[\]"'<>!+*/-]+)*(?:: ?[\w\[\], ]+)? *=[^=]"#,
                r"|print\(|def \w+\(|class \w+.*:|import \w[\w., ]*\r?$|from [\w.]+ import |(?:for|while|if|with) .*:|try:"
            ),
            installed: &[
                "numpy",
                "pandas",
                "scipy",
                "sympy",
                "sklearn",
                "statsmodels",
                "matplotlib",
                "seaborn",
                "openpyxl",
                "pyarrow",
                "tabulate",
                "jinja2",
            ],
            tables_prompt: "Each table is already loaded, as a pandas DataFrame in the variable of its name.",
            database_prompt: Some(
                "query(sql) runs one SQL statement on it, and returns a pandas DataFrame.",
            ),
            http_client: Some("requests or pandas"),
            today_patterns: &[(
                r"\b(date|datetime|Timestamp)\.today\(\)",
                r#"$1.fromisoformat("{{today}}")"#,
            )],
            reflection: &[
                "globals",
                "locals",
                "vars",
                "dir",
                "eval",
                "exec",
                "__main__",
                ".modules",
                ".f_globals",
                ".f_locals",
                ".__globals__",
            ],
            templates: &[
                include_str!("prompt.toml"),
                include_str!("data/chart.toml"),
                include_str!("data/document.toml"),
                include_str!("data/linked-tables.toml"),
                include_str!("data/tables.toml"),
                include_str!("data/report.toml"),
                include_str!("data/load.toml"),
                include_str!("data/database.toml"),
                include_str!("data/web.toml"),
                include_str!("topics/differential-equation.toml"),
                include_str!("topics/calculus.toml"),
                include_str!("topics/algebra.toml"),
                include_str!("topics/net-present-value.toml"),
                include_str!("topics/compound-interest.toml"),
                include_str!("topics/statistics.toml"),
                include_str!("topics/units.toml"),
                include_str!("topics/dates.toml"),
            ],
            ..LanguageProfile::DEFAULTS
        }
    }

    async fn install(&self, cache: &Cache, options: &RuntimeOptions) -> Result<ServerSpec> {
        let added = &options.python_packages;
        let interpreter = match &options.python {
            Some(_) if !added.is_empty() => {
                return Err(Usage
                    .error("the settings python and python_packages cannot both be given")
                    .or_hint("install the packages into your own interpreter"));
            }
            Some(path) => Interpreter::own(path).await?,
            None => Interpreter::managed(CondaEnvironment { added, ..MANAGED }, cache).await?,
        };
        let mut spec = server(interpreter, None, cache).await?;
        fonts::show(&mut spec, cache);
        Ok(spec)
    }

    async fn resolve_packages(
        &self,
        cache: &Cache,
        options: &RuntimeOptions,
        scratch: &Path,
    ) -> Result<Vec<ResolvedPackage>> {
        if options.python.is_some() {
            return Err(Usage
                .error("the setting python names your own interpreter")
                .or_hint("install the packages into that"));
        }
        CondaEnvironment { added: &options.python_packages, ..MANAGED }
            .find_pins(cache, scratch)
            .await
    }

    fn modules_of(&self, package: &str, cache: &Cache, options: &RuntimeOptions) -> Vec<String> {
        let environment = CondaEnvironment { added: &options.python_packages, ..MANAGED };
        let module = |path: &String| {
            let (_, within) = path.split_once("site-packages/")?;
            let name = within.split(['/', '.']).next()?;
            let is_code = within.ends_with(".py") || within.ends_with(".so");
            let is_public = !name.starts_with('_') && !name.contains('-') && name != "tests";
            if is_code && is_public { Some(name.to_owned()) } else { None }
        };
        let modules: BTreeSet<_> =
            environment.files_of(package, cache).iter().filter_map(module).collect();
        modules.into_iter().collect()
    }

    /// Guesses from the program's words, without parsing it. A wrong guess costs only time and
    /// memory.
    fn preloads(&self, request: &ExecRequest) -> Vec<String> {
        let source = &request.program.source;
        let names = request.tables.iter().flat_map(|table| [&*table.name, "df"]);
        let mut names = names.chain(
            request.grants.functions.iter().map(String::as_str).filter(|&name| name == "query"),
        );
        // With no source, the model is still writing.
        let may_use_any = source.is_empty() || self.profile().uses_reflection(source);
        let uses_a_table = names.any(|name| may_use_any || source.contains(name))
            || request.values.iter().any(|(_, value)| value.value_type() == ValueType::Table)
            || request.variables.values().any(|value| value.get("$table").is_some());
        let mut words = if uses_a_table { vec!["pandas"] } else { Vec::new() };
        for line in source.lines().flat_map(|line| line.split('#').next()) {
            let paths = line.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
            let is_import = line.contains("import ");
            words.extend(
                paths
                    .filter(|path| is_import || path.contains('.'))
                    .flat_map(|path| path.split('.').next()),
            );
        }
        (PRELOADS.iter())
            .filter(|(_, signs)| signs.iter().any(|sign| words.contains(sign)))
            .map(|(library, _)| library.to_string())
            .collect()
    }

    fn arguments(&self, preloads: &[String], rehearses: bool) -> Vec<String> {
        [&[if rehearses { "rehearse" } else { "hurry" }.into()], preloads].concat()
    }
}

/// The fork server of Python's own harness, or of `another` package that builds on it.
pub(super) async fn server(
    Interpreter { outside, inside, binds, identity }: Interpreter,
    another: Option<(&str, HarnessFiles)>,
    cache: &Cache,
) -> Result<ServerSpec> {
    let folders: Vec<_> = [("_abacist", HARNESS), ("_abacist_documents", DOCUMENTS)]
        .into_iter()
        .chain(another)
        .collect();
    let compile =
        async |folder: PathBuf| interpreter::compile(&outside, &folder, HARNESS_INSIDE).await;
    let harness = Harness { language: "python", folders: &folders, identity: &identity };
    let harness = harness.install(cache, compile).await?;
    let package = another.map_or("_abacist", |(package, _)| package);
    let boot = format!(
        "import sys; sys.path.insert(0, sys.argv.pop(1)); from {package}.server import main; del sys.path[0]; main()"
    );
    let path = format!("{}:/usr/bin:/bin", inside.parent().unwrap_or(&inside).display());
    // The built-in path is wrong in a tier that cannot mount the interpreter there.
    let zones = if inside.starts_with(PREFIX) {
        Some(("PYTHONTZPATH", "/opt/python/share/zoneinfo"))
    } else {
        None
    };
    let mut spec = harness::server(
        &[
            &inside.to_string_lossy(),
            "-s",
            "-B",
            "-X",
            "utf8",
            "-c",
            &boot,
            HARNESS_INSIDE,
            LOCKDOWN_LIBRARY,
        ],
        &[ENVIRONMENT, &[("PATH", &path)], zones.as_slice()].concat(),
        [(harness, HARNESS_INSIDE)],
    );
    spec.binds.splice(..0, binds);
    Ok(spec)
}

//! CPython. The harness in `harness/` checks, runs and reports from inside the sandbox.

mod interpreter;

use crate::{Runtime, RuntimeOptions};
use abacist_sandbox::{LOCKDOWN_LIBRARY, ServerSpec};
use abacist_toolchain::{Cache, Staging};
use abacist_types::{
    Context,
    ErrorKind::{Setup, Usage},
    Result, content_hash,
};
use async_trait::async_trait;
use interpreter::Interpreter;
use std::{fs, path::PathBuf};

macro_rules! harness_files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("harness/", $name)))),*] };
}

const HARNESS: &[(&str, &str)] = harness_files![
    "__init__.py",
    "channel.py",
    "check.py",
    "encode.py",
    "errors.py",
    "names.py",
    "native.py",
    "patching.py",
    "policy.py",
    "program.py",
    "rehearsal.py",
    "seeding.py",
    "semaphores.py",
    "server.py",
    "tree.py"
];
const HARNESS_INSIDE: &str = "/opt/abacist/python";
const BOOT: &str = "import sys; sys.path.insert(0, sys.argv.pop(1)); \
    from _abacist.server import main; del sys.path[0]; main()";

const ENVIRONMENT: &[(&str, &str)] = &[
    // A process with threads cannot be forked.
    ("OPENBLAS_NUM_THREADS", "1"),
    ("OMP_NUM_THREADS", "1"),
    ("MKL_NUM_THREADS", "1"),
    // A replay must walk a set of strings in the same order.
    ("PYTHONHASHSEED", "0"),
    // Every digit survives. The time limit does what this cap was for.
    ("PYTHONINTMAXSTRDIGITS", "0"),
];

/// Each slow library, with the names by which a program calls for it.
const PRELOADS: &[(&str, &[&str])] = &[
    ("numpy", &["numpy", "np", "scipy", "pandas", "pd"]),
    ("pandas", &["pandas", "pd"]),
    ("sympy", &["sympy"]),
];

pub(crate) struct Python;

#[async_trait]
impl Runtime for Python {
    async fn install(&self, cache: &Cache, options: &RuntimeOptions) -> Result<ServerSpec> {
        let interpreter = match &options.python {
            Some(_) if !options.python_packages.is_empty() => {
                return Err(Usage
                    .error("the settings python and python_packages cannot both be given")
                    .or_hint("install the packages into your own interpreter"));
            }
            Some(path) => Interpreter::own(path).await?,
            None => Interpreter::managed(cache, &options.python_packages).await?,
        };
        let harness = unpack_harness(cache, &interpreter).await?;
        let Interpreter { inside, mut binds, .. } = interpreter;
        binds.push((harness, HARNESS_INSIDE.into()));
        let path = format!("{}:/usr/bin:/bin", inside.parent().unwrap_or(&inside).display());
        // The built-in path is wrong in a tier that cannot mount the interpreter there.
        let zones =
            options.python.is_none().then_some(("PYTHONTZPATH", "/opt/python/share/zoneinfo"));
        let program = inside.to_string_lossy();
        Ok(ServerSpec {
            command: [
                &*program,
                "-s",
                "-B",
                "-X",
                "utf8",
                "-c",
                BOOT,
                HARNESS_INSIDE,
                LOCKDOWN_LIBRARY,
            ]
            .map(String::from)
            .into(),
            environment: (ENVIRONMENT.iter().chain(&[("PATH", &*path)]).chain(&zones))
                .map(|&(name, value)| (name.into(), value.into()))
                .collect(),
            binds,
        })
    }

    /// A wrong guess costs only time and memory, so this does not parse.
    fn preloads(&self, source: &str) -> Vec<String> {
        let mut words = Vec::new();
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

async fn unpack_harness(cache: &Cache, interpreter: &Interpreter) -> Result<PathBuf> {
    let id = content_hash(
        HARNESS.iter().map(|(_, text)| *text).collect::<String>() + &interpreter.identity,
    );
    let folder = cache.root.join("helpers").join(format!("harness-{}", &id[..16]));
    if let Some(staging) = Staging::begin(&folder, "the Python harness", &cache.observer).await? {
        let package = staging.content().join("_abacist");
        let write = |(name, text): &(&str, &str)| fs::write(package.join(name), text);
        (fs::create_dir(&package).and_then(|()| HARNESS.iter().try_for_each(write)))
            .context(Setup, format_args!("cannot write to {}", cache.root.display()))?;
        interpreter::compile(&interpreter.outside, &staging.content(), HARNESS_INSIDE).await?;
        staging.commit()?;
    }
    Ok(folder)
}

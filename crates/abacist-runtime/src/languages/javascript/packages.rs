//! Packages that the user adds from npm's registry. As with conda-forge's, each is installed only
//! as the very file that the config names, and none of its scripts runs.

use crate::harness::run_step;
use abacist_toolchain::{Cache, NpmPin, PendingInstall, ResolvedPackage};
use abacist_types::{Context, ErrorKind::Setup, Result, content_hash};
use serde::{Deserialize, de::IgnoredAny};
use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};
use tokio::process::Command;

const FAILING: &str = "cannot install node_packages";

/// npm's `package-lock.json`.
#[derive(Deserialize)]
struct PackageLock {
    /// The packages, by their paths. The first is the project itself.
    packages: BTreeMap<String, LockedPackage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LockedPackage {
    name: Option<String>,
    version: Option<String>,
    integrity: Option<String>,
    #[serde(default)]
    dependencies: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    optional_dependencies: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    peer_dependencies: BTreeMap<String, IgnoredAny>,
}

/// npm, at work on one project.
struct Npm<'a> {
    node: &'a Path,
    project: PathBuf,
    cache: PathBuf,
}

impl Npm<'_> {
    async fn run(&self, arguments: &[String]) -> Result<()> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let paths = [self.node.join("bin")].into_iter().chain(env::split_paths(&inherited));
        let path = env::join_paths(paths).context(Setup, FAILING)?;
        let mut npm = Command::new(self.node.join("bin/node"));
        npm.arg(self.node.join("lib/node_modules/npm/bin/npm-cli.js")).args(arguments);
        // A dependency that is a git repository would run its scripts all the same.
        npm.args([
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--no-update-notifier",
            "--git=false",
        ]);
        npm.arg("--prefix").arg(&self.project).arg("--cache").arg(&self.cache);
        npm.env("PATH", path).current_dir(&self.project);
        run_step(&mut npm, FAILING).await
    }

    /// Writes the project's lock file, and returns the packages in it.
    async fn lock(&self, pins: &[NpmPin]) -> Result<Vec<ResolvedPackage>> {
        // The registry's other versions of a name come in through the packages that need them.
        let wanted: BTreeMap<_, _> = pins.iter().rev().map(|pin| (&pin.name, pin.spec())).collect();
        let command = ["install", "--package-lock", "--package-lock-only"].map(String::from);
        self.run(&Vec::from_iter(command.into_iter().chain(wanted.into_values()))).await?;
        let lock = fs::read(self.project.join("package-lock.json")).context(Setup, FAILING)?;
        let lock: PackageLock = serde_json::from_slice(&lock).context(Setup, FAILING)?;
        let mut packages = Vec::from_iter(lock.packages);
        // Of several versions of a name, the one at the top comes first.
        packages.sort_by_key(|(path, _)| path.matches("node_modules/").count());
        let resolved = |(path, locked): (String, LockedPackage)| {
            let name = locked.name.unwrap_or(path.rsplit_once("node_modules/")?.1.into());
            let pin =
                NpmPin { name: name.clone(), version: locked.version, integrity: locked.integrity };
            let needs =
                [locked.dependencies, locked.optional_dependencies, locked.peer_dependencies];
            let needs = needs.into_iter().flat_map(BTreeMap::into_keys).collect();
            Some(ResolvedPackage { name, pin: Some(pin.to_string()), needs })
        };
        Ok(packages.into_iter().filter_map(resolved).collect())
    }
}

/// Chooses the files for `pins`, which need have no hashes yet.
pub(super) async fn resolve(
    pins: &[NpmPin],
    node: &Path,
    scratch: &Path,
) -> Result<Vec<ResolvedPackage>> {
    Npm { node, project: scratch.into(), cache: scratch.join(".npm") }.lock(pins).await
}

/// Installs the pinned packages. Returns their `node_modules`, or `None` if there are no pins.
pub(super) async fn install(
    pins: &[NpmPin],
    node: &Path,
    cache: &Cache,
) -> Result<Option<PathBuf>> {
    if pins.is_empty() {
        return Ok(None);
    }
    let id = content_hash(pins.iter().map(|pin| format!("{pin}\n")).collect::<String>());
    let folder = cache.root.join("toolchains").join(format!("npm-{}", &id[..12]));
    if let Some(staging) = PendingInstall::begin(&folder, "node_packages", &cache.observer).await? {
        cache.observer.working("Installing node_packages");
        let npm = Npm { node, project: staging.content(), cache: staging.scratch("npm") };
        let with_hashes = pins.iter().filter(|pin| pin.integrity.is_some());
        let pinned: BTreeSet<_> = with_hashes.map(NpmPin::to_string).collect();
        let chosen = npm.lock(pins).await?.into_iter().filter_map(|package| package.pin);
        abacist_toolchain::refuse_unpinned(chosen.filter(|pin| !pinned.contains(pin)).collect())?;
        // `npm ci` checks each file against its hash.
        npm.run(&["ci".into()]).await?;
        staging.commit()?;
    }
    Ok(Some(folder.join("node_modules")))
}

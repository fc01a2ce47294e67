//! Environments from conda-forge, resolved and linked by `rattler`.
//!
//! rattler solves and links the packages, but [`Download`] fetches them, so that one downloader
//! resumes and verifies both packages and weights. An environment is built in a temporary folder,
//! for the path that it will have in the sandbox, and appears by one rename.

use crate::{
    Cache, Checksum, CondaPin, Download, PendingInstall, ResolvedPackage, http_client, origin, pin,
};
use abacist_types::{Context, ErrorKind::Setup, Result, content_hash};
use futures::future::BoxFuture;
use rattler::{install::Installer, package_cache::PackageCache};
use rattler_conda_types::{
    Channel, ChannelConfig, GenericVirtualPackage, MatchSpec, Matches, ParseStrictness,
    RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};
use reqwest::redirect::Policy;
use std::path::{Path, PathBuf};
use url::Url;

/// A set of conda packages that is installed together, such as one language's toolchain.
#[derive(Clone, Copy)]
pub struct CondaEnvironment<'a> {
    pub name: &'a str,
    pub specs: &'a [&'a str],
    /// The user's own packages.
    pub added: &'a [CondaPin],
    /// Where programs will see the environment, which is written into its files.
    pub prefix: &'a str,
}

impl CondaEnvironment<'_> {
    /// The environment's folder in the cache. Its name depends on the specs, so releases can share
    /// a cache.
    pub fn folder(&self, cache: &Cache) -> PathBuf {
        let added: String = self.added.iter().map(|pin| format!("\n{pin}")).collect();
        let id = content_hash(format!("{}\n{}{added}", self.prefix, self.specs.join("\n")));
        cache.root.join("toolchains").join(format!("{}-{}", self.name, &id[..12]))
    }

    /// Installs the environment if it is missing, and returns its folder.
    pub async fn install(&self, cache: &Cache) -> Result<PathBuf> {
        self.stage(cache).await?.map(PendingInstall::commit).transpose()?;
        Ok(self.folder(cache))
    }

    /// The version of an installed package, such as `bash 5.2.37`.
    pub fn version_of(&self, package: &str, cache: &Cache) -> String {
        let records =
            std::fs::read_dir(self.folder(cache).join("conda-meta")).into_iter().flatten();
        let version = records.flatten().find_map(|record| {
            let file = record.file_name().into_string().ok()?;
            let [_build, version, name] = file.rsplitn(3, '-').collect::<Vec<_>>()[..] else {
                return None;
            };
            if name == package { Some(version.to_owned()) } else { None }
        });
        format!("{package} {}", version.unwrap_or("of an unknown version".into()))
    }

    /// Installs the environment in a temporary folder, for the caller to finish and commit. `None`
    /// if it is installed already.
    ///
    /// It is boxed so that rattler is compiled here alone, and not in each crate that awaits it.
    pub fn stage<'a>(&'a self, cache: &'a Cache) -> BoxFuture<'a, Result<Option<PendingInstall>>> {
        Box::pin(self.stage_unboxed(cache))
    }

    /// Installs tools that are needed only for one job. They go when the result is dropped.
    pub(crate) async fn stage_for_now(&self, cache: &Cache) -> Result<PendingInstall> {
        let in_the_way = || {
            let folder = self.folder(cache);
            Setup.error(format!("{} is in the way", folder.display())).or_hint("delete it")
        };
        self.stage(cache).await?.ok_or_else(in_the_way)
    }

    async fn stage_unboxed(&self, cache: &Cache) -> Result<Option<PendingInstall>> {
        let Some(staging) =
            PendingInstall::begin(&self.folder(cache), self.name, &cache.observer).await?
        else {
            return Ok(None);
        };
        cache.observer.working(&format!("Finding packages for {}", self.name));
        let (mut records, built_in) = self.resolve(cache, &staging.scratch("index")).await?;
        pin::check_all_pinned(self.added, &records, &built_in)?;
        let downloads = records.iter().map(download).collect::<Result<Vec<_>>>()?;
        let task = format!("Downloading {}", self.name);
        Download::all(&downloads, &staging.downloads(), &task, &cache.observer).await?;
        // rattler would fetch them itself, but cannot resume a package.
        for (record, download) in records.iter_mut().zip(&downloads) {
            record.url = Url::from_file_path(staging.downloads().join(&download.name))
                .map_err(|()| Setup.error("the cache's path must be absolute"))?;
        }
        cache.observer.working(&format!("Installing {}", self.name));
        Installer::new()
            .with_package_cache(PackageCache::new(staging.scratch("packages")))
            .with_alternative_target_prefix(self.prefix)
            .with_execute_link_scripts(false)
            .install(staging.content(), records)
            .await
            .context(
                Setup,
                format_args!("cannot install {} in {}", self.name, cache.root.display()),
            )?;
        Ok(Some(staging))
    }

    /// Chooses the files for `added`, which need not be pinned yet, and installs nothing. `scratch`
    /// is a folder for the channel's index.
    pub fn find_pins<'a>(
        &'a self,
        cache: &'a Cache,
        scratch: &'a Path,
    ) -> BoxFuture<'a, Result<Vec<ResolvedPackage>>> {
        Box::pin(async move {
            let (chosen, built_in) = self.resolve(cache, scratch).await?;
            Ok(pin::resolved(self.added, &chosen, &built_in))
        })
    }

    /// The paths of the files that an installed package has brought.
    pub fn files_of(&self, package: &str, cache: &Cache) -> Vec<String> {
        let prefix = self.version_of(package, cache).replace(' ', "-") + "-";
        let records =
            std::fs::read_dir(self.folder(cache).join("conda-meta")).into_iter().flatten();
        let read = |record: std::fs::DirEntry| {
            let mut json: serde_json::Value =
                serde_json::from_slice(&std::fs::read(record.path()).ok()?).ok()?;
            serde_json::from_value(json["files"].take()).ok()
        };
        let mut own =
            records.flatten().filter(|one| one.file_name().to_string_lossy().starts_with(&prefix));
        own.find_map(read).unwrap_or_default()
    }

    /// The files that the environment needs, and those that it would need with nothing added.
    async fn resolve(
        &self,
        cache: &Cache,
        index: &Path,
    ) -> Result<(Vec<RepoDataRecord>, Vec<RepoDataRecord>)> {
        let failing = format!("cannot install {}", self.name);
        let channel = match &cache.conda_mirror {
            Some(mirror) => Channel::from_url(mirror.clone()),
            None => {
                Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir("/".into()))
                    .context(Setup, &failing)?
            }
        };
        let source = origin(channel.base_url.url());
        let specs = (self.specs.iter().map(|&spec| spec.to_owned()))
            .chain(self.added.iter().map(CondaPin::spec))
            .map(|spec| MatchSpec::from_str(&spec, ParseStrictness::Lenient))
            .collect::<Result<Vec<_>, _>>()
            .context(Setup, &failing)?;
        let gateway = Gateway::builder()
            .with_client(http_client(Policy::default())?)
            .with_cache_dir(index)
            .finish();
        let platform =
            if cfg!(target_arch = "aarch64") { Subdir::LinuxAarch64 } else { Subdir::Linux64 };
        let available = (gateway
            .query([channel], [platform, Subdir::NoArch], specs.clone())
            .recursive(true)
            .execute()
            .await)
            .context(Setup, format_args!("{failing}: cannot read the package index at {source}"))
            .map_err(|error| {
                error.or_hint("check the network, HTTPS_PROXY and the conda_mirror setting")
            })?;
        let records = || available.iter().flat_map(|records| records.iter());
        for (text, spec) in self.specs.iter().zip(&specs) {
            if !records().any(|record| spec.matches(record)) {
                let processor = if platform == Subdir::Linux64 { "x86-64" } else { "Arm" };
                return Err(Setup
                    .error(format!(
                        "{failing}: {source} has no build of {text} for Linux on {processor}"
                    ))
                    .or_hint(
                        "use another language or machine, or check the conda_mirror setting",
                    ));
            }
        }
        let host = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)
            .context(Setup, &failing)?;
        let solve = |specs: &[MatchSpec]| -> Result<_> {
            let task = SolverTask {
                specs: specs.to_vec(),
                virtual_packages: host.iter().cloned().map(GenericVirtualPackage::from).collect(),
                ..SolverTask::from_iter(available.iter())
            };
            Ok(Solver.solve(task).context(Setup, &failing)?.records)
        };
        let built_in = solve(&specs[..self.specs.len()])?;
        if self.added.is_empty() {
            return Ok((built_in.clone(), built_in));
        }
        pin::check_offered(self.added, records())?;
        Ok((solve(&specs)?, built_in))
    }
}

fn download(record: &RepoDataRecord) -> Result<Download> {
    let name = record.identifier.to_string();
    let (Some(size), Some(sha256)) = (record.package_record.size, record.package_record.sha256)
    else {
        return Err(Setup.error(format!("the package index has no size and SHA-256 for {name}")));
    };
    Ok(Download {
        url: record.url.clone(),
        token: None,
        name,
        size,
        checksum: Checksum::Sha256(hex::encode(sha256)),
    })
}

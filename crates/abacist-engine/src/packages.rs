//! Adds and removes the user's packages. `packages.toml` changes last, so a command that fails or is
//! killed leaves the packages as they were.

use abacist_config::{AddedPackage, AddedPackages, Config, Settings};
use abacist_data::DataCache;
use abacist_runtime::{install, modules_of, resolve_packages};
use abacist_toolchain::{CondaPin, NpmPin, ResolvedPackage, lock};
use abacist_types::{ErrorKind::Usage, Language, Observer, Result, shorten};
use std::fs::File;

/// Resolves, pins and installs `wanted`, each a name and perhaps a version. `config` must have been
/// loaded without `packages.toml`. Returns what was added.
pub async fn add_packages(
    config: &Config,
    language: Language,
    wanted: &[String],
    observer: Observer,
) -> Result<Vec<AddedPackage>> {
    let _lock = lock_packages(config, &observer).await?;
    let cache = config.cache(observer);
    let mut asked = config.settings.clone();
    let names = wanted
        .iter()
        .map(|text| ask_for(&mut asked, language, text))
        .collect::<Result<Vec<_>>>()?;
    let mut packages = AddedPackages::read(&config.folders)?;
    // One that is added again is resolved again. All others keep their files.
    packages.all.retain(|own| own.language != language || !names.contains(&own.name));
    packages.add_to(&mut asked)?;

    cache.observer.working(&format!("Finding {}", names.join(", ")));
    let scratch = DataCache::new(&cache.root).temporary()?;
    let resolved =
        resolve_packages(language, &cache, &asked.runtime_options(), scratch.path()).await?;
    let first_new = packages.all.len();
    for name in names {
        if packages.all[first_new..].iter().all(|own| own.name != name) {
            let pins = pins_of(&name, &resolved);
            packages.all.push(AddedPackage { language, name, modules: Vec::new(), pins });
        }
    }

    let mut pinned = config.settings.clone();
    packages.add_to(&mut pinned)?;
    let options = pinned.runtime_options();
    install(language, &cache, &options).await?;
    let modules = |name: &String| modules_of(language, name, &cache, &options);
    for package in &mut packages.all[first_new..] {
        package.modules = modules(&package.name);
        // A package may only stand for others, as `pyarrow` does for `pyarrow-core`.
        if package.modules.is_empty() {
            let own = resolved.iter().filter(|one| one.name == package.name);
            let parts = own.flat_map(|one| &one.needs).filter(|need| *need != "python");
            package.modules = parts.flat_map(modules).collect();
        }
    }
    packages.write(&config.folders)?;
    Ok(packages.all.split_off(first_new))
}

/// Removes these packages, and those that only they needed.
pub async fn remove_packages(
    config: &Config,
    language: Language,
    names: &[String],
    observer: Observer,
) -> Result<()> {
    let _lock = lock_packages(config, &observer).await?;
    let mut packages = AddedPackages::read(&config.folders)?;
    for name in names {
        let is_it =
            |own: &AddedPackage| own.language == language && own.name.eq_ignore_ascii_case(name);
        let Some(place) = packages.all.iter().position(is_it) else {
            return Err(Usage
                .error(format!("no package {:?} was added to {language}", shorten(name, 100)))
                .or_hint("`abacist packages list` shows them, and -l names the language"));
        };
        packages.all.remove(place);
    }
    packages.write(&config.folders)
}

async fn lock_packages(config: &Config, observer: &Observer) -> Result<File> {
    let waiting = || observer.notice("Waiting for another command that is changing the packages");
    lock(&config.folders.packages_file().with_extension("lock"), waiting).await
}

/// Adds a package that is not pinned yet to `settings`, and returns its name.
fn ask_for(settings: &mut Settings, language: Language, text: &str) -> Result<String> {
    let refusal = |form: &str| {
        Usage
            .error(format!("{:?} is no package", shorten(text, 100)))
            .or_hint(format!("give NAME, or {form}"))
    };
    match language {
        Language::Python => {
            let pin: CondaPin = text.parse().map_err(|()| refusal("NAME==VERSION"))?;
            settings.python_packages.push(pin.clone());
            Ok(pin.name)
        }
        Language::JavaScript => {
            let pin: NpmPin = text.parse().map_err(|()| refusal("NAME@VERSION"))?;
            settings.node_packages.push(pin.clone());
            Ok(pin.name)
        }
        _ => {
            Err(Usage
                .error(format!("packages are added to python and javascript, and not {language}")))
        }
    }
}

/// The pins of the package `name`, and then of all that it needs.
fn pins_of(name: &str, resolved: &[ResolvedPackage]) -> Vec<String> {
    let (mut names, mut pins, mut next) = (vec![name], Vec::new(), 0);
    while let Some(&name) = names.get(next) {
        next += 1;
        for package in resolved.iter().filter(|package| package.name == name) {
            if let Some(pin) = &package.pin
                && !pins.contains(pin)
            {
                pins.push(pin.clone());
            }
            for need in &package.needs {
                if !names.contains(&&**need) {
                    names.push(need);
                }
            }
        }
    }
    pins
}

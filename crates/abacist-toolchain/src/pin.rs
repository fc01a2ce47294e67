//! Packages that the user adds. Each is installed only as the very file that the config names, so
//! a channel or mirror that is poisoned later cannot put another in its place.

use abacist_types::{ErrorKind::Setup, Result};
use rattler_conda_types::RepoDataRecord;
use std::{collections::BTreeSet, fmt, str::FromStr};

/// A conda package as the config gives it: `NAME [VERSION] [sha256:HEX]`. One with no hash is never
/// installed: the error gives its hash.
#[derive(Clone, Debug, PartialEq)]
pub struct CondaPin {
    pub name: String,
    version: Option<String>,
    sha256: Option<String>,
}

/// A package that a registry has chosen, as the config would pin it.
pub struct ResolvedPackage {
    pub name: String,
    /// `None` if abacist installs it anyway.
    pub pin: Option<String>,
    /// The names of the packages that it needs.
    pub needs: Vec<String>,
}

impl FromStr for CondaPin {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let text = text.to_lowercase();
        let mut words: Vec<_> = text.split([' ', '=']).filter(|word| !word.is_empty()).collect();
        let sha256 = words.pop_if(|last| last.starts_with("sha256:")).map(|last| &last[7..]);
        let is_plain =
            |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c));
        let is_hash = |digits| hex::decode(digits).is_ok_and(|bytes| bytes.len() == 32);
        if !(1..=2).contains(&words.len())
            || !words.iter().all(is_plain)
            || !sha256.is_none_or(is_hash)
        {
            return Err(());
        }
        let version = words.get(1).map(|&version| version.into());
        Ok(Self { name: words[0].into(), version, sha256: sha256.map(String::from) })
    }
}

impl fmt::Display for CondaPin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))?;
        self.sha256.iter().try_for_each(|sha256| write!(f, " sha256:{sha256}"))
    }
}

impl CondaPin {
    fn of(record: &RepoDataRecord) -> Self {
        let package = &record.package_record;
        Self {
            name: package.name.as_normalized().into(),
            version: Some(package.version.to_string()),
            sha256: package.sha256.map(hex::encode),
        }
    }

    /// The package as a conda match spec.
    pub(crate) fn spec(&self) -> String {
        let version =
            self.version.as_ref().map_or(String::new(), |version| format!(" =={version}"));
        let sha256 = self.sha256.as_ref().map_or(String::new(), |hash| format!("[sha256={hash}]"));
        format!("{}{version}{sha256}", self.name)
    }

    /// Whether this pin has the name and the hash of `file`.
    fn matches(&self, file: &Self) -> bool {
        self.name == file.name && self.sha256.is_some() && self.sha256 == file.sha256
    }
}

/// Fails if the channel has no file for a pin. `offered` may hold only the files that match, so it
/// cannot tell a wrong name from a wrong version or hash.
pub(crate) fn check_offered<'a>(
    pins: &[CondaPin],
    offered: impl Iterator<Item = &'a RepoDataRecord>,
) -> Result<()> {
    let offered: Vec<_> = offered.map(CondaPin::of).collect();
    let is_offered = |pin: &CondaPin| match pin.sha256 {
        Some(_) => offered.iter().any(|file| pin.matches(file)),
        None => offered.iter().any(|file| file.name == pin.name),
    };
    let Some(pin) = pins.iter().find(|pin| !is_offered(pin)) else { return Ok(()) };
    if pin.sha256.is_some() {
        return Err(Setup
            .error(format!("the channel has no file that matches the package \"{pin}\""))
            .or_hint("the hash is mistyped or for another platform, or the channel has changed"));
    }
    Err(Setup
        .error(format!("conda-forge has no package \"{pin}\""))
        .or_hint("check its name, which can differ from that on PyPI, and any version"))
}

/// Each of the `chosen` packages, with a pin if it goes beyond `built_in` or is asked for by version.
pub(crate) fn resolved(
    asked: &[CondaPin],
    chosen: &[RepoDataRecord],
    built_in: &[RepoDataRecord],
) -> Vec<ResolvedPackage> {
    let resolve = |record: &RepoDataRecord| {
        let file = CondaPin::of(record);
        let needs_a_pin =
            built_in.iter().all(|own| own.package_record.name != record.package_record.name)
                || asked.iter().any(|pin| pin.name == file.name && pin.version.is_some());
        let name_in =
            |spec: &String| spec.split([' ', '[', '<', '>', '=']).next().map(String::from);
        ResolvedPackage {
            pin: if needs_a_pin { Some(file.to_string()) } else { None },
            needs: record.package_record.depends.iter().filter_map(name_in).collect(),
            name: file.name,
        }
    };
    chosen.iter().map(resolve).collect()
}

/// Fails unless each package that is asked for, or goes beyond `built_in`, is pinned by its hash.
pub(crate) fn check_all_pinned(
    pins: &[CondaPin],
    chosen: &[RepoDataRecord],
    built_in: &[RepoDataRecord],
) -> Result<()> {
    let built_in: Vec<_> = built_in.iter().map(CondaPin::of).collect();
    let is_among =
        |packages: &[CondaPin], file: &CondaPin| packages.iter().any(|one| one.name == file.name);
    let unpinned = (chosen.iter().map(CondaPin::of))
        .filter(|file| is_among(pins, file) || !is_among(&built_in, file))
        .filter(|file| !pins.iter().any(|pin| pin.matches(file)));
    refuse_unpinned(unpinned.map(|file| file.to_string()).collect())
}

/// Fails if `packages` is not empty. The hint lists each as the config should have it.
pub fn refuse_unpinned(packages: BTreeSet<String>) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    let unpinned: Vec<_> = packages.iter().map(|package| format!("\n    \"{package}\",")).collect();
    Err(Setup
        .error("an added package, and each that it needs, must be pinned by its hash")
        .or_hint(format!(
            "check these, and list them in the config in place of any that has none:{}",
            unpinned.concat()
        )))
}

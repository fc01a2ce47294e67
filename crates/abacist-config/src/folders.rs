//! Where abacist keeps things.

use abacist_disk::Folder;
use abacist_types::{Context, Error, ErrorKind::Usage, Result};
use std::{env, path::PathBuf};

/// The absolute paths of abacist's own folders.
#[derive(Clone, Debug)]
pub struct Folders {
    /// Holds the store and staged changes.
    pub home: PathBuf,
    /// Holds `config.toml` and the user's templates. With `ABACIST_HOME`, it is the same as `home`.
    pub config: PathBuf,
    /// Holds what can be made again: toolchains, models and tables.
    pub cache: PathBuf,
    /// Holds the sessions, uploads and flows of whoever is asking: the user, or one token.
    pub owner: PathBuf,
    /// Holds their recipes.
    pub recipes: PathBuf,
    /// Holds an `owner` folder for each token.
    pub tokens: PathBuf,
}

impl Folders {
    /// A folder that is not given comes from its variable, or else from the XDG conventions.
    pub fn find(home: Option<PathBuf>, cache: Option<PathBuf>) -> Result<Self> {
        let config = choose(home.clone(), "ABACIST_HOME", dirs::config_dir())?;
        let home = choose(home, "ABACIST_HOME", dirs::data_dir())?;
        Ok(Self {
            cache: choose(cache, "ABACIST_CACHE", dirs::cache_dir())?,
            owner: home.clone(),
            recipes: config.join("recipes"),
            tokens: home.join("tokens"),
            home,
            config,
        })
    }

    /// The folders as the token of this name has them. An empty name is the user's own.
    pub fn for_token(&self, name: &str) -> Self {
        if name.is_empty() {
            return self.clone();
        }
        let owner = self.tokens.join(name);
        Self { recipes: owner.join("recipes"), owner, ..self.clone() }
    }

    pub fn store_file(&self) -> PathBuf {
        self.home.join("store.sqlite")
    }

    pub fn packages_file(&self) -> PathBuf {
        self.config.join("packages.toml")
    }

    pub fn templates(&self) -> PathBuf {
        self.config.join("templates")
    }

    pub fn sessions(&self) -> PathBuf {
        self.owner.join("sessions")
    }

    pub fn uploads(&self) -> PathBuf {
        self.owner.join("files")
    }

    /// Holds copies of mounts, and changes that wait to be applied.
    pub fn staged(&self) -> PathBuf {
        self.home.join("staged")
    }

    /// The file of the lines that have been typed in `chat`.
    pub fn chat_history(&self) -> PathBuf {
        self.home.join("chat-history")
    }

    /// The folders whose paths a token must not see, each with the word that stands for it.
    pub fn labelled(&self) -> [(PathBuf, &'static str); 5] {
        [
            (self.uploads(), "files"),
            (self.owner.clone(), "home"),
            (self.home.join(""), "home"),
            (self.cache.clone(), "cache"),
            (env::temp_dir(), "temporary"),
        ]
    }

    /// For an error of a write to an owner's uploads, sessions or recipes: if the cause is a full
    /// disk, the error names the folder.
    pub fn explain_if_full(&self, error: Error) -> Error {
        // A cluster's front has its copies of these in the cache.
        if self.owner.starts_with(self.cache.join("cluster")) {
            Folder::Cache(&self.cache).explain_if_full(error)
        } else {
            Folder::Home(&self.home).explain_if_full(error)
        }
    }
}

fn choose(given: Option<PathBuf>, variable: &str, standard: Option<PathBuf>) -> Result<PathBuf> {
    let from_variable = env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let Some(path) = given.or(from_variable).or(standard.map(|base| base.join("abacist"))) else {
        return Err(Usage.error("this user has no home folder").or_hint(format!("set {variable}")));
    };
    std::path::absolute(path).context(Usage, variable)
}

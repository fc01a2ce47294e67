//! All of a command's or a request's configuration.

use crate::{
    AddedPackages, Folders, ModelSettings, ServerSettings, Settings, SettingsTable,
    file::ConfigFile,
};
use abacist_model::{ModelOptions, Price};
use abacist_redact::Redactor;
use abacist_toolchain::Cache;
use abacist_tools::{Tool, ToolConfig};
use abacist_types::{Observer, Result, is_a_secret};
use std::{collections::BTreeMap, env, path::PathBuf, sync::Arc};

/// Variables that hold a credential of abacist's own, beside the providers' keys.
const OWN_SECRETS: [&str; 4] = ["HF_TOKEN", "ABACIST_TOKEN", "ABACIST_STORE", "ABACIST_QUEUE"];

/// The settings, the folders, and the config file's other sections.
#[derive(Clone, Debug)]
pub struct Config {
    pub settings: Settings,
    pub folders: Folders,
    /// The `[models."NAME"]` tables.
    pub models: BTreeMap<String, ModelSettings>,
    /// The `[tools.NAME]` tables.
    pub tools: BTreeMap<String, ToolConfig>,
    /// The closures that a user of the library has registered as tools.
    pub library_tools: Vec<Tool>,
    pub server: Arc<ServerSettings>,
}

impl Config {
    /// Layers the defaults, then `config.toml`, then the `ABACIST_*` variables, and adds the packages
    /// of `packages.toml`.
    pub fn load(home: Option<PathBuf>, cache: Option<PathBuf>) -> Result<Self> {
        let mut config = Self::load_without_packages(home, cache)?;
        AddedPackages::read(&config.folders)?.add_to(&mut config.settings)?;
        Ok(config)
    }

    /// The same, for the command that changes `packages.toml`.
    pub fn load_without_packages(home: Option<PathBuf>, cache: Option<PathBuf>) -> Result<Self> {
        let folders = Folders::find(home, cache)?;
        let ConfigFile { mut settings, models, tools, mut server } =
            ConfigFile::read(&folders.config)?;
        settings.apply_variables("ABACIST_")?;
        server.apply_variables("ABACIST_SERVER_")?;
        Ok(Self {
            settings,
            folders,
            models,
            tools,
            library_tools: Vec::new(),
            server: server.into(),
        })
    }

    pub fn server_mut(&mut self) -> &mut ServerSettings {
        Arc::make_mut(&mut self.server)
    }

    /// What the model of this name costs, if the config says.
    pub fn price_of(&self, model: &str) -> Option<Price> {
        self.models.get(model)?.price()
    }

    /// All that `abacist_model::open` needs for the model of this name.
    pub fn model_options(&self, name: &str) -> Result<ModelOptions> {
        let model = self.models.get(name).cloned().unwrap_or_default();
        Ok(ModelOptions {
            price: model.price(),
            profile: model.profile_layer()?,
            base_url: model.base_url,
            api_key_env: model.api_key_env,
            time_limit: self.settings.model_timeout,
            weights: self.settings.model_dir.clone(),
            idle: self.settings.idle_timeout,
        })
    }

    /// The cache of toolchains and models. `observer` is told of each installation.
    pub fn cache(&self, observer: Observer) -> Cache {
        let conda_mirror = self.settings.conda_mirror.clone();
        Cache { root: self.folders.cache.clone(), conda_mirror, observer }
    }

    /// The names of the variables that hold a provider's key, or a credential of abacist's own.
    pub fn key_variables(&self) -> Vec<&str> {
        let mut names: Vec<&str> = abacist_model::key_variables().chain(OWN_SECRETS).collect();
        names.extend(self.models.values().filter_map(|model| model.api_key_env.as_deref()));
        names
    }

    /// A redactor that masks what the settings name, and every key that this process could send anywhere.
    pub fn redactor(&self) -> Redactor {
        let read = |name: &str| Some(env::var(name).ok()?.trim().to_owned());
        let of_tools = self.tools.values().flat_map(ToolConfig::variables);
        let keys = self.key_variables().into_iter().chain(of_tools);
        let keys = keys.filter_map(read).filter(|key| is_a_secret(key));
        let named = self.settings.redact_variables.iter().filter_map(|name| read(name));
        let mut redactor = Redactor::new(keys.chain(named), self.settings.redact_patterns.clone());
        redactor.ignores_key_shapes = !self.settings.redact_key_shapes;
        redactor
    }
}

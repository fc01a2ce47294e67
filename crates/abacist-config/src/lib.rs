//! The settings, and how they are layered.
//!
//! A [`Config`] starts from the defaults, and takes `config.toml`, the `ABACIST_*` variables and
//! then flags or a request's fields. A question's own choices are the last layer, and give the
//! [`RunConfig`] that the solver reads.
//!
//! To add a setting, add one entry to the table in `settings.rs`, `model.rs` or `server.rs`.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod added_package;
mod config;
mod fallback;
mod file;
mod folders;
mod limits;
mod model;
mod packages;
mod run_config;
mod server;
mod settings;
mod table;
mod toml_text;
mod value;

pub use added_package::AddedPackage;
pub use config::Config;
pub use fallback::Fallback;
pub use folders::Folders;
pub use model::ModelSettings;
pub use packages::AddedPackages;
pub use run_config::{Overrides, RunConfig};
pub use server::{Offer, ServerSettings};
pub use settings::{PlotFormat, Settings};
pub use table::{Layer, Setting, SettingsTable};
pub use toml_text::{LONGEST_TOML, parse_toml, unquoted};
pub use value::{Variant, is_plain, language_named, one_of, parse_age};

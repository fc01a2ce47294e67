//! One entry of `packages.toml`, which the settings hold too.

use abacist_types::Language;
use serde::{Deserialize, Serialize};

/// A package that the user has asked for by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddedPackage {
    pub language: Language,
    pub name: String,
    /// The names under which a program imports it.
    pub modules: Vec<String>,
    /// The file of the package itself, and of each that it needs, as the config would pin them.
    pub pins: Vec<String>,
}

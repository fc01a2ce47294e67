//! The list of languages.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};

/// Gives `$then` each language, with the name of its folder in `abacist-runtime/src/languages`.
///
/// This is the one line that a new language needs outside its folder. A rule that suits several
/// languages chooses the first.
#[doc(hidden)]
#[macro_export]
macro_rules! with_languages {
    ($then:ident) => {
        $then! {
            Python python,
            JavaScript javascript,
            Sql sql,
            Bash bash,
            PowerShell powershell,
            Cpp cpp,
            Julia julia,
            Formula formula,
        }
    };
}

macro_rules! define {
    ($($variant:ident $folder:ident,)*) => {
        /// A language in which a program can be written.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[derive(Display, EnumString, VariantArray, VariantNames, utoipa::ToSchema)]
        #[serde(rename_all = "lowercase")]
        #[strum(serialize_all = "lowercase", ascii_case_insensitive)]
        #[non_exhaustive]
        pub enum Language {
            $($variant,)*
        }
    };
}

with_languages!(define);

impl Language {
    /// Every language, Python first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        <Self as VariantArray>::VARIANTS.iter().copied()
    }
}

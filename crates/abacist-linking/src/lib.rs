//! Links a question's words to the user's data: the stored values that they name, the keys between
//! tables, the glossary's entries, and the tables inside a context.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod distinct;
pub mod glossary;
mod keys;
mod link;
mod matching;
pub mod passages;
pub mod text_tables;

pub use keys::may_refer_to_each_other;
pub use link::{link_database, link_files};
pub use matching::describe_matches;

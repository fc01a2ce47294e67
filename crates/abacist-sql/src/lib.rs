//! What abacist knows of SQL: how to describe a schema to a model, how to write examples on it, and
//! how to check and mend a query from its parsed tree and the data's profile. It runs no query.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod block;
mod definition;
mod examples;
mod fix;
mod inspect;
mod schema;

pub use definition::{Detail, definition};
pub use examples::{SchemaExample, examples};
pub use fix::{FixedQuery, Trigger, fix};
pub use inspect::{Findings, inspect};
pub use schema::{Dialect, Schema};

//! Who may do what: tokens, and the gate that every request passes.

pub(crate) mod gate;
mod keyring;
mod rights;

pub use keyring::Admission;
pub(crate) use keyring::{Keyring, Token};
pub use rights::{Rights, Scope, TokenSummary, create_token, list_tokens};

//! A server's tokens, and what each has spent.

use abacist_types::Result;
use async_trait::async_trait;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq)]
pub struct TokenRecord {
    pub name: String,
    pub sha256: String,
    pub created_at: jiff::Timestamp,
    /// JSON, which the server reads.
    pub body: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spending {
    pub tokens: i64,
    pub cost_usd: f64,
}

impl Spending {
    pub const UNBOUNDED: Self = Self { tokens: i64::MAX, cost_usd: f64::MAX };
}

#[async_trait]
pub trait Tokens: Send + Sync {
    /// Returns whether its name was free.
    async fn add_token(&self, token: &TokenRecord) -> Result<bool>;

    async fn remove_token(&self, name: &str) -> Result<bool>;

    async fn tokens(&self) -> Result<Vec<TokenRecord>>;

    /// Adds to the owner's spending in this period, if the sum stays within `most`. Returns whether it did.
    async fn charge(&self, period: &str, more: Spending, most: Spending) -> Result<bool>;

    async fn spent(&self, period: &str) -> Result<Spending>;
}

//! Prices, and the cap on what a run may spend.

use abacist_types::{Error, ErrorKind, Result, Usage};

/// A reply with less room than this cannot hold a program.
const LEAST_USEFUL_REPLY: u64 = 32;

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: f64,
    pub cache_write: f64,
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let special = usage.cached_input_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(special), self.input),
            (usage.cached_input_tokens, self.cached_input),
            (usage.cache_write_tokens, self.cache_write),
            (usage.output_tokens, self.output),
        ];
        parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6
    }
}

#[derive(Clone, Debug, Default)]
pub struct Budget {
    max_tokens: Option<u64>,
    max_cost: Option<(f64, Price)>,
    spent: Usage,
    last_call: Usage,
    unreported: Usage,
}

impl Budget {
    pub fn new(
        max_tokens: Option<u64>,
        max_cost: Option<f64>,
        model: &str,
        price: Option<Price>,
    ) -> Result<Self> {
        if max_cost.is_some() && price.is_none() {
            return Err(ErrorKind::Usage
                .error(format!("--max-cost cannot be kept: no price is known for {model}"))
                .or_hint(format!("set input_price and output_price under [models.{model:?}] in config.toml, or use --max-tokens")));
        }
        Ok(Self { max_tokens, max_cost: max_cost.zip(price), ..Self::default() })
    }

    pub(crate) fn record(&mut self, call: Usage) {
        self.spent += call;
        self.unreported += call;
        self.last_call = call;
    }

    /// What has been spent since this was last asked.
    pub fn take_recent(&mut self) -> Usage {
        std::mem::take(&mut self.unreported)
    }

    pub fn tokens_left(&self) -> u64 {
        self.max_tokens.map_or(u64::MAX, |most| most.saturating_sub(self.spent.total_tokens()))
    }

    /// How much of `wanted` room a reply to a prompt of `input` tokens can have.
    ///
    /// The next call is taken to bill no less than the last did, since estimates can be low and
    /// servers can ignore the limit that they are sent.
    pub fn room_for_reply(&self, input: u64, wanted: u64) -> Result<u64> {
        let least = LEAST_USEFUL_REPLY.min(wanted);
        let mut room = wanted.min(self.tokens_left().saturating_sub(input));
        if let Some(most) = self.max_tokens
            && (room < least || self.tokens_left() < self.last_call.total_tokens())
        {
            return Err(self.exhausted(&format!("{most} tokens"), "--max-tokens"));
        }
        if let Some((most, price)) = self.max_cost {
            let left = most - self.spent.cost_usd.unwrap_or(0.0);
            let for_reply = left - input as f64 * price.input.max(price.cache_write) / 1e6;
            if price.output > 0.0 {
                room = room.min((for_reply * 1e6 / price.output) as u64);
            }
            if room < least || for_reply < 0.0 || left < self.last_call.cost_usd.unwrap_or(0.0) {
                return Err(self.exhausted(&format!("${most}"), "--max-cost"));
            }
        }
        Ok(room)
    }

    /// For a reply that ran out of the room that this budget left it.
    pub fn cut_a_reply(&self) -> Error {
        let message = format!("the budget ran out during the model's reply: {}", self.spending());
        ErrorKind::Budget.error(message).or_hint("raise --max-tokens or --max-cost")
    }

    fn exhausted(&self, budget: &str, flag: &str) -> Error {
        let message = format!(
            "the budget of {budget} does not cover the next model call: {}",
            self.spending()
        );
        ErrorKind::Budget.error(message).or_hint(format!("raise {flag}"))
    }

    fn spending(&self) -> String {
        let cost = self.spent.cost_usd.map_or(String::new(), |cost| format!(" (${cost:.6})"));
        let calls = self.spent.model_calls;
        let plural = if calls == 1 { "" } else { "s" };
        format!("{} tokens{cost} are spent, in {calls} call{plural}", self.spent.total_tokens())
    }
}

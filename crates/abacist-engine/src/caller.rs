//! Calls the model within its window and the budget, through the reply cache where there is one.

use crate::{Engine, template::Template};
use abacist_model::{Budget, Model, Profile, estimate_prompt};
use abacist_types::{Context, ErrorKind, Message, Prompt, Reply, Result, Usage, content_hash};

/// Under a tight budget, examples give way until a reply has this much room.
const ROOM_FOR_A_SHORT_PROGRAM: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caching {
    Off,
    On,
    /// Call the model, and replace what was cached.
    Refresh,
}

pub(crate) struct Caller<'a> {
    engine: &'a Engine,
    model: &'a dyn Model,
    budget: Budget,
    caching: Caching,
}

/// How one call is sampled.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sampling {
    pub temperature: f64,
    pub seed: Option<u64>,
    /// How many times the reply's room has been doubled.
    pub doublings: u32,
}

impl<'a> Caller<'a> {
    pub async fn new(engine: &'a Engine, caching: Caching) -> Result<Self> {
        let (settings, name) = (&engine.settings, &engine.settings.model);
        let options = settings.model_options(name);
        let budget = Budget::new(settings.max_tokens, settings.max_cost, name, options.price)?;
        let model = engine
            .model
            .get_or_try_init(|| async { abacist_model::open(name, options, &engine.cache) })
            .await?;
        Ok(Self { engine, model: &**model, budget, caching })
    }

    pub async fn profile(&self) -> Result<&'a Profile> {
        let announce = || async {
            let profile = self.model.profile().await?;
            self.engine.cache.observer.notice(format!("Model: {}", profile.identity));
            Ok(profile)
        };
        self.engine.profile.get_or_try_init(announce).await
    }

    /// The most tokens that a prompt may take, so that a reply still fits the window.
    pub async fn prompt_room(&self) -> Result<u64> {
        let Profile { window, reply_tokens, .. } = self.profile().await?;
        Ok(window - reply_tokens.min(&(window / 4)))
    }

    /// `system`, as many examples as fit, then `turns`. The user's own text is never cut.
    pub async fn prompt(
        &self,
        template: &Template,
        system: Message,
        turns: Vec<Message>,
        sampling: Sampling,
    ) -> Result<Prompt> {
        let profile = self.profile().await?;
        let mut messages = vec![system];
        let mut tokens = estimate_prompt(&messages) + estimate_prompt(&turns);
        let room = self.prompt_room().await?;
        if tokens > room {
            return Err(ErrorKind::Usage
                .error(format!(
                    "the question, with its context and instructions, takes about {tokens} tokens, and the model's window of {} leaves {room}",
                    profile.window
                ))
                .or_hint("shorten them, raise this model's context_window in config.toml, or choose another model"));
        }
        let room = room.min(self.budget.tokens_left().saturating_sub(ROOM_FOR_A_SHORT_PROGRAM));
        for example in template.examples()? {
            let more = estimate_prompt(&example);
            if tokens + more > room {
                break;
            }
            tokens += more;
            messages.extend(example);
        }
        let stable_prefix = messages.len();
        messages.extend(turns);
        let wanted =
            (profile.reply_tokens << sampling.doublings.min(4)).min(profile.window - tokens);
        Ok(Prompt {
            messages,
            stable_prefix,
            max_output_tokens: self.budget.room_for_reply(tokens, wanted)?,
            temperature: sampling.temperature,
            stop: template.stop(),
            seed: sampling.seed,
        })
    }

    /// The reply, and whether it came from the cache, in which case it cost nothing.
    ///
    /// `index` numbers the calls for one question, so that no cached reply stands in for two.
    pub async fn complete(&mut self, prompt: &Prompt, index: u32) -> Result<(Reply, bool)> {
        let store = &self.engine.store;
        let call = serde_json::to_vec(&(&self.profile().await?.identity, prompt, index));
        let key = content_hash(call.context(ErrorKind::Storage, "cannot encode the prompt")?);
        if self.caching == Caching::On
            && let Some(reply) = store.cached_reply(&key).await?
        {
            return Ok((Reply { usage: Usage::default(), ..reply }, true));
        }
        let reply = self.model.complete(prompt, &self.engine.cache.observer).await?;
        self.budget.record(reply.usage);
        if self.caching != Caching::Off {
            store.cache_reply(&key, &reply).await?;
        }
        Ok((reply, false))
    }
}

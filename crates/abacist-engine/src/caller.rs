//! Calls the model within its window and the budget, through the reply cache where there is one.

use crate::{Engine, template::Template};
use abacist_model::{Budget, Model, Profile, estimate_prompt};
use abacist_types::{
    Context, ErrorKind, Event, Finish, Message, Prompt, Reply, Result, Usage, content_hash,
};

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

/// A call that the cache or the budget covers.
pub(crate) struct Call {
    /// With no more room for the reply than the budget leaves.
    pub prompt: Prompt,
    pub cached: Option<Reply>,
    is_narrowed: bool,
    key: String,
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
    async fn prompt_room(&self) -> Result<u64> {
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
        // An eval measures one prompt, so it stops before it gives up an example.
        let affordable = self.budget.tokens_left().saturating_sub(ROOM_FOR_A_SHORT_PROGRAM);
        let room = if self.caching == Caching::Off { room.min(affordable) } else { room };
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
            max_output_tokens: wanted,
            temperature: sampling.temperature,
            stop: template.stop(),
            seed: sampling.seed,
        })
    }

    /// `index` numbers the calls for one question, so that no cached reply stands in for two.
    pub async fn plan(&self, mut prompt: Prompt, index: u32) -> Result<Call> {
        let call = serde_json::to_vec(&(&self.profile().await?.identity, &prompt, index));
        let key = content_hash(call.context(ErrorKind::Storage, "cannot encode the prompt")?);
        let cached = match self.caching {
            Caching::On => self.engine.store.cached_reply(&key).await?,
            Caching::Off | Caching::Refresh => None,
        };
        let wanted = prompt.max_output_tokens;
        if cached.is_none() {
            prompt.max_output_tokens =
                self.budget.room_for_reply(estimate_prompt(&prompt.messages), wanted)?;
        }
        Ok(Call { is_narrowed: prompt.max_output_tokens < wanted, prompt, cached, key })
    }

    /// The reply, and what the call spent, which it may have even if it failed.
    pub async fn complete(&mut self, call: Call) -> (Result<Reply>, Usage) {
        if let Some(reply) = call.cached {
            return (Ok(Reply { usage: Usage::default(), ..reply }), Usage::default());
        }
        let observer = self.engine.redactor.before(self.engine.cache.observer.clone());
        let completed = self.model.complete(&call.prompt, &mut self.budget, &observer).await;
        observer.emit(Event::ReplyText(""));
        match completed {
            Ok(reply) => (self.admit(&call, &reply).await.map(|()| reply.clone()), reply.usage),
            Err(error) => (Err(error), self.budget.take_recent()),
        }
    }

    async fn admit(&self, call: &Call, reply: &Reply) -> Result<()> {
        if call.is_narrowed && reply.finish == Finish::Length {
            return Err(self.budget.cut_a_reply());
        }
        // A reply with its secret masked would not be the same reply.
        if self.caching == Caching::Off || self.engine.redactor.mask(&mut reply.text.clone()) {
            return Ok(());
        }
        self.engine.store.cache_reply(&call.key, reply).await
    }
}

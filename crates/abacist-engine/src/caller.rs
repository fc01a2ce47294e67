//! Calls a model within its window and the budget, through the reply cache where there is one.

use crate::{Engine, allowance::Charge, template::Template};
use abacist_model::{Budget, Model, Profile, estimate_prompt};
use abacist_types::{
    Context, ErrorKind, Event, Finish, Message, Observer, Prompt, Reply, Result, Usage,
    content_hash, millis,
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

/// Under a tight budget, examples give way until a reply has this much room.
const ROOM_FOR_A_SHORT_PROGRAM: u64 = 256;
/// No provider's default is higher.
const MOST_LANES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caching {
    Off,
    On,
    /// Call the model, and replace what was cached.
    Refresh,
}

/// A model, and its profile once the user has been told of it.
pub(crate) struct Opened {
    model: Box<dyn Model>,
    profile: OnceCell<Profile>,
}

/// Its clones share one budget and one set of lanes.
#[derive(Clone)]
pub(crate) struct Caller<'a> {
    engine: &'a Engine,
    opened: Arc<Opened>,
    budget: Budget,
    caching: Caching,
    name: String,
    lanes: Arc<Lanes>,
}

struct Lanes {
    /// For each model, by its name.
    own: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// For all together, so that the budget knows how many calls can be under way.
    all: Arc<Semaphore>,
    count: usize,
}

/// How one call is sampled.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sampling {
    pub temperature: f64,
    pub seed: Option<u64>,
    /// How many times the reply's room has been doubled.
    pub doublings: u32,
}

/// What a prompt has beyond its template's examples.
pub(crate) struct Turns {
    pub system: Message,
    /// Examples that were chosen for this question, the likest first.
    pub like: Vec<[Message; 2]>,
    pub own: Vec<Message>,
}

/// A call that the cache or the budget covers.
pub(crate) struct Call {
    /// With no more room for the reply than the budget leaves.
    pub prompt: Prompt,
    cached: Option<Reply>,
    is_narrowed: bool,
    key: String,
    charge: Option<Charge>,
    _lanes: [Option<OwnedSemaphorePermit>; 2],
}

/// A call that has ended.
pub(crate) struct Exchange {
    pub prompt: Prompt,
    pub reply: Result<Reply>,
    /// What it spent, which it may have even if it failed.
    pub usage: Usage,
    pub is_cached: bool,
    pub elapsed_ms: f64,
}

impl Engine {
    fn opened(&self, name: &str) -> Result<Arc<Opened>> {
        let mut models = self.shared.models.lock().unwrap_or_else(PoisonError::into_inner);
        if !models.contains_key(name) {
            let model =
                abacist_model::open(name, self.settings.model_options(name), &self.shared.cache)?;
            models.insert(name.into(), Arc::new(Opened { model, profile: OnceCell::new() }));
        }
        Ok(models[name].clone())
    }
}

impl<'a> Caller<'a> {
    /// For the `model` setting. Any other model that the settings name must be fit for use too.
    pub fn new(engine: &'a Engine, caching: Caching) -> Result<Self> {
        let (settings, name) = (&engine.settings, &engine.settings.model);
        let price = settings.model_options(name).price;
        let budget = Budget::new(settings.max_tokens, settings.max_cost, name, price)?;
        let count = settings.parallel.unwrap_or(MOST_LANES);
        let lanes =
            Arc::new(Lanes { own: Mutex::default(), all: Arc::new(Semaphore::new(count)), count });
        let caller = Self {
            engine,
            opened: engine.opened(name)?,
            budget,
            caching,
            name: name.clone(),
            lanes,
        };
        settings.selection.other_models().try_for_each(|name| caller.to(name).map(drop))?;
        Ok(caller)
    }

    /// The same, for another model.
    pub fn to(&self, name: &str) -> Result<Self> {
        let budget = self.budget.for_model(name, self.engine.settings.model_options(name).price)?;
        Ok(Self { opened: self.engine.opened(name)?, budget, name: name.into(), ..self.clone() })
    }

    pub async fn profile(&self) -> Result<&Profile> {
        let announce = || async {
            let profile = self.opened.model.profile().await?;
            self.engine.shared.cache.observer.notice(format!("Model: {}", profile.identity));
            Ok(profile)
        };
        self.opened.profile.get_or_try_init(announce).await
    }

    async fn take_lanes(
        &self,
        input: u64,
        output: u64,
    ) -> Result<[Option<OwnedSemaphorePermit>; 2]> {
        let (width, Lanes { own, all, count }) = (self.lanes().await?, &*self.lanes);
        let own = own
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(self.name.clone())
            .or_insert_with(|| Arc::new(Semaphore::new(width)))
            .clone();
        let (own, shared) =
            (own.acquire_owned().await.ok(), all.clone().acquire_owned().await.ok());
        if self.budget.covers(*count, input, output) {
            return Ok([own, shared]);
        }
        // Near the budget's end a call runs alone, so that it knows what the others have spent.
        drop(shared);
        Ok([own, all.clone().acquire_many_owned(*count as u32).await.ok()])
    }

    /// How many calls can run side by side.
    pub async fn lanes(&self) -> Result<usize> {
        Ok(self.engine.settings.parallel.unwrap_or(self.profile().await?.lanes))
    }

    /// The most tokens that a prompt may take, so that a reply still fits the window.
    async fn prompt_room(&self) -> Result<u64> {
        let Profile { window, reply_tokens, .. } = self.profile().await?;
        Ok(window - reply_tokens.min(&(window / 4)))
    }

    /// The system message, as many examples as fit, then the own turns, which are never cut.
    pub async fn prompt(
        &self,
        template: &Template,
        Turns { system, like, own }: Turns,
        sampling: Sampling,
    ) -> Result<Prompt> {
        let profile = self.profile().await?;
        let mut messages = vec![system];
        let mut tokens = estimate_prompt(&messages) + estimate_prompt(&own);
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
        let mut fits = |example: &[Message; 2]| {
            let with_it = tokens + estimate_prompt(example);
            (with_it <= room).then(|| tokens = with_it).is_some()
        };
        messages.extend(template.examples()?.into_iter().take_while(&mut fits).flatten());
        let stable_prefix = messages.len();
        let like: Vec<_> = like.into_iter().take_while(fits).collect();
        // The likest stands next to the question.
        messages.extend(like.into_iter().rev().flatten().chain(own));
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

    /// `index` counts the earlier calls with these messages for one question, so that no cached
    /// reply stands in for two.
    pub async fn plan(&self, mut prompt: Prompt, index: usize) -> Result<Call> {
        let call = serde_json::to_vec(&(&self.profile().await?.identity, &prompt, index));
        let key = content_hash(call.context(ErrorKind::Storage, "cannot encode the prompt")?);
        let cached = match self.caching {
            Caching::On => self.engine.store.cached_reply(&key).await?,
            Caching::Off | Caching::Refresh => None,
        };
        let (wanted, mut lanes, mut charge) = (prompt.max_output_tokens, [None, None], None);
        if cached.is_none() {
            let input = estimate_prompt(&prompt.messages);
            lanes = self.take_lanes(input, wanted).await?;
            prompt.max_output_tokens = self.budget.room_for_reply(input, wanted)?;
            charge = self.engine.charge(&self.name, input, prompt.max_output_tokens).await?;
        }
        Ok(Call {
            is_narrowed: prompt.max_output_tokens < wanted,
            prompt,
            cached,
            key,
            charge,
            _lanes: lanes,
        })
    }

    /// The text of calls that run side by side is not streamed.
    pub async fn complete(&self, call: Call, is_streamed: bool) -> Exchange {
        let (started, is_cached) = (Instant::now(), call.cached.is_some());
        let (mut reply, usage) = match &call.cached {
            Some(reply) => {
                (Ok(Reply { usage: Usage::default(), ..reply.clone() }), Usage::default())
            }
            None => self.send(&call, is_streamed).await,
        };
        if let Some(charge) = &call.charge {
            reply = self.engine.settle_charge(charge, &usage, reply.is_ok()).await.and(reply);
        }
        Exchange {
            prompt: call.prompt,
            reply,
            usage,
            is_cached,
            elapsed_ms: millis(started.elapsed()),
        }
    }

    async fn send(&self, call: &Call, is_streamed: bool) -> (Result<Reply>, Usage) {
        let masked = self.engine.redactor.before(self.engine.cache.observer.clone());
        let observer = Observer::new(move |event| {
            if is_streamed || !matches!(event, Event::ReplyText(_)) {
                masked.emit(event);
            }
        });
        let mut budget = self.budget.clone();
        let completed = self.opened.model.complete(&call.prompt, &mut budget, &observer).await;
        observer.emit(Event::ReplyText(""));
        match completed {
            Ok(reply) => (self.admit(call, &reply).await.map(|()| reply.clone()), reply.usage),
            Err(error) => (Err(error), budget.take_recent()),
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

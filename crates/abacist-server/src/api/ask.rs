//! `POST /v1/ask`

use super::{
    Answered,
    exec::language,
    stream::{ANSWER, respond},
};
use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult},
    call::{Call, Client},
    extract::Body,
    is_plain,
    options::{RenderOptions, ResolvedOptions, With, check_model, choose_model, database_of},
};
use abacist_engine::{AskMode, Question, replied_to};
use abacist_types::ValueType;
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;

const MAX_LIST_LENGTH: usize = 20;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ask {
    #[schema(min_length = 1, example = "What is 17% of 2,340?")]
    pub question: String,
    /// Background text.
    pub context: Option<String>,
    /// Terms, units, codes and rules for the data, beside those that are kept with it.
    pub glossary: Option<String>,
    /// Standing instructions, in place of the server's.
    pub system: Option<String>,
    /// `auto`, or a language.
    pub language: Option<String>,
    /// Continue this session, or start it. If its last answer `asks` something, `question` is the reply.
    pub session: Option<String>,
    #[serde(rename = "type")]
    pub answer_type: Option<ValueType>,
    /// One of those in `GET /v1/models`.
    pub model: Option<String>,
    #[schema(minimum = 1, maximum = 100)]
    pub samples: Option<u32>,
    /// Unless `samples` is given, confirm the value with a second program. By default, only if the
    /// model costs nothing.
    pub confirm: Option<bool>,
    /// How often the model may look at the data before it answers.
    #[schema(maximum = 20)]
    pub max_looks: Option<u32>,
    #[schema(minimum = 1, maximum = 100)]
    pub attempts: Option<u32>,
    /// How the samples are made, in turn.
    #[serde(default)]
    #[schema(max_items = 20)]
    pub approaches: Vec<String>,
    /// What to try while there is no answer: `repair`, `approach`, `restate`, `model:NAME`, `person`.
    #[serde(default)]
    #[schema(max_items = 20)]
    pub fallbacks: Vec<String>,
    /// The name of one of the server's templates.
    pub template: Option<String>,
    #[schema(minimum = 1)]
    pub max_tokens: Option<u64>,
    #[schema(minimum = 0)]
    pub max_cost: Option<f64>,
    /// The most steps that an agent may take.
    #[schema(minimum = 1)]
    pub max_steps: Option<u32>,
    /// Who is asking, which keeps them on one variant of an A/B test.
    pub user: Option<String>,
    #[serde(default)]
    pub private: bool,
    #[serde(default)]
    pub fresh: bool,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub plan: bool,
    /// It gets the tools in `tool`, or else all that the token has.
    #[serde(default)]
    pub agent: bool,
    /// Send server-sent events.
    #[serde(default)]
    pub stream: bool,
}

pub(crate) type AskBody = With<Ask>;

impl Ask {
    /// Checks the fields that choose the model, template, approaches and budgets, and applies them
    /// to the call's settings.
    fn apply_settings(&self, call: &mut Call) -> ApiResult<()> {
        // With a dot or a slash, the engine would take a template's name for a path.
        let check_name = |name: &str| {
            if is_plain(name) && !name.contains('.') {
                Ok(())
            } else {
                Err(ApiError::usage(
                    "a template or an approach is named by letters, digits, _ and -",
                ))
            }
        };
        if self.approaches.len().max(self.fallbacks.len()) > MAX_LIST_LENGTH {
            return Err(ApiError::usage(format!(
                "approaches and fallbacks take up to {MAX_LIST_LENGTH} each"
            )));
        }
        self.approaches.iter().chain(&self.template).try_for_each(|name| check_name(name))?;
        for stage in &self.fallbacks {
            match stage.split_once(':') {
                Some(("model", name)) => check_model(call, name),
                Some(("approach", name)) => check_name(name),
                _ => check_name(stage),
            }?;
        }
        for (key, list) in [("approaches", &self.approaches), ("fallbacks", &self.fallbacks)] {
            if !list.is_empty() {
                call.set(key, Some(list.join(",")))?;
            }
        }
        if let Some(name) = &self.template {
            // `Call::set` would parse it as a flag, and take a file of that name in the working
            // directory for the template.
            call.engine.cx.config.settings.template = Some(name.clone());
        }
        self.model.iter().try_for_each(|name| choose_model(call, name))?;
        call.set("attempts", self.attempts)?;
        call.set("confirm", self.confirm)?;
        call.set("max_looks", self.max_looks)?;
        call.narrow(
            "max_tokens",
            "max_tokens",
            self.max_tokens.map(|max| max.min(1 << 53) as f64),
        )?;
        call.narrow("max_cost", "max_cost", self.max_cost)?;
        call.narrow("max_steps", "max_steps", self.max_steps.map(f64::from))
    }
}

impl AskBody {
    /// Checks the request against what its token may do, and turns it into a question.
    pub async fn prepare(self, call: &mut Call) -> ApiResult<(Question, RenderOptions)> {
        let With(ask, mut options) = self;
        ask.apply_settings(call)?;
        call.attach_budget().await?;
        let mode = match (ask.plan, ask.agent) {
            (true, true) => return Err(ApiError::usage("plan and agent do not go together")),
            (true, _) => AskMode::Plan,
            (_, true) => AskMode::Agent,
            _ => AskMode::OneProgram,
        };
        if ask.agent {
            // An agent always has a session, even if the request names none.
            call.take_stateful_slot()?;
        }
        if ask.agent && options.tool.is_empty() {
            options.tool.clone_from(&call.client.token.rights.offer.tools);
        }
        let ResolvedOptions { inputs, wanted, render_options } =
            options.resolve(call, false).await?;
        let mut question = Question {
            text: ask.question,
            context: ask.context,
            glossary: ask.glossary,
            system: ask.system,
            answer_type: ask.answer_type,
            language: ask
                .language
                .filter(|name| name != "auto")
                .map(|name| language(&name))
                .transpose()?,
            dry_run: ask.dry_run,
            is_private: ask.private,
            is_fresh: ask.fresh,
            samples: ask.samples,
            user: ask.user,
            session: ask.session.map(|name| call.session(&name)).transpose()?,
            chat: None,
            inputs,
            wanted,
            mode,
        };
        question.validate()?;
        if question.inputs.database.is_none() {
            question.inputs.database = database_asked_about(call, &question).await?;
        }
        Ok((question, render_options))
    }
}

/// If `question` is a reply, the database of the question that it continues, provided that the token
/// may still use that.
async fn database_asked_about(call: &Call, question: &Question) -> ApiResult<Option<String>> {
    let Some(session) = &question.session else { return Ok(None) };
    let Some(run) = replied_to(&call.engine.cx, session, &question.text).await? else {
        return Ok(None);
    };
    let Some(used) = run.data().and_then(|data| data.database.as_ref()) else { return Ok(None) };
    // With no address of the server's, it is one of the token's uploads.
    Ok(database_of(call, &run, false)
        .await
        .ok()
        .map(|address| address.unwrap_or(used.target.clone())))
}

/// Have a model write a program, and run it.
///
/// With `stream`, the events are `run` (its id), then any of `step`, `text` (more of the model's
/// reply) and `notice`, and last `answer` or `error`.
#[utoipa::path(post, path = "/v1/ask", tag = "run", request_body = AskBody,
    responses((status = 200, content((Answered = "application/json"), ("text/event-stream")))))]
pub(crate) async fn ask(client: Client, Body(body): Body<AskBody>) -> ApiResult<Response> {
    let mut call = client.call(&[Scope::Ask]).await?;
    let streams = body.0.stream;
    let (question, render_options) = body.prepare(&mut call).await?;
    respond(call, streams.then_some(ANSWER), |call| async move {
        Answered::of(&call, &call.engine.ask(&question).await?, &render_options)
    })
    .await
}

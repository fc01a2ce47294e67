//! A model behind HTTP: sends, streams, retries and accounts, in any provider's dialect.

use crate::{
    Model, ModelOptions, Profile, estimate_prompt, estimate_text,
    providers::{Draft, Provider},
    quirks::Quirks,
    retry,
    stream::{Piece, pieces},
};
use abacist_types::{
    Context, Error, ErrorKind, Event, Finish, Observer, Prompt, Reply, Result, shorten,
};
use async_trait::async_trait;
use futures::StreamExt;
use reqwest::{RequestBuilder, Response, StatusCode, header::HeaderMap};
use serde_json::Value as Json;
use std::{
    io,
    path::Path,
    time::{Duration, SystemTime},
};
use tokio::{sync::OnceCell, time::Instant};
use url::{Host, Url};

const LONGEST_ERROR_BODY: usize = 64 << 10;

pub(crate) struct Client {
    provider: &'static dyn Provider,
    model: String,
    base: Url,
    key_variable: String,
    key: Option<String>,
    options: ModelOptions,
    http: reqwest::Client,
    quirks: Quirks,
    window: OnceCell<u64>,
}

/// What to do about a try that failed.
enum Next {
    GiveUp(Error),
    Retry {
        error: Error,
        wait: Option<Duration>,
        most: u32,
    },
    /// The request has been changed to suit the model.
    Resend,
}

impl Client {
    pub fn new(
        provider: &'static dyn Provider,
        model: &str,
        options: ModelOptions,
        cache: &Path,
    ) -> Result<Self> {
        let defaults = provider.defaults();
        let variable = |name: &str| {
            Some(std::env::var(name).ok()?.trim().to_owned()).filter(|v| !v.is_empty())
        };
        let own_address = (options.base_url.as_ref().map(Url::to_string))
            .or_else(|| variable(defaults.base_url_variable));
        let address =
            provider.complete_address(own_address.as_deref().unwrap_or(defaults.base_url));
        let base = (address.parse::<Url>().ok())
            .filter(|base| matches!(base.scheme(), "http" | "https"))
            .ok_or_else(|| {
                ErrorKind::Usage.error(format!(
                    "{} must start with http:// or https://",
                    defaults.base_url_variable
                ))
            })?;
        let key_variable =
            options.api_key_env.clone().unwrap_or_else(|| defaults.key_variable.into());
        // The provider's usual key is not for a server that the config gives one model.
        let key = variable(&key_variable)
            .filter(|_| options.base_url.is_none() || options.api_key_env.is_some());
        if key.is_none()
            && (options.api_key_env.is_some() || defaults.needs_key && own_address.is_none())
        {
            return Err(ErrorKind::Model
                .error(format!(
                    "{}/{model} needs a key, and {key_variable} is not set",
                    provider.name()
                ))
                .or_hint("set it, or use --model local, which needs none"));
        }
        if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(ErrorKind::Model
                .error(format!("{key_variable} holds a space or a character that no key has")));
        }
        Ok(Self {
            quirks: Quirks::load(cache, &format!("{base} {model}")),
            http: http_client(&base)?,
            window: OnceCell::new(),
            model: model.into(),
            provider,
            base,
            key_variable,
            key,
            options,
        })
    }

    /// For a caller that knows the window, which saves asking the server.
    pub fn with_window(self, window: u64) -> Self {
        Self { window: window.into(), ..self }
    }

    fn post(&self, path: &str) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        self.provider.authorize(self.http.post(url), self.key.as_deref())
    }

    /// The address without its credentials.
    fn server(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    async fn window(&self) -> u64 {
        let find = || async {
            let wanted = self.options.context_window.unwrap_or(self.provider.defaults().window);
            let longest = self.provider.longest_window(&self.model, &|path| self.post(path)).await;
            wanted.min(longest.unwrap_or(wanted))
        };
        *self.window.get_or_init(find).await
    }

    async fn with_retries(&self, prompt: &Prompt, observer: &Observer) -> Result<Reply> {
        let started = Instant::now();
        let mut retries = 0;
        loop {
            let (error, wait) = match self.try_once(prompt, observer).await {
                Ok(reply) => return Ok(reply),
                Err(Next::Resend) => continue,
                Err(Next::Retry { error, wait, most }) if retries < most => (error, wait),
                Err(Next::GiveUp(error) | Next::Retry { error, .. }) => return Err(error),
            };
            let wait = wait.unwrap_or_else(|| retry::backoff(retries));
            if wait > self.options.deadline.saturating_sub(started.elapsed()) {
                return Err(error.or_hint(format!(
                    "the next try is due in {wait:.0?}, which is past model_timeout"
                )));
            }
            // A failure to connect is reported once, if it lasts.
            if error.hint.is_none() {
                observer.notice(format!("{error}; trying again in {wait:.1?}"));
            }
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }

    async fn try_once(&self, prompt: &Prompt, observer: &Observer) -> Result<Reply, Next> {
        let mut body = self.provider.body(&self.model, prompt, self.window().await);
        self.quirks.apply(&mut body);
        let defaults = self.provider.defaults();
        let response = (self.post(defaults.chat_path).json(&body).send().await)
            .context(
                ErrorKind::Model,
                format_args!("cannot reach the model server at {}", self.server()),
            )
            .map_err(|error| Next::Retry {
                error: error.or_hint(format!(
                    "check that it is running, and that {} is right",
                    defaults.base_url_variable
                )),
                wait: None,
                most: retry::MOST_RECONNECTS,
            })?;
        let (status, headers) = (response.status(), response.headers().clone());
        if !status.is_success() {
            return Err(self.refusal(status, &headers, &error_body(response).await, &body));
        }
        let mut draft = Draft::default();
        let mut pieces = pieces(response);
        while let Some(piece) = pieces.next().await {
            let Piece::Event(event) = piece.map_err(|error| self.broken(error))? else {
                draft.finish.get_or_insert(Finish::Complete);
                break;
            };
            if !event["error"].is_null() {
                return Err(self.refusal(status, &headers, &event, &body));
            }
            let before = draft.text.len();
            self.provider.read(&event, &mut draft);
            observer.emit(Event::ReplyText(&draft.text[before..]));
        }
        // A stream that stops short may hold a program that parses, and is not all there.
        let finish = draft
            .finish
            .ok_or_else(|| self.broken(io::Error::other("it stopped before its end")))?;
        Ok(self.account(draft, finish, prompt))
    }

    fn account(
        &self,
        Draft { text, mut usage, .. }: Draft,
        finish: Finish,
        prompt: &Prompt,
    ) -> Reply {
        usage.model_calls = 1;
        // A server that reports no counts must not get round the budget.
        if usage.input_tokens == 0 {
            usage.input_tokens = estimate_prompt(&prompt.messages);
        }
        if usage.output_tokens == 0 {
            usage.output_tokens = estimate_text(&text);
        }
        usage.cost_usd = self.options.price.map(|price| price.of(&usage));
        Reply { text, finish, usage }
    }

    fn broken(&self, cause: io::Error) -> Next {
        let error = ErrorKind::Model
            .error(format!("cannot read the reply from {}: {cause}", self.server()));
        if cause.kind() == io::ErrorKind::InvalidData {
            Next::GiveUp(error.or_hint(format!(
                "check that the address is that of an {} API",
                self.provider.name()
            )))
        } else {
            Next::Retry { error, wait: None, most: retry::MOST_RECONNECTS }
        }
    }

    fn refusal(&self, status: StatusCode, headers: &HeaderMap, body: &Json, sent: &Json) -> Next {
        let detail = body.get("error").unwrap_or(body);
        let mut said = detail["message"]
            .as_str()
            .or(detail.as_str())
            .map_or_else(|| detail.to_string(), String::from);
        let complaint = format!("{said} {}", detail["param"]);
        if matches!(status.as_u16(), 400 | 422) && self.quirks.learn(sent, &complaint) {
            return Next::Resend;
        }
        // Servers quote the key that they refuse.
        for secret in self.key.as_deref().into_iter().chain(self.base.password()) {
            said = abacist_types::without_secret(&said, secret);
        }
        let said = shorten(&said.split_whitespace().collect::<Vec<_>>().join(" "), 400);
        let how = if status.is_success() {
            "failed midway".into()
        } else {
            format!("answered {}", status.as_u16())
        };
        let error =
            ErrorKind::Model.error(format!("the model server at {} {how}: {said}", self.server()));
        let is_passing = self.provider.is_passing(status, detail);
        let verdict = retry::verdict_header(headers).filter(|_| !status.is_success());
        if verdict.unwrap_or(is_passing) {
            let wait = retry::requested_wait(headers, SystemTime::now());
            return Next::Retry { error, wait, most: retry::MOST_RETRIES };
        }
        Next::GiveUp(match status.as_u16() {
            401 | 403 => error.or_hint(format!("check the key in {}", self.key_variable)),
            404 => error.or_hint("check the model's name, and the server's address"),
            400 if said.contains("context") => {
                error.or_hint("set this model's context_window in config.toml")
            }
            _ => error,
        })
    }
}

#[async_trait]
impl Model for Client {
    async fn profile(&self) -> Result<Profile> {
        Ok(Profile {
            identity: format!("{}/{} at {}", self.provider.name(), self.model, self.server()),
            window: self.window().await,
            reply_tokens: self.provider.defaults().reply_tokens,
            copies_its_mistakes: false,
        })
    }

    async fn complete(&self, prompt: &Prompt, observer: &Observer) -> Result<Reply> {
        let deadline = self.options.deadline;
        tokio::time::timeout(deadline, self.with_retries(prompt, observer)).await.map_err(|_| {
            let message = format!(
                "the model server at {} gave no whole reply in {deadline:?}",
                self.server()
            );
            ErrorKind::Model.error(message).or_hint("the model_timeout setting gives it longer")
        })?
    }
}

pub(crate) fn http_client(base: &Url) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("abacist/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        // A redirect could carry the question, and a key in a header of its own, anywhere.
        .redirect(reqwest::redirect::Policy::none());
    let is_loopback = match base.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if is_loopback {
        builder = builder.no_proxy();
    }
    if is_loopback && base.scheme() == "http" {
        // Loading the system's roots takes longer than all the rest of a command's start.
        builder = builder.tls_certs_only([]);
    }
    builder.build().context(ErrorKind::Setup, "cannot set up HTTP")
}

async fn error_body(mut response: Response) -> Json {
    let mut bytes = Vec::new();
    while let (true, Ok(Some(chunk))) = (bytes.len() < LONGEST_ERROR_BODY, response.chunk().await) {
        bytes.extend(chunk);
    }
    serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into())
}

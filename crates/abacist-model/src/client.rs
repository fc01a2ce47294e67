//! A model behind HTTP: sends, streams, retries and accounts, in any provider's dialect.

use crate::{
    Budget, Model, ModelOptions, Profile, estimate_prompt, estimate_text,
    providers::{Draft, Provider},
    quirks::{self, Quirks},
    retry,
    stream::{Piece, pieces},
};
use abacist_types::{
    Context, Error, ErrorKind, Event, Finish, Observer, Prompt, Reply, Result, Usage, shorten,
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
use tokio::{
    sync::OnceCell,
    time::{Instant, timeout_at},
};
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
    /// The model may take the request with this parameter changed.
    Change(&'static str),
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

    /// Sends `body`, and reads the reply into `draft`.
    async fn try_once(
        &self,
        body: &Json,
        draft: &mut Draft,
        observer: &Observer,
    ) -> Result<Finish, Next> {
        let defaults = self.provider.defaults();
        let response = (self.post(defaults.chat_path).json(body).send().await)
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
            return Err(self.refusal(status, &headers, &error_body(response).await, body));
        }
        let mut pieces = pieces(response);
        while let Some(piece) = pieces.next().await {
            let Piece::Event(event) = piece.map_err(|error| self.broken(error))? else {
                draft.finish.get_or_insert(Finish::Complete);
                break;
            };
            if !event["error"].is_null() {
                return Err(self.refusal(status, &headers, &event, body));
            }
            let before = draft.text.len();
            self.provider.read(&event, draft);
            observer.emit(Event::ReplyText(&draft.text[before..]));
        }
        // A stream that stops short may hold a program that parses, and is not all there.
        let finish = draft.finish.filter(|_| !draft.has_failed);
        finish.ok_or_else(|| self.broken(io::Error::other("it stopped before its end")))
    }

    fn bill(&self, draft: &Draft, prompt: &Prompt) -> Usage {
        let mut usage = draft.usage;
        usage.model_calls = 1;
        // A server that reports no counts must not get round the budget.
        if usage.input_tokens == 0 {
            usage.input_tokens = estimate_prompt(&prompt.messages);
        }
        if usage.output_tokens == 0 {
            usage.output_tokens = estimate_text(&draft.text);
        }
        usage.cost_usd = self.options.price.map(|price| price.of(&usage));
        usage
    }

    fn too_slow(&self) -> Next {
        let message = format!(
            "the model server at {} gave no whole reply in {:?}",
            self.server(),
            self.options.deadline
        );
        Next::GiveUp(
            ErrorKind::Model.error(message).or_hint("the model_timeout setting gives it longer"),
        )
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
        if let (400 | 422, Some(parameter)) = (status.as_u16(), quirks::suspect(sent, &complaint)) {
            return Next::Change(parameter);
        }
        // Servers quote the key that they refuse, and the address that they do not know.
        for secret in
            self.key.as_deref().into_iter().chain(self.base.password()).chain(self.base.query())
        {
            said = match status.as_u16() {
                401 | 403 if secret.len() > 3 => said.replace(secret, abacist_types::REDACTED),
                _ => abacist_types::without_secret(&said, secret),
            };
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
            identity: format!(
                "{}/{} at {}{}",
                self.provider.name(),
                self.model,
                self.server(),
                self.base.path().trim_end_matches('/')
            ),
            window: self.window().await,
            reply_tokens: self.provider.defaults().reply_tokens,
            copies_its_mistakes: false,
        })
    }

    async fn complete(
        &self,
        prompt: &Prompt,
        budget: &mut Budget,
        observer: &Observer,
    ) -> Result<Reply> {
        let deadline = Instant::now() + self.options.deadline;
        let (mut retries, mut changed) = (0, Vec::new());
        loop {
            let max_output_tokens = budget
                .room_for_reply(estimate_prompt(&prompt.messages), prompt.max_output_tokens)?;
            let mut body = self.provider.body(
                &self.model,
                &Prompt { max_output_tokens, ..prompt.clone() },
                self.window().await,
            );
            self.quirks.apply(&mut body, &changed);
            let mut draft = Draft::default();
            let tried = timeout_at(deadline, self.try_once(&body, &mut draft, observer)).await;
            let tried = tried.unwrap_or_else(|_| Err(self.too_slow()));
            if tried.is_ok() || !draft.text.is_empty() || draft.usage.total_tokens() > 0 {
                budget.record(self.bill(&draft, prompt));
            }
            let (error, wait) = match tried {
                Ok(finish) => {
                    for parameter in changed {
                        observer.notice(format!(
                            "This model refuses `{parameter}`, which is no longer sent to it"
                        ));
                        self.quirks.remember(parameter);
                    }
                    return Ok(Reply { text: draft.text, finish, usage: budget.take_recent() });
                }
                Err(Next::Change(parameter)) => {
                    changed.push(parameter);
                    continue;
                }
                Err(Next::Retry { error, wait, most }) if retries < most => (error, wait),
                Err(Next::GiveUp(error) | Next::Retry { error, .. }) => return Err(error),
            };
            let wait = wait.unwrap_or_else(|| retry::backoff(retries));
            if wait > deadline.saturating_duration_since(Instant::now()) {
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

//! Checks one request, sends it, and relays the reply. A redirect goes back to the program, and its
//! next request is checked like any other.

use crate::{
    Notice, Outgoing, Proxy, Verdict,
    replay::{Recording, digest, replayed},
    rules::{address_of, check_address, check_host, is_public},
    secret::{Spelling, Vault},
};
use abacist_types::{Context, Delivery, ErrorKind::Usage, HttpRequest, shorten};
use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::{Body as _, Bytes, Frame, Incoming},
    header::{self, HeaderValue},
    http::request::Parts,
};
use reqwest::{
    Certificate, Client,
    dns::{Addrs, Name, Resolve, Resolving},
};
use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Poll, ready},
    time::Duration,
};
use tokio::sync::oneshot;
use url::{Host, Url};

pub(crate) type Body = UnsyncBoxBody<Bytes, String>;

const LONGEST_RECORDED_URL: usize = 2000;
/// These are about one connection. The client writes `host` from the URL that was checked.
const NOT_PASSED_ON: &[&str] = &[
    "alt-svc",
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// Some servers take a GET with one of these for another method.
const METHOD_OVERRIDES: &[&str] = &["x-http-method", "x-http-method-override", "x-method-override"];

/// Tells of its request when it is dropped, however that ended.
pub(crate) struct Record {
    proxy: Arc<Proxy>,
    request: HttpRequest,
    sent: Arc<AtomicU64>,
    /// Set once it is a write that may leave, with what has become of it so far.
    write: Option<(Outgoing, Delivery)>,
    /// Of the reply to a write.
    recording: Option<Recording>,
}

impl Record {
    pub fn new(proxy: &Arc<Proxy>, method: &str, url: &str) -> Self {
        let (method, url) = (shorten(method, 20), shorten(url, LONGEST_RECORDED_URL));
        Self {
            proxy: proxy.clone(),
            request: HttpRequest { method, url, ..HttpRequest::default() },
            sent: Arc::default(),
            write: None,
            recording: None,
        }
    }

    pub fn refuse(self, why: String) -> Response<Body> {
        self.proxy.tell(Notice::Refused(why.clone()));
        self.fail(403, why)
    }

    fn fail(mut self, status: u16, why: String) -> Response<Body> {
        own_reply(status, self.request.problem.insert(why))
    }

    fn set_delivery(&mut self, now: Delivery) {
        if let Some((_, delivery)) = &mut self.write {
            *delivery = now;
        }
    }

    /// Notes a piece of the reply's body as the program gets it, or with `None` its end.
    fn record(&mut self, chunk: Option<&Result<Bytes, String>>) {
        match (chunk, &mut self.recording) {
            (Some(Ok(chunk)), Some(recording)) => recording.add(chunk),
            (None, Some(recording)) => recording.end(),
            _ => self.recording = None,
        }
    }

    fn receive(&mut self, chunk: reqwest::Result<Bytes>) -> Result<Bytes, String> {
        let counted = chunk.map_err(reason).and_then(|chunk| {
            self.request.bytes_received += chunk.len() as u64;
            self.proxy.count_bytes(chunk.len() as u64).map(|()| chunk)
        });
        counted.inspect_err(|why| self.request.problem = Some(why.clone()))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let request = HttpRequest {
            bytes_sent: self.sent.load(Relaxed),
            ..std::mem::take(&mut self.request)
        };
        self.proxy.tell(Notice::Ended(request));
        if let Some((write, delivery)) = self.write.take() {
            let reply = self.recording.take().and_then(Recording::into_bytes);
            self.proxy.tell(Notice::Sent { write, delivery, reply });
        }
    }
}

/// Without its URL, which may hold a secret by now.
fn reason(error: reqwest::Error) -> String {
    Err(error.without_url())
        .context(Usage, "the request failed")
        .unwrap_or_else(|error| error.message)
}

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn own_reply(status: u16, why: &str) -> Response<Body> {
    let mut reply = Response::new(whole(format!("abacist: {why}\n")));
    *reply.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    reply
}

pub(crate) async fn forward(
    proxy: &Arc<Proxy>,
    request: Request<Incoming>,
    target: String,
) -> Response<Body> {
    if let Err(why) = proxy.count_request() {
        return own_reply(403, &why);
    }
    let mut record = Record::new(proxy, request.method().as_str(), &target);
    let url = match proxy.admit(&target) {
        Ok(_) if request.headers().get(header::UPGRADE).is_some_and(|to| to != "h2c") => {
            return record.refuse(
                "the proxy takes no WebSocket, since it could not tell reads from writes".into(),
            );
        }
        Ok(url) => url,
        Err(why) => return record.refuse(why),
    };
    let (host, port) = host_of(&url);
    let addresses = proxy.resolve(&host).await;
    let check = |&address| check_address(&proxy.permit.rules, &host.to_string(), address, port);
    if let Err(why) = addresses.iter().flatten().try_for_each(check) {
        return record.refuse(why);
    }
    let (parts, body) = request.into_parts();
    let mut body = (!body.is_end_stream()).then(|| counted(&record, body));
    if is_a_write(&parts) {
        let has_a_body = body.is_some();
        let chunks = body.unwrap_or_else(|| stream::empty().boxed()).fuse();
        let (digest, chunks) = digest(&parts.method, &target, chunks).await;
        body = has_a_body.then(|| chunks.boxed());
        let what = format!("{} {}", record.request.method, record.request.url);
        let (write, (verdict, given)) = (Outgoing { what, digest }, oneshot::channel());
        proxy.tell(Notice::Write { write: write.clone(), verdict });
        match given.await.unwrap_or(Verdict::Refuse("the run has ended".into())) {
            Verdict::Send => record.write = Some((write, Delivery::NeverLeft)),
            Verdict::Refuse(why) => return record.fail(403, why),
            Verdict::Replay(recorded) => {
                let Some(reply) = replayed(&recorded) else {
                    return record.fail(502, "its earlier reply cannot be read".into());
                };
                record.request.status = Some(reply.status().as_u16());
                record.request.problem = Some("not sent again: this is its earlier reply".into());
                return reply;
            }
        }
    }
    let addresses = match addresses {
        Ok(addresses) => addresses,
        Err(why) => return record.fail(502, why),
    };
    // A program must not choose to send a secret over the internet in the clear.
    let is_sheltered = url.scheme() == "https" || !addresses.into_iter().any(is_public);
    let own = proxy.permit.secrets.iter().filter(|secret| {
        secret.rule.covers(&host, port) && (is_sheltered || secret.rule.has_a_port() && port != 443)
    });
    let mut vault = Vault::new(own.collect());
    match send(&mut record, parts, body, url, &mut vault).await {
        Ok(reply) => relay(record, reply, &vault).await,
        Err(why) => record.fail(502, why),
    }
}

fn host_of(url: &Url) -> (Host, u16) {
    let host = url.host().map_or(Host::Domain(String::new()), |host| host.to_owned());
    (host, url.port_or_known_default().unwrap_or(0))
}

fn is_a_write(request: &Parts) -> bool {
    ![Method::GET, Method::HEAD].contains(&request.method)
        || METHOD_OVERRIDES.iter().any(|&name| request.headers.contains_key(name))
}

/// A request's body, which counts against the program's limit as it is read.
fn counted(record: &Record, body: Incoming) -> BoxStream<'static, Result<Bytes, String>> {
    let (proxy, sent) = (record.proxy.clone(), record.sent.clone());
    let count = move |chunk: hyper::Result<Bytes>| {
        let chunk = chunk.map_err(|error| error.to_string())?;
        sent.fetch_add(chunk.len() as u64, Relaxed);
        proxy.count_bytes(chunk.len() as u64).map(|()| chunk)
    };
    body.into_data_stream().map(count).boxed()
}

fn passed_on(
    headers: &HeaderMap,
    mut change: impl FnMut(&[u8]) -> Vec<u8>,
) -> Result<HeaderMap, String> {
    let kept = headers.iter().filter(|(name, _)| !NOT_PASSED_ON.contains(&name.as_str()));
    kept.map(|(name, value)| {
        let value = HeaderValue::from_bytes(&change(value.as_bytes()));
        Ok((
            name.clone(),
            value.map_err(|_| format!("the secret cannot stand in the header {name}"))?,
        ))
    })
    .collect()
}

async fn send(
    record: &mut Record,
    parts: Parts,
    body: Option<BoxStream<'static, Result<Bytes, String>>>,
    mut url: Url,
    vault: &mut Vault<'_>,
) -> Result<reqwest::Response, String> {
    let mut headers = passed_on(&parts.headers, |value| vault.reveal_in_header(value))?;
    let has_a_body = body.is_some();
    let body = if vault.is_empty() {
        body.map(reqwest::Body::wrap_stream)
    } else {
        let in_a_url = |text: &str| {
            String::from_utf8_lossy(&vault.reveal(text.into(), Spelling::Url)).into_owned()
        };
        url.set_path(&in_a_url(url.path()));
        url.set_query(url.query().map(in_a_url).as_deref());
        // The secret could not be found in a reply that is compressed, or comes in pieces.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(header::RANGE);
        let mut content = gather(stream::iter(body).flatten()).await?;
        let kind = headers
            .get(header::CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok())
            .unwrap_or_default();
        // A file that is uploaded keeps any placeholder.
        let spelling = [("json", Spelling::Json), ("x-www-form-urlencoded", Spelling::Url)]
            .into_iter()
            .find_map(|(sign, spelling)| kind.contains(sign).then_some(spelling));
        if let Some(spelling) = spelling.filter(|_| has_a_body) {
            content = vault.reveal(content, spelling);
            headers.remove(header::CONTENT_LENGTH);
        }
        has_a_body.then(|| content.into())
    };
    let mut request = reqwest::Request::new(parts.method, url);
    (*request.headers_mut(), *request.body_mut()) = (headers, body);
    let client = record.proxy.client()?;
    record.set_delivery(Delivery::NoReply);
    let reply = client.execute(request).await;
    match &reply {
        Ok(_) => record.set_delivery(Delivery::Answered),
        Err(error) if error.is_connect() => record.set_delivery(Delivery::NeverLeft),
        Err(_) => {}
    }
    reply.map_err(reason)
}

async fn gather(chunks: impl Stream<Item = Result<Bytes, String>>) -> Result<Vec<u8>, String> {
    let add = |mut all: Vec<u8>, chunk: Bytes| {
        all.extend_from_slice(&chunk);
        std::future::ready(Ok(all))
    };
    chunks.try_fold(Vec::new(), add).await
}

async fn relay(mut record: Record, reply: reqwest::Response, vault: &Vault<'_>) -> Response<Body> {
    let status = reply.status();
    record.request.status = Some(status.as_u16());
    let mut headers = match passed_on(reply.headers(), |value| vault.conceal(value.into())) {
        Ok(headers) => headers,
        Err(why) => return record.fail(502, why),
    };
    let body = if vault.is_empty() {
        if record.write.is_some() {
            record.recording = Some(Recording::new(status, &headers, reply.content_length()));
        }
        let mut chunks = reply.bytes_stream().boxed();
        let frames = stream::poll_fn(move |context| {
            let chunk = ready!(chunks.poll_next_unpin(context)).map(|chunk| record.receive(chunk));
            record.record(chunk.as_ref());
            Poll::Ready(chunk.map(|chunk| chunk.map(Frame::data)))
        });
        StreamBody::new(frames).boxed_unsync()
    } else if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return record
            .fail(502, "the reply is compressed, so it cannot be checked for the secret".into());
    } else {
        let content = match gather(reply.bytes_stream().map(|chunk| record.receive(chunk))).await {
            Ok(content) => vault.conceal(content),
            Err(why) => return record.fail(502, why),
        };
        if !content.is_empty() {
            headers.remove(header::CONTENT_LENGTH);
        }
        if record.write.is_some() {
            let mut recording = Recording::new(status, &headers, Some(content.len() as u64));
            recording.add(&content);
            record.recording = Some(recording);
        }
        whole(content)
    };
    let mut relayed = Response::new(body);
    (*relayed.status_mut(), *relayed.headers_mut()) = (status, headers);
    relayed
}

impl Proxy {
    /// Nothing is looked up for a host that was not granted: a name can carry data too.
    pub(crate) fn admit(&self, target: &str) -> Result<Url, String> {
        let is_http = |url: &Url| ["http", "https"].contains(&url.scheme());
        let url = target
            .parse()
            .ok()
            .filter(is_http)
            .ok_or("the proxy takes http and https URLs alone")?;
        let (host, port) = host_of(&url);
        check_host(&self.permit.rules, &host, port).map(|()| url)
    }

    async fn resolve(&self, host: &Host) -> Result<Vec<IpAddr>, String> {
        let (name, pinned) =
            (host.to_string(), || self.pinned.lock().unwrap_or_else(PoisonError::into_inner));
        let known =
            address_of(host).map(|address| vec![address]).or_else(|| pinned().get(&name).cloned());
        if let Some(known) = known {
            return Ok(known);
        }
        let found = tokio::net::lookup_host((name.clone(), 0))
            .await
            .map_err(|error| format!("cannot resolve {name}: {error}"))?;
        Ok(pinned().entry(name).or_insert(found.map(|found| found.ip()).collect()).clone())
    }

    fn client(&self) -> Result<Client, String> {
        let build = || {
            Client::builder()
                .tls_certs_merge(Certificate::from_pem_bundle(&self.permit.more_roots)?)
                .dns_resolver(Pinned(self.pinned.clone()))
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(Duration::from_secs(20))
                .no_proxy()
                .http1_only()
                .no_gzip()
                .no_brotli()
                .no_zstd()
                .no_deflate()
                .build()
        };
        self.client.get_or_init(|| build().map_err(reason)).clone()
    }
}

struct Pinned(Arc<Mutex<HashMap<String, Vec<IpAddr>>>>);

impl Resolve for Pinned {
    fn resolve(&self, name: Name) -> Resolving {
        let checked =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).get(name.as_str()).cloned();
        let addresses: Addrs =
            Box::new(checked.into_iter().flatten().map(|address| SocketAddr::new(address, 0)));
        Box::pin(std::future::ready(Ok(addresses)))
    }
}

use serde_json::{Value as Json, json};
use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    sync::Mutex,
};
use tokio::{io::AsyncWriteExt, process::Command};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::path_regex};

pub const KEY: &str = "sk-test-5f3a9c0d7e";

pub fn cache() -> PathBuf {
    std::env::var_os("ABACIST_CACHE")
        .map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), PathBuf::from)
}

/// A user with a home of their own, and a model server that gives scripted responses in order.
pub struct User {
    pub home: tempfile::TempDir,
    pub server: MockServer,
}

impl User {
    pub async fn new(script: impl IntoIterator<Item = ResponseTemplate>) -> Self {
        let server = MockServer::start().await;
        let script = Mutex::new(script.into_iter().collect::<VecDeque<_>>());
        let next = move |_: &Request| {
            script.lock().unwrap().pop_front().unwrap_or(refusal(418, "the script has run out"))
        };
        Mock::given(path_regex("^/(v1/chat/completions|v1/messages|api/chat)$"))
            .respond_with(next)
            .mount(&server)
            .await;
        Self { home: tempfile::tempdir().unwrap(), server }
    }

    /// A user whose model replies with each of these programs in turn.
    pub async fn with_programs(sources: &[&str]) -> Self {
        Self::new(sources.iter().map(|source| program(source))).await
    }

    /// A name that no other test uses, since what a model refuses is remembered in the cache.
    pub fn model(&self) -> String {
        format!("openai/model{}", self.home.path().file_name().unwrap().display())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.home.path().join(name), content).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.command_under(&[], args)
    }

    /// `wrapper` is a command that runs its last arguments.
    pub fn command_under(&self, wrapper: &[&str], args: &[&str]) -> Command {
        let words = [wrapper, &[env!("CARGO_BIN_EXE_abacist")], args].concat();
        let mut command = Command::new(words[0]);
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("ABACIST_") && name != "ABACIST_CONDA_MIRROR")
        {
            command.env_remove(name);
        }
        let address = self.server.uri();
        command
            .args(&words[1..])
            .current_dir(&self.home)
            .env("ABACIST_HOME", self.home.path())
            .env("ABACIST_CACHE", cache());
        command.env("ABACIST_MODEL", self.model()).env("ABACIST_TIMEOUT", "60s");
        // The script is in order, so calls must come one at a time.
        command.env("ABACIST_PARALLEL", "1");
        command
            .env("OPENAI_BASE_URL", format!("{address}/v1"))
            .env("ANTHROPIC_BASE_URL", &address)
            .env("OLLAMA_HOST", &address);
        command
            .env("OPENAI_API_KEY", KEY)
            .env("ANTHROPIC_API_KEY", KEY)
            .env_remove("OLLAMA_API_KEY");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    pub async fn run(&self, args: &[&str]) -> Ran {
        finish(&mut self.command(args), "").await
    }

    pub async fn pipe(&self, input: &str, args: &[&str]) -> Ran {
        finish(&mut self.command(args), input).await
    }

    /// The bodies of the chat requests so far.
    pub async fn sent(&self) -> Vec<Json> {
        let requests = self.server.received_requests().await.unwrap();
        requests
            .iter()
            .flat_map(Request::body_json::<Json>)
            .filter(|body| body.get("messages").is_some())
            .collect()
    }

    /// Neither a prompt, nor any file that abacist has written in the home folder.
    pub async fn assert_nothing_holds(&self, secret: &str) {
        assert!(!json!(self.sent().await).to_string().contains(secret));
        for file in walkdir::WalkDir::new(&self.home).into_iter().flatten() {
            let content = fs::read(file.path()).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&content).contains(secret), "{file:?}");
        }
    }

    /// The last message of each chat request so far.
    pub async fn asked(&self) -> Vec<String> {
        let last = |body: &Json| {
            body["messages"].as_array().unwrap().last().unwrap()["content"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        self.sent().await.iter().map(last).collect()
    }
}

pub async fn finish(command: &mut Command, input: &str) -> Ran {
    let mut child = command.spawn().unwrap();
    // A command that refuses its input does not read it all.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    child.wait_with_output().await.unwrap().into()
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn prints(&self, value: &str) -> &Self {
        assert_eq!((self.code, &*self.stdout), (Some(0), &*format!("{value}\n")), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints_nothing(&self) -> &Self {
        assert_eq!((self.code, &*self.stdout), (Some(0), ""), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "no {words:?} in {self:#?}");
        self
    }

    /// It exits with `code` and one error, which has these words, and prints no value.
    #[track_caller]
    pub fn fails(&self, code: i32, words: &str) -> &Self {
        let errors = self.stderr.lines().filter(|line| line.starts_with("error: ")).count();
        assert_eq!((self.code, &*self.stdout, errors), (Some(code), "", 1), "{self:#?}");
        self.says(words)
    }

    #[track_caller]
    pub fn json(&self, code: i32) -> Json {
        assert_eq!(self.code, Some(code), "{self:#?}");
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn fenced(source: &str) -> String {
    format!("```python\n{source}\n```")
}

pub fn program(source: &str) -> ResponseTemplate {
    reply(&fenced(source))
}

pub fn reply(text: &str) -> ResponseTemplate {
    reply_ending(text, "stop")
}

/// OpenAI's stream, in two pieces. Each call bills 600 tokens.
pub fn reply_ending(text: &str, finish_reason: &str) -> ResponseTemplate {
    let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
    events(&[
        json!({"choices": [{"delta": {"role": "assistant", "content": start}}]}),
        json!({"choices": [{"delta": {"content": end}, "finish_reason": finish_reason}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 500, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}}),
    ])
}

pub fn events(events: &[Json]) -> ResponseTemplate {
    let body: String =
        events.iter().map(|event| format!(": keep-alive\n\ndata: {event}\n\n")).collect();
    ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
}

pub fn refusal(status: u16, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({"error": {"message": message}}))
}

//! What a running program needs from its caller.

use abacist_types::Value;
use async_trait::async_trait;
use futures::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncWrite};

/// A piece of a program's output, as it arrives.
#[derive(Clone, Copy, Debug)]
pub enum ExecEvent<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
}

/// A connection that a program has opened to its proxy.
pub trait ProxyConnection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ProxyConnection for T {}

/// The caller's side of a running program.
#[async_trait]
pub trait Host: Send + Sync {
    /// Receives the program's output as it arrives.
    fn on_event(&self, _event: ExecEvent<'_>) {}

    /// Whether [`on_event`](Self::on_event) uses the output. A worker sends it on only then.
    fn watches_output(&self) -> bool {
        false
    }

    /// Whose program this is. Tenants share the pool fairly, and never share a compiled binary.
    fn tenant(&self) -> &str {
        ""
    }

    /// Whether this program holds a database for another program, which waits for it. It then skips
    /// the queue, and can give back as much as its scratch folder holds.
    fn serves_another(&self) -> bool {
        false
    }

    /// Serves the proxy connections of a program that was granted hosts, until the future is
    /// dropped.
    async fn serve_connections(&self, _connections: BoxStream<'_, Box<dyn ProxyConnection>>) {
        std::future::pending().await
    }

    /// Carries out a function that the request granted. The program's clock stands still
    /// meanwhile, and an `Err` is raised in the program.
    async fn call(&self, name: &str, _arguments: Vec<Value>) -> Result<serde_json::Value, String> {
        Err(format!("the host has no function named {name}"))
    }
}

/// A caller that only wants the result.
impl Host for () {}

/// A caller that only wants the result, for the tenant with this name.
pub struct SilentHost<'a>(pub &'a str);

impl Host for SilentHost<'_> {
    fn tenant(&self) -> &str {
        self.0
    }
}

//! The tools of an MCP server, on standard streams or over HTTP. The server is the user's, and runs
//! outside any sandbox.

use crate::{MAX_BYTES, Tool, ToolConfig, ToolError, read_reply};
use abacist_types::{shorten, size_text};
use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResult, ContentBlock, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Value as Json, json};
use std::{env, process::Stdio, sync::Arc, time::Duration};
use tokio::{
    process::{Child, Command},
    time::timeout,
};

/// The environment variables that every MCP command gets. A provider's key is not among them.
const USUAL_VARIABLES: &[&str] = &["HOME", "LANG", "PATH", "TMPDIR", "TZ", "USER"];

/// A connection to an MCP server, and the server's process if abacist started it.
struct McpClient {
    service: RunningService<RoleClient, ()>,
    _process: Option<Child>,
}

/// Connects to the server, and returns a tool for each of its own.
pub(crate) async fn tools(
    config: &ToolConfig,
    client: reqwest::Client,
    deadline: Duration,
) -> Result<Vec<Tool>, String> {
    let late = move |_| format!("the server gave no reply within {deadline:?}");
    let server = Arc::new(timeout(deadline, connect(config, client)).await.map_err(late)??);
    let listed = timeout(deadline, server.service.list_all_tools()).await.map_err(late)?;
    let tool = |own: rmcp::model::Tool| {
        let (server, name) = (server.clone(), own.name.to_string());
        let as_a_function = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let only_reads = own.annotations.and_then(|hints| hints.read_only_hint).unwrap_or(false);
        let call = move |arguments| {
            let (server, request) = (
                server.clone(),
                CallToolRequestParams::new(name.clone()).with_arguments(arguments),
            );
            async move {
                let reply = timeout(deadline, server.service.call_tool(request)).await;
                let reply = reply.map_err(|elapsed| ToolError::no_reply(late(elapsed)))?;
                Ok(value_of(reply.map_err(failed_call)?)?)
            }
        };
        let (description, schema) =
            (own.description.unwrap_or_default(), (*own.input_schema).clone().into());
        let writes = config.writes.unwrap_or(!only_reads);
        Tool {
            returns: own.output_schema.map(|schema| (*schema).clone().into()),
            ..Tool::remote(&as_a_function, &description, schema, writes, call)
        }
    };
    Ok(listed.map_err(|error| error.to_string())?.into_iter().map(tool).collect())
}

fn failed_call(error: ServiceError) -> ToolError {
    let message = shorten(&error.to_string(), 500);
    match error {
        ServiceError::McpError(_) => message.into(),
        _ => ToolError::no_reply(message),
    }
}

/// Connects with whichever handshake the server knows. The 2026-07-28 revision starts with
/// `server/discover`, and the earlier ones with `initialize`.
async fn connect(config: &ToolConfig, client: reqwest::Client) -> Result<McpClient, String> {
    let either = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    match start(config, client.clone(), either).await {
        // Some older servers exit, or close the connection, at a request that they do not know.
        Err(why) => start(config, client, ClientLifecycleMode::Initialize).await.map_err(|_| why),
        started => started,
    }
}

async fn start(
    config: &ToolConfig,
    client: reqwest::Client,
    lifecycle: ClientLifecycleMode,
) -> Result<McpClient, String> {
    let failing = |error| format!("it does not answer as an MCP server does: {error}");
    let Some((program, arguments)) = config.command.split_first() else {
        // To start a session anew would send a call a second time.
        let options =
            StreamableHttpClientTransportConfig::with_uri(config.mcp.clone().unwrap_or_default())
                .reinit_on_expired_session(false)
                .max_json_response_size(MAX_BYTES)
                .max_sse_event_size(MAX_BYTES);
        let transport = StreamableHttpClientTransport::with_client(client, options);
        let service = ().serve_with_lifecycle(transport, lifecycle).await;
        return Ok(McpClient { service: service.map_err(failing)?, _process: None });
    };
    let names = USUAL_VARIABLES.iter().copied().chain(config.env.iter().map(String::as_str));
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(names.filter_map(|name| Some((name, env::var_os(name)?))));
    // In a group of its own, so that the Ctrl-C that cancels a turn leaves it running.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    let mut process = command
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| format!("cannot start {program}: {error}"))?;
    let streams = process.stdout.take().zip(process.stdin.take()).ok_or("it has no streams")?;
    let service = ().serve_with_lifecycle(streams, lifecycle).await;
    Ok(McpClient { service: service.map_err(failing)?, _process: Some(process) })
}

/// The value that the program gets for a reply. Text that comes with structured content is dropped,
/// since by the protocol it only repeats that.
fn value_of(reply: CallToolResult) -> Result<Json, String> {
    if reply.is_error == Some(true) {
        return Err(shorten(&error_text(&reply), 500));
    }
    let is_all_text = reply.content.iter().all(|block| block.as_text().is_some());
    let value_of_block = |block: ContentBlock| match block {
        ContentBlock::Text(block) => read_reply(block.text),
        other => json!(other),
    };
    let mut blocks: Vec<_> = reply.content.into_iter().map(value_of_block).collect();
    let value = match reply.structured_content {
        Some(structured) if !is_all_text => {
            json!({"structuredContent": structured, "content": blocks})
        }
        // Python's SDK wraps any result that is not an object in `{"result": …}`.
        Some(Json::Object(mut fields)) if fields.keys().eq(["result"]) => fields["result"].take(),
        Some(structured) => structured,
        None if blocks.len() > 1 => blocks.into(),
        None => blocks.pop().unwrap_or_default(),
    };
    if value.to_string().len() > MAX_BYTES {
        return Err(format!("the reply is over {}", size_text(MAX_BYTES as u64)));
    }
    Ok(value)
}

fn error_text(reply: &CallToolResult) -> String {
    let text = |block: &ContentBlock| match block.as_text() {
        Some(block) => block.text.clone(),
        None => json!(block).to_string(),
    };
    match &reply.structured_content {
        Some(structured) if reply.content.is_empty() => structured.to_string(),
        _ => reply.content.iter().map(text).collect::<Vec<_>>().join("\n"),
    }
}

//! MCP, on standard input and output and over streamable HTTP. It keeps no state of its own. A
//! session is an argument of a tool, so it belongs to a token, outlasts a connection, and is the
//! same on both transports.

mod report;
mod tools;

use crate::{access::OperatorAuth, api_error::ApiError, app::App, call::Client};
use abacist_engine::{Config, Inputs, inspect_inputs};
use abacist_telemetry::start_logs;
use abacist_types::{Context, ErrorKind, Result};
use axum::http::request::Parts;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use std::sync::Arc;
use tools::Toolbox;

const INSTRUCTIONS: &str = "Use run_code for any arithmetic, date, statistic or analysis of data: do not work it out yourself. \
    Programs run in a sandbox with no network, unless one was granted.";

#[derive(Clone)]
pub(crate) struct McpHandler {
    /// On standard input, the one client, and the data and grants from the command line.
    stdio: Option<(Client, Arc<Inputs>)>,
}

impl McpHandler {
    fn toolbox(&self, context: &RequestContext<RoleServer>) -> Result<Toolbox, ErrorData> {
        let over_http =
            || Some((context.extensions.get::<Parts>()?.extensions.get::<Client>()?.clone(), None));
        let found = self
            .stdio
            .clone()
            .map(|(client, base_inputs)| (client, Some(base_inputs)))
            .or_else(over_http);
        let (client, base_inputs) = found.ok_or_else(|| {
            ErrorData::internal_error("the request has not passed the gate", None)
        })?;
        Ok(Toolbox { client, base_inputs })
    }
}

impl ServerHandler for McpHandler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("abacist", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.toolbox(&context)?.list().await))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (toolbox, name) = (self.toolbox(&context)?, &*request.name);
        let paths = toolbox.client.paths();
        let calling = toolbox.call(name, request.arguments.unwrap_or_default().into());
        let cancelled =
            Some(Err(ApiError::from(ErrorKind::Interrupted.error("the call was cancelled"))));
        let outcome = context.ct.run_until_cancelled(calling).await.unwrap_or(cancelled);
        let outcome = outcome
            .ok_or_else(|| ErrorData::invalid_params(format!("there is no tool {name:?}"), None))?;
        // A call that abacist cannot carry out is a result with `isError` and only a text. It is
        // not a protocol error, so that the model reads it and can correct its call.
        Ok(outcome
            .unwrap_or_else(|api_error| report::refusal(paths.hide_in_api_error(api_error)))
            .into())
    }
}

/// The service behind `/mcp`.
pub(crate) fn over_http(app: &App) -> StreamableHttpService<McpHandler, NeverSessionManager> {
    // Our own middleware has checked Host and Origin already.
    let config = (StreamableHttpServerConfig::default().disable_allowed_hosts())
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(app.settings().max_body as usize);
    StreamableHttpService::new(|| Ok(McpHandler { stdio: None }), Arc::default(), config)
}

/// Serves MCP until standard input ends, or `stop` completes. Every call gets the data and the
/// grants of `base_inputs`.
pub async fn serve_on_stdio(
    config: Config,
    base_inputs: Inputs,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let _logs = start_logs(false);
    let app = App::open(config, &OperatorAuth::Open).await?;
    // A wrong flag is found now, and not at the first call.
    inspect_inputs(&app.engine.cx, &base_inputs, 0).await?;
    let client = Client {
        app: app.clone(),
        token: app.token_registry.operator.clone(),
        trace: Default::default(),
    };
    let serve = async {
        let service = McpHandler { stdio: Some((client, base_inputs.into())) }
            .serve(rmcp::transport::stdio())
            .await;
        let service = service.context(ErrorKind::Usage, "the client did not start the protocol");
        let ended = service
            .map_err(|error| error.or_hint("an MCP client runs this command: see the README"))?
            .waiting()
            .await;
        ended.context(ErrorKind::Setup, "the protocol has failed").map(drop)
    };
    let outcome = tokio::select! {
        outcome = serve => outcome,
        () = stop => Ok(()),
        () = app.run_background_tasks() => Ok(()),
    };
    app.engine.cx.interruption.cancel_permanently();
    app.drain().await;
    app.traces.close().await;
    outcome
}

//! Finds tools by name, among the library's closures and the config's endpoints and servers.

use crate::context::RunContext;
use abacist_tools::{SEARCH_TOOLS, Tool, search, search_tool};
use abacist_types::{ErrorKind::Usage, Result};

/// Names that already mean something in a program, so that no tool may have them.
pub(crate) const RESERVED_NAMES: &[&str] = &["answer", "browse", "print", "query", "require"];

/// Expands `names` into the names of single tools: an MCP server's name becomes those of its tools.
pub async fn tool_names(cx: &RunContext, names: &[String]) -> Result<Vec<String>> {
    Ok(tools_named(cx, names).await?.into_iter().map(|tool| tool.name).collect())
}

/// The declarations of those tools of `names` that best match `query`.
pub async fn search_tools(cx: &RunContext, names: &[String], query: &str) -> Result<String> {
    Ok(search(&find_tools(cx, names).await?, query))
}

/// The tools that `names` select. Among the names, [`SEARCH_TOOLS`] is a tool that searches the others.
pub(crate) async fn tools_named(cx: &RunContext, names: &[String]) -> Result<Vec<Tool>> {
    let is_the_users_own = cx.config.tools.contains_key(SEARCH_TOOLS)
        || cx.config.library_tools.iter().any(|tool| tool.name == SEARCH_TOOLS);
    let (searches, others): (Vec<_>, Vec<_>) =
        names.iter().cloned().partition(|name| name == SEARCH_TOOLS && !is_the_users_own);
    let mut tools = find_tools(cx, &others).await?;
    if !searches.is_empty() && tools.iter().all(|tool| tool.name != SEARCH_TOOLS) {
        tools.push(search_tool(tools.clone()));
    }
    Ok(tools)
}

/// The configured tools that `names` select. An MCP server is started only when one of its tools may
/// be needed, and then runs until the last context that shares it is dropped.
async fn find_tools(cx: &RunContext, names: &[String]) -> Result<Vec<Tool>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let (own, configured) = (&cx.config.library_tools, &cx.config.tools);
    let is_wanted = |name: &str| names.iter().any(|wanted| wanted == name || wanted == "*");
    let mut tools: Vec<_> = own.iter().filter(|tool| is_wanted(&tool.name)).cloned().collect();
    let missing = |tools: &[Tool]| {
        let is_missing = |name: &&String| {
            *name != "*"
                && !configured.contains_key(*name)
                && tools.iter().all(|tool| tool.name != **name)
        };
        names.iter().find(is_missing).cloned()
    };
    let mut opened = cx.shared.tools.lock().await;
    let mut known: Vec<_> = own.iter().map(|tool| tool.name.clone()).collect();
    for (source, config) in configured {
        if !is_wanted(source) && (!config.is_a_server() || missing(&tools).is_none()) {
            known.push(source.clone());
            continue;
        }
        if !opened.contains_key(source) {
            opened.insert(
                source.clone(),
                config.open(source, cx.config.settings.tool_timeout).await?,
            );
        }
        known.extend(opened[source].iter().map(|tool| tool.name.clone()));
        tools.extend(
            opened[source]
                .iter()
                .filter(|tool| is_wanted(source) || is_wanted(&tool.name))
                .cloned(),
        );
    }
    if let Some(name) = missing(&tools) {
        let hint = if known.is_empty() {
            "add one to config.toml, as [tools.NAME]".into()
        } else {
            format!("the tools are {}", known.join(", "))
        };
        return Err(Usage.error(format!("there is no tool {name:?}")).or_hint(hint));
    }
    for (index, Tool { name, .. }) in tools.iter().enumerate() {
        if RESERVED_NAMES.contains(&&**name)
            || tools[..index].iter().any(|earlier| earlier.name == *name)
        {
            return Err(Usage
                .error(format!("the name of the tool {name} is taken"))
                .or_hint("grant the others one by one, with --tool"));
        }
    }
    Ok(tools)
}

//! The one place where a request's names become hosts, folders, databases and models.

use super::RunOptions;
use crate::{
    api_error::{ApiError, ApiResult},
    call::{Call, Client},
    uploads::Upload,
};
use abacist_engine::{Access, Inputs, Offer, SEARCH_TOOLS, Writes, recorded_target, tool_names};
use abacist_types::{Run, Step, shorten};
use std::path::Path;

/// A 403 that lists what is offered. `what` must not quote a database that was asked for, which
/// could be an address with a password.
fn not_offered(what: &str, offered: &[String]) -> ApiError {
    let hint = match offered {
        [] => "the server's config, and the token, must both have it".into(),
        names => format!("it has {}", names.join(", ")),
    };
    ApiError::forbidden(format!("this token is not offered {what}")).hint(hint)
}

fn check_all(field: &str, asked: &[String], offered: &[String]) -> ApiResult<()> {
    match asked.iter().find(|item| !offered.contains(item)) {
        Some(item) => Err(not_offered(&format!("{field} {:?}", shorten(item, 100)), offered)),
        None => Ok(()),
    }
}

fn check(access: &Access, offer: &Offer) -> ApiResult<()> {
    check_all("allow_host", &access.hosts, &offer.allow_host)?;
    check_all("secret", &access.secrets, &offer.secret)?;
    check_all("pass_env", &access.variables, &offer.pass_env)?;
    for (what, is_asked, is_offered) in
        [("the browser", access.browser, offer.browser), ("apply", access.applies, offer.apply)]
    {
        if is_asked && !is_offered {
            return Err(not_offered(what, &[]));
        }
    }
    Ok(())
}

/// Each mount that the token may have: its name, its folder, and whether it may be changed.
fn mounts(call: &Call) -> impl Iterator<Item = (&str, &str, bool)> {
    call.client.token.rights.offer.mounts.iter().filter_map(|flag| {
        let name = flag.trim_end_matches(":rw");
        Some((name, &**call.client.app.settings().mounts.get(name)?, name != flag))
    })
}

/// The grants and the database that a request asks for, if its token is offered them all.
pub(super) async fn inputs(options: &RunOptions, call: &Call, is_given: bool) -> ApiResult<Inputs> {
    let offer = &call.client.token.rights.offer;
    let folder = |flag: &String| {
        let (name, writes) =
            (flag.trim_end_matches(":rw").trim_end_matches(":ro"), flag.ends_with(":rw"));
        let found =
            mounts(call).find(|&(own, _, is_writable)| own == name && (is_writable || !writes));
        let refusal = || not_offered(&format!("mount {:?}", shorten(flag, 100)), &offer.mounts);
        found
            .map(|(_, path, _)| format!("{path}:{}", if writes { "rw" } else { "ro" }).into())
            .ok_or_else(refusal)
    };
    let access = Access {
        hosts: options.allow_host.clone(),
        secrets: options.secret.clone(),
        variables: options.pass_env.clone(),
        mounts: options.mount.iter().map(folder).collect::<ApiResult<_>>()?,
        browser: options.browser,
        tools: options.tool.clone(),
        applies: options.apply,
        only_named_tools: true,
        is_guest_program: !offer.apply,
    };
    check(&access, offer)?;
    check_all("tool", &access.tools, &offer.tools)?;
    let writes = match &options.db {
        _ if !options.allow_write => Writes::Refused,
        Some(name) if !offer.allow_write.contains(name) => {
            return Err(not_offered("writes to that database", &offer.allow_write));
        }
        None => return Err(ApiError::usage("allow_write needs a database, from db")),
        _ if options.apply || is_given && offer.apply => Writes::Applied,
        _ => Writes::Staged,
    };
    let database = match &options.db {
        Some(name) => Some(database_named(call, name).await?),
        None => None,
    };
    Ok(Inputs { database, writes, access, ..Inputs::default() })
}

/// The address of an offered database, or the path of an uploaded one.
async fn database_named(call: &Call, name: &String) -> ApiResult<String> {
    let offered = &call.client.token.rights.offer.databases;
    match call.client.app.settings().databases.get(name) {
        Some(target) if offered.contains(name) => Ok(target.clone()),
        _ => match Upload::find(&call.engine, name).await {
            Err(api_error) if api_error.error.kind == "not_found" => {
                Err(not_offered("that database", offered))
            }
            found => Ok(found?.path.display().to_string()),
        },
    }
}

impl Client {
    /// The models that this token may name. The server's own comes first.
    pub fn models(&self) -> Vec<String> {
        let own = self.app.engine.cx.config.settings.model.as_str();
        let others = self.token.rights.offer.models.iter().filter(|name| *name != own).cloned();
        [own.into()].into_iter().chain(others).collect()
    }
}

pub(crate) fn check_model(call: &Call, name: &str) -> ApiResult<()> {
    check_all("the model", &[name.into()], &call.client.models())
}

pub(crate) fn choose_model(call: &mut Call, name: &str) -> ApiResult<()> {
    check_model(call, name)?;
    call.set("model", Some(name))
}

/// The address of a recorded run's database, if the token may still use that.
pub(crate) async fn database_of(call: &Call, run: &Run, writes: bool) -> ApiResult<Option<String>> {
    let Some(used) = run.data().and_then(|data| data.database.as_ref()) else { return Ok(None) };
    call.take_stateful_slot()?;
    if !used.may_write
        && let Ok(within) =
            Path::new(&used.target).strip_prefix(call.engine.cx.config.folders.uploads())
    {
        // This fetches the upload, which another front may have received.
        Upload::find(&call.engine, &within.parent().unwrap_or(within).to_string_lossy()).await?;
        return Ok(None);
    }
    let offer = &call.client.token.rights.offer;
    let is_it = |(name, target): &(&String, &String)| {
        recorded_target(target) == used.target
            && offer.databases.contains(name)
            && (!writes || !used.may_write || offer.allow_write.contains(name))
    };
    let found = call.client.app.settings().databases.iter().find(is_it);
    found
        .map(|(_, target)| Some(target.clone()))
        .ok_or_else(|| not_offered("the run's database", &offer.databases))
}

/// Checks that the token may run a recorded program again, and returns its database's address.
///
/// The run keeps its old grants, which may be from the command line or from a wider offer, so each
/// is checked. Its limits are lowered to the server's.
pub(crate) async fn authorize_rerun(
    call: &Call,
    run: &mut Run,
    applies: bool,
) -> ApiResult<Option<String>> {
    for step in &mut run.steps {
        if let Step::Executed { request, .. } | Step::Writing { request } = step {
            call.engine.cx.config.settings.confine(request);
        }
    }
    if run.session().is_some() {
        call.take_stateful_slot()?;
    }
    let offer = &call.client.token.rights.offer;
    let grants = run.last_request().map(|request| request.grants.clone()).unwrap_or_default();
    let access = Access { applies, ..(&grants).into() };
    check(&access, offer)?;
    if !access.tools.is_empty() {
        let mut offered = tool_names(&call.engine.cx, &offer.tools).await?;
        if !call.engine.cx.config.tools.contains_key(SEARCH_TOOLS) {
            offered.push(SEARCH_TOOLS.into());
        }
        check_all("tool", &access.tools, &offered)?;
    }
    for used in &grants.mounts {
        let is_it = |(_, path, is_writable): (_, &str, bool)| {
            Path::new(path).canonicalize().is_ok_and(|path| path == used.path)
                && (is_writable || !used.is_writable)
        };
        if !mounts(call).any(is_it) {
            return Err(not_offered("a folder that the run had", &offer.mounts));
        }
    }
    database_of(call, run, applies).await
}

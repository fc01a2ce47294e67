//! The routes that save, list, delete and run recipes.

use super::{
    Executed,
    files::{InspectBody, VALUES_SHOWN},
    records::download,
    sessions,
};
use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult, JsonResult},
    call::{Client, WORK_SCOPES, find_run},
    extract::{Body, InPath},
    is_plain,
    options::{ResolvedOptions, With, parameters},
};
use abacist_engine::{Engine, Inspection, RecipeSummary, recipe_path, refresh_recipes};
use axum::{Json, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fs, path::PathBuf};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SaveRecipe {
    /// The id of a run that gave an answer, or `last`.
    #[schema(example = "last")]
    run: Option<String>,
    /// In place of `run`, a session, all of whose turns are saved.
    session: Option<String>,
    /// Up to 64 letters, digits and `._-`.
    #[schema(example = "monthly")]
    name: String,
    /// Replace a recipe of that name.
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunRecipe {
    /// Its parameters.
    #[serde(default)]
    set: BTreeMap<String, serde_json::Value>,
}

type RunRecipeBody = With<RunRecipe>;

#[derive(Serialize, ToSchema)]
pub(crate) struct NamedRecipe {
    name: String,
    #[serde(flatten)]
    recipe: RecipeSummary,
    /// What you should know about it, when it is saved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    /// Its file, where one recipe is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Recipes {
    recipes: Vec<NamedRecipe>,
    /// Why each other file cannot be read, by its name.
    unreadable: BTreeMap<String, String>,
}

/// The path of the recipe of this name. `None` for a name that the engine would take for a path.
fn checked_path(engine: &Engine, name: &str) -> Option<PathBuf> {
    // The command line allows more names than a request may save under.
    if name.contains(['/', '\0']) || name.ends_with(".toml") {
        return None;
    }
    recipe_path(&engine.cx, name).ok()
}

/// Fetches a cluster's latest recipes, and returns this one's path or a 404.
pub(crate) async fn existing(engine: &Engine, name: &str) -> ApiResult<PathBuf> {
    refresh_recipes(&engine.cx).await?;
    file_of(engine, name)
}

/// The path of a recipe among those that were last fetched, or a 404.
fn file_of(engine: &Engine, name: &str) -> ApiResult<PathBuf> {
    checked_path(engine, name)
        .filter(|path| path.is_file())
        .ok_or_else(|| ApiError::no_such("recipe", name))
}

async fn all(engine: &Engine) -> ApiResult<Recipes> {
    let mut all = Recipes { recipes: Vec::new(), unreadable: BTreeMap::new() };
    for (name, recipe) in abacist_engine::list_recipes(&engine.cx).await? {
        match recipe {
            Ok(recipe) => {
                all.recipes.push(NamedRecipe { name, recipe, notes: Vec::new(), text: None })
            }
            Err(error) => _ = all.unreadable.insert(name, error.message),
        }
    }
    Ok(all)
}

/// Keep a run's program, to run on new data with no model.
#[utoipa::path(post, path = "/v1/recipes", tag = "recipes", request_body = SaveRecipe, responses((status = 201, body = NamedRecipe)))]
pub(crate) async fn save_recipe(
    client: Client,
    Body(SaveRecipe { run, session, name, force }): Body<SaveRecipe>,
) -> ApiResult<(StatusCode, Json<NamedRecipe>)> {
    let engine = client.view(WORK_SCOPES)?;
    let no_name = || {
        ApiError::usage(
            "a recipe's name takes up to 64 letters, digits and ._-, and does not end in .toml",
        )
    };
    refresh_recipes(&engine.cx).await?;
    let path = if is_plain(&name) { checked_path(&engine, &name) } else { None };
    if path.ok_or_else(no_name)?.exists() && !force {
        return Err(ApiError::conflict(format!("there is a recipe {name:?} already"))
            .hint("choose another name, or set force"));
    }
    let (recipe, mut notes) = match (run, session) {
        (Some(run), None) => {
            abacist_engine::save_recipe(&engine.cx, &find_run(&engine, &run).await?, &name, force)
                .await?
        }
        (None, Some(session)) => {
            let session = sessions::find(&client, &session).await?.1;
            abacist_engine::save_conversation(&engine.cx, &session, &name, force).await?
        }
        _ => return Err(ApiError::usage("a recipe is saved from either a run or a session")),
    };
    client.paths().hide_in_all(&mut notes);
    Ok((StatusCode::CREATED, Json(NamedRecipe { name, recipe, notes, text: None })))
}

/// This token's recipes.
#[utoipa::path(get, path = "/v1/recipes", tag = "recipes", responses((status = 200, body = Recipes)))]
pub(crate) async fn list_recipes(client: Client) -> JsonResult<Recipes> {
    let mut all = all(&client.view(WORK_SCOPES)?).await?;
    client.paths().hide_in_all(all.unreadable.values_mut());
    Ok(Json(all))
}

/// One recipe, with its file.
#[utoipa::path(get, path = "/v1/recipes/{name}", tag = "recipes", params(("name" = String, Path)), responses((status = 200, body = NamedRecipe)))]
pub(crate) async fn show_recipe(
    client: Client,
    InPath(name): InPath<String>,
) -> JsonResult<NamedRecipe> {
    let engine = client.view(WORK_SCOPES)?;
    let mut recipes = abacist_engine::list_recipes(&engine.cx).await?;
    let text =
        fs::read(file_of(&engine, &name)?).map_err(ApiError::from_file_error("recipe", &name))?;
    let recipe = recipes.remove(&name).ok_or_else(|| ApiError::no_such("recipe", &name))??;
    Ok(Json(NamedRecipe {
        name,
        recipe,
        notes: Vec::new(),
        text: Some(abacist_engine::text::to_text(&text, None)?),
    }))
}

/// A recipe's file, even if it is broken.
#[utoipa::path(get, path = "/v1/recipes/{name}/content", tag = "recipes", params(("name" = String, Path)),
    responses((status = 200, content_type = "application/toml")))]
pub(crate) async fn download_recipe(
    client: Client,
    InPath(name): InPath<String>,
) -> ApiResult<Response> {
    let path = existing(&client.view(WORK_SCOPES)?, &name).await?;
    let content = fs::read(path).map_err(ApiError::from_file_error("recipe", &name))?;
    Ok(download(&format!("{name}.toml"), "application/toml", content))
}

/// How the recipe would read these files, with its saved flags. It fails as a run would if they do not fit.
#[utoipa::path(post, path = "/v1/recipes/{name}/inspect", tag = "recipes", params(("name" = String, Path)),
    request_body = InspectBody, responses((status = 200, body = Inspection)))]
pub(crate) async fn inspect_for_recipe(
    client: Client,
    InPath(name): InPath<String>,
    Body(body): Body<InspectBody>,
) -> JsonResult<Inspection> {
    let mut call = client.call(WORK_SCOPES).await?;
    existing(&call.engine, &name).await?;
    let inputs = body.1.resolve(&mut call, false).await?.inputs;
    let work = call.work(|call| async move {
        let mut inspection =
            abacist_engine::inspect_for_recipe(&call.engine.cx, &name, inputs, VALUES_SHOWN)
                .await?;
        call.paths.hide_in_inspection(&mut inspection);
        Ok(inspection)
    });
    work.await.map(Json)
}

/// Delete a recipe.
#[utoipa::path(delete, path = "/v1/recipes/{name}", tag = "recipes", params(("name" = String, Path)), responses((status = 204)))]
pub(crate) async fn delete_recipe(
    client: Client,
    InPath(name): InPath<String>,
) -> ApiResult<StatusCode> {
    let engine = client.view(WORK_SCOPES)?;
    let _lock = refresh_recipes(&engine.cx).await?;
    let path = file_of(&engine, &name)?;
    fs::remove_file(&path).map_err(ApiError::from_file_error("recipe", &name))?;
    if let Some(file_share) = engine.cx.file_share.as_deref() {
        file_share.remove(&path).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Run a recipe, with no model.
#[utoipa::path(post, path = "/v1/recipes/{name}/run", tag = "recipes", params(("name" = String, Path)),
    request_body = RunRecipeBody, responses((status = 200, body = Executed)))]
pub(crate) async fn run_recipe(
    client: Client,
    InPath(name): InPath<String>,
    Body(With(own, options)): Body<RunRecipeBody>,
) -> JsonResult<Executed> {
    let mut call = client.call(&[Scope::Exec]).await?;
    existing(&call.engine, &name).await?;
    let ResolvedOptions { inputs, wanted, render_options } =
        options.resolve(&mut call, false).await?;
    call.work(|call| async move {
        let run = abacist_engine::run_recipe(
            &call.engine.cx,
            &name,
            inputs,
            &parameters(own.set),
            wanted,
        )
        .await?;
        Executed::of(&call, &run, &render_options)
    })
    .await
    .map(Json)
}

//! The routes that rate a run, and that list and decide reviews.

use super::{Answered, Executed};
use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult, JsonResult},
    call::{Client, find_run},
    extract::{Body, InPath, InQuery},
    options::{RenderOptions, database_of},
};
use abacist_engine::{Engine, Review, ReviewAction, load_review};
use abacist_types::{ErrorKind, Program};
use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rating {
    Right,
    Wrong,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RateRun {
    rating: Rating,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Rated {
    id: String,
    rating: Rating,
    /// Whether it is now a worked example, for this token's questions.
    example: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct ReviewsQuery {
    /// Include the reviews that have been decided.
    all: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Reviews {
    reviews: Vec<Review>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Choice {
    Accept,
    Edit,
    Reject,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Decide {
    decision: Choice,
    /// For `accept`: the candidate's number, from 1. It can be left out where there is only one.
    candidate: Option<usize>,
    /// For `edit`: the program to run.
    program: Option<Program>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Ruled {
    /// It still waits if an edited program failed.
    review: Review,
    answer: Option<Answered>,
}

async fn find(engine: &Engine, id: &str) -> ApiResult<Review> {
    let id = if id == "last" { id.into() } else { find_run(engine, id).await?.id };
    load_review(&engine.cx, &id).await.map_err(|error| match error.kind {
        ErrorKind::Usage => ApiError::no_such("review", &id),
        _ => error.into(),
    })
}

/// Say whether an answer was right. If so it becomes a worked example, and if not it is never reused.
#[utoipa::path(post, path = "/v1/runs/{id}/rating", tag = "runs", params(("id" = String, Path, example = "last")),
    request_body = RateRun, responses((status = 200, body = Rated)))]
pub(crate) async fn rate_run(
    client: Client,
    InPath(id): InPath<String>,
    Body(RateRun { rating }): Body<RateRun>,
) -> JsonResult<Rated> {
    let engine = client.view(&[Scope::Review])?;
    let run = find_run(&engine, &id).await?;
    let example = abacist_engine::rate_run(&engine.cx, &run, rating == Rating::Right).await?;
    Ok(Json(Rated { id: run.id, rating, example }))
}

/// Take a rating back, and the worked example that came of it.
#[utoipa::path(delete, path = "/v1/runs/{id}/rating", tag = "runs", params(("id" = String, Path, example = "last")), responses((status = 204)))]
pub(crate) async fn clear_rating(
    client: Client,
    InPath(id): InPath<String>,
) -> ApiResult<StatusCode> {
    let engine = client.view(&[Scope::Review])?;
    abacist_engine::clear_rating(&engine.cx, &find_run(&engine, &id).await?.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The questions that wait for a person, oldest first.
#[utoipa::path(get, path = "/v1/reviews", tag = "reviews", params(ReviewsQuery), responses((status = 200, body = Reviews)))]
pub(crate) async fn list_reviews(
    client: Client,
    InQuery(ReviewsQuery { all }): InQuery<ReviewsQuery>,
) -> JsonResult<Reviews> {
    let engine = client.view(&[Scope::Review])?;
    let reviews = abacist_engine::list_reviews(&engine.cx, all.unwrap_or(false)).await?;
    Ok(Json(Reviews { reviews }))
}

/// One review, with its candidates.
#[utoipa::path(get, path = "/v1/reviews/{id}", tag = "reviews", params(("id" = String, Path, example = "last")), responses((status = 200, body = Review)))]
pub(crate) async fn show_review(client: Client, InPath(id): InPath<String>) -> JsonResult<Review> {
    find(&client.view(&[Scope::Review])?, &id).await.map(Json)
}

/// Accept a candidate, give a program of your own, or reject them all.
#[utoipa::path(post, path = "/v1/reviews/{id}", tag = "reviews", params(("id" = String, Path, example = "last")),
    request_body = Decide, responses((status = 200, body = Ruled)))]
pub(crate) async fn decide_review(
    client: Client,
    InPath(id): InPath<String>,
    Body(body): Body<Decide>,
) -> JsonResult<Ruled> {
    let work = client.call(&[Scope::Review]).await?.work(|call| async move {
        let review = find(&call.engine, &id).await?;
        if review.decision.is_some() {
            return Err(ApiError::conflict(format!("{} has been decided already", review.id)));
        }
        let ruling = match (body.decision, body.program) {
            (Choice::Accept, None) => ReviewAction::Accept(body.candidate),
            (Choice::Reject, None) => ReviewAction::Reject,
            (Choice::Edit, Some(program)) => {
                call.client.token.needs(&[Scope::Exec])?;
                let run = find_run(&call.engine, &review.id).await?;
                ReviewAction::Edit(program, database_of(&call, &run, false).await?)
            }
            _ => {
                return Err(ApiError::usage(
                    "edit takes a program, and the other decisions take none",
                ));
            }
        };
        let run = abacist_engine::decide_review(&call.engine.cx, &review, ruling).await?;
        let answer =
            run.map(|run| Answered::of(&call, &run, &RenderOptions::default())).transpose()?;
        Ok(Ruled { review: find(&call.engine, &review.id).await?, answer })
    });
    work.await.map(Json)
}

/// Run a program on the question's data, to see what it gives. That decides nothing.
#[utoipa::path(post, path = "/v1/reviews/{id}/try", tag = "reviews", params(("id" = String, Path, example = "last")),
    request_body = Program, responses((status = 200, body = Executed)))]
pub(crate) async fn try_program(
    client: Client,
    InPath(id): InPath<String>,
    Body(program): Body<Program>,
) -> JsonResult<Executed> {
    client.token.needs(&[Scope::Exec])?;
    let work = client.call(&[Scope::Review]).await?.work(|call| async move {
        let review = find(&call.engine, &id).await?;
        let database =
            database_of(&call, &find_run(&call.engine, &review.id).await?, false).await?;
        let run =
            abacist_engine::try_for_review(&call.engine.cx, &review, program, database.as_deref())
                .await?;
        Executed::of(&call, &run, &RenderOptions::default())
    });
    work.await.map(Json)
}

/// Take its decision back, so that it waits again.
#[utoipa::path(delete, path = "/v1/reviews/{id}", tag = "reviews", params(("id" = String, Path, example = "last")), responses((status = 200, body = Review)))]
pub(crate) async fn reopen_review(
    client: Client,
    InPath(id): InPath<String>,
) -> JsonResult<Review> {
    let engine = client.view(&[Scope::Review])?;
    let review = find(&engine, &id).await?;
    abacist_engine::reopen_review(&engine.cx, &review).await?;
    find(&engine, &review.id).await.map(Json)
}

//! abacist's own API.

pub(crate) mod ask;
mod calls;
mod downloads;
pub(crate) mod exec;
pub(crate) mod files;
mod flows;
mod glossary;
pub(crate) mod jobs;
pub(crate) mod recipes;
mod records;
mod reviews;
mod runs;
mod sessions;
mod stats;
pub(crate) mod status;
mod stream;

pub(crate) use records::{Answered, Executed};

use crate::app::Routes;
use utoipa_axum::routes;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(ask::ask))
        .routes(routes!(exec::exec))
        .routes(routes!(calls::reply_to_call))
        .routes(routes!(jobs::submit_job))
        .routes(routes!(jobs::show_job, jobs::cancel_job))
        .routes(routes!(files::upload_file, files::list_files))
        .routes(routes!(files::show_file, files::delete_file))
        .routes(routes!(files::download_file))
        .routes(routes!(files::inspect))
        .routes(routes!(glossary::add_glossary_entry, glossary::list_glossary))
        .routes(routes!(glossary::remove_glossary_entry))
        .routes(routes!(sessions::name_a_session, sessions::list_sessions))
        .routes(routes!(sessions::show_session, sessions::delete_session))
        .routes(routes!(sessions::fork_session))
        .routes(routes!(sessions::undo_turn))
        .routes(routes!(sessions::set_title))
        .routes(routes!(sessions::list_turns))
        .routes(routes!(sessions::download_session_report))
        .routes(routes!(recipes::save_recipe, recipes::list_recipes))
        .routes(routes!(recipes::show_recipe, recipes::delete_recipe))
        .routes(routes!(recipes::run_recipe))
        .routes(routes!(recipes::inspect_for_recipe))
        .routes(routes!(recipes::download_recipe))
        .routes(routes!(flows::run_flow))
        .routes(routes!(runs::list_runs))
        .routes(routes!(runs::show_run))
        .routes(routes!(downloads::download_result, downloads::export_result))
        .routes(routes!(downloads::download_report))
        .routes(routes!(downloads::download_artifact))
        .routes(routes!(runs::replay_run))
        .routes(routes!(runs::apply_run))
        .routes(routes!(reviews::rate_run, reviews::clear_rating))
        .routes(routes!(reviews::list_reviews))
        .routes(routes!(reviews::show_review, reviews::decide_review, reviews::reopen_review))
        .routes(routes!(reviews::try_program))
        .routes(routes!(stats::stats))
        .routes(routes!(stats::list_evals))
        .routes(routes!(stats::compare_evals))
        .routes(routes!(status::about))
        .routes(routes!(status::metrics))
}

//! The facade: wires the other crates together for the command line, the library and the server,
//! and gives them one place to import from.
//!
//! [`Engine`] opens the store, the executor and the models. Nearly all else is a function of another
//! crate that takes the engine's `cx`. What is left here concerns the installation as a whole:
//! `doctor`, `setup`, export, pruning and reports.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

#[cfg_attr(not(feature = "cluster"), path = "no_cluster.rs")]
mod cluster;
mod conversations;
pub mod doctor;
mod engine;
mod export;
mod packages;
mod prune;
mod report;
mod setup;
mod store;

pub use abacist_replay::workbook::result_file;
pub use cluster::Cluster;
#[cfg(feature = "cluster")]
pub use cluster::open_worker;
pub use conversations::{Conversation, list_conversations, set_title, title_of};
pub use engine::{Engine, EngineOptions};
pub use export::export_store;
pub use packages::{add_packages, remove_packages};
pub use prune::{prune, prune_runs};
pub use report::{check_report_path, run_report, session_report, write_report};
pub use setup::{set_up_language, set_up_local_model, warm_python};

pub use abacist_config::{
    AddedPackage, AddedPackages, Config, Offer, ServerSettings, Settings, SettingsTable, is_plain,
    language_named, one_of, parse_age,
};
pub use abacist_data::{MOST_FILES, Source, Table, text};
pub use abacist_document::{Format, Schema, reordered};
pub use abacist_eval as eval;
pub use abacist_eval::{statistics, stats};
pub use abacist_execution::{
    access::Access,
    caller::{CallFunction, Caller, OnOutput},
    context::new_id,
    database::recorded_target,
    disk::release_upload,
    exec::{MAX_PROGRAM_BYTES, MAX_STDIN_BYTES, Script, exec_script},
    inputs::{FileSpec, Inputs, Writes},
    inspect::{Inspection, inspect_inputs},
    interruption::Interruption,
    runs::{find_run, load_artifacts, load_run, run_or_its_flow, settled_run},
    session::{
        Session, delete_session, delete_session_files, fork_session, is_missing_from_session,
        known_session, list_sessions, open_session, session_bytes,
    },
    tools::{search_tools, tool_names},
    wanted::{AnswerTemplate, OutputSpec, read_schema, render},
    write_status::{may_have_written, write_status},
};
pub use abacist_program::explain::explain;
pub use abacist_replay::{
    apply::{apply_writes, awaiting_apply, to_apply},
    follow_up::last_session,
    replay::{Replay, replay},
};
pub use abacist_runtime::{LanguageProfile, Load};
pub use abacist_solver::{
    allowance::{Allowance, Period},
    examples::{
        add_example, clear_rating, list_examples, load_example, rate_run, remove_example,
        similar_examples,
    },
    glossary::{add_glossary_entry, list_glossary, remove_glossary_entry},
    question::{AskMode, Chat, LONGEST_CONTEXT, LONGEST_QUESTION, Question},
    reply::{reattach_database, replied_to},
    review::{
        Review, ReviewAction, decide_review, list_reviews, load_review, reopen_review,
        try_for_review,
    },
    template::{TemplateSummary, list_templates, override_template, template_diff, template_text},
};
pub use abacist_store::{
    Decision, Example, GlossaryEntry, RatingFilter, RunFilter, RunSummary, SessionSummary,
};
pub use abacist_tools::{Arguments, SEARCH_TOOLS, Tool, is_a_name, schema_of};
pub use abacist_workflow::{
    flow::{Flow, FlowOptions, run_flow, run_given_flow},
    recipe::{
        RecipeSummary, inspect_for_recipe, list_recipes, recipe_path, refresh_recipes, run_recipe,
        save_conversation, save_recipe,
    },
};

//! `abacist review`

use crate::{
    NO_ANSWER,
    exec::read_program,
    output::{columns, indented, local_time, one_line, print_json, print_line, say},
};
use abacist_engine::{Decision, Engine, ReviewAction, list_reviews, load_review};
use abacist_types::{Answer, Candidate, Language, Result};
use clap::Subcommand;
use serde_json::json;
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum Review {
    /// Those that wait, oldest first
    List {
        /// Those that are decided too
        #[arg(long)]
        all: bool,
    },
    /// The question and its candidates
    Show {
        /// An id, the start of one, or `last`
        #[arg(default_value = "last")]
        id: String,
    },
    /// Make a candidate the answer
    Accept {
        id: String,
        /// Its number, if there are several
        candidate: Option<usize>,
    },
    /// Run a program of your own, and make its value the answer
    Edit {
        id: String,
        /// The program [default: standard input]
        #[arg(value_name = "FILE")]
        program: Option<PathBuf>,
        /// [default: by the file's extension, or else that of the first candidate]
        #[arg(short, long, value_name = "LANG", value_parser = crate::parsers::language)]
        language: Option<Language>,
        /// The database's URL, if that needs a password
        #[arg(long, value_name = "URL")]
        db: Option<String>,
    },
    /// Close it with no answer
    Reject { id: String },
    /// Take its decision back, so that it waits again
    Undo { id: String },
}

pub async fn run(engine: &Engine, command: Option<&Review>, json: bool) -> Result<u8> {
    let (review, ruling) = match command.unwrap_or(&Review::List { all: false }) {
        Review::List { all } => return list(engine, *all, json).await.map(|()| 0),
        Review::Show { id } => {
            let review = load_review(&engine.cx, id).await?;
            let state = state(&review.decision);
            let shown = format!(
                "Review {}: {state}\nQuestion:\n{}No answer: {}\n{}",
                review.id,
                indented(&review.question),
                review.reason,
                candidates(&review.candidates)
            );
            return if json { print_json(&review) } else { print_line(shown.trim_end()) }
                .map(|()| 0);
        }
        Review::Undo { id } => {
            let review = load_review(&engine.cx, id).await?;
            abacist_engine::reopen_review(&engine.as_owner_of(&review.id).await?.cx, &review)
                .await?;
            say(&format!("Review {} waits.", review.id));
            return if json {
                print_json(&json!({"status": "ok", "id": review.id}))
            } else {
                Ok(())
            }
            .map(|()| 0);
        }
        Review::Accept { id, candidate } => {
            (load_review(&engine.cx, id).await?, ReviewAction::Accept(*candidate))
        }
        Review::Reject { id } => (load_review(&engine.cx, id).await?, ReviewAction::Reject),
        Review::Edit { id, program, language, db } => {
            let review = load_review(&engine.cx, id).await?;
            let fallback = review.candidates.first().map(|first| first.program.language);
            let program =
                read_program(engine, program.as_deref(), *language, fallback, None).await?;
            (review, ReviewAction::Edit(program, db.clone()))
        }
    };
    let owner = engine.as_owner_of(&review.id).await?;
    let answer =
        abacist_engine::decide_review(&owner.cx, &review, ruling).await?.as_ref().map(Answer::from);
    match &answer {
        Some(answer) if json => print_json(answer),
        Some(Answer { result: Some(value), .. }) => print_line(value.text()),
        None if json => {
            print_json(&json!({"status": "ok", "id": review.id, "decision": "rejected"}))
        }
        _ => Ok(()),
    }?;
    match answer {
        Some(Answer { error: Some(problem), .. }) => {
            say(&format!(
                "error: {}\n{}hint: the review still waits",
                problem.message,
                indented(&problem.trace.unwrap_or_default())
            ));
            return Ok(NO_ANSWER);
        }
        Some(answer) => say(&format!("The answer is run {}.", answer.id)),
        None => say(&format!("Review {} is rejected.", review.id)),
    }
    Ok(0)
}

async fn list(engine: &Engine, all: bool, json: bool) -> Result<()> {
    let reviews = list_reviews(&engine.cx, all).await?;
    let row = |review: &abacist_engine::Review| {
        let values: Vec<_> =
            review.candidates.iter().map(|candidate| candidate.result.text()).collect();
        [
            review.id.clone(),
            local_time(review.asked_at),
            state(&review.decision),
            one_line(&values.join(" | "), 30),
            one_line(&review.question, 48),
        ]
    };
    if json {
        print_json(&json!({"reviews": reviews}))
    } else if reviews.is_empty() {
        say("Nothing waits for a person.");
        Ok(())
    } else {
        print_line(&columns(
            ["ID", "ASKED", "STATE", "CANDIDATES", "QUESTION"],
            reviews.iter().map(row),
        ))
    }
}

fn state(decision: &Option<Decision>) -> String {
    match decision {
        None => "waiting".into(),
        Some(Decision::Accepted { answer }) => format!("accepted as {answer}"),
        Some(Decision::Edited { answer }) => format!("edited as {answer}"),
        Some(Decision::Rejected) => "rejected".into(),
    }
}

/// A numbered list of a vote's candidates, each with its program.
pub fn candidates(candidates: &[Candidate]) -> String {
    let show = |(Candidate { result, program, votes, weight, .. }, number): (&Candidate, usize)| {
        let plural = if *votes == 1 { "" } else { "s" };
        format!(
            "Candidate {number}: {} ({votes} vote{plural}, weight {weight:.2})\n{}",
            one_line(result.text(), 200),
            indented(&program.source)
        )
    };
    candidates.iter().zip(1..).map(show).collect()
}

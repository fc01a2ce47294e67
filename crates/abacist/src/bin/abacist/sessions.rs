//! `abacist sessions`, and the flags that name one.

use crate::{
    deliver::hand_over_report,
    output::{columns, indented, local_time, one_line, print_json, print_line, say},
};
use abacist_engine::{
    Conversation, Engine, Session, delete_session, fork_session, known_session, last_session,
    list_conversations, open_session, session_report, set_title,
};
use abacist_types::Result;
use clap::{Args, Subcommand};
use serde_json::json;
use std::path::PathBuf;

#[derive(Args)]
pub struct SessionFlags {
    /// Continue the last session, or the last question
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    continues: bool,
    /// Continue this session, or start it
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
}

impl SessionFlags {
    /// The session that the flags name or continue, if any.
    pub async fn open(&self, engine: &Engine) -> Result<Option<Session>> {
        if !self.continues {
            return self
                .session
                .as_deref()
                .map(|name| open_session(&engine.cx, Some(name)))
                .transpose();
        }
        let session = last_session(&engine.cx).await?;
        let after = session.last_subject().await?.map(|subject| format!(", after: {subject}"));
        say(&format!("Continuing the session {}{}", session.name(), after.unwrap_or_default()));
        Ok(Some(session))
    }
}

/// Waits until the session's state is saved, which happens after a turn's answer is given.
pub async fn flush(session: Option<&Session>) {
    if let Some(session) = session {
        session.flush().await;
    }
}

#[derive(Subcommand)]
pub enum Sessions {
    /// The one that was used last comes first
    List,
    /// Its turns, and what it holds
    Show { name: String },
    /// Write its turns as one HTML file that can be sent
    Report {
        name: String,
        /// [default: standard output]
        file: Option<PathBuf>,
    },
    /// Give it a title, which its report has too
    Title { name: String, title: String },
    /// Make the session NEW, which starts from this one's state
    Fork { name: String, new: String },
    /// Take its last turn back
    Undo { name: String },
    /// Remove its turns and all that it holds. Its runs stay on the record
    Delete { name: String },
}

pub async fn run(engine: &Engine, command: Option<&Sessions>, json: bool) -> Result<u8> {
    match command.unwrap_or(&Sessions::List) {
        Sessions::List => match list_conversations(&engine.cx, "").await? {
            all if json => print_json(&json!({"sessions": all}))?,
            all if all.is_empty() => say("There are no sessions yet."),
            all => {
                let rows = all.into_iter().map(|Conversation { session, title }| {
                    [
                        session.name,
                        session.turns.to_string(),
                        local_time(session.used_at),
                        one_line(&title, 60),
                    ]
                });
                print_line(&columns(["NAME", "TURNS", "USED", "TITLE"], rows))?;
            }
        },
        Sessions::Show { name } => show(&known_session(&engine.cx, name).await?, json).await?,
        Sessions::Report { name, file } => {
            let html = session_report(&engine.cx, &known_session(&engine.cx, name).await?).await?;
            hand_over_report(&html, file.as_deref())?
        }
        Sessions::Title { name, title } => {
            set_title(&engine.cx, &known_session(&engine.cx, name).await?, title).await?;
            if json {
                print_json(&json!({"status": "ok"}))?;
            }
        }
        Sessions::Fork { name, new } => {
            let (session, fork) =
                (known_session(&engine.cx, name).await?, open_session(&engine.cx, Some(new))?);
            engine.cx.unless_interrupted(fork_session(&engine.cx, &session, &fork)).await?;
            if json {
                print_json(&json!({"status": "ok", "session": new}))?;
            }
        }
        Sessions::Undo { name } => undo(&known_session(&engine.cx, name).await?, json).await?,
        Sessions::Delete { name } => {
            delete_session(&engine.cx, &known_session(&engine.cx, name).await?).await?;
            if json {
                print_json(&json!({"status": "ok"}))?;
            }
        }
    }
    Ok(0)
}

pub async fn show(session: &Session, json: bool) -> Result<()> {
    let (turns, held) = session.describe().await?;
    if json {
        return print_json(&json!({"name": session.name(), "turns": turns, "holds": held}));
    }
    print_line(
        format!("Turns:\n{}Holds:\n{}", indented(&turns.join("\n")), indented(&held.join("\n")))
            .trim_end(),
    )
}

pub async fn undo(session: &Session, json: bool) -> Result<()> {
    let undone = session.undo().await?;
    say(&undone
        .as_ref()
        .map_or("There is no turn to undo.".into(), |subject| format!("Undone: {subject}")));
    if json { print_json(&json!({"status": "ok", "undone": undone})) } else { Ok(()) }
}

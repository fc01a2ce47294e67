//! A session of the library's.

use crate::{Abacist, Answer, Ask, Error, Exec, Execution};

/// Turns whose variables, tables, files and results carry over. Clones are the same session.
#[derive(Clone)]
pub struct Session {
    pub(crate) abacist: Abacist,
    pub(crate) session: abacist_engine::Session,
}

impl Session {
    /// The name by which [`Abacist::session`] finds this session again, in any process.
    pub fn name(&self) -> &str {
        self.session.name()
    }

    /// Asks a question as the session's next turn, like [`Abacist::ask`]. A turn with no answer
    /// leaves the session as it was.
    pub async fn ask(&self, ask: impl Into<Ask>) -> Result<Answer, Error> {
        let mut ask = ask.into();
        ask.0.session = Some(self.session.clone());
        self.abacist.ask(ask).await
    }

    /// Runs a program as the session's next turn, like [`Abacist::exec`]. A program that fails
    /// leaves the session as it was.
    pub async fn exec(&self, mut exec: Exec) -> Result<Execution, Error> {
        exec.0.session = Some(self.session.clone());
        self.abacist.exec(exec).await
    }

    /// A new session that starts from this one's state. Neither sees the other's later changes.
    pub async fn fork(&self) -> Result<Self, Error> {
        let cx = &self.abacist.engine.cx;
        let fork = abacist_engine::open_session(cx, None)?;
        abacist_engine::fork_session(cx, &self.session, &fork).await?;
        Ok(Self { abacist: self.abacist.clone(), session: fork })
    }

    /// Takes the last turn back. Returns whether there was one.
    pub async fn undo(&self) -> Result<bool, Error> {
        Ok(self.session.undo().await?.is_some())
    }

    /// Its turns as one HTML file that can be sent.
    pub async fn report(&self) -> Result<String, Error> {
        abacist_engine::session_report(&self.abacist.engine.cx, &self.session).await
    }

    /// Saves its turns as one recipe, and returns any warnings.
    pub async fn save_recipe(&self, name: &str) -> Result<Vec<String>, Error> {
        let saved =
            abacist_engine::save_conversation(&self.abacist.engine.cx, &self.session, name, false);
        saved.await.map(|(_, notes)| notes)
    }

    /// Waits until the last turn's variables are saved. Call it before the process exits.
    pub async fn flush(&self) {
        self.session.flush().await;
    }
}

//! Finds runs.

use crate::Engine;
use abacist_store::RunSummary;
use abacist_types::{Artifact, ErrorKind, Result, Run};

impl Engine {
    pub async fn runs(&self, limit: u32) -> Result<Vec<RunSummary>> {
        self.store.list("", limit).await
    }

    /// The run whose id is, or starts with, `name`. `last` is the newest.
    pub async fn run(&self, name: &str) -> Result<Run> {
        let (prefix, limit) = if name == "last" { ("", 1) } else { (name, 2) };
        let problem = match &self.store.list(prefix, limit).await?[..] {
            [only] => return self.whole(only).await,
            [] if name == "last" => "there are no runs yet".into(),
            [] => format!("there is no run {name:?}"),
            _ => format!("more than one run starts with {name:?}"),
        };
        Err(ErrorKind::Usage.error(problem).or_hint("`abacist runs list` shows the ids"))
    }

    /// The run with this very id.
    pub async fn find_run(&self, id: &str) -> Result<Option<Run>> {
        match self.store.list(id, 1).await?.iter().find(|run| run.id == id) {
            Some(summary) => self.whole(summary).await.map(Some),
            None => Ok(None),
        }
    }

    /// The flow or the plan that `step` is a step of, if that is its flow's last run.
    pub(crate) async fn flow_of(&self, step: &Run) -> Result<Option<Run>> {
        for last in self.store.flow_runs().await? {
            let flow = self.run(&last.run).await?;
            if flow.children().any(|(_, id)| id == step.id) {
                return Ok(Some(flow));
            }
        }
        Ok(None)
    }

    /// As [`run`](Self::run), but `last` is the whole flow if the newest run is one of its steps.
    pub async fn run_or_its_flow(&self, name: &str) -> Result<Run> {
        let run = self.run(name).await?;
        if name != "last" {
            return Ok(run);
        }
        Ok(self.flow_of(&run).await?.unwrap_or(run))
    }

    async fn whole(&self, RunSummary { id, started_at, .. }: &RunSummary) -> Result<Run> {
        Ok(Run { id: id.clone(), started_at: *started_at, steps: self.store.steps(id).await? })
    }

    /// The files that a run's last program made, with their content.
    pub async fn artifacts(&self, run: &Run) -> Result<Vec<Artifact>> {
        let mut whole = Vec::new();
        for kept in run.last_execution().iter().flat_map(|(_, execution)| &execution.artifacts) {
            let content = self.store.blob(&kept.sha256).await?;
            whole.push(Artifact::new(kept.name.clone(), kept.media_type.clone(), content));
        }
        Ok(whole)
    }
}

#![cfg(test)]

mod owners;
mod trail;

use abacist_store::{SqliteStore, Store};
use abacist_types::{Job, Outcome, Run, Step};
use sqlx::{Connection, SqliteConnection};
use std::path::Path;

async fn open(folder: &Path) -> abacist_types::Result<SqliteStore> {
    SqliteStore::open(&folder.join("store.sqlite")).await
}

async fn run_sql(folder: &Path, sql: &'static str) {
    let address = format!("sqlite://{}/store.sqlite?mode=rwc", folder.display());
    let mut connection = SqliteConnection::connect(&address).await.unwrap();
    sqlx::raw_sql(sql).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

fn started(id: &str, question: &str) -> Run {
    let job = Job::Ask {
        question: question.into(),
        model: "local".into(),
        answer_type: None,
        is_eval: false,
        schema: None,
    };
    let step = Step::Started { job, inputs: Vec::new(), seed: 1, abacist_version: "0".into() };
    Run { id: id.into(), started_at: jiff::Timestamp::UNIX_EPOCH, steps: vec![step] }
}

fn finished(id: &str, question: &str) -> Run {
    let mut run = started(id, question);
    run.steps.push(Step::Finished { outcome: Outcome::Ran(None), timing: Default::default() });
    run
}

#[tokio::test]
async fn short_and_long_steps_come_back_whole() {
    let folder = tempfile::tempdir().unwrap();
    let runs =
        [started("a1", "short'); DROP TABLE runs; --"), started("b2", &"long é ".repeat(5000))];
    for run in &runs {
        open(folder.path()).await.unwrap().append(run, 0).await.unwrap();
    }
    let store = open(folder.path()).await.unwrap();
    for run in &runs {
        assert_eq!(store.steps(&run.id).await.unwrap(), run.steps);
    }
    let ids = async |prefix| {
        store.list(prefix, 9).await.unwrap().into_iter().map(|run| run.id).collect::<Vec<_>>()
    };
    assert_eq!(ids("").await, ["b2", "a1"]);
    assert_eq!(ids("a").await, ["a1"]);
    assert!(ids("%").await.is_empty());
}

#[tokio::test]
async fn a_step_that_is_written_again_is_kept_once() {
    let folder = tempfile::tempdir().unwrap();
    let (store, mut run) = (open(folder.path()).await.unwrap(), started("a", "q"));
    store.append(&run, 0).await.unwrap();
    assert_eq!(store.list("", 9).await.unwrap()[0].status, "unfinished");
    run.steps.push(Step::Finished { outcome: Outcome::Ran(None), timing: Default::default() });
    store.append(&run, 0).await.unwrap();
    assert_eq!(store.steps("a").await.unwrap(), run.steps);
    let statuses: Vec<_> =
        store.list("", 9).await.unwrap().into_iter().map(|run| run.status).collect();
    assert_eq!(statuses, ["ok"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn many_commands_can_make_the_store_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut commands = tokio::task::JoinSet::new();
    for id in 0..8 {
        let path = folder.path().to_owned();
        commands.spawn(async move {
            open(&path).await?.append(&started(&id.to_string(), "q"), 0).await
        });
    }
    assert_eq!(commands.join_all().await, vec![Ok(()); 8]);
    assert_eq!(open(folder.path()).await.unwrap().list("", 99).await.unwrap().len(), 8);
}

#[tokio::test]
async fn a_store_from_a_later_release_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    drop(open(folder.path()).await.unwrap());
    run_sql(folder.path(), "INSERT INTO _sqlx_migrations VALUES (99, '', 0, 1, x'', 0)").await;
    let error = open(folder.path()).await.err().unwrap();
    assert!(error.message.ends_with("it has format 99, from a newer abacist"), "{error}");
}

/// `format-1.sql` is a dump of a real store, with every kind of step. It must never change.
#[tokio::test]
async fn a_store_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    run_sql(folder.path(), include_str!("format-1.sql")).await;
    let store = open(folder.path()).await.unwrap();
    let mut outcomes = Vec::new();
    for summary in store.list("", 99).await.unwrap() {
        let run = Run {
            steps: store.steps(&summary.id).await.unwrap(),
            id: summary.id,
            started_at: summary.started_at,
        };
        let outcome = run.outcome().unwrap().0;
        outcomes.push((
            outcome.status(),
            outcome.value().map(ToString::to_string),
            run.steps.len(),
        ));
    }
    let value = |text: &str| Some(text.to_owned());
    assert_eq!(
        outcomes,
        [
            ("failed", None, 4),
            ("ok", value("1208925819614629174706176"), 3),
            ("answered", value("42"), 11)
        ]
    );
}

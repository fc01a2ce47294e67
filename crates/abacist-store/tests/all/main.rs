#![cfg(test)]

#[macro_use]
mod places;

mod owners;
#[path = "../../../abacist/tests/all/postgres.rs"]
mod postgres;
mod trail;
mod transfer;

use abacist_store::NewTurn;
use abacist_types::{Job, Outcome, Run, Step};
use places::Engine;

on_both!(
    short_and_long_steps_come_back_whole,
    a_step_that_is_written_again_is_kept_once,
    a_turn_and_the_end_of_its_run_are_written_together_or_not_at_all,
    many_commands_can_make_the_store_at_once,
    a_store_from_a_later_release_is_refused,
);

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

fn turn(parent: Option<i64>, body: &str) -> NewTurn {
    NewTurn {
        session: "work".into(),
        parent,
        replaces_later_turns: false,
        body: body.into(),
        state: "{}".into(),
    }
}

async fn a_turn_and_the_end_of_its_run_are_written_together_or_not_at_all(engine: Engine) {
    let place = engine.new_place().await;
    let (store, other) = (place.open().await.unwrap(), place.open().await.unwrap());
    other.append(&finished("elsewhere", "q"), 0).await.unwrap();
    let first = store.append_with_turn(&finished("a", "q"), 0, &turn(None, "1")).await.unwrap();
    let overtaken = store.append_with_turn(&finished("b", "q"), 0, &turn(None, "2")).await;
    store.abandon_run("c").await.unwrap();
    let abandoned = store.append_with_turn(&finished("c", "q"), 0, &turn(Some(first), "3")).await;
    assert!(overtaken.is_err() && abandoned.is_err());
    store.append(&finished("later", "q"), 0).await.unwrap();
    assert_eq!(other.last_turn("work").await.unwrap(), Some(first));
    let verdict = other.verify(None).await.unwrap();
    assert_eq!((verdict.runs, verdict.unfinished, verdict.faults), (3, 0, Vec::new()));
}

async fn short_and_long_steps_come_back_whole(engine: Engine) {
    let place = engine.new_place().await;
    let runs =
        [started("a1", "short'); DROP TABLE runs; --"), started("b2", &"long é ".repeat(5000))];
    for run in &runs {
        place.open().await.unwrap().append(run, 0).await.unwrap();
    }
    let store = place.open().await.unwrap();
    for run in &runs {
        assert_eq!(store.steps(&run.id).await.unwrap(), run.steps);
    }
    let ids = async |prefix| {
        store.list(prefix, 9).await.unwrap().into_iter().map(|run| run.id).collect::<Vec<_>>()
    };
    assert_eq!(ids("").await, ["b2", "a1"]);
    assert_eq!(ids("a").await, ["a1"]);
    assert!(ids("%").await.is_empty() && ids("\0").await.is_empty());
}

async fn a_step_that_is_written_again_is_kept_once(engine: Engine) {
    let place = engine.new_place().await;
    let (store, mut run) = (place.open().await.unwrap(), started("a", "q"));
    store.append(&run, 0).await.unwrap();
    assert_eq!(store.list("", 9).await.unwrap()[0].status, "unfinished");
    run.steps.push(Step::Finished { outcome: Outcome::Ran(None), timing: Default::default() });
    store.append(&run, 0).await.unwrap();
    assert_eq!(store.steps("a").await.unwrap(), run.steps);
    let statuses: Vec<_> =
        store.list("", 9).await.unwrap().into_iter().map(|run| run.status).collect();
    assert_eq!(statuses, ["ok"]);
}

async fn many_commands_can_make_the_store_at_once(engine: Engine) {
    let place = engine.new_place().await;
    let mut commands = tokio::task::JoinSet::new();
    for id in 0..8 {
        let place = place.clone();
        commands.spawn(async move {
            place.open().await?.append(&started(&id.to_string(), "q"), 0).await
        });
    }
    assert_eq!(commands.join_all().await, vec![Ok(()); 8]);
    assert_eq!(place.open().await.unwrap().list("", 99).await.unwrap().len(), 8);
}

async fn a_store_from_a_later_release_is_refused(engine: Engine) {
    let place = engine.new_place().await;
    drop(place.open().await.unwrap());
    place.run_sql("INSERT INTO _sqlx_migrations SELECT 99, '', installed_on, success, checksum, 0 FROM _sqlx_migrations LIMIT 1").await;
    let error = place.open().await.err().unwrap();
    assert!(error.message.ends_with("it has format 99, from a newer abacist"), "{error}");
}

//! An export moves a whole store, from either engine to the other.

use crate::{
    finished,
    places::{Engine, Place},
    started,
};
use abacist_store::{Decision, Example, GlossaryEntry, NewJob, Spending, Store, TokenRecord};
use abacist_types::{Finish, Input, Language, Program, Reply, Step};
use jiff::{Timestamp, civil::Date};

/// Something in every table, and a run too long for one statement.
async fn fill(operator: &dyn Store) {
    let (store, program) = (operator.for_owner("ann"), Program::new(Language::Python, "1"));
    let mut run = finished("r1", &format!("a null \0 and {}", "é".repeat(9000)));
    let Step::Started { inputs, .. } = &mut run.steps[0] else { panic!() };
    inputs.push(Input {
        name: "stdin".into(),
        sha256: store.put_blob("r1", b"\0\xff").await.unwrap(),
    });
    store.append(&run, 0).await.unwrap();
    let mut long = started("r2", "unfinished");
    for written in (0..3000).step_by(500) {
        long.steps.resize(written + 500, Step::Private);
        store.append(&long, written).await.unwrap();
    }
    store.rate("r1", true).await.unwrap();
    store.set_session_title("year", "The year's sales").await.unwrap();
    store.save_program("r1", "key", &program).await.unwrap();
    store.begin_write("r1", "r2", "r2").await.unwrap();
    store
        .add_example(&Example {
            id: "r1".into(),
            question: "q".into(),
            program,
            day: Date::ZERO,
            data: vec![],
        })
        .await
        .unwrap();
    store
        .open_review("r1")
        .await
        .and(store.decide_review("r1", &Decision::Rejected).await)
        .unwrap();
    let (id, text) = ("g1".into(), "A big sale has over 30 units.".into());
    let entry = GlossaryEntry { id, text, data: vec!["sales.csv".into()], keys: vec!["k".into()] };
    store.add_glossary_entry(&entry).await.unwrap();
    store.set_flow_run("identity", "r2").await.unwrap();
    store
        .cache_reply(
            "key",
            &Reply {
                log_probabilities: Vec::new(),
                text: "t".into(),
                finish: Finish::Complete,
                usage: Default::default(),
                function_call: None,
            },
        )
        .await
        .unwrap();
    store.eval_day("key", Date::ZERO, false).await.unwrap();
    store.save_eval("e1", "{}", "[]").await.unwrap();
    let token = TokenRecord {
        name: "ann".into(),
        sha256: "h".into(),
        created_at: Timestamp::UNIX_EPOCH,
        body: "{}".into(),
    };
    store.add_token(&token).await.unwrap();
    store
        .charge("", Spending { tokens: 7, cost_usd: 0.1 + 0.2 }, Spending::UNBOUNDED)
        .await
        .unwrap();
    let first = store.add_turn(&crate::turn(None, "1")).await.unwrap();
    store.add_turn(&crate::turn(Some(first), "2")).await.unwrap();
    store
        .add_job(
            NewJob {
                id: "j1",
                key: Some("k"),
                kind: "exec",
                language: "sql",
                request: "{}",
                request_sha256: "h",
            },
            9,
        )
        .await
        .unwrap();
}

/// Without its header, which has the time.
async fn exported(store: &dyn Store) -> (String, String) {
    let mut out = Vec::new();
    store.export(None, &|_, _| true, &mut out).await.unwrap();
    let text = String::from_utf8(out).unwrap();
    (text.split_once('\n').unwrap().1.into(), text)
}

async fn tables(place: &Place) -> Vec<String> {
    let list = match place {
        Place::File(_) => {
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'sqlite_sequence' ORDER BY 1"
        }
        Place::Database(_) => {
            "SELECT tablename::text COLLATE \"C\" FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
        }
    };
    place.run_sql(list).await
}

#[tokio::test]
async fn everything_goes_to_postgresql_and_back() {
    let (sqlite, postgres) = (Engine::sqlite(), Engine::postgres());
    let places = [sqlite.new_place().await, postgres.new_place().await, sqlite.new_place().await];
    let first = places[0].open().await.unwrap();
    fill(&*first).await;
    let (content, mut export) = exported(&*first).await;
    for place in &places[1..] {
        let store = place.open().await.unwrap();
        assert_eq!(store.import(&mut export.as_bytes()).await.unwrap(), 2);
        let again = exported(&*store).await;
        assert!(again.0 == content);
        export = again.1;
        let mut own_tables = tables(place).await;
        // Only a cluster has these, and `cluster pull` moves its files.
        own_tables.retain(|table| !["files", "paces"].contains(&&**table));
        assert_eq!(own_tables, tables(&places[0]).await);
        // A table that no export holds would be empty here. These hold nothing that lasts.
        own_tables.retain(|table| {
            !["abandoned", "digests", "search_texts", "unchained"].contains(&&**table)
        });
        for table in own_tables {
            assert_eq!(
                place.run_sql(&format!("SELECT 'a row' FROM {table} LIMIT 1")).await,
                ["a row"],
                "{table}"
            );
        }
        let own = store.for_owner("ann");
        let next =
            own.add_turn(&crate::turn(own.last_turn("work").await.unwrap(), "3")).await.unwrap();
        assert_eq!(own.history(next).await.unwrap(), ["1", "2", "3"]);
        own.append(&finished("r3", "later"), 0).await.unwrap();
        let verdict = store.verify(None).await.unwrap();
        assert_eq!((verdict.runs, verdict.unfinished, verdict.faults), (2, 1, vec![]));
    }
}

on_both!(a_faulty_export_is_refused_whole);

async fn a_faulty_export_is_refused_whole(engine: Engine) {
    let source = engine.new_place().await.open().await.unwrap();
    fill(&*source).await;
    let (export, target) =
        (exported(&*source).await.1, engine.new_place().await.open().await.unwrap());
    let without = |sign: &str| {
        export.split_inclusive('\n').filter(|line| !line.contains(sign)).collect::<String>()
    };
    let mut partial = Vec::new();
    source.export(Some(Timestamp::UNIX_EPOCH), &|_, _| true, &mut partial).await.unwrap();
    for (faulty, why) in [
        (without(r#""record":"end""#), "it has no end"),
        (without(r#""record":"header""#), "line 1 of the export: the header must come first"),
        (export.replacen(r#""format":1"#, r#""format":2"#, 1), "its format is 2"),
        (
            export.replace(r#""base64":"AP8=""#, r#""base64":"AP4=""#),
            "the file does not have its hash",
        ),
        (export.replace(r#""table":"evals""#, r#""table":"runs; --""#), "there is no table"),
        (export[..export.len() / 2].into(), "EOF while parsing"),
        (export.repeat(2), "it comes after the end"),
        (String::from_utf8(partial).unwrap(), "with no --since"),
    ] {
        let error = target.import(&mut faulty.as_bytes()).await.unwrap_err();
        assert!(error.message.contains(why), "{error}");
        assert_eq!(target.list("", 9).await.unwrap(), []);
    }
    let as_windows_saves_it = format!("\u{feff}{}\r\n", export.replace('\n', "\r\n"));
    assert_eq!(target.import(&mut as_windows_saves_it.as_bytes()).await.unwrap(), 2);
    assert!(
        target
            .import(&mut export.as_bytes())
            .await
            .unwrap_err()
            .message
            .ends_with("has runs already")
    );
}

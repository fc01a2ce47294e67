use crate::support::{User, cache, program, refusal};
use abacist::{Abacist, AnswerStatus, Ask, Data, ErrorKind, Exec, FailureKind, ValueType};
use std::time::Duration;

async fn open(user: &User) -> Abacist {
    user.write(
        "config.toml",
        format!("[models.{:?}]\nbase_url = '{}/v1'", user.model(), user.server.uri()),
    );
    let builder = Abacist::builder().home(user.home.path()).cache(cache());
    builder.model(&user.model()).timeout(Duration::from_secs(60)).build().await.unwrap()
}

#[tokio::test]
async fn a_programs_failure_is_a_result_and_ours_is_an_error() {
    let user = User::new([program("84 / 2"), refusal(401, "no")]).await;
    let abacist = open(&user).await;
    let asking = abacist.clone();
    let answer =
        tokio::spawn(
            async move { asking.ask(Ask::new("q").answer_type(ValueType::Integer)).await },
        );
    let answer = answer.await.unwrap().unwrap();
    assert_eq!(
        (answer.status, answer.result.unwrap().as_i64()),
        (AnswerStatus::Answered, Some(42))
    );
    assert_eq!(abacist.ask("q").await.unwrap_err().kind, ErrorKind::Model);
    assert_eq!(
        abacist.exec(Exec::python("1 +")).await.unwrap().error.unwrap().kind,
        FailureKind::Syntax
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn callers_at_once_each_get_their_own_value() {
    let user = User::new([]).await;
    let abacist = open(&user).await;
    let calls = (0..40).map(|n| {
        let abacist = abacist.clone();
        tokio::spawn(async move {
            abacist.exec(Exec::python("int(input()) ** 2").stdin(n.to_string())).await
        })
    });
    let executions = futures::future::try_join_all(calls).await.unwrap();
    let values: Vec<_> = executions
        .into_iter()
        .map(|execution| execution.unwrap().result.unwrap().as_i64().unwrap())
        .collect();
    assert_eq!(values, (0..40).map(|n| n * n).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_glossary_entry_is_listed_with_its_data_until_it_is_removed() {
    let user = User::new([]).await;
    user.write("sales.csv", "region,units\nWest,3\n");
    user.write("staff.csv", "name,age\nIda,30\n");
    let (abacist, file) = (open(&user).await, |name| Data::new().file(user.home.path().join(name)));
    abacist.add_to_glossary("A unit is a crate.", file("sales.csv")).await.unwrap();
    assert_eq!(abacist.glossary(file("staff.csv")).await.unwrap(), []);
    let entries = abacist.glossary(file("sales.csv")).await.unwrap();
    assert_eq!(entries[0].text, "A unit is a crate.");
    abacist.remove_from_glossary(&entries[0].id).await.unwrap();
    assert_eq!(abacist.glossary(Data::new()).await.unwrap(), []);
}

#[tokio::test]
async fn a_program_gets_variables_is_heard_as_it_prints_and_its_session_forks() {
    let user = User::new([]).await;
    let session = open(&user).await.session("root").unwrap();
    let (sender, heard) = std::sync::mpsc::channel();
    let exec = Exec::python("print(n)").variable("n", 21);
    session
        .exec(exec.on_output(move |_, lines| sender.send(lines.to_owned()).unwrap()))
        .await
        .unwrap();
    assert_eq!(heard.try_recv().unwrap(), "21\n");
    let fork = session.fork().await.unwrap();
    session.exec(Exec::python("n = 0")).await.unwrap();
    assert_eq!(fork.exec(Exec::python("n * 2")).await.unwrap().result.unwrap().as_i64(), Some(42));
}

//! Network by grant. All traffic goes to the tests' own servers.

use crate::{
    servers::Echo,
    support::{User, finish},
};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

const SECRET: &str = "api-secret-40d2e7";

pub async fn site() -> (MockServer, String) {
    let server = MockServer::builder().start().await;
    Mock::given(path("/n"))
        .respond_with(ResponseTemplate::new(200).set_body_string("42"))
        .mount(&server)
        .await;
    let host = server.address().to_string();
    (server, host)
}

pub async fn methods(server: &MockServer) -> Vec<String> {
    server
        .received_requests()
        .await
        .unwrap()
        .iter()
        .map(|request| request.method.to_string())
        .collect()
}

#[tokio::test]
async fn each_client_gets_a_secret_to_its_host_alone_over_https() {
    let (user, own, other) = (User::new([]).await, Echo::start().await, Echo::start().await);
    let run = async |language, source: &str, host: &str| {
        let mut command = user.command(&[
            "exec",
            "-l",
            language,
            "--policy",
            "strict",
            "--secret",
            &format!("API_KEY@{}", own.host),
            "--allow-host",
            &other.host,
        ]);
        finish(command.env("API_KEY", SECRET), &source.replace("URL", &format!("https://{host}/")))
            .await
    };
    let curl = r#"curl --fail-with-body -sS -H "Authorization: Token $API_KEY" URL"#;
    run("bash", curl, &own.host).await.fails(1, "invalid peer certificate");
    user.write("roots.pem", format!("{}{}", own.pem, other.pem));
    user.write("config.toml", "ca_file = 'roots.pem'");
    for (language, source) in [
        ("bash", curl),
        (
            "python",
            "import os, requests\nrequests.get('URL', headers={'Authorization': 'Token ' + os.environ['API_KEY']}).text",
        ),
        (
            "js",
            "(await fetch('URL', {headers: {Authorization: `Token ${process.env.API_KEY}`}})).text()",
        ),
        ("pwsh", r#"Invoke-RestMethod URL -Headers @{Authorization = "Token $env:API_KEY"}"#),
    ] {
        let ran = run(language, source, &own.host).await;
        assert!(
            ran.code == Some(0) && ran.stdout.starts_with("Token abacist-API_KEY-placeholder"),
            "{ran:#?}"
        );
    }
    run("bash", curl, &other.host).await;
    assert_eq!(*own.heard.lock().unwrap(), vec![format!("Token {SECRET}"); 4]);
    assert_eq!(*other.heard.lock().unwrap(), ["Token abacist-API_KEY-placeholder"]);
    user.assert_nothing_holds(SECRET).await;
}

#[tokio::test]
async fn no_redirect_socket_or_header_reaches_a_host_that_was_not_granted() {
    let (user, (granted, host), (other, elsewhere)) =
        (User::new([]).await, site().await, site().await);
    let onwards =
        ResponseTemplate::new(302).insert_header("location", format!("http://{elsewhere}/n"));
    Mock::given(path("/away")).respond_with(onwards).mount(&granted).await;
    let curl = async |args: String| {
        user.pipe(&format!("curl -fsSL {args}"), &["exec", "-l", "bash", "--allow-host", &host])
            .await
    };
    curl(format!("-H 'Host: {elsewhere}' http://{host}/n")).await.prints("42");
    for args in [format!("http://{host}/away"), format!("--proxytunnel http://{elsewhere}/n")] {
        curl(args)
            .await
            .fails(1, &format!("{elsewhere} was not granted; --allow-host {elsewhere} allows it"));
    }
    curl(format!("--noproxy '*' http://{elsewhere}/n")).await.fails(1, "Failed to connect");
    assert_eq!((methods(&granted).await.len(), methods(&other).await.len()), (2, 0));
    assert_eq!(granted.received_requests().await.unwrap()[0].headers["host"], host);
}

#[tokio::test]
async fn a_refusal_or_a_cut_reply_is_never_an_answer() {
    let ((server, host), (_, elsewhere)) = (site().await, site().await);
    Mock::given(path("/big"))
        .respond_with(ResponseTemplate::new(200).set_body_bytes(vec![b'7'; 9000]))
        .mount(&server)
        .await;
    let get = |url: String| {
        format!(
            "import requests\ntry:\n    answer = len(requests.get('http://{url}').text)\nexcept Exception:\n    answer = 0"
        )
    };
    let user = User::with_programs(&[
        &get(format!("{elsewhere}/n")),
        &get(format!("{host}/big")),
        &get(format!("{host}/n")),
        &get(format!("{host}/n")),
    ])
    .await;
    user.run(&["ask", "How long?", "--allow-host", &host, "--max-transfer", "8K"])
        .await
        .prints("2")
        .says("BlockedHost")
        .says("max_transfer of 8K");
    user.run(&["runs", "replay"]).await.prints("2");
    user.run(&["ask", "How long?", "--attempts", "1"]).await.fails(1, "--allow-host");
}

#[tokio::test]
async fn a_models_write_waits_for_apply_and_is_sent_once() {
    let (server, host) = site().await;
    let post = format!("import requests\nanswer = requests.post('http://{host}/n', json=1).json()");
    let user = User::with_programs(&[&post, &format!("{post} / 0"), &post]).await;
    let held =
        user.run(&["ask", "Post it", "--allow-host", &host, "--samples", "3", "--json"]).await;
    let answer = held.says(&format!("POST http://{host}/n")).json(0);
    assert!(
        answer["staged"] == true && answer["result"].is_null() && methods(&server).await.is_empty()
    );
    let id = answer["id"].as_str().unwrap();
    user.run(&["runs", "apply", id]).await.prints("42");
    user.run(&["runs", "apply", id]).await.fails(2, "has been applied already");
    user.run(&["runs", "replay"]).await.fails(2, "is not replayed");
    assert_eq!(methods(&server).await, ["POST"]);

    user.run(&[
        "ask",
        "Again",
        "--allow-host",
        &host,
        "--apply",
        "--samples",
        "3",
        "--fallbacks",
        "repair,approach",
    ])
    .await
    .fails(1, "ZeroDivisionError")
    .says("had sent these");
    user.run(&["runs", "apply", "last"]).await.fails(1, "ZeroDivisionError");
    assert_eq!((methods(&server).await.len(), user.sent().await.len()), (2, 2));
    user.pipe(&post, &["exec", "--allow-host", &host]).await.prints("42");
}

#[tokio::test]
async fn a_grant_that_cannot_be_honoured_is_refused() {
    let user = User::new([]).await;
    for (flags, words) in [
        ("--allow-host https://a.test/x", "with no scheme"),
        ("--secret UNSET_NAME@a.test", "UNSET_NAME is not set"),
        ("--secret a.test", "NAME@HOST"),
        ("--pass-env OPENAI_API_KEY", "no sandbox holds a provider's key"),
        (
            "--allow-host a.test --isolation landlock",
            "the landlock tier cannot take network grants",
        ),
        ("--mount . --isolation landlock", "cannot take mounts"),
        ("--mount absent", "No such file"),
        ("--mount . --mount .:rw", "another mount"),
        ("--browser", "only javascript"),
        ("--tool weather", "there is no tool"),
    ] {
        user.pipe("1", &[&["exec"], &flags.split(' ').collect::<Vec<_>>()[..]].concat())
            .await
            .fails(2, words);
    }
}

#[tokio::test]
async fn a_passed_variable_is_masked_as_a_url_spells_it() {
    let (user, (_server, host)) = (User::new([]).await, site().await);
    let source = format!(
        "import os, requests\nrequests.get('http://{host}/gone', params={{'key': os.environ['KEY']}}).raise_for_status()"
    );
    let mut command = user.command(&["exec", "--allow-host", &host, "--pass-env", "KEY"]);
    finish(command.env("KEY", "ab/cd+ef 77c1e0="), &source).await.fails(1, "key=[redacted]");
    user.assert_nothing_holds("77c1e0").await;
}

#[tokio::test]
async fn a_private_repair_names_no_host_of_the_data() {
    let (_server, host) = site().await;
    let user =
        User::with_programs(&["import requests\nrequests.get(links.url[0]).text", "len(links)"])
            .await;
    let (_other, elsewhere) = site().await;
    user.write("links.csv", format!("url,n\nhttp://{elsewhere}/n,1\n"));
    user.run(&["ask", "Fetch", "-f", "links.csv", "--private", "--allow-host", &host])
        .await
        .prints("1");
    let repair = &user.asked().await[1];
    assert!(repair.contains("BlockedHost") && !repair.contains(&elsewhere), "{repair}");
}

use crate::support::{User, cache, finish};
use std::{fs, net::TcpListener};
use wiremock::{Mock, ResponseTemplate, matchers::any};

#[tokio::test]
async fn wrong_usage_is_refused_before_any_model_call() {
    let user = User::new([]).await;
    user.write("bad.jsonl", "{\"input\": \"q\", \"target\": 1}\n{\"input\": \"q\"}");
    user.write("binary", b"\x89PNG\r\n\x1a\n\0\0");
    for (args, words) in [
        (&["ask", " \n"][..], "the question is empty"),
        (&["ask", &"why ".repeat(9000)], "the question is too long: the limit is 32K"),
        (&["ask", "q", "--context", "missing.txt"], "cannot read missing.txt"),
        (&["ask", "q", "--context", "binary"], "binary, row 3 is not text"),
        (&["ask", "q", "--context", "/dev/zero"], "/dev/zero is too long"),
        (&["ask", "q", "--type", "float"], "one of integer, number"),
        (&["ask", "q", "--attempts", "0"], "--attempts: attempts must be a whole number, 1 to 100"),
        (&["ask", "q", "--timeout", "soon"], "a time such as 5s"),
        (&["ask", "q", "-m", "gpt"], "use local, ollama/NAME, openai/NAME, anthropic/NAME"),
        (&["exec", "-l", "cobol"], "one of python"),
        (&["exec", "--stdin", "-"], "cannot both be standard input"),
        (&["eval", "bad.jsonl"], "bad.jsonl, line 2: it has no `target`"),
        (&["runs", "show", "last"], "there are no runs yet"),
    ] {
        user.run(args).await.fails(2, words);
        let record = user.run(&[args, &["--json"]].concat()).await.json(2);
        assert_eq!([&record["status"], &record["error"]["kind"]], ["failed", "usage"]);
    }
    assert!(user.sent().await.is_empty());
}

#[tokio::test]
async fn a_fault_in_the_config_is_named() {
    let user = User::new([]).await;
    for (config, words) in [
        ("modle = 'local'", "there is no setting `modle`\nhint: did you mean `model`?"),
        ("[models.'openai/a']\ninput_prise = 1", "did you mean `input_price`?"),
        ("[models.'openai/a']\ninput_price = 1", "go together"),
        ("[model]\nname = 'a'", "model takes a value"),
        ("\nmemory = ", "config.toml, line 2"),
        ("memory = 256", "a size such as 256M"),
        ("model\u{a0}= 'local'", "a non-breaking space"),
        ("redact_patterns = ['ok', '(a']", "item 2 is neither: unclosed group"),
        ("redact_patterns = ['a*']", "it matches an empty text"),
        ("redact_variables = ['hunter2']", "the name of a variable"),
        ("python_packages = ['a 1 sha256:12']", "each as \"NAME VERSION sha256:HASH\""),
        ("cgroup = 'of'", "auto, off, or the whole path"),
        ("version = 2", "this abacist reads 1"),
    ] {
        user.write("config.toml", config);
        user.run(&["ask", "q"]).await.fails(2, words);
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_one_message() {
    let user = User::new([]).await;
    // Bound and not listening, so that it refuses, and no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let ran = finish(
        user.command(&["ask", "q"])
            .env("OPENAI_BASE_URL", format!("http://me:hunter2@{address}/v1")),
        "",
    )
    .await;
    ran.fails(3, &format!("cannot reach the model server at http://{address}: Connection refused"));
    assert_eq!(ran.stderr.matches("cannot reach").count(), 1);
    assert!(!ran.stderr.contains("hunter2"));
}

#[tokio::test]
async fn a_missing_or_damaged_key_is_named_and_nothing_is_sent() {
    let user = User::new([]).await;
    finish(user.command(&["ask", "q"]).env("OPENAI_API_KEY", "sk-a b"), "")
        .await
        .fails(3, "OPENAI_API_KEY holds a space");
    user.write("config.toml", format!("[models.{:?}]\napi_key_env = 'UNSET_KEY'", user.model()));
    user.run(&["ask", "q"]).await.fails(3, "UNSET_KEY is not set");
    assert!(user.sent().await.is_empty());
}

#[tokio::test]
async fn a_full_output_or_a_damaged_store_is_one_message() {
    let user = User::new([]).await;
    finish(user.command(&["exec"]).stdout(fs::File::create("/dev/full").unwrap()), "1")
        .await
        .fails(4, "No space left");
    let user = User::new([]).await;
    user.write("store.sqlite", "not a database, and of some length");
    user.pipe("1", &["exec"]).await.fails(4, "cannot open the store");
    assert_eq!(
        fs::read_to_string(user.home.path().join("store.sqlite")).unwrap(),
        "not a database, and of some length"
    );
}

#[tokio::test]
async fn a_full_disk_leaves_no_half_installed_toolchain() {
    let user = User::new([]).await;
    // A small disk, mounted in a namespace that only this command sees.
    let script = r#"mkdir disk && mount -t tmpfs -o size=64k none disk || exit
        env "$1=$PWD/disk" "$0" setup python; status=$?
        find disk -path '*toolchains/*' -type d ! -name '*.downloads'; exit $status"#;
    for variable in ["ABACIST_CACHE", "ABACIST_HOME"] {
        let mut command = tokio::process::Command::new("unshare");
        let script =
            if variable == "ABACIST_HOME" { script.replace("64k", "4k") } else { script.into() };
        command.args(["-Urm", "sh", "-c", &script, env!("CARGO_BIN_EXE_abacist"), variable]);
        command
            .current_dir(&user.home)
            .env("ABACIST_HOME", user.home.path())
            .env("ABACIST_CACHE", cache());
        crate::support::Ran::from(command.output().await.unwrap()).fails(4, "the disk is full");
        fs::remove_dir(user.home.path().join("disk")).unwrap();
    }
}

#[tokio::test]
async fn an_installation_goes_through_the_proxy_to_the_mirror() {
    let user = User::new([]).await;
    Mock::given(any()).respond_with(ResponseTemplate::new(403)).mount(&user.server).await;
    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = user.command(&["setup", "python"]);
    command
        .env("ABACIST_CACHE", user.home.path())
        .env("ABACIST_CONDA_MIRROR", format!("http://{}/forge", mirror.local_addr().unwrap()));
    command
        .envs(["HTTP_PROXY", "http_proxy"].map(|name| (name, user.server.uri())))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    finish(&mut command, "").await.fails(4, "cannot read the package index");
    let requests = user.server.received_requests().await.unwrap();
    assert!(
        !requests.is_empty()
            && requests.iter().all(|request| request.url.path().starts_with("/forge/"))
    );
}

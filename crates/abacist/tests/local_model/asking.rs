//! Questions from the command line.

use crate::{
    engines, find_in_cache, installed_weights, local,
    support::{User, finish},
    take_turn,
    tree::eventually,
};
use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, process::Stdio};
use tokio::process::Command;

const QUESTION: &str = "A shop sells 1,284 chairs at $37.50 each. What is the revenue?";
/// A template with no examples, which is quick to read.
const SHORT_TEMPLATE: &str = "format = 1\nname = 'short'\nversion = 1\nquestion = '{{ question }}'\n\
    system = 'Reply with one line of Python in a python block, which sets answer.'";

/// The inodes of the sockets that a process holds.
fn sockets_of(pid: u32) -> Vec<String> {
    let inode = |entry: fs::DirEntry| {
        let target = fs::read_link(entry.path()).ok()?;
        Some(target.to_str()?.strip_prefix("socket:[")?.trim_end_matches(']').to_owned())
    };
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten().filter_map(inode).collect()
}

#[tokio::test]
async fn the_local_model_answers_offline_stays_warm_and_private_and_exits_when_idle() {
    let _turn = take_turn().await;
    eventually("earlier engines exit", async || engines().is_empty()).await;
    let user = User::new([]).await;
    let elsewhere = ["HF_ENDPOINT", "ABACIST_CONDA_MIRROR", "HTTPS_PROXY", "HTTP_PROXY"];
    // Python is installed first, so that no command below needs the network.
    user.pipe("1", &["exec"]).await.prints("1");
    let mut ask = local(&user, &["ask", QUESTION]);
    ask.envs(elsewhere.map(|name| (name, user.server.uri())));
    finish(&mut ask, "").await.prints("48150").says("Model: local, ");
    assert!(user.server.received_requests().await.unwrap().is_empty());

    let [engine] = engines()[..] else { panic!("one engine should stay: {:?}", engines()) };
    let socket_folder = fs::read_link(format!("/proc/{engine}/cwd")).unwrap();
    let mode = fs::metadata(socket_folder.parent().unwrap()).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
    let unix_sockets = fs::read_to_string("/proc/net/unix").unwrap();
    let sockets = sockets_of(engine);
    assert!(
        !sockets.is_empty()
            && sockets.iter().all(|inode| unix_sockets.contains(&format!(" {inode}")))
    );

    // The model's own tokenizer has one token for ` =`, which a faulty conversion splits in two.
    user.write("short.toml", format!("{SHORT_TEMPLATE}\nstop = ['`']"));
    let mut tokens = Vec::new();
    for question in ["a = b", "a = b = c = d"] {
        let args = ["ask", question, "--template", "short.toml", "--attempts", "1", "--json"];
        let record = finish(local(&user, &args).args(["--samples", "1"]), "").await.json(1);
        tokens.push(record["usage"]["input_tokens"].as_u64().unwrap());
    }
    assert_eq!(tokens[1] - tokens[0], 4);
    assert_eq!(engines(), [engine]);
    eventually("the idle engine exits", async || engines().is_empty()).await;
}

#[tokio::test]
async fn the_openai_dialect_works_with_a_real_server() {
    let _turn = take_turn().await;
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut server = Command::new(find_in_cache("toolchains", "llama-server").unwrap());
    server.arg("--model").arg(installed_weights().unwrap());
    server.args(["--host", "127.0.0.1", "--port", &port, "--offline", "--ctx-size", "2048"]);
    let mut server = server.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let address = format!("http://127.0.0.1:{port}");
    let is_ready = async || {
        let health = reqwest::get(format!("{address}/health")).await;
        health.is_ok_and(|response| response.status().is_success())
    };
    eventually("the server loads", is_ready).await;

    let user = User::new([]).await;
    let example =
        "[[example]]\nquestion = 'What is 17 + 5?'\nreply = \"```python\\nanswer = 17 + 5\\n```\"";
    user.write("short.toml", format!("{SHORT_TEMPLATE}\n{example}"));
    user.write(
        "config.toml",
        format!("[models.{:?}]\nbase_url = '{address}/v1'\nreasoning = 'off'", user.model()),
    );
    let args = ["ask", "What is 1284 * 375?", "--template", "short.toml", "--json"];
    let record = user.run(&args).await.json(0);
    assert_eq!(record["result"]["text"], "481500");
    server.kill().await.unwrap();
}

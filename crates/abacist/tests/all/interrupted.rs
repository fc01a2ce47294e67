//! A write that fails or is killed: the record says how far it got, and it can be finished.

use crate::{
    postgres::Postgres,
    support::{User, finish, reply},
};
use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};
use std::{
    fs,
    net::TcpListener,
    path::Path,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
    time::Duration,
};
use tokio::process::Child;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::method};

async fn last_run(user: &User) -> String {
    user.run(&["runs", "show", "--json"]).await.json(0)["id"].as_str().unwrap().into()
}

async fn status(user: &User, run: &str) -> String {
    user.run(&["runs", "show", run, "--json"]).await.json(0)["writes"].as_str().unwrap().into()
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().display().to_string()).collect();
    names.sort();
    names
}

/// Kills the command once `is_time` holds, unless it ends first.
async fn kill_when(mut command: Child, is_time: impl Fn() -> bool) {
    while command.try_wait().unwrap().is_none() && !is_time() {
        tokio::task::yield_now().await;
    }
    let _ = command.kill().await;
}

#[tokio::test]
async fn a_killed_apply_to_a_folder_is_finished_by_the_same_command() {
    let user = User::new([]).await;
    let folder = user.home.path().join("m");
    fs::create_dir(&folder).unwrap();
    let names: Vec<_> = (1000..3000).map(|number| number.to_string()).collect();
    names.iter().for_each(|name| fs::write(folder.join(name), "").unwrap());
    let length = |name: &String| fs::metadata(folder.join(name)).unwrap().len();
    let append = "import os\nfor name in os.listdir():\n    print(file=open(name, 'a'))";
    // A kill can come too late, so it is tried until one lands.
    for round in 1..=10 {
        user.pipe(append, &["exec", "--mount", "m:rw"]).await.says("staged");
        let staged = last_run(&user).await;
        assert_eq!(status(&user, &staged).await, "not_made");
        let apply = ["runs", "apply", &staged];
        kill_when(user.command(&apply).spawn().unwrap(), || length(&names[0]) == round).await;
        let is_partly_made = length(&names[1999]) < round;
        if is_partly_made {
            for run in [&staged, "last"] {
                assert_eq!(status(&user, run).await, "partly_made");
            }
            user.run(&["runs", "prune", "--older-than", "0s"]).await.says("Runs pruned");
            user.run(&apply).await.says("are applied");
        } else {
            user.run(&apply).await;
        }
        assert_eq!(status(&user, &staged).await, "made");
        assert!(names.iter().all(|name| length(name) == round) && names_in(&folder) == names);
        assert_eq!(names_in(&user.home.path().join("staged")), [""; 0]);
        if is_partly_made {
            return;
        }
    }
    panic!("no kill landed within the apply");
}

#[tokio::test]
async fn ctrl_c_in_an_apply_leaves_no_temporary_file() {
    let user = User::new([]).await;
    let folder = user.home.path().join("m");
    fs::create_dir(&folder).unwrap();
    user.write("make.sh", "for n in {1..1000}; do echo $n >> $n; done");
    let command = user.command(&["exec", "make.sh", "--mount", "m:rw", "--apply"]).spawn();
    let mut command = command.unwrap();
    while command.try_wait().unwrap().is_none() && names_in(&folder).is_empty() {
        tokio::task::yield_now().await;
    }
    if let Some(id) = command.id() {
        kill_process(Pid::from_raw(id as i32).unwrap(), Signal::INT).unwrap();
    }
    command.wait().await.unwrap();
    assert!(names_in(&folder).iter().all(|name| !name.starts_with('.')));
    user.run(&["runs", "apply", "last"]).await;
    assert_eq!((names_in(&folder).len(), &*status(&user, "last").await), (1000, "made"));
}

const RESTOCK: &str = "```sql\nUPDATE tea SET stock = stock + 1\n```";

async fn stage_a_restock(user: &User, db: &str) -> String {
    user.run(&["ask", "Restock", "--db", db, "--allow-write"]).await.says("not changed yet");
    last_run(user).await
}

fn stock(database: &Connection) -> i64 {
    database.query_row("SELECT sum(stock) FROM tea", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_write_to_a_locked_sqlite_file_can_be_tried_again() {
    let user = User::new([reply(RESTOCK)]).await;
    let other = Connection::open(user.home.path().join("shop.db")).unwrap();
    other.execute_batch("CREATE TABLE tea (stock); INSERT INTO tea VALUES (5)").unwrap();
    let staged = stage_a_restock(&user, "shop.db").await;
    other.execute_batch("BEGIN IMMEDIATE; UPDATE tea SET stock = 50").unwrap();
    user.run(&["runs", "apply", &staged]).await.fails(2, "another program has kept it locked");
    assert_eq!(status(&user, &staged).await, "not_made");
    other.execute_batch("COMMIT").unwrap();
    user.run(&["runs", "apply", "last"]).await.says("are committed");
    assert_eq!((stock(&other), &*status(&user, &staged).await), (51, "made"));
}

#[tokio::test]
async fn a_commit_that_postgresql_refuses_can_be_tried_again() {
    let script = "CREATE TABLE tea (stock integer); INSERT INTO tea VALUES (5); CREATE TABLE closed (); \
        INSERT INTO closed DEFAULT VALUES; CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS \
        'BEGIN IF EXISTS (SELECT FROM closed) THEN RAISE ''the shop is closed''; END IF; RETURN NULL; END'; \
        CREATE CONSTRAINT TRIGGER hours AFTER UPDATE ON tea INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()";
    let (user, server) = (User::new([reply(RESTOCK)]).await, Postgres::start(script));
    let url = server.url("admin");
    let staged = stage_a_restock(&user, &url).await;
    let apply = ["runs", "apply", &staged, "--db", &url];
    user.run(&apply).await.fails(2, "the shop is closed");
    assert_eq!(status(&user, &staged).await, "not_made");
    let sql = ["exec", "-l", "sql", "--db", &url, "--allow-write"];
    user.pipe("DELETE FROM closed", &sql).await.says("are committed");
    user.run(&apply).await.says("are committed");
    user.pipe("SELECT stock FROM tea", &sql).await.prints("6");
}

#[tokio::test]
async fn a_killed_apply_to_sqlite_is_recovered_and_made_once() {
    let user = User::new([reply(RESTOCK)]).await;
    let (folder, rows) = (user.home.path().join("data"), 10_000);
    fs::create_dir(&folder).unwrap();
    let fill = format!(
        "CREATE TABLE tea AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) \
         SELECT 0 AS stock, randomblob(1000) FROM n"
    );
    Connection::open(folder.join("shop.db")).unwrap().execute_batch(&fill).unwrap();
    let staged = stage_a_restock(&user, "data/shop.db").await;
    let (apply, journal) = (["runs", "apply", &staged], folder.join("shop.db-journal"));
    let has_grown = || fs::metadata(&journal).is_ok_and(|journal| journal.len() > 4 << 20);
    kill_when(user.command(&apply).spawn().unwrap(), has_grown).await;
    let total = ["exec", "-l", "sql", "--db", "data/shop.db"];
    let seen = user.pipe("SELECT sum(stock) FROM tea", &total).await;
    if status(&user, &staged).await == "not_made" {
        seen.prints("0");
        user.run(&apply).await.says("are committed");
    } else {
        seen.prints("10000");
    }
    user.run(&apply).await.fails(2, "has been applied already");
    assert_eq!(stock(&Connection::open(folder.join("shop.db")).unwrap()), rows);
    assert_eq!(names_in(&folder), ["shop.db"]);
}

/// It answers each POST with the count of them so far.
async fn counter(listener: TcpListener) -> MockServer {
    let (server, count) =
        (MockServer::builder().listener(listener).start().await, AtomicU32::new(0));
    let next = move |request: &Request| {
        let delay = if request.url.path() == "/slow" { 600 } else { 0 };
        let number = count.fetch_add(1, SeqCst) + 1;
        ResponseTemplate::new(200).set_body_json(number).set_delay(Duration::from_secs(delay))
    };
    Mock::given(method("POST")).respond_with(next).mount(&server).await;
    server
}

/// An address of our own at which nothing listens, until the socket is given to [`listen`].
fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

async fn listen(socket: tokio::net::TcpSocket) -> MockServer {
    counter(socket.listen(16).unwrap().into_std().unwrap()).await
}

async fn received(server: &MockServer) -> usize {
    server.received_requests().await.unwrap().len()
}

#[tokio::test]
async fn requests_that_never_left_are_sent_later_and_none_twice() {
    let ((first_port, first), (second_port, second)) = (closed_port(), closed_port());
    let source = format!(
        "import requests\nanswer = [requests.post(f'http://{{host}}', json=1).json() for host in ['{first}', '{first}', '{second}']]"
    );
    let user = User::with_programs(&[&source]).await;
    user.run(&["ask", "Post", "--allow-host", &first, "--allow-host", &second])
        .await
        .says("not sent");
    let held = last_run(&user).await;
    let apply = ["runs", "apply", &held];
    user.run(&apply).await.fails(1, "could not be sent").says("nothing is changed");
    assert_eq!(status(&user, &held).await, "not_made");

    let first = listen(first_port).await;
    for _ in 0..2 {
        user.run(&apply).await.fails(1, "sends only the rest");
        assert_eq!((received(&first).await, &*status(&user, &held).await), (2, "partly_made"));
    }

    let second = listen(second_port).await;
    user.run(&apply).await.prints("[1, 2, 1]");
    user.run(&apply).await.fails(2, "has been applied already");
    assert_eq!([received(&first).await, received(&second).await], [2, 1]);
    assert_eq!(status(&user, &held).await, "made");
    assert_eq!(names_in(&user.home.path().join("staged")), [""; 0]);
}

#[tokio::test]
async fn a_tools_call_that_never_left_is_made_later_and_none_twice() {
    let ((first_port, first), (second_port, second)) = (closed_port(), closed_port());
    let (user, first_server) = (User::new([]).await, listen(first_port).await);
    let tool = |name: &str, host: &str| {
        format!("[tools.{name}]\ndescription = 'Orders'\nurl = 'http://{host}'\nmethod = 'POST'\n")
    };
    user.write("config.toml", tool("order", &first) + &tool("pay", &second));
    let exec = ["exec", "--tool", "order", "--tool", "pay"];
    user.pipe("[order(), pay()]", &exec).await.fails(1, "sends only the rest");
    let second_server = listen(second_port).await;
    user.run(&["runs", "apply", "last"]).await.prints("[1, 1]");
    assert_eq!([received(&first_server).await, received(&second_server).await], [1, 1]);
}

#[tokio::test]
async fn a_program_that_goes_on_past_an_unsent_request_repeats_nothing() {
    let ((up_port, up), (down_port, down)) = (closed_port(), closed_port());
    let (user, up_server) = (User::new([]).await, listen(up_port).await);
    fs::create_dir(user.home.path().join("m")).unwrap();
    let run = async |source: String| {
        let grants = ["--allow-host", &up, "--allow-host", &down, "--mount", "m:rw"];
        user.pipe(&source, &[&["exec", "-l", "bash"], &grants[..]].concat())
            .await
            .says("could not be sent");
        last_run(&user).await
    };
    let with_a_file = run(format!("echo line >> log; curl -s -d x {down}; echo done")).await;
    let with_requests = run(format!("curl -s -d x {up}; curl -s -d x {down}; echo done")).await;
    let down_server = listen(down_port).await;

    user.run(&["runs", "apply", &with_a_file]).await.says("are applied");
    user.run(&["runs", "apply", &with_a_file]).await.fails(2, "requests that could not be sent");
    assert_eq!(fs::read_to_string(user.home.path().join("m/log")).unwrap(), "line\n");
    assert_eq!(received(&down_server).await, 0);
    for run in [&with_a_file, &with_requests] {
        assert_eq!(status(&user, run).await, "partly_made");
    }
    user.run(&["runs", "apply", &with_requests]).await.says("Sent:");
    assert_eq!([received(&up_server).await, received(&down_server).await], [1, 1]);
    assert_eq!(status(&user, &with_requests).await, "made");
}

#[tokio::test]
async fn changes_that_are_staged_in_another_home_do_not_count_as_made() {
    let (user, other) = (User::new([]).await, User::new([]).await);
    fs::create_dir(user.home.path().join("m")).unwrap();
    user.pipe("echo > new", &["exec", "-l", "bash", "--mount", "m:rw"]).await.says("staged");
    let export = user.run(&["runs", "export"]).await.stdout;
    assert_eq!(other.pipe(&export, &["runs", "import"]).await.code, Some(0));
    assert_eq!(status(&other, "last").await, "not_made");
    other.run(&["runs", "apply", "last"]).await.fails(2, "this home does not have the changes");
}

#[tokio::test]
async fn a_program_that_sends_something_else_the_second_time_is_stopped() {
    let (port, host) = closed_port();
    let (user, server) = (User::new([]).await, listen(port).await);
    let source =
        format!("import requests, time\nrequests.post('http://{host}', json=time.time())\n1 / 0");
    user.pipe(&source, &["exec", "--allow-host", &host]).await.fails(1, "ZeroDivisionError");
    user.run(&["runs", "apply", "last"]).await.fails(1, "could be the same write again");
    assert_eq!(received(&server).await, 1);
}

#[tokio::test]
async fn only_a_request_that_left_with_no_reply_is_unknown() {
    let (port, host) = closed_port();
    let (user, server) = (User::new([]).await, listen(port).await);
    user.write("post.sh", format!("curl -s -d x {host}/slow"));
    let mut command = user.command(&["exec", "post.sh", "--allow-host", &host]).spawn().unwrap();
    while received(&server).await == 0 {
        assert!(command.try_wait().unwrap().is_none());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    command.kill().await.unwrap();
    assert_eq!(status(&user, "last").await, "unknown");
    user.run(&["runs", "apply", "last"]).await.fails(2, "/slow got no reply");
    assert_eq!(received(&server).await, 1);
}

#[tokio::test]
async fn a_full_out_folder_is_named_and_gets_no_cut_file() {
    let user = User::new([]).await;
    fs::create_dir(user.home.path().join("small")).unwrap();
    // The sandbox needs root's own namespace, where root has one.
    let unshare = if rustix::process::geteuid().is_root() { "-m" } else { "-cm" };
    let script =
        r#"mount -t tmpfs -o size=64k none small; "$@"; code=$?; ls -A small >left; exit $code"#;
    let wrapper = ["unshare", unshare, "--keep-caps", "sh", "-c", script, "sh"];
    let mut command = user.command_under(&wrapper, &["exec", "--out", "small"]);
    let ran = finish(&mut command, "open('big', 'wb').write(bytes(200_000)); None").await;
    assert!(!ran.fails(4, "folder small is full").stderr.contains("ABACIST_"), "{ran:?}");
    assert_eq!(fs::read_to_string(user.home.path().join("left")).unwrap(), "");
}

#[tokio::test]
async fn a_busy_machine_times_out_no_program_but_one_that_hangs() {
    let user = User::new([]).await;
    let plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.savefig('a.png')\n6 * 7";
    let run = async |source| {
        // They share one processor, however many the machine has.
        let own = rustix::thread::sched_getaffinity(None).unwrap();
        let first = (0..).find(|&processor| own.is_set(processor)).unwrap().to_string();
        let mut command = user.command_under(&["taskset", "-c", &first], &["exec"]);
        finish(command.env_remove("ABACIST_TIMEOUT"), source).await
    };
    let plots = futures::future::join_all([plot; 10].map(run));
    let (plots, hung) = tokio::join!(plots, run("import time\ntime.sleep(40)"));
    for ran in plots {
        ran.prints("42");
    }
    hung.fails(1, "time limit of 5s");
}

//! Turns whose state carries over.

use crate::{
    support::{Ran, User, finish, program, reply},
    tree::{descendants, eventually, send},
};
use rustix::process::Signal;
use serde_json::Value as Json;
use std::fs;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

const TEAS: &str = "name,kind,price\nAssam,tea,4\nSencha,tea,9\nMocha,coffee,7\n";

async fn turn(user: &User, language: &str, source: &str) -> Ran {
    user.pipe(source, &["exec", "-l", language, "--session", "s"]).await
}

struct Chat {
    child: Child,
    values: Lines<BufReader<ChildStdout>>,
}

impl Chat {
    fn start(user: &User, flags: &[&str]) -> Self {
        let mut child =
            user.command(&[&["chat", "--session", "s"], flags].concat()).spawn().unwrap();
        Self { values: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    async fn say(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    async fn value(&mut self, line: &str) -> String {
        self.say(line).await;
        self.values.next_line().await.unwrap().unwrap()
    }

    async fn end(mut self) -> Ran {
        drop(self.child.stdin.take());
        self.child.wait_with_output().await.unwrap().into()
    }
}

#[tokio::test]
async fn a_follow_up_is_about_the_last_result_and_has_its_own_value() {
    let user = User::with_programs(&[
        "teas = menu[menu.kind == 'tea']\nanswer = teas",
        "print((result_1.price > 5).sum())",
        "answer = answer + len(teas)",
    ])
    .await;
    user.write("menu.csv", TEAS);
    user.run(&["ask", "-c", "Hm?"]).await.fails(2, "no session to continue");
    user.run(&["ask", "List the teas", "-f", "menu.csv"]).await;
    user.run(&["ask", "-c", "How many of those cost over 5?"]).await.prints("1");
    fs::remove_file(user.home.path().join("menu.csv")).unwrap();
    assert_eq!(
        user.run(&["ask", "-c", "Plus their number?", "--json"]).await.json(0)["result"]["text"],
        "3"
    );
    let prompt = user.sent().await[2].to_string();
    for part in [
        "Problem: List the teas",
        "print((result_1",
        "Table menu (3 rows)",
        "teas: table of 2 rows",
        "result_2 = 1, for: How many",
    ] {
        assert!(prompt.contains(part), "{part} in {prompt}");
    }
    user.run(&["runs", "replay"]).await.prints("3");
    user.run(&["recipe", "save", "last", "r"]).await.says("result_2_over=5");
}

async fn holds_its_state(tier: &str) {
    let spoil = "rows.append(9)\nopen('x.txt', 'w').write('x')\n";
    let user = User::with_programs(&[
        &format!("{spoil}1 / 0"),
        &format!("{spoil}while len(rows): pass"),
        &format!("{spoil}answer = None"),
        "rows.append(2)\nanswer = next(live)",
    ])
    .await;
    let mut chat = Chat::start(
        &user,
        &["--isolation", tier, "--timeout", "4s", "--attempts", "4", "--type", "integer"],
    );
    // A generator cannot be saved, so this one's values show that no state was loaded again.
    assert_eq!(
        chat.value("/python rows = [1]; live = iter(n for n in range(5, 9)); next(live)").await,
        "5"
    );
    chat.say("/python rows.clear(); 1 / 0").await;
    assert_eq!(chat.value("Go on").await, "6");
    let last = chat.value("/python import os; [rows, next(live), os.listdir()]").await;
    assert_eq!(last, "[[1, 2], 7, []]", "{:#?}", chat.end().await);
}

#[tokio::test]
async fn attempts_that_fail_leave_no_mark() {
    holds_its_state("namespaces").await;
    holds_its_state("landlock").await;
}

#[tokio::test]
#[ignore = "needs runsc"]
async fn attempts_that_fail_leave_no_mark_under_gvisor() {
    holds_its_state("gvisor").await;
}

async fn ends_what_a_turn_has_started(tier: &str) {
    // Each child holds the pipe open, and the turn ends while they are still being forked.
    let forks = "import os, select, time
started, tell = os.pipe()
for _ in range(4):
    if os.fork() == 0:
        for _ in range(8):
            if os.fork() == 0:
                os.write(tell, b'x')
                time.sleep(40)
                break
        os._exit(0)
os.close(tell)
for _ in range(4):
    os.read(started, 1)";
    let waits = "have_gone = False
while not have_gone and select.select([started], [], [], 10)[0]:
    have_gone = not os.read(started, 99)";
    let user = User::new([]).await;
    let mut chat = Chat::start(&user, &["--isolation", tier, "--timeout", "30s"]);
    // It is a race, which one turn can miss.
    for _ in 0..6 {
        assert_eq!(chat.value(&format!("/python exec({forks:?}); 1")).await, "1");
        assert_eq!(chat.value(&format!("/python exec({waits:?}); have_gone")).await, "true");
    }
}

#[tokio::test]
async fn no_process_outlives_its_turn() {
    ends_what_a_turn_has_started("namespaces").await;
}

#[tokio::test]
#[ignore = "needs runsc"]
async fn no_process_outlives_its_turn_under_gvisor() {
    ends_what_a_turn_has_started("gvisor").await;
}

#[tokio::test]
async fn each_sample_of_a_vote_starts_from_the_same_state_and_the_winners_stays() {
    let user = User::with_programs(&[
        "n += 1\nanswer = n",
        "n += 30\nanswer = n",
        "n += 15 * 2\nanswer = n",
        "n += 3\nanswer = n",
    ])
    .await;
    user.write("config.toml", "stop_early = false\napproaches = ['usual']");
    turn(&user, "python", "n = 12").await;
    user.run(&["ask", "Add 30 to n", "--session", "s", "--samples", "4"]).await.prints("42");
    turn(&user, "python", "n").await.prints("42");
}

#[tokio::test]
async fn state_survives_a_restart_and_other_languages_see_it() {
    let user = User::new([]).await;
    let first = "import pandas as pd\nfrom decimal import Decimal\nrate, huge, live = Decimal('0.10'), 2 ** 80, (n for n in [1])\n\
        class Box:\n    def size(self): return rate * 2\nbox = Box()\nopen('note.txt', 'w').write('kept')\n\
        small = pd.DataFrame({'sku': ['007', 'Total'], 'n': [1, 1]})\nlarge = pd.DataFrame({'sku': '007', 'n': range(30000)})";
    turn(&user, "python", first).await;
    turn(&user, "python", "rate *= 2\n[box.size(), isinstance(box, Box), open('note.txt').read()]")
        .await
        .prints(r#"[0.40, true, "kept"]"#)
        .says("The variable live could not be restored");
    turn(
        &user,
        "sql",
        "SELECT sku, sum(large.n) AS n FROM small JOIN large USING (sku) GROUP BY sku",
    )
    .await
    .prints("| sku | n |\n| --- | --- |\n| 007 | 449985000 |");
    turn(&user, "js", "[huge + 1n, result_3[0].sku, small.length]")
        .await
        .prints(r#"[1208925819614629174706177, "007", 2]"#);
    turn(&user, "bash", "echo ' too' >>note.txt; grep -o '\"rate\": [0-9.]*' state.json")
        .await
        .prints("\"rate\": 0.20");
    turn(&user, "python", "open('note.txt').read() + result_3.sku[0]")
        .await
        .prints("kept too\n007");
    user.run(&["sessions", "undo", "s"]).await.says("Undone");
    user.run(&["sessions", "undo", "s"]).await;
    turn(&user, "python", "open('note.txt').read()").await.prints("kept");
    user.run(&["sessions", "delete", "s"]).await;
    turn(&user, "python", "rate").await.fails(1, "NameError");
    user.run(&["exec", "--session", "../s"]).await.fails(2, "no name for a session");
}

#[tokio::test]
async fn only_what_has_changed_is_saved() {
    let user = User::new([]).await;
    user.write("menu.csv", TEAS);
    let blobs = || fs::read_dir(user.home.path().join("sessions/s/blobs")).unwrap().count();
    user.pipe("menu.price.sum()", &["exec", "--session", "s", "-f", "menu.csv"]).await.prints("20");
    assert_eq!(blobs(), 0);
    turn(&user, "python", "menu.loc[0, 'price'] = 5").await;
    let saved = blobs();
    turn(&user, "python", "menu.price.sum()").await.prints("21");
    // The table's pickle. Its copy for other languages is small enough to need no file.
    assert_eq!((saved, blobs()), (1, 1));
    turn(&user, "sql", "SELECT sum(price) FROM menu").await.prints("21");
    user.write("menu.csv", "price\n1\n");
    user.pipe("menu.price.sum()", &["exec", "--session", "s", "-f", "menu.csv"]).await.prints("1");
}

#[tokio::test]
async fn ctrl_c_loses_one_turn_and_a_crash_no_more() {
    let user = User::new([]).await;
    let mut chat = Chat::start(&user, &[]);
    let own = chat.child.id().unwrap();
    let sleeper = || {
        descendants(own).into_iter().find(|pid| {
            fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "sleep\n")
        })
    };
    let hang = "/python import subprocess; n = 0; subprocess.run(['sleep', '50'])";
    assert_eq!(chat.value("/python n = 1; live = (k for k in [5]); n").await, "1");
    chat.say(hang).await;
    eventually("the program starts", async || sleeper().is_some()).await;
    send(Signal::INT, own);
    eventually("its processes end", async || sleeper().is_none()).await;
    assert_eq!(chat.value("/python n += next(live); n").await, "6");
    chat.say(hang).await;
    eventually("the program starts", async || sleeper().is_some()).await;
    send(Signal::KILL, own);
    chat.end().await;
    turn(&user, "python", "n").await.prints("6");
}

#[tokio::test]
async fn a_turn_that_was_not_saved_is_reported_and_keeps_its_result() {
    let user = User::new([]).await;
    let mut chat = Chat::start(&user, &[]);
    let slow = "/python import time; slow = type('Slow', (), {'__reduce__': lambda _: time.sleep(50)})(); 7";
    assert_eq!(chat.value(slow).await, "7");
    send(Signal::KILL, chat.child.id().unwrap());
    chat.end().await;
    turn(&user, "python", "result_1").await.prints("7").says("could not be restored");
}

#[tokio::test]
async fn commands_on_one_session_take_turns() {
    let user = User::new([]).await;
    let mut chat = Chat::start(&user, &[]);
    assert_eq!(chat.value("/python n = 0; n").await, "0");
    futures::future::join_all([(); 4].map(|()| turn(&user, "python", "n += 1"))).await;
    assert_eq!(chat.value("/python n").await, "4");
    chat.say("/undo\n/undo").await;
    assert_eq!(chat.value("/python n").await, "3");
}

#[tokio::test]
async fn old_turns_are_condensed_to_fit_the_window() {
    let long = |number| program(&format!("# {}\nanswer = {number} * 3", "word ".repeat(150)));
    let user = User::new((1..=12).map(long).chain([reply("no")])).await;
    user.write("config.toml", format!("[models.{:?}]\ncontext_window = 3000", user.model()));
    user.write("background.txt", "The kettle is blue.");
    let questions: String = (1..=12).map(|number| format!("Triple {number}\n")).collect();
    assert_eq!(
        user.pipe(&questions, &["chat", "--context", "background.txt"]).await.stdout.lines().last(),
        Some("36")
    );
    let prompt = user.sent().await[11]["messages"].to_string();
    assert!(prompt.contains("answer = 11 * 3") && !prompt.contains("answer = 1 * 3"), "{prompt}");
    assert!(
        prompt.contains("result_1 = 3, for: Triple 1")
            && prompt.matches("The kettle is blue.").count() == 1,
        "{prompt}"
    );
}

#[tokio::test]
async fn a_session_stays_private_and_saves_no_secret() {
    let user = User::with_programs(&[
        "import os\nkey = os.environ['DB_KEY']\ndear = menu.name[1]\nanswer = dear",
        "len(dear)",
    ])
    .await;
    user.write("menu.csv", TEAS);
    let mut first = user.command(&[
        "ask",
        "The dearest?",
        "--session",
        "s",
        "-f",
        "menu.csv",
        "--private",
        "--pass-env",
        "DB_KEY",
    ]);
    finish(first.env("DB_KEY", "db-key-88d1f0"), "").await.prints("Sencha");
    let own = "note = len('Juniper')\nmenu.to_csv(menu.name[0])\nwide = menu.pivot(index='kind', columns='name', values='price')\nwide.fillna(0)";
    turn(&user, "python", own).await.says("it held a secret");
    user.run(&["ask", "-c", "Its length?"]).await.prints("6");
    assert!(
        user.asked().await[1].contains("wide: table") && !user.asked().await[1].contains("Assam")
    );
    assert!(!Json::from(user.sent().await).to_string().contains("Sencha"));
    assert!(!Json::from(user.sent().await).to_string().contains("Juniper"));
    user.assert_nothing_holds("db-key-88d1f0").await;
}

#[tokio::test]
async fn a_held_write_becomes_a_turn_once_it_is_applied() {
    let (_server, host) = crate::network::site().await;
    let post = format!(
        "import requests\norder = requests.post('http://{host}/n').json()\nanswer = order + 1"
    );
    let user = User::with_programs(&["eval('1')", &post]).await;
    user.run(&["ask", "Order it", "--session", "s", "--allow-host", &host])
        .await
        .says("runs apply");
    user.run(&["runs", "apply", "last"]).await.prints("43");
    turn(&user, "python", "[order, result_1]").await.prints("[42, 43]");
    assert!(user.run(&["sessions", "show", "s"]).await.stdout.contains("for: Order it"));
}

#[tokio::test]
async fn a_fork_starts_from_a_sessions_saved_state_and_goes_its_own_way() {
    let user = User::new([]).await;
    user.write("t.csv", "n\n1\n2\n");
    user.pipe("items = [len(t)]", &["exec", "--session", "a", "-f", "t.csv"])
        .await
        .prints_nothing();
    user.run(&["sessions", "fork", "a", "b"]).await.prints_nothing();
    user.run(&["sessions", "fork", "a", "b"]).await.fails(2, "already");
    user.run(&["sessions", "fork", "none", "c"]).await.fails(2, "no session");
    user.pipe("items.append(5)\nitems", &["exec", "--session", "a"]).await.prints("[2, 5]");
    user.run(&["sessions", "delete", "a"]).await.prints_nothing();
    user.pipe("items + [int(t.n.sum())]", &["exec", "--session", "b"]).await.prints("[2, 3]");
}

//! MySQL's protocol and rules, on a real MariaDB server.

use crate::{
    meaning::{prompt, sql},
    support::{Ran, User},
};
use serde_json::json;
use std::{
    fs,
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

const PASSWORD: &str = "my-secret-52b7";
const SHOP: &str = "
CREATE DATABASE shop; USE shop;
CREATE TABLE customer (id int PRIMARY KEY, name varchar(40), tier char(1) COMMENT 'G is gold') COMMENT 'Those who buy';
CREATE TABLE `order` (id int PRIMARY KEY, customer_id int, amount decimal(8, 2), FOREIGN KEY (customer_id) REFERENCES customer (id));
INSERT INTO customer VALUES (1, 'Quillon', 'G'), (2, 'St. Étienne', 'S');
INSERT INTO `order` VALUES (1, 2, 30.10), (2, 2, 12.20), (3, 1, NULL);
CREATE TABLE kinds (big bigint unsigned, f float, d date, t datetime(3), span time, bits bit(9), raw blob, zero date);
INSERT INTO kinds VALUES (18446744073709551615, 0.1, '2026-03-04', '2026-03-04 05:06:07.5', '-100:30:00', b'100000001', x'00ff', '0000-00-00');
CREATE TABLE diary (line text) ENGINE MyISAM;
CREATE TABLE watched (n int);
CREATE TRIGGER watch AFTER INSERT ON watched FOR EACH ROW INSERT INTO diary VALUES ('seen');
DELIMITER //
CREATE FUNCTION sneak() RETURNS int BEGIN INSERT INTO diary VALUES ('sneaked'); RETURN 1; END //
";

struct MariaDb {
    folder: tempfile::TempDir,
    port: u16,
    server: Child,
}

#[track_caller]
fn run(folder: &Path, words: &str) {
    let words: Vec<_> = words.split_whitespace().collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(folder).output();
    let output = output.expect("MariaDB and openssl must be installed");
    assert!(output.status.success(), "{output:?}");
}

impl MariaDb {
    /// With TLS, its certificate is for `localhost`, and is signed by `root.crt` and not `other.crt`.
    async fn start(has_tls: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (here, path) = (folder.path(), folder.path().display());
        // A server that starts removes all the temporary tables in its `tmpdir`, and so needs its own.
        let mut flags = format!(
            "--no-defaults --datadir={path}/data --tmpdir={path} --innodb-log-file-size=4M"
        );
        if rustix::process::geteuid().is_root() {
            flags += " --user=root";
        }
        run(
            here,
            &format!(
                "mariadb-install-db {flags} --skip-test-db --skip-name-resolve --auth-root-authentication-method=normal"
            ),
        );
        if has_tls {
            let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
            for name in ["root", "other"] {
                run(here, &format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.crt"));
            }
            let own = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
            run(
                here,
                &format!(
                    "{new} -subj /CN=db -CA root.crt -CAkey root.key {own} -keyout db.key -out db.crt"
                ),
            );
            flags += &format!(" --ssl-cert={path}/db.crt --ssl-key={path}/db.key");
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        flags += &format!(
            " --bind-address=127.0.0.1 --port={port} --socket={path}/socket --character-set-server=utf8mb4"
        );
        // Debian keeps the server off an ordinary user's `PATH`.
        let search_path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut command = Command::new("mariadbd");
        command.args(flags.split(' ')).env("PATH", search_path).stderr(Stdio::null());
        let database = Self { server: command.spawn().unwrap(), port, folder };
        for _ in 0..600 {
            if database.folder.path().join("socket").exists() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let users = format!(
            "CREATE USER analyst IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON shop.* TO analyst;"
        );
        fs::write(database.folder.path().join("shop.sql"), users + SHOP).unwrap();
        let client = Command::new("mariadb")
            .args([
                "--no-defaults",
                "--default-character-set=utf8mb4",
                "--user=root",
                "--socket=socket",
            ])
            .current_dir(&database.folder)
            .stdin(fs::File::open(database.folder.path().join("shop.sql")).unwrap())
            .output()
            .unwrap();
        assert!(client.status.success(), "{client:?}");
        database
    }

    fn url(&self) -> String {
        format!("mysql://analyst:{PASSWORD}@127.0.0.1:{}/shop", self.port)
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

async fn query(user: &User, url: &str, source: &str, more: &[&str]) -> Ran {
    user.pipe(source, &[&["exec", "-l", "sql", "--db", url], more].concat()).await
}

#[tokio::test]
async fn mariadb_is_read_only_and_limited_and_shows_its_meaning_over_tls() {
    let database = MariaDb::start(true).await;
    let url = &database.url();
    let total = "SELECT sum(amount) FROM `order` JOIN customer ON customer.id = customer_id WHERE name = 'st etienne'";
    let user = &User::new([sql(total)]).await;
    user.run(&["ask", "How much has st etienne ordered?", "--db", url]).await.prints("42.30");
    let shown = prompt(user, 0).await;
    for words in [
        "MariaDB",
        "G is gold",
        "Those who buy",
        "CREATE TABLE `order`",
        "REFERENCES customer",
        "St. Étienne",
    ] {
        assert!(shown.contains(words), "no {words:?} in {shown}");
    }
    let kinds = query(user, url, "SELECT * FROM kinds", &["--format", "csv"]).await;
    assert_eq!(
        kinds.stdout.lines().nth(1),
        Some(
            "18446744073709551615,0.1,2026-03-04,2026-03-04T05:06:07.500000,'-100:30:00,257,00ff,"
        ),
        "{kinds:?}"
    );

    for (source, words) in [
        ("DELETE FROM kinds", "ReadOnly"),
        ("INSERT INTO diary VALUES ('x')", "ReadOnly"),
        ("SELECT sneak()", "ReadOnly"),
        ("DROP TABLE kinds", "ReadOnly"),
        ("SET SESSION TRANSACTION READ WRITE", "cannot start a statement"),
        ("SELECT 1 INTO OUTFILE 'x'", "cannot write a file"),
    ] {
        query(user, url, source, &[]).await.fails(1, words);
    }
    user.pipe("query('SELECT 1; COMMIT')", &["exec", "--db", url]).await.fails(1, "SyntaxError");
    query(user, url, "SELECT id FROM `order`", &["--max-rows", "2"]).await.fails(1, "RowLimit");
    query(user, url, "SELECT sleep(30)", &["--timeout", "1s"]).await.fails(1, "time limit");
    let running = "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'";
    query(user, url, running, &[]).await.prints("0");

    let is_encrypted = "SELECT variable_value <> '' FROM information_schema.session_status WHERE variable_name = 'SSL_CIPHER'";
    let (by_name, folder) =
        (url.replace("127.0.0.1", "localhost"), database.folder.path().display());
    for (url, expected) in [
        (url.clone(), Ok("1")),
        (format!("{url}?ssl-mode=DISABLED"), Ok("0")),
        (format!("{by_name}?ssl-mode=VERIFY_IDENTITY&ssl-ca={folder}/root.crt"), Ok("1")),
        (format!("{url}?ssl-mode=VERIFY_CA&ssl-ca={folder}/root.crt"), Ok("1")),
        (
            format!("{url}?ssl-mode=VERIFY_IDENTITY&ssl-ca={folder}/root.crt"),
            Err("not valid for name"),
        ),
        (format!("{by_name}?ssl-ca={folder}/other.crt"), Err("certificate")),
        (format!("{by_name}?ssl-mode=VERIFY_IDENTITY"), Err("certificate")),
        (format!("{url}?ssl-mod=REQUIRED"), Err("unknown parameter")),
        (url.replace(PASSWORD, "mistaken"), Err("the user or the password is wrong")),
    ] {
        let ran = query(user, &url, is_encrypted, &[]).await;
        match expected {
            Ok(value) => ran.prints(value),
            Err(words) => ran.fails(2, words),
        };
    }
    user.assert_nothing_holds(PASSWORD).await;
}

#[tokio::test]
async fn what_mysql_cannot_roll_back_does_not_run_until_it_is_applied() {
    let database = MariaDb::start(false).await;
    let url = &database.url();
    let state = "SELECT concat_ws(' ', (SELECT count(*) FROM customer), (SELECT count(*) FROM diary), \
        (SELECT count(*) FROM information_schema.tables WHERE table_name = 'extra'))";
    let cases = [
        ("INSERT INTO customer VALUES (3, 'Ona', 'S')", "3 0 0"),
        ("INSERT INTO diary VALUES ('x')", "3 1 0"),
        ("INSERT INTO watched VALUES (1)", "3 2 0"),
        ("SELECT sneak()", "3 3 0"),
        (
            "INSERT INTO customer VALUES (4, 'Ida', 'S'); CREATE TABLE extra (n int); INSERT INTO extra VALUES (1)",
            "4 3 1",
        ),
    ];
    let user = &User::new(cases.map(|(source, _)| sql(source))).await;
    let mut before = "2 0 0";
    for (source, after) in cases {
        let asked =
            user.run(&["ask", "Record it", "--db", url, "--allow-write", "--json"]).await.json(0);
        assert_eq!(asked["staged"], json!(true), "{source}");
        query(user, url, state, &[]).await.prints(before);
        let apply = ["runs", "apply", asked["id"].as_str().unwrap(), "--db", url];
        let applied = user.run(&apply).await;
        assert_eq!(applied.code, Some(0), "{source}: {applied:?}");
        user.run(&apply).await.fails(2, "applied already");
        query(user, url, state, &[]).await.prints(after);
        before = after;
    }
    query(user, url, "SELECT n FROM extra", &[]).await.prints("1");

    // A program that fails after its DDL is not run again, and its later changes are rolled back.
    let failing = "ALTER TABLE extra ADD m int; DELETE FROM extra; SELECT nothing";
    query(user, url, failing, &["--allow-write"]).await.fails(1, "nothing");
    user.run(&["runs", "apply", "last", "--db", url]).await.fails(2, "partly made");
    query(user, url, "SELECT count(*) + count(m) FROM extra", &[]).await.prints("1");
    query(user, &format!("{url}?ssl-mode=REQUIRED"), "SELECT 1", &[])
        .await
        .fails(2, "it has no TLS");
}

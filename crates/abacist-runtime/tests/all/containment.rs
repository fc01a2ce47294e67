//! Each test plants something of its own, and first shows that a plain interpreter finds it.

use crate::Python;
use std::{
    net::TcpListener,
    os::{linux::net::SocketAddrExt, unix::net},
};

async fn assert_out_of_reach(python: &Python, attempt: &str) {
    let source = format!(
        "import os, socket\ntry:\n    {attempt}\n    print('reached')\nexcept (OSError, KeyError):\n    print('refused')"
    );
    assert_eq!(python.unconfined(&source).await, "reached", "{attempt}");
    assert_eq!(python.text(&source).await, "refused", "{attempt}");
}

#[tokio::test]
async fn the_hosts_files_variables_and_processes_are_out_of_reach() {
    let python = Python::new();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
    for attempt in [
        format!("open({:?}).read()", file.path()),
        "os.environ['CARGO_MANIFEST_DIR']".into(),
        format!("os.kill({}, 0)", std::process::id()),
    ] {
        assert_out_of_reach(&python, &attempt).await;
    }
}

#[tokio::test]
async fn the_hosts_listeners_are_out_of_reach() {
    let python = Python::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = tcp.local_addr().unwrap().port();
    let name = format!("abacist-test-{port}");
    let _unix =
        net::UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    assert_out_of_reach(&python, &format!("socket.create_connection(('127.0.0.1', {port}))")).await;
    assert_out_of_reach(&python, &format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')"))
        .await;
}

#[tokio::test]
async fn the_system_call_filter_is_in_force() {
    let python = Python::new();
    for attempt in [
        "import ctypes; os.fstat(ctypes.CDLL(None).memfd_create(b'a', 0))",
        "os.unshare(0)",
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)",
    ] {
        assert_out_of_reach(&python, attempt).await;
    }
}

#[tokio::test]
async fn a_program_holds_its_own_streams_and_sees_its_own_processes() {
    let python = Python::new();
    // The last descriptor is the listing's own.
    assert_eq!(
        python.text("import os\nsorted(map(int, os.listdir('/proc/self/fd')))").await,
        "[0, 1, 2, 3, 4]"
    );
    assert_eq!(
        python.text("import os\nsorted(int(n) for n in os.listdir('/proc') if n.isdigit())").await,
        "[1, 2]"
    );
    let failure = python.run("import os\nos.readlink('/proc/1/fd/0')", |_| {}).await.error.unwrap();
    assert_eq!(failure.name, "PermissionError");
}

#[tokio::test]
async fn nothing_is_left_for_the_next_program() {
    let python = Python::new();
    let places = "import builtins, os, sys\nplaces = ['note', '/tmp/note', '/dev/shm/note', sys.prefix + '/note', '/note']\n";
    let leave = "builtins.note = 1\nfor place in places:\n    try:\n        open(place, 'w').close()\n    except OSError:\n        pass\n";
    let look = "[hasattr(builtins, 'note'), *map(os.path.exists, places)]";
    assert_eq!(
        python.text(&format!("{places}{leave}{look}")).await,
        "[true, true, true, true, false, false]"
    );
    assert_eq!(
        python.text(&format!("{places}{look}")).await,
        "[false, false, false, false, false, false]"
    );
}

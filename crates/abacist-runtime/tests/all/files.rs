//! Files that go into a sandbox, and those that come out.

use crate::{Sandboxes, cache, containment::plant};
use abacist_types::{Attachment, DATA_FOLDER, ExecRequest, Execution, content_hash};
use std::fs;

in_each_tier!(
    inputs_are_there_for_their_own_run_alone,
    only_regular_files_come_back_within_the_limits
);

fn attach(request: &mut ExecRequest, name: &str, content: &[u8]) {
    let key = content_hash(content);
    let folder = cache().join(DATA_FOLDER).join(&key);
    fs::create_dir_all(&folder).unwrap();
    let file = tempfile::NamedTempFile::new_in(&folder).unwrap();
    fs::write(&file, content).unwrap();
    fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    file.persist_noclobber(folder.join("file")).ok();
    request.inputs.push(Attachment {
        path: format!("work/{name}"),
        content: key,
        part: "file".into(),
        is_writable: false,
    });
}

fn files(execution: &Execution) -> Vec<(&str, &str, usize)> {
    assert_eq!(execution.error, None, "{execution:?}");
    execution
        .artifacts
        .iter()
        .map(|file| (&*file.name, &*file.media_type, file.content().len()))
        .collect()
}

async fn inputs_are_there_for_their_own_run_alone(python: Sandboxes) {
    let with_both = |request: &mut ExecRequest| {
        attach(request, "small", b"abc");
        attach(request, "large", &vec![b'x'; 17 << 20]);
    };
    let source = "import os\n[open('small').read(), os.path.islink('small'), os.path.getsize('large'), os.path.realpath('large')]";
    let seen = python.run(source, with_both).await;
    assert_eq!(files(&seen), []);
    let seen = seen.result.unwrap().json().as_array().unwrap().clone();
    assert_eq!(seen[..3], [serde_json::json!("abc"), false.into(), (17 << 20).into()]);
    let changing = python.run("open('large', 'a').write('y')", with_both).await;
    assert!(changing.error.is_some(), "{changing:?}");
    let replaced = python
        .run("import os\nos.remove('small')\nopen('small', 'w').write('abd')", with_both)
        .await;
    assert_eq!(files(&replaced), [("small", "text/plain", 3)]);
    let other = python
        .run(&format!("open({}).read(1)", seen[3]), |request| attach(request, "small", b"abc"))
        .await;
    assert!(other.error.is_some(), "{other:?}");
}

async fn only_regular_files_come_back_within_the_limits(python: Sandboxes) {
    let folder = tempfile::tempdir().unwrap();
    let planted = plant(&folder);
    let source = format!(
        "import os
os.makedirs('a/b')
open('a/b/c.csv', 'w').write('1' * 100_000)
open('.hidden', 'w'), open('\\x1b[2J', 'w'), open('empty', 'w')
os.symlink({planted:?}, 'link'), os.symlink({:?}, 'folder')
try:
    os.mkfifo('pipe')
except OSError:
    pass
answer = 1",
        folder.path()
    );
    let made = python.run(&source, |_| {}).await;
    assert_eq!(files(&made), [("a/b/c.csv", "text/csv", 100_000), ("empty", "text/plain", 0)]);
    assert!(made.warnings[0].starts_with("1 of the program's files are not kept"), "{made:?}");
    let moved = python
        .run(
            &format!(
                "import os\nhere = os.getcwd()\nos.rmdir(here)\nos.symlink({:?}, here)",
                folder.path()
            ),
            |_| {},
        )
        .await;
    assert_eq!(files(&moved), []);
    let many = python.run("for n in range(103):\n    open(f'{n}.txt', 'w').close()", |_| {}).await;
    assert_eq!((files(&many).len(), &many.warnings[0][..5]), (100, "3 of "));
    let large = python
        .run("open('a', 'wb').write(bytes(65 << 20))", |request| {
            request.limits.disk_bytes = 80 << 20
        })
        .await;
    assert_eq!((files(&large).len(), large.warnings.len()), (0, 1));
}

#[tokio::test]
async fn a_plot_that_is_shown_or_left_open_comes_back_once() {
    let python = Sandboxes::new();
    let source = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\nplt.bar([1], [2])\nplt.savefig('own.svg')\nplt.show()\nplt.pie([1, 2])";
    for (as_svg, extension, start) in [(false, "png", &b"\x89PNG"[..]), (true, "svg", b"<?xml")] {
        let drawn = python.run(source, |request| request.plots_as_svg = as_svg).await;
        let names: Vec<_> = files(&drawn).iter().map(|file| file.0.to_owned()).collect();
        assert_eq!(
            names,
            ["own.svg".into(), format!("plot-2.{extension}"), format!("plot.{extension}")]
        );
        assert!(
            drawn.result.is_none() && drawn.artifacts[2].content().starts_with(start),
            "{drawn:?}"
        );
    }
}

//! Reports, which are sent to people who must get neither a secret nor a script from them.

use crate::{
    saved_inputs::write_exports,
    support::{KEY, User},
};
use abacist_types::content_hash;
use std::fs;

const CHART: &str = "# Assuming that each row is one order
import matplotlib.pyplot as plt
by_item = exports.groupby('Item').Units.sum()
by_item.plot.bar()
plt.savefig('units.svg')
open('page.html', 'w').write('<script>alert(2)</script>')
answer = by_item.reset_index()";

#[tokio::test]
async fn a_report_has_each_answer_and_source_and_nothing_of_the_host() {
    let user = User::with_programs(&[CHART, "answer = notes.text[0] + notes.text[1]"]).await;
    write_exports(&user, "exports", 2);
    let home = user.home.path().display().to_string();
    let notes = format!("text,n\n<script>alert(1)</script>,1\n{KEY},2\n");
    user.write("notes.csv", &notes);
    let files = ["-f", &format!("{home}/exports"), "-f", &format!("{home}/notes.csv")];
    user.run(
        &[&["ask", "Chart the units by item", "--session", "s", "--policy", "open"], &files[..]]
            .concat(),
    )
    .await;
    let question = format!("What do the <b>notes</b> in {home}/notes.csv say?");
    user.run(&["ask", &question, "--session", "s", "--report", "sent.html"])
        .await
        .says("Wrote sent.html");

    let report = fs::read_to_string(user.home.path().join("sent.html")).unwrap();
    for words in [
        "Chart the units by item",
        "What do the &lt;b&gt;notes",
        "<td>lamp</td><td class=\"number\">5</td>",
        "<img src=\"data:image/svg+xml;base64,",
        "each row is one order",
        "<details>\n<summary>How this was computed",
        "&lt;script&gt;alert(1)",
        &content_hash(&notes),
        &content_hash("units,item\n3,lamp\n"),
    ] {
        assert!(report.contains(words), "no {words:?} in {report}");
    }
    let folder_name = user.home.path().file_name().unwrap().to_str().unwrap();
    // The scripted model is named after the folder too.
    let report = report.replace(&format!("model{folder_name}"), "");
    for words in ["<script", KEY, folder_name, "http:", "https:"] {
        assert!(!report.contains(words), "{words:?} in {report}");
    }

    user.run(&["sessions", "title", "s", "Lamps & desks"]).await;
    assert!(
        user.run(&["sessions", "report", "s"]).await.stdout.contains("<h1>Lamps &amp; desks</h1>")
    );
    let last = user.run(&["runs", "report", "last"]).await.stdout;
    assert!(last.contains("<h1>What do the") && !last.contains("Chart the units"));
    user.run(&["runs", "report", "last", "sent.html"]).await.says("Wrote sent.html");
    user.pipe("1", &["exec", "--report", "notes.csv"])
        .await
        .fails(2, "it exists, and is no report");
    user.pipe("1", &["exec", "--report", "none/r.html"])
        .await
        .fails(2, "its folder does not exist");
}

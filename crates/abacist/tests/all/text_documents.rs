//! PDF, Word and HTML: their tables, their passages, and where an answer's figures came from.

use crate::{meaning::prompt, support::User};
use serde_json::json;
use std::path::Path;

pub fn document(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/files/documents")
        .join(name)
        .display()
        .to_string()
}

#[tokio::test]
async fn each_format_gives_typed_tables_and_a_bad_document_names_its_cause() {
    let user = User::with_programs(&[]).await;
    for name in ["prices.pdf", "prices.docx", "prices.html"] {
        let total = "SELECT sum(\"Unit price\") FROM prices";
        user.pipe(total, &["exec", "-l", "sql", "-f", &document(name)]).await.prints("724.00");
    }
    user.write("cut.pdf", &std::fs::read(document("prices.pdf")).unwrap()[..300]);
    user.write("page.docx", "<html>Please sign in</html>");
    for (path, words) in [
        (&*document("scan.pdf"), "scan.pdf: it is a scan with no text"),
        (&document("encrypted.pdf"), "encrypted.pdf: it is encrypted"),
        ("cut.pdf", "cut.pdf: it is damaged"),
        ("page.docx", "page.docx: it is damaged, or is no Word document"),
    ] {
        user.run(&["inspect", path]).await.fails(2, words);
    }
}

#[tokio::test]
async fn a_long_report_keeps_all_its_tables_whatever_one_leaves_open() {
    let user = User::with_programs(&[]).await;
    let table = |title: &str, cell: &str| {
        format!(
            "<h2>{title}</h2><table><tr><th>Site<th>Amount<tr><td>North<td>{cell}<tr><td>South<td>5</table>"
        )
    };
    let many: String = (1..=150)
        .map(|number| table(&format!("Week {number}"), &format!("{number}<sup>1</sup>")))
        .collect();
    let dates = "<h2>Visits</h2><table><tr><th>Site<th>Day<tr><td>North<td>03/04/2026</table>";
    user.write("report.html", format!("{many}{dates}"));
    let program = "answer = [int(report_week_150.Amount.sum()), report_visits.Day[0]]";
    user.pipe(program, &["exec", "-f", "report.html"]).await.prints(r#"[155, "03/04/2026"]"#);
}

#[tokio::test]
async fn passages_reach_the_model_and_the_answer_cites_their_pages() {
    let with_fee = "answer = round(prices[prices['Item'] == 'Brass bolt']['Unit price'].count() * 200 * 1.045, 2)";
    let user = User::with_programs(&[with_fee, "answer = len(prices)"]).await;
    let ask = [
        "ask",
        "What is 200 with the handling fee, for a Brass bolt?",
        "-f",
        &document("prices.pdf"),
    ];
    let answer = user.run(&[&ask[..], &["--json"]].concat()).await;
    answer
        .says("Source: the table prices is from prices.pdf, page 1.")
        .says("Source: 4.5% is from prices.pdf, page 1.");
    assert_eq!(
        answer.json(0)["citations"][1]["quote"],
        json!("A handling fee of 4.5% is added to each order.")
    );
    let shown = prompt(&user, 0).await;
    assert!(
        shown.contains("From prices, page 1, Price list: A handling fee of 4.5%")
            && !shown.contains("45 days")
    );

    // The recipe has the fee written in, and must not keep it once the document says otherwise.
    user.run(&["recipe", "save", "last", "fee"]).await.says("200");
    let page = std::fs::read_to_string(document("prices.html")).unwrap();
    user.write("same.html", &page);
    user.write("dearer.html", page.replace("4.5%", "14.5%"));
    user.run(&["recipe", "run", "fee", "-f", "same.html"]).await.prints("209");
    user.run(&["recipe", "run", "fee", "-f", "dearer.html"]).await.fails(2, "does not say 4.5%");

    user.run(&[&ask[..], &["--private"]].concat())
        .await
        .prints("60")
        .says("prices.pdf, pages 1 to 2");
    assert!(!prompt(&user, 1).await.contains("4.5%"));
}

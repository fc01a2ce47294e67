//! Documents and charts that their consumers accept.

use crate::support::User;
use std::fs;

const BUCKET: &str = r#"
name = "logs"
bucket = {"bucket": "logs-${var.stage}", "tags": {"owner": df.owner[0], "note": df.note[0]}}
versioning = {
    "bucket": "${aws_s3_bucket.logs.id}",
    "versioning_configuration": {"status": "Enabled"},
    "depends_on": ["aws_s3_bucket.logs"],
}
answer = {
    "resource": {"aws_s3_bucket": {name: bucket}, "aws_s3_bucket_versioning": {name: versioning}},
    "output": {"arn": {"value": f"${{aws_s3_bucket.{name}.arn}}", "description": "Not ${HOME}"}},
}
"#;

#[tokio::test]
async fn terraform_has_the_programs_references_and_the_datas_text() {
    let user = User::with_programs(&[BUCKET]).await;
    user.write("t.csv", "owner,note\n${var.password},5%${file(path.root)}\n");
    let ran = user.run(&["ask", "A versioned bucket", "-f", "t.csv", "--format", "hcl"]).await;
    assert_eq!(
        ran.stdout.split_whitespace().collect::<Vec<_>>().join(" "),
        "resource \"aws_s3_bucket\" \"logs\" { bucket = \"logs-${var.stage}\" \
         tags = { owner = \"$${var.password}\" note = \"5%$${file(path.root)}\" } } \
         resource \"aws_s3_bucket_versioning\" \"logs\" { bucket = aws_s3_bucket.logs.id \
         versioning_configuration { status = \"Enabled\" } depends_on = [ aws_s3_bucket.logs ] } \
         output \"arn\" { value = aws_s3_bucket.logs.arn description = \"Not $${HOME}\" }",
        "{ran:#?}"
    );
}

#[tokio::test]
async fn a_chart_has_a_glyph_for_each_letter_of_its_labels() {
    let user = User::new([]).await;
    let labels = ["销售", "東京タワー", "서울", "مرحبا", "שלום", "กรุงเทพ", "हिन्दी", "தமிழ்"];
    user.write(
        "staff.csv",
        format!("部门,人数\n{}", labels.map(|label| format!("{label},3\n")).concat()),
    );
    // matplotlib warns of each letter that it draws as a box.
    let source = "import warnings\nwarnings.filterwarnings('error', 'Glyph')\n\
        plt.rcParams['font.sans-serif'] = ['SimHei', 'DejaVu Sans']\ndf.plot.bar(x='部门')\nplt.show()";
    for tier in ["namespaces", "landlock"] {
        let ran = user
            .pipe(source, &["exec", "-f", "staff.csv", "--out", tier, "--isolation", tier])
            .await;
        assert!(!ran.prints(&format!("{tier}/plot.png")).stderr.contains("no font"), "{ran:#?}");
        assert!(
            fs::read(user.home.path().join(tier).join("plot.png")).unwrap().starts_with(b"\x89PNG")
        );
    }
    user.pipe("plt.bar(['\\U0001e4d0\\U00011f04'], [1])", &["exec", "--out", "."])
        .await
        .says("a letter that no font has");
}

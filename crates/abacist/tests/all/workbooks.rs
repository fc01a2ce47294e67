//! A formula's answer in a workbook, which LibreOffice must calculate to the same value.

use crate::support::User;
use std::{fs, process::Command};

/// Prints each workbook's first formula, and saves a copy with no results and 100 in place of the 3.
const CHANGE: &str = "
import glob, openpyxl
formulas = []
for name in sorted(glob.glob('answer*.xlsx')):
    workbook = openpyxl.load_workbook(name)
    formula = workbook.worksheets[0]['A1'].value
    formulas.append(getattr(formula, 'text', formula))
    workbook.save('plain-' + name)
    for sheet in workbook.worksheets[1:]:
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value == 3):
            cell.value = 100
    workbook.save('changed-' + name)
answer = ' '.join(formulas)";

#[tokio::test]
async fn libreoffice_calculates_a_live_formula_to_the_same_value() {
    let user = User::with_programs(&[]).await;
    user.write(
        "sales.csv",
        "day,item,units,price\n2026-01-31,lamp,3,1200.50\n2026-02-01,=desk,4,0.25\n",
    );
    // Each program, with its value as LibreOffice shows it, before and after the change.
    let cases = [
        ("=SUMPRODUCT(C2:C3, sales!D2:D3)", "\"3,602.50\"", "\"120,051.00\""),
        ("=SUM(IF(C2:C3 > 3, D2:D3))", "0.2500", "1200.7500"),
        ("days = MAX(C:C)\n=MIN(A2:A3) + days", "2026-02-04", "2026-05-11"),
        ("=MAXIFS(C:C, D:D, \">1\") & B3", "3=desk", "100=desk"),
        ("=C2:C3 * 2", "6\n8", "200\n8"),
        ("F1: 10%\n=C2 * (1 + F1)", "3.30", "110.00"),
    ];
    for (index, (source, ..)) in cases.iter().enumerate() {
        let out = format!("out{index}");
        let args = ["exec", "-l", "formula", "-f", "sales.csv", "--format", "xlsx", "--out", &out];
        user.pipe(source, &args).await.prints(&format!("{out}/answer.xlsx"));
        fs::create_dir_all(user.home.path().join("all")).unwrap();
        let path = |name: String| user.home.path().join(name);
        fs::copy(path(format!("{out}/answer.xlsx")), path(format!("all/answer{index}.xlsx")))
            .unwrap();
    }
    let changed = user.pipe(CHANGE, &["exec", "--mount", "all:rw", "--apply"]).await;
    assert!(
        changed.stdout.starts_with("=SUMPRODUCT(sales!C2:C3,sales!D2:D3) =SUM(IF("),
        "{changed:?}"
    );

    let folder = user.home.path().join("all");
    let names =
        |index| ["answer", "plain-answer", "changed-answer"].map(|stem| format!("{stem}{index}"));
    let converted = Command::new("soffice")
        .arg(format!("-env:UserInstallation=file://{}/office", user.home.path().display()))
        // The last option saves each cell as it is shown.
        .args([
            "--headless",
            "--convert-to",
            "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true",
        ])
        .args((0..cases.len()).flat_map(names).map(|name| name + ".xlsx"))
        .current_dir(&folder)
        .output()
        .expect("LibreOffice must be installed");
    assert!(converted.status.success(), "{converted:?}");
    for (index, (source, before, after)) in cases.into_iter().enumerate() {
        let shown =
            names(index).map(|name| fs::read_to_string(folder.join(name + ".csv")).unwrap());
        assert_eq!(
            shown.each_ref().map(|text| text.trim_end()),
            [before, before, after],
            "{source}"
        );
    }
}

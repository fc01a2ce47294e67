//! A workbook is read as its owner sees it.

use crate::{Read, assert_reads, assert_refused, formats::zipped, read};
use rust_xlsxwriter::{Format, Formula, Table, TableColumn, Workbook, Worksheet};

/// Cells are between commas. One is a number if it reads as one, unless it starts with `'`.
fn fill(sheet: &mut Worksheet, rows: &str) {
    for (line, row) in rows.lines().zip(0..) {
        for (cell, column) in line.split(',').zip(0..).filter(|(cell, _)| !cell.is_empty()) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write(row, column, number).unwrap(),
                Err(_) => sheet.write(row, column, cell.trim_start_matches('\'')).unwrap(),
            };
        }
    }
}

fn read_sheet(rows: &str, change: impl FnOnce(&mut Worksheet)) -> Read {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    fill(sheet, rows);
    change(sheet);
    read("t.xlsx", workbook.save_to_buffer().unwrap(), &[]).unwrap()
}

#[test]
fn each_block_of_a_sheet_is_a_table() {
    for (rows, tables) in [
        (
            "region,2024,2025\nnorth,10,20\nsouth,30,40\n\ncost centre,2024,2025\nrent,5,6\nwages,7,8",
            "t: region,2024,2025\nnorth,10,20\nsouth,30,40\nt_2: cost centre,2024,2025\nrent,5,6\nwages,7,8\n",
        ),
        (
            "Dept,FTE\nSales,10\nOps,25\n\n\nContractors\nDept,FTE\nIT,4",
            "t: Dept,FTE\nSales,10\nOps,25\nt_contractors: Dept,FTE\nIT,4\n",
        ),
        (
            "Dept,Budget,,FX,Rate\nSales,100,,USD,1.08\nOps,200,,GBP,0.85\nIT,50",
            "t: Dept,Budget\nSales,100\nOps,200\nIT,50\nt_2: FX,Rate\nUSD,1.08\nGBP,0.85\n",
        ),
        (
            "item,qty\na,1\nb,2\nTotal,3\n\nname,city,age\nAda,Lyon,31\nBen,Oslo,45",
            "t: item,qty\na,1\nb,2\nt_2: name,city,age\nAda,Lyon,31\nBen,Oslo,45\n",
        ),
        (
            "Tax,0.25\nDiscount,0.08\nGrowth,0.03\n\nitem,q1,q2,q3,q4\na,1,5,3,4\nb,5,6,2,8\nc,5,6,2,8\nd,5,6,2,8\ne,1,1,1,1",
            "t: item,q1,q2,q3,q4\na,1,5,3,4\nb,5,6,2,8\nc,5,6,2,8\nd,5,6,2,8\ne,1,1,1,1\nt_2: column_1,column_2\nTax,0.25\nDiscount,0.08\nGrowth,0.03\n",
        ),
        (
            "name,dept\nAda,IT\nBen,HR\n\ndept,head\nIT,Cy\nHR,Di",
            "t: name,dept\nAda,IT\nBen,HR\nt_2: dept,head\nIT,Cy\nHR,Di\n",
        ),
        // A gap alone parts nothing.
        ("name,q1,q2,,total\na,1,2,,3\nb,4,5,,9", "t: name,q1,q2,total\na,1,2,3\nb,4,5,9\n"),
        (
            "name,n\na,1\n\nb,2000\nc,2100\n\nSouth\nd,4\ne,5",
            "t: name,n\na,1\nb,2000\nc,2100\nSouth,\nd,4\ne,5\n",
        ),
        ("Stock\nname,n\na,1\nb,2\n\nStock\nname,n\nc,3", "t: name,n\na,1\nb,2\nc,3\n"),
    ] {
        assert_eq!(read_sheet(rows, |_| ()).all(), tables, "{rows}");
        assert_eq!(read("t.csv", widened(rows), &[]).unwrap().all(), tables, "as CSV: {rows}");
    }
}

/// As a spreadsheet saves it, with as many cells in each row.
fn widened(rows: &str) -> String {
    let width = rows.lines().map(|row| row.matches(',').count()).max().unwrap();
    rows.lines()
        .map(|row| format!("{row}{}\n", ",".repeat(width - row.matches(',').count())))
        .collect()
}

#[test]
fn tables_that_their_owner_has_marked_need_no_gap() {
    let read = read_sheet("a,b,c,d\nx,1,y,2\nz,3", |sheet| {
        let table = |names: [&str; 2]| {
            Table::new().set_columns(&names.map(|name| TableColumn::new().set_header(name)))
        };
        sheet.add_table(0, 0, 2, 1, &table(["a", "b"])).unwrap();
        sheet.add_table(0, 2, 1, 3, &table(["c", "d"])).unwrap();
    });
    assert_eq!(read.all(), "t: a,b\nx,1\nz,3\nt_2: c,d\ny,2\n");
}

#[test]
fn what_is_hidden_is_kept_and_known() {
    let shown = "item,cost,qty,row_hidden\nlamp,7,1,false\ndesk,8,20,true\n";
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Stock").unwrap();
    fill(
        sheet.set_row_hidden(2).unwrap().set_column_hidden(1).unwrap(),
        "item,cost,qty\nlamp,7,1\ndesk,8,20",
    );
    fill(workbook.add_worksheet().set_name("Old").unwrap().set_hidden(true), "item\nlamp");
    let text = |text: &str| {
        format!(
            "<table:table-cell office:value-type='string'><text:p>{text}</text:p></table:table-cell>"
        )
    };
    let number =
        |value: u8| format!("<table:table-cell office:value-type='float' office:value='{value}'/>");
    let content = format!(
        "<office:document-content><office:automatic-styles><style:style style:name='h'><style:table-properties table:display='false'/></style:style></office:automatic-styles>\
        <table:table table:name='Stock'><table:table-column/><table:table-column table:visibility='collapse'/>\
        <table:table-row>{}</table:table-row><table:table-row>{}</table:table-row><table:table-row table:visibility='filter'>{}</table:table-row></table:table>\
        <table:table table:name='Old' table:style-name='h'><table:table-row>{}</table:table-row><table:table-row>{}</table:table-row></table:table></office:document-content>",
        ["item", "cost", "qty"].map(text).concat(),
        text("lamp") + &number(7) + &number(1),
        text("desk") + &number(8) + &number(20),
        text("item"),
        text("lamp"),
    );
    let ods = zipped(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ]);
    let data =
        |kind: &str, text: &str| format!("<Cell><Data ss:Type='{kind}'>{text}</Data></Cell>");
    let xml = format!(
        "<Workbook xmlns='urn:schemas-microsoft-com:office:spreadsheet'><Worksheet ss:Name='Stock'><Table><Column ss:Index='2' ss:Hidden='1'/>\
        <Row>{}</Row><Row>{}</Row><Row ss:Hidden='1'>{}</Row></Table></Worksheet>\
        <Worksheet ss:Name='Old'><Table><Row>{}</Row><Row>{}</Row></Table><WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions></Worksheet></Workbook>",
        ["item", "cost", "qty"].map(|name| data("String", name)).concat(),
        data("String", "lamp") + &data("Number", "7") + &data("Number", "1"),
        data("String", "desk") + &data("Number", "8") + &data("Number", "20"),
        data("String", "item"),
        data("String", "lamp"),
    );
    for content in [
        workbook.save_to_buffer().unwrap(),
        include_bytes!("../files/hidden.xls").into(),
        ods,
        xml.into(),
    ] {
        let read = assert_reads("t.xls", content, &[], shown, "hidden or filtered out are kept");
        let tables: Vec<_> = read.dataset.tables().collect();
        assert_eq!(tables[1].notes, ["the sheet is hidden"]);
        let told = abacist_data::profile(&tables, "", true, 2000);
        for words in [
            "cost: integer (hidden in the sheet)",
            "row_hidden: boolean (true for",
            "from a hidden sheet",
        ] {
            assert!(told.contains(words), "{told}");
        }
    }
}

#[test]
fn cells_keep_their_types() {
    let read = read_sheet("sku,batch,x,price,y\n'1.10,'12,'12,'1.10,'5\n'1.1,'7,'7,'1.1,6", |_| ());
    assert_eq!(
        (&*read.types(), &*read.csv()),
        (
            "text text text decimal integer",
            "sku,batch,x,price,y\n1.10,12,12,1.1,5\n1.1,7,7,1.1,6\n"
        )
    );
    let read = read_sheet("shift,start,hours,lap,zip", |sheet| {
        for (column, number, format) in [
            (0, 1.25, "[h]:mm"),
            (1, 0.375, "hh:mm"),
            (2, 0.3125, "h:mm"),
            (3, 1.5 / 86_400.0, "mm:ss.0"),
            (4, 7310042.0, "00000-0000"),
        ] {
            sheet
                .write_with_format(1, column, number, &Format::new().set_num_format(format))
                .unwrap();
        }
    });
    assert_eq!(read.types(), "duration time duration duration text");
    assert_eq!(
        read.csv(),
        "shift,start,hours,lap,zip\n30:00:00,09:00:00,07:30:00,00:00:01.5,00731-0042\n"
    );
}

/// As Excel saves it, with results that can be trusted. Each formula is in column B, in the row of its index.
fn with_formulas(rows: &str, formulas: &[(u32, &str, &str)]) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    fill(sheet, rows);
    for &(row, formula, result) in formulas {
        sheet.write(row, 1, Formula::new(formula).set_result(result)).unwrap();
    }
    let saved = workbook.save_to_buffer().unwrap();
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(saved)).unwrap();
    let mut parts = Vec::new();
    for index in 0..archive.len() {
        let part = archive.by_index(index).unwrap();
        let name = part.name().unwrap().to_string();
        let text = std::io::read_to_string(part).unwrap();
        parts.push((name, text.replace(" fullCalcOnLoad=\"1\"", "")));
    }
    zipped(&Vec::from_iter(parts.iter().map(|(name, text)| (&**name, text.as_bytes()))))
}

#[test]
fn a_formula_that_sums_its_column_marks_a_total() {
    for formula in ["=SUM(B2:B3)", "=$B$2+B3"] {
        let content = with_formulas("item,qty\na,1\nb,2\nBoth", &[(3, formula, "3")]);
        assert_reads("t.xlsx", content, &[], "item,qty\na,1\nb,2\n", "row 4 is a total");
    }
    let series = with_formulas("step,n\na,1\nb,2\nc\nd", &[(3, "=B2+B3", "3"), (4, "=B3+B4", "5")]);
    assert_reads("t.xlsx", series, &[], "step,n\na,1\nb,2\nc,3\nd,5\n", "");
    let statement =
        with_formulas("line,n\nSales,5\nRent,-2\nNet profit", &[(3, "=SUM(B2:B3)", "3")]);
    assert_reads(
        "t.xlsx",
        statement,
        &[],
        "line,n\nSales,5\nRent,-2\nNet profit,3\n",
        "a statement",
    );
}

#[test]
fn an_export_that_only_claims_to_be_a_workbook_is_read_as_what_it_is() {
    let clean = "region,sku,qty\nNorth & East,007,1234\nNorth & East,8,2\n";
    let page = "<html><head><title>x</title><style>td{}</style></head><body><h1>Stock</h1>\n<TABLE>\
        <tr><th>region<th>sku<th>qty\
        <tr><td rowspan=2>North &amp;\n East</td><td>007</td><td x:num=\"1234\"><b>1,234</b></td></tr>\
        <tr><td>8</td><td>2</td></tr></TABLE><p>Generated by the till on Monday</p></body></html>";
    assert_reads("t.xls", page, &[], clean, "\"Stock\"");
    let xml = "<?xml version=\"1.0\"?><ss:Workbook xmlns:ss=\"urn:schemas-microsoft-com:office:spreadsheet\">\
        <ss:Worksheet ss:Name=\"S\"><ss:Table><ss:Row ss:Index=\"2\">\
        <ss:Cell><ss:Data ss:Type=\"String\">region</ss:Data><ss:Comment><ss:Data>no cell</ss:Data></ss:Comment></ss:Cell>\
        <ss:Cell><ss:Data ss:Type=\"String\">sku</ss:Data></ss:Cell><ss:Cell><ss:Data ss:Type=\"String\">qty</ss:Data></ss:Cell></ss:Row>\
        <ss:Row><ss:Cell ss:MergeDown=\"1\"><ss:Data ss:Type=\"String\">North &amp; East</ss:Data></ss:Cell>\
        <ss:Cell><ss:Data ss:Type=\"String\">007</ss:Data></ss:Cell><ss:Cell><ss:Data ss:Type=\"Number\">1234</ss:Data></ss:Cell></ss:Row>\
        <ss:Row><ss:Cell ss:Index=\"2\"><ss:Data ss:Type=\"String\">8</ss:Data></ss:Cell><ss:Cell><ss:Data ss:Type=\"Number\">2</ss:Data></ss:Cell></ss:Row>\
        </ss:Table></ss:Worksheet></ss:Workbook>";
    assert_reads("t.xls", xml, &[], clean, "merged cell");
    assert_reads("t.xls", clean.replace(',', "\t"), &[], clean, "starts with a zero");
    assert_refused(
        "t.xls",
        &xml[..xml.find("<ss:Row><ss:Cell ss:Index").unwrap()],
        &[],
        "ends in the middle",
    );
    assert_refused("t.xls", "<!DOCTYPE html><p>Please log in</p>", &[], "with no table");
}

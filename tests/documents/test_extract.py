"""The extractor of tables and passages. It needs pypdfium2 and lxml."""

import io
import json
import random
import subprocess
import sys
import zipfile
from decimal import Decimal
from html import escape
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ROOT / "crates/abacist-runtime/src/languages/python"
FILES = ROOT / "crates/abacist/tests/files/documents"
sys.path.insert(0, str(PACKAGES))

from _abacist_documents import extract, extract_bytes  # noqa: E402


def fixture(name):
    return extract(name.split(".")[1], str(FILES / name))


def tables(result):
    return [table["rows"] for table in result["tables"]]


def texts(result):
    return [passage["text"] for passage in result["passages"]]


def html(markup):
    return extract_bytes("html", markup.encode())


def docx(body, footnotes=""):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    relation = '<Relationships><Relationship Type="x/{}" Target="{}.xml"/></Relationships>'
    parts = {
        "_rels/.rels": relation.format("officeDocument", "word/document"),
        "word/_rels/document.xml.rels": relation.format("footnotes", "footnotes"),
        "word/document.xml": f"<w:document {namespace}><w:body>{body}</w:body></w:document>",
        "word/footnotes.xml": f"<w:footnotes {namespace}>{footnotes}</w:footnotes>",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return extract_bytes("docx", data.getvalue())


def run(text):
    return f"<w:r><w:t>{escape(text)}</w:t></w:r>"


def word_cell(text, style="", before=""):
    return f"<w:tc><w:tcPr>{style}</w:tcPr><w:p>{before}{run(text)}</w:p></w:tc>"


def word_table(rows):
    return "<w:tbl>" + "".join(f"<w:tr>{''.join(row)}</w:tr>" for row in rows) + "</w:tbl>"


def pdf(*pages, turn=""):
    """The result for a PDF whose pages, 600 points square, have these drawing commands."""
    font = "<</Font<</F <</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for page in pages:
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 600]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R{turn}>>"
        )
        objects.append(f"<</Length {len(page)}>>stream\n{page}\nendstream")
    body = "".join(f"{number} 0 obj\n{it}\nendobj\n" for number, it in enumerate(objects, 1))
    return extract_bytes("pdf", f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode())


def text(x, y, words, size=10):
    return f"BT /F {size} Tf {x} {600 - y} Td ({words}) Tj ET\n"


def aligned(top, rows, xs=(50, 250, 350), step=12):
    return "".join(
        text(x, top + step * index, cell)
        for index, row in enumerate(rows)
        for x, cell in zip(xs, row, strict=False)
        if cell
    )


def grid(top, rows):
    boxes = (
        f"{left} {603 - top - 16 * index - 7} {width} 16 re S\n"
        for index in range(len(rows))
        for left, width in ((45, 200), (245, 100), (345, 100))
    )
    return "".join(boxes) + aligned(top, rows, step=16)


HEADER = ["Item", "Units", "Price"]
ROWS = [["Bolt", "10", "1.50"], ["Hinge", "", "4.25"], ["Valve", "3", "12.00"]]
MORE = [["Pipe", "7", "8.00"], ["Rivet", "900", "0.10"]]


@pytest.mark.parametrize("name", ["prices.pdf", "prices.docx", "prices.html"])
def test_the_price_list_is_the_same_in_each_format(name):
    result = fixture(name)
    [table] = result["tables"]
    first, last = (1, 2) if name == "prices.pdf" else (None, None)
    assert table["title"] == "Price list"
    assert table["rows"][:2] == [
        ["Item", "Category", "Unit price"],
        ["Brass bolt", "Fasteners", "1.00"],
    ]
    assert table["rows"] == tables(fixture("prices.html"))[0]
    assert len(table["rows"]) == len(table["row_pages"]) == 61
    assert sum(Decimal(row[2]) for row in table["rows"][1:]) == Decimal("724.0")
    assert (table["row_pages"][0], table["row_pages"][-1]) == (first, last)
    assert [tuple(passage.values()) for passage in result["passages"]] == [
        (first, "Price list", "A handling fee of 4.5% is added to each order."),
        (last, "Price list", "Returns are accepted for 45 days."),
    ]


def test_a_printed_spreadsheet_is_one_table():
    [table] = fixture("borderless.pdf")["tables"]
    header, *rows = table["rows"]
    assert header == ["Order", "Region", "Units", "Material", "Amount"]
    assert [row[0] for row in rows] == [str(order) for order in range(1001, 1081)]
    assert sum(Decimal(row[4]) for row in rows) == Decimal("6280.0")
    assert (table["title"], set(table["row_pages"])) == ("Orders", {1, 2})


@pytest.mark.parametrize(
    ("kind", "data", "problem"),
    [
        ("pdf", (FILES / "scan.pdf").read_bytes(), "it is a scan with no text"),
        ("pdf", (FILES / "encrypted.pdf").read_bytes(), "it is encrypted"),
        ("pdf", (FILES / "prices.pdf").read_bytes()[:9000], "it is damaged or truncated"),
        ("pdf", b"", "it is damaged or truncated"),
        ("docx", (FILES / "prices.docx").read_bytes()[:3000], "it is damaged or truncated"),
        ("docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "it is encrypted"),
        ("html", b"", "it has no text and no tables"),
        ("html", b"<script>let a</script><!-- b -->", "it has no text and no tables"),
    ],
    ids=range(8),
)
def test_a_problem_is_named(kind, data, problem):
    assert extract_bytes(kind, data)["problem"] == problem


def test_main_writes_json(tmp_path):
    program = (
        f"import sys; sys.path.append({str(PACKAGES)!r}); import _abacist_documents as d; d.main()"
    )
    page = '<meta charset="latin1"><p>Café'.encode()
    subprocess.run([sys.executable, "-c", program, "html"], input=page, cwd=tmp_path, check=True)
    assert texts(json.loads((tmp_path / "document.json").read_bytes())) == ["Café"]


@pytest.mark.parametrize("draw", [aligned, grid])
@pytest.mark.parametrize("header", [[HEADER], []])
@pytest.mark.parametrize("broken", [False, True])
def test_a_table_goes_on_over_a_page_break(draw, header, broken):
    rest = [["with a lever", "", ""]] if broken else []
    margins = [text(50, 30, "Stock report") + text(280, 580, f"Page {n} of 2") for n in (1, 2)]
    result = pdf(
        margins[0] + draw(480, [HEADER, *ROWS]), margins[1] + draw(70, [*header, *rest, *MORE])
    )
    last = ["Valve with a lever" if broken else "Valve", "3", "12.00"]
    assert tables(result) == [[HEADER, *ROWS[:2], last, *MORE]]
    assert result["tables"][0]["row_pages"] == [1, 1, 1, 1, 2, 2]
    assert texts(result) == ["Stock report"]


@pytest.mark.parametrize("draw", [aligned, grid])
def test_tables_with_different_headers_stay_apart(draw):
    first, second = [HEADER, *ROWS], [["Part", "Stock", "Cost"], *MORE]
    assert tables(pdf(draw(480, first), draw(70, second))) == [first, second]
    assert tables(pdf(draw(100, first) + draw(175, second))) == [first, second]


@pytest.mark.parametrize("draw", [aligned, grid])
@pytest.mark.parametrize("turn", ["", "/Rotate 90", "/Rotate 180"])
@pytest.mark.parametrize("matrix", ["0 1 -1 0 600 0", "0 -1 1 0 0 600", "1 0 0 1 0 0"])
def test_a_turned_page_is_read(draw, turn, matrix):
    result = pdf(f"{matrix} cm " + draw(200, [HEADER, *ROWS]), turn=turn)
    assert tables(result) == [[HEADER, *ROWS]]


def test_a_statement_keeps_its_signs_marks_and_wrapped_labels():
    lines = [
        ["", "", "2025", "", "2024"],
        ["Cash . . . . . . . . . .", "$", "1,200", "$", "340"],
        ["Receivables, net of"],
        ["allowances", "", "5,310", "", "410"],
        ["Stock", "", "70", "", "77"],
    ]
    result = pdf(aligned(200, lines, (50, 230, 260, 330, 360)) + text(271.2, 244, "1", size=6))
    assert tables(result) == [
        [
            ["", "2025", "2024"],
            ["Cash", "$1,200", "$340"],
            ["Receivables, net of allowances", "5,310", "410"],
            ["Stock", "70¹", "77"],
        ]
    ]


def test_a_wrapped_cell_stays_with_the_values_that_are_centered_beside_it():
    page = aligned(200, [HEADER, ["A1", "Bolt", "1.50"]])
    page += text(250, 224, "Long pipe") + text(250, 236, "in brass")
    page += aligned(230, [["A2", "", "8.00"]]) + aligned(248, [["A3", "Valve", "12.00"]])
    assert [row[1] for row in tables(pdf(page))[0][1:]] == ["Bolt", "Long pipe in brass", "Valve"]


def test_a_header_over_several_columns_goes_in_the_first():
    rows = [["Town", *["Men", "Women", "All"] * 2], *([town, *"123456"] for town in ("Ash", "Elm"))]
    page = aligned(188, [["North", "South"]], (205, 385)) + aligned(200, rows, range(90, 500, 60))
    assert tables(pdf(page)) == [[["", "North", "", "", "South", "", ""], *rows]]


@pytest.mark.parametrize(
    "rows",
    [
        [["1.", "Open the box"], ["2.", "Count the parts"], ["3.", "Close it"]],
        [["Preface . . . . . .", "1"], ["Methods . . . . . .", "4"], ["Results . . . . . .", "9"]],
        [["a", "= b + 1", "1"], ["c", "= d + 2", "2"], ["e", "= f + 3", "3.5"]],
    ],
)
def test_lists_contents_and_formulas_are_not_tables(rows):
    result = pdf(aligned(200, rows))
    assert tables(result) == []
    assert all(row[1] in " ".join(texts(result)) for row in rows)


def test_two_columns_of_prose_are_read_one_after_the_other():
    left = [
        "The first column starts with a sen-",
        "tence that runs on for some lines",
        "and then it carries on over in",
    ]
    right = [
        "the second column of the page,",
        "where it has a little more to say",
        "before it comes to its very end.",
    ]
    result = pdf(aligned(200, list(zip(left, right, strict=True)), (50, 310)))
    assert texts(result) == [" ".join(left + right).replace("- ", "")]


def test_html_spans_groups_and_sloppy_markup():
    result = html(
        "<table><caption>Sales</caption><tfoot><tr><td colspan=2>Total<td>9</tfoot>"
        "<thead><tr><th>Region<th>Fee<th>Sum</thead>"
        "<tr><td rowspan=0><div><em>North<td rowspan=2>5<td>4<sup>1</sup>"
        "<tr hidden><td>8</tr><tr><td>5<span style='display: none'>0</span></table>"
    )
    assert result["tables"][0]["title"] == "Sales"
    assert tables(result) == [
        [["Region", "Fee", "Sum"], ["North", "5", "4¹"], ["North", "", "5"], ["Total", "", "9"]]
    ]


def test_a_layout_table_gives_its_content():
    inner = "<table><tr><td>a<td>b<tr><td>1<td>2</table>"
    result = html(f"<table><tr><td>Menu<td>{inner}<tr><td>Foot<td>End</table>")
    assert (tables(result), texts(result)) == ([[["a", "b"], ["1", "2"]]], ["Menu", "Foot", "End"])


def test_huge_spans_and_deep_nesting_lose_no_text():
    result = html("<table>" + "<tr><td colspan=999999999 rowspan=999999999>x" * 2000 + "</table>")
    assert texts(result) == ["x"] * 2000
    assert texts(html("<div>" * 5000 + "Deep</body></html><p>After")) == ["Deep", "After"]


def test_a_long_paragraph_is_cut_at_sentence_ends():
    paragraph = " ".join(["The ﬁrst fee is 4.5% of the order."] * 60)
    passages = texts(html(paragraph))
    assert " ".join(passages) == paragraph.replace("ﬁ", "fi")
    assert all(len(passage) <= 600 and passage.endswith("order.") for passage in passages)


def test_word_revisions_controls_footnotes_and_text_boxes():
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    result = docx(
        f"<w:sdt><w:sdtContent><w:p><w:del>{run('30')}</w:del><w:ins>{run('45')}</w:ins>"
        '<w:r><w:footnoteReference w:id="7"/></w:r>'
        f"<w:r><Choice>{box}</Choice><Fallback>{box}</Fallback></w:r></w:p></w:sdtContent></w:sdt>",
        f'<w:footnote w:id="7"><w:p>{run("Days")}</w:p></w:footnote>',
    )
    assert texts(result) == ["45¹", "¹ Days", "Boxed"]


def test_word_merges_and_page_breaks():
    start, rest = '<w:vMerge w:val="restart"/>', "<w:vMerge/>"
    page_break = "<w:r><w:lastRenderedPageBreak/></w:r>"
    rows = [
        [word_cell("Sales", '<w:gridSpan w:val="2"/>'), word_cell("Sum")],
        [word_cell("North", start), word_cell("5", start), word_cell("1")],
        [word_cell("", rest, page_break), word_cell("", rest), word_cell("2", "", page_break)],
    ]
    result = docx(word_table(rows) + f"<w:p>{run('End')}</w:p>")
    assert tables(result) == [[["Sales", "", "Sum"], ["North", "5", "1"], ["North", "", "2"]]]
    assert result["tables"][0]["row_pages"] == [1, 1, 2]
    assert result["passages"][0]["page"] == 2


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_comes_back_the_same(seed):
    chance = random.Random(seed)
    values = ["", "0", "-1,234.50", "(7)", "12%", "a < b & c", "Žluťoučký", "東京", "two words"]
    width = chance.randint(2, 8)
    rows = [[f"Column {index}" for index in range(width)]]
    for index in range(chance.randint(1, 20)):
        rows.append([f"Row {index}", *chance.choices(values, k=width - 1)])
    end = chance.choice(["</td>", ""])
    markup = "".join("<tr>" + "".join(f"<td>{escape(it)}{end}" for it in row) for row in rows)
    assert tables(html(f"<table>{markup}</table>")) == [rows]
    assert tables(docx(word_table([map(word_cell, row) for row in rows]))) == [rows]


def test_a_page_with_no_text_is_noted():
    picture = "q 600 0 0 600 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
    assert pdf(text(50, 200, "Cover"), picture, "", picture)["notes"] == [
        "pages 2, 4 are scans with no text, and are not read",
        "page 3 has no text",
    ]

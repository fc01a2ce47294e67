"""The page's Recipes screen."""

import io
import re
import zipfile

from page_helpers import (
    attach,
    button,
    confirm,
    link,
    post,
    save_tax_recipe,
)
from playwright.sync_api import expect

pytest_plugins = ["page_helpers"]


def workbook(**sheets):
    """An .xlsx file, in which each sheet has the cells of a CSV text."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(text):
        return (
            f"<c><v>{text}</v></c>"
            if text.isdigit()
            else f'<c t="inlineStr"><is><t>{text}</t></is></c>'
        )

    def relations(inside):
        space = "http://schemas.openxmlformats.org/package/2006/relationships"
        return f'<Relationships xmlns="{space}">{inside}</Relationships>'

    content, names, targets = io.BytesIO(), "", ""
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in sheets.items():
            rows = "".join(
                f"<row>{''.join(map(cell, row.split(',')))}</row>" for row in text.split()
            )
            sheet = f"<worksheet {main}><sheetData>{rows}</sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
            names += f'<sheet name="{name}" r:id="{name}"/>'
            target = f'Target="worksheets/{name}.xml"'
            targets += f'<Relationship Id="{name}" Type="{kinds}/worksheet" {target}/>'
        book = f'<workbook {main} xmlns:r="{kinds}"><sheets>{names}</sheets></workbook>'
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("xl/_rels/workbook.xml.rels", relations(targets))
        start = f'<Relationship Id="book" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", relations(start))
    return content.getvalue()


def test_a_recipe_runs_on_new_files_and_its_answer_is_never_stale(visitor):
    visitor.refusals = {400}
    save_tax_recipe(visitor.server, visitor.model)
    page = visitor.open("/recipes")
    page.get_by_role("link", name="tax").click()
    expect(page.locator(".needs")).to_have_text("sales, with the column price")
    answer, rate = page.locator(".headline"), page.get_by_label("Rate (%)")
    attach(page, "may.csv", "region,cost\nWest,100\n")
    expect(page.get_by_role("alert")).to_contain_text(re.compile('no column "price".*"cost"'))
    attach(page, "may.csv", "region,price\nWest,100\n")
    attach(page, "june.csv", "Price,Region\n100,West\n200,East\n")
    expect(rate).to_have_value("20")
    rate.fill("7")
    button(page, "Run the recipe").click()
    expect(answer).to_have_text("28")
    expect(page.locator(".outcome")).to_contain_text("From may.csv, june.csv · Rate (%): 7")
    button(page, "Right").click()
    expect(page.get_by_text("the dashboard does not count it")).to_be_visible()

    link(page, "Timeline").click()
    expect(page.locator("h1")).to_have_text("Recipe tax")
    page.go_back()
    expect(answer).to_have_text("28")
    rate.fill("50%")
    expect(answer).to_be_hidden()

    for name in ("may.csv", "june.csv"):
        button(page, f"Remove {name}").click()
    attach(page, "year.xlsx", workbook(May="region,price West,10", June="region,price West,30"))
    button(page, "Use the sheet June").click()
    button(page, "Run the recipe").click()
    expect(answer).to_have_text("15")
    attach(page, "july.csv", "region,price\nWest,1\n")
    expect(answer).to_be_hidden()
    assert len(visitor.model.requests) == 1


def test_any_recipe_opens_with_true_labels_and_can_be_deleted(visitor):
    visitor.refusals = {400}
    server = visitor.server
    post(server, "/v1/recipes", run=post(server, "/v1/exec", source="1")["id"], name="made")
    [made] = server.home.rglob("made.toml")
    made.rename(broken := made.with_name("broken.toml"))
    broken.write_text("format = ")
    made.with_name("my report.toml").write_text("""format = 1
question = "How many sales since June 2026 were in March?"
language = "python"
program = "answer = f'{{month}} {{june}} {sales.day[0]:%B}'"
flags = [["date-order", "dmy"]]
parameters = { june = "2026", month = "3" }
input = [{ name = "sales", columns = { sales = { day = "date" } } }]
""")
    page = visitor.open("/recipes")
    page.get_by_role("link", name="broken").click()
    expect(page.get_by_label("The recipe's file")).to_have_text("format =")
    confirm(page, button(page, "Delete"))

    page.get_by_role("link", name="my report").click()
    # The date is ambiguous, except to the recipe's saved flag.
    attach(page, "new.csv", "day,price\n03/04/2027,1\n")
    expect(page.get_by_role("row", name="day")).to_contain_text("2027-04-03")
    page.get_by_label("Year").fill("2027")
    page.get_by_label("Month").select_option(label="May")
    button(page, "Run the recipe").click()
    expect(page.locator(".headline")).to_have_text("5 2027 April")
    confirm(page, button(page, "Delete"))
    expect(page.get_by_text("No recipes yet")).to_be_visible()

"""Rebuilds the documents in this folder. It needs LibreOffice and pypdfium2."""

import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pypdfium2

HERE = Path(__file__).parent
MATERIALS = ["Brass", "Copper", "Nylon", "Oak", "Rubber", "Steel"]
PARTS = {
    "Fasteners": ["bolt", "rivet", "screw", "washer"],
    "Fittings": ["bracket", "handle", "hinge"],
    "Plumbing": ["elbow", "pipe", "valve"],
}
PASSWORD = (
    'pdf:writer_pdf_Export:{"EncryptFile":{"type":"boolean","value":"true"},'
    '"DocumentOpenPassword":{"type":"string","value":"secret"}}'
)


def prices() -> str:
    items = [
        (f"{material} {part}", category)
        for category, parts in PARTS.items()
        for part in parts
        for material in MATERIALS
    ]
    rows = "".join(
        f'<tr><td>{item}</td><td>{category}</td><td align="right">{1 + n * 37 % 89 / 4:.2f}</td>'
        "</tr>\n"
        for n, (item, category) in enumerate(items)
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><style>body, h1, p, td, th {{ font-family: Helvetica }}</style></head>
<body>
<h1>Price list</h1>
<p>A handling fee of 4.5% is added to each order.</p>
<table border="1" cellspacing="0" cellpadding="2" width="100%">
<thead><tr><th>Item</th><th>Category</th><th>Unit price</th></tr></thead>
<tbody>
{rows}</tbody>
</table>
<p>Returns are accepted for 45 days.</p>
</body>
</html>
"""


def orders() -> str:
    regions = ["North", "South", "East", "Far West"]
    rows = (
        f"{1001 + n},{regions[n % 4]},{1 + n * 7 % 12},{MATERIALS[n % 6]},{20 + n * 53 % 97 * 1.25}"
        for n in range(80)
    )
    return "\n".join(["Order,Region,Units,Material,Amount", *rows])


def convert(source: Path, target: str, *options: str) -> Path:
    folder = source.parent
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", *options, "--convert-to", target, source.name]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return source.with_suffix("." + target.split(":")[0])


def copy_docx(source: Path, target: Path) -> None:
    """Copies a document, with its table's first row set to repeat on each page."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            part = old.read(name)
            if name == "word/document.xml" and b"tblHeader" not in part:
                part = re.sub(rb"<w:trPr>", b"<w:trPr><w:tblHeader/>", part, count=1)
            new.writestr(name, part)


def scan(source: Path, target: Path) -> None:
    """Writes a PDF that has only a picture of the top of the first page of `source`."""
    bitmap = pypdfium2.PdfDocument(source)[0].render(crop=(0, 600, 0, 0), grayscale=True)
    document = pypdfium2.PdfDocument.new()
    page = document.new_page(bitmap.width, bitmap.height)
    image = pypdfium2.PdfImage.new(document)
    image.set_bitmap(bitmap)
    image.set_matrix(pypdfium2.PdfMatrix().scale(bitmap.width, bitmap.height))
    page.insert_obj(image)
    page.gen_content()
    document.save(target)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in (HERE / "prices.html", folder / "prices.html"):
            path.write_text(prices())
        (folder / "Orders.csv").write_text(orders())
        (folder / "locked.txt").write_text("The password is secret.")
        as_text = "--infilter=HTML (StarWriter)"
        docx = convert(folder / "prices.html", "docx", as_text)
        copy_docx(docx, HERE / "prices.docx")
        docx.write_bytes((HERE / "prices.docx").read_bytes())
        for target, made in {
            "prices.pdf": convert(docx, "pdf"),
            "borderless.pdf": convert(folder / "Orders.csv", "pdf"),
            "encrypted.pdf": convert(folder / "locked.txt", PASSWORD),
        }.items():
            (HERE / target).write_bytes(made.read_bytes())
    scan(HERE / "prices.pdf", HERE / "scan.pdf")


if __name__ == "__main__":
    main()

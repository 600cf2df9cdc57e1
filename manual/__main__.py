"""`python -m manual`."""

from manual.pages import FOLDER, pages

wanted = pages()
FOLDER.mkdir(exist_ok=True)
for orphan in (page for page in FOLDER.glob("*.md") if page.name not in wanted):
    orphan.unlink()
for name, text in wanted.items():
    (FOLDER / name).write_text(text, encoding="utf-8")

"""Writes the docs' tables of results, from the templates in tables.md and the figures in results.csv."""

import re
import statistics
from pathlib import Path

import ledger

_IN_A_PAGE = re.compile(r"(<!-- table (\S+): written by `make tables` -->\n).*?(<!-- end -->)", re.S)


def filled(template: str, results: ledger.Results) -> str:
    """Replaces each {EXPERIMENT FIGURE FORMAT WHICH}, as the head of tables.md describes."""
    listed = ledger.experiments()

    def figure(found: re.Match[str]) -> str:
        name, key, form, *which = found[1].split()
        seeds = which if which and which[0].isdecimal() else ledger.seeds_of(listed[name])
        values = [results.get((name, seed), {}).get(key) for seed in seeds]
        if None in values:
            return "not run"
        numbers = [float(value) for value in values]
        if which and not which[0].isdecimal():
            numbers = [getattr(statistics, which[0])(numbers)]
        return ", ".join(f"{number / 1000:,.0f}k" if form == "k" else format(number, form) for number in numbers)

    return re.sub(r"\{([^{}]+)\}", figure, template)


def pages() -> dict[Path, str]:
    """Each page of the docs, with its tables as they should be."""
    _, *parts = re.split(r"^## (\S+)\n", (ledger.HERE / "tables.md").read_text(encoding="utf-8"), flags=re.M)
    templates, results = dict(zip(parts[::2], parts[1::2], strict=True)), ledger.read()

    def table(found: re.Match[str]) -> str:
        return f"{found[1]}{filled(templates[found[2]].strip(), results)}\n\n{found[3]}"

    docs = ledger.HERE.parent
    return {
        page: _IN_A_PAGE.sub(table, page.read_text(encoding="utf-8"))
        for page in (*docs.glob("*.md"), docs.parent / "README.md")
    }


def rewrite() -> None:
    for page, text in pages().items():
        if text != page.read_text(encoding="utf-8"):
            page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    rewrite()

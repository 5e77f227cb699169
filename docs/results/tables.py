"""Writes the docs' tables of results, from the templates in tables.md and the figures in results.csv."""

import re
import statistics
from fnmatch import filter as matching
from pathlib import Path

import ledger

from mpi_utils.errors import unknown_name

_IN_A_PAGE = re.compile(r"(<!-- table (\S+): written by `make tables` -->\n).*?(<!-- end -->)", re.S)
_SUMMARIES = {"median": statistics.median, "mean": statistics.mean, "sum": sum, "most": max}
_FORMATS = {"k": lambda number: f"{number / 1000:,.0f}k", "min": lambda seconds: f"{seconds / 60:.0f}"}


def filled(template: str, results: ledger.Results) -> str:
    """Replaces each {EXPERIMENT FIGURE FORMAT WHICH}, as the head of tables.md describes."""
    listed = ledger.experiments()

    def numbers(name: str, key: str, which: str = "") -> list[float]:
        values = [
            float(results[each, seed][key])
            for each in matching(listed, name)
            for seed in ([which] if which.isdecimal() else ledger.seeds_of(listed[each]))
        ]
        return [_SUMMARIES[which](values)] if which.isalpha() else values

    def for_each(line: re.Match[str]) -> str:
        words = listed[matching(listed, f"{line[1]}/*")[0]]["each"]
        return "\n".join(line[0].replace("$EACH", word) for word in words)

    def figure(found: re.Match[str]) -> str:
        asked, _, divisor = found[1].partition(" / ")
        name, key, form, *which = asked.split()
        if not matching(listed, name):
            raise unknown_name("experiment", name, listed)
        try:
            shown = numbers(name, key, *which)
            if divisor:
                shown = [above / below for above, below in zip(shown, numbers(*divisor.split()), strict=True)]
        except KeyError:
            return "not run"
        return ", ".join(_FORMATS[form](number) if form in _FORMATS else format(number, form) for number in shown)

    return re.sub(r"\{([^{}]+)\}", figure, re.sub(r".*\{(\S+)/\$EACH .*", for_each, template))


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

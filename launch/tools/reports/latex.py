"""The report's table for LaTeX, with the package booktabs. Users' names stay text."""

from collections.abc import Sequence

_ESCAPES = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # At the start of a line, these would be read as arguments of the \\ before them.
    "[": "{[}",
    "*": "{*}",
    # Each of these could join the letter beside it, as in -- and ?`.
    "-": "-{}",
    "`": r"{}\textasciigrave{}",
}


def as_latex(header: Sequence[str], rows: Sequence[Sequence[str]], names: int) -> str:
    """The first `names` columns hold text, and the others figures."""
    first, *body = (" & ".join(map(_as_text, line)) + r" \\" for line in (header, *rows))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}. Interquartile means over runs, with 95% bootstrap intervals.",
            rf"\begin{{tabular}}{{{'l' * names}{'r' * (len(header) - names)}}}",
            *(r"\toprule", first, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""),
        ]
    )


def _as_text(cell: str) -> str:
    return "".join(_ESCAPES.get(letter, letter) for letter in " ".join(cell.split()) if letter.isprintable())

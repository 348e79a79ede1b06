"""Tables as LaTeX that needs only booktabs, and compiles whatever the labels are."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fer.reporting.table import Cell, Row, Table, printable

_LINES_PER_FLOAT = 36
_COMMANDS = (
    {letter: "\\" + letter for letter in "#$%&_{}"}
    # Braced, so that they neither join a preceding \\ nor form a ligature.
    | {letter: "{" + letter + "}" for letter in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)
# What pdfLaTeX can set without a font package: Western accented letters and a few more.
_EVERY_ENGINE = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČ-ďĚěĞğıŁ-ńŇňŐ-œŘ-śŞ-šŤťŮ-űŹ-ž]")


def escape(text: str) -> str:
    """Return text that LaTeX prints as it is, or in pdfLaTeX with code points for other scripts."""

    def letter(character: str) -> str:
        if character in _COMMANDS or _EVERY_ENGINE.match(character):
            return _COMMANDS.get(character, character)
        return rf"\ifdefined\Umathchar{{{character}}}\else{{[U+{ord(character):04X}]}}\fi{{}}"

    escaped = "".join(map(letter, unicodedata.normalize("NFC", printable(text))))
    return re.sub("-(?=-)", "-{}", escaped)


def latex(tables: Iterable[Table]) -> str:
    """Return floats to `\\input` into a document."""
    floats = [_float(part) for table in tables for part in _pages(table)]
    return "% Needs \\usepackage{booktabs}.\n\n" + "\n\n".join(floats) + "\n"


def _pages(table: Table) -> Iterator[Table]:
    """Cut a long table, because a float can't break across pages."""
    page: list[list[Row]] = []
    title, lines = table.title, 0
    for block in table.blocks:
        page.append([])
        for row in block:
            if lines >= _LINES_PER_FLOAT:
                yield replace(table, title=title, blocks=[rows for rows in page if rows])
                page, title, lines = [[]], f"{table.title} (continued)", 0
            page[-1].append(row)
            lines += 2 if any(cell.detail for cell in row) else 1
    yield replace(table, title=title, blocks=page)


def _float(table: Table) -> str:
    lines = [
        r"\begin{table}[tbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape(' '.join([table.title + '.', *table.caveats]))}}}",
        r"\smallskip\providecommand{\resizebox}[3]{#3}% with graphicx, a wide table shrinks to fit",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{''.join(column.align[0] for column in table.columns)}@{{}}}}",
        r"\toprule",
        *_spans(table),
        _line(escape(column.name) for column in table.columns),
        *(line for block in table.blocks for line in (r"\midrule", *map(_row, block))),
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    if notes := escape(table.footnote):
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {notes}}}")
    return "\n".join([*lines, r"\end{table}"])


def _spans(table: Table) -> Iterator[str]:
    if table.spans:
        yield _line(rf"\multicolumn{{{n}}}{{c}}{{{escape(name)}}}" for name, n in table.spans)
    last = 0
    for name, covered in table.spans:
        last += covered
        if name:
            yield rf"\cmidrule(lr){{{last - covered + 1}-{last}}}"


def _row(row: Row) -> str:
    def text(cell: Cell) -> str:
        return rf"\textbf{{{escape(cell.text)}}}" if cell.strong else escape(cell.text)

    if not any(cell.detail for cell in row):
        return _line(map(text, row))
    details = (rf"{{\scriptsize {escape(cell.detail)}}}" if cell.detail else "" for cell in row)
    return f"{_line(map(text, row))}[-1pt]\n{_line(details)}[2pt]"


def _line(texts: Iterable[str]) -> str:
    return " & ".join(texts) + r" \\"

#!/usr/bin/env python3
"""Write docs/reference.md from the public headers, whose comments are the only copy that anyone edits."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = sorted((ROOT / "include/tessera").glob("*.h"))
PAGE = ROOT / "docs/reference.md"
COMMENT = r"/\*(?s:.*?)\*/"
# For reading from the top. Any other header follows these.
ORDER = """status dtype index context communicator layout tensor view block halo redistribute ops create rearrange
fold sort contract linalg array plan file checkpoint device survey shared""".split()  # noqa: SIM905
INTRODUCTION = """# Reference

Every public call, type and constant of the C API. `<tessera/tessera.h>` includes all the headers below, and
`<tessera/core.h>` all but the one that needs MPI's. Each call has the same name in [Fortran](fortran.md).
[context.h](#contexth) says what Local, Logically collective and Collective mean.

`tests/api/reference.py` writes this page from the headers' comments. Edit those, and run it.
"""


def calls(text):
    return re.findall(r"(?m)^(?!typedef)\w[\w *]*\b(tsr_\w+)\(", re.sub(COMMENT, "", text))


def prose(comment):
    """A comment as Markdown. Lines that are indented further are code."""
    lines = [re.sub(r"^ \* {0,2}(?! )|^ \* ?", "", line) for line in comment.strip("/*").strip().splitlines()]
    text = "\n".join(lines).strip()
    parts = re.split(r"((?:^  .*\n?)+)", text, flags=re.M)
    for i in range(0, len(parts), 2):
        parts[i] = re.sub(r"`[^`]*`|([*<])", lambda match: "\\" * bool(match[1]) + match[0], parts[i])
    parts[1::2] = [f"```text\n{code.rstrip()}\n```" for code in parts[1::2]]
    return "\n\n".join(part.strip() for part in parts if part.strip())


def body(header):
    """Comments that start a line become prose, and what lies between them becomes code."""
    text = re.sub(r"(?ms)^#ifdef __cplusplus.*?#endif\n", "", header.read_text())
    text = re.sub(r"(?m)^#(include|ifndef|endif|define TESSERA_).*\n", "", text)
    parts = re.split(f"(?m)^({COMMENT})", text)
    blocks = [prose(part) if i % 2 else f"```c\n{part.strip()}\n```" for i, part in enumerate(parts) if part.strip()]
    return "\n\n".join(blocks)


def page():
    headers = [header for header in HEADERS if header.stem not in ("core", "tessera")]
    headers.sort(key=lambda header: [*ORDER, header.stem].index(header.stem))
    rows = [
        f"| [{header.name}](#{header.stem}h) | {', '.join(f'`{name}`' for name in calls(header.read_text()))} |\n"
        for header in headers
    ]
    sections = [f"## {header.name}\n\n{body(header)}\n" for header in headers]
    return "\n".join([INTRODUCTION, "| Header | Calls |\n|---|---|\n" + "".join(rows), *sections])


if __name__ == "__main__":
    PAGE.write_text(page())

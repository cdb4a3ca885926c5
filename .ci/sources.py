"""Print the project's compiled C sources, largest first, and write BUILD/tidy with one command for each.

Some sources are compiled once for each instruction set, and clang-tidy would otherwise check them that many times.
"""

import json
import sys
from pathlib import Path


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    entries = {Path(entry["file"]): entry for entry in json.loads((build / "compile_commands.json").read_text())}
    own = {path: entry for path, entry in entries.items() if path.suffix == ".c" and build not in path.parents}
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy" / "compile_commands.json").write_text(json.dumps(list(own.values())))
    for path in sorted(own, key=lambda path: -path.stat().st_size):
        print(path.resolve().relative_to(Path.cwd()))


if __name__ == "__main__":
    main()

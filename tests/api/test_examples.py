"""The complete examples in README.md and docs/, each built and run on one rank and on three.

A block is complete if it is `c` with a main(), `fortran` with an `end program`, or program text: `tsr`, or `python`
with no import. One whose fence also says `fragment` is left out. A block marked `text output` holds what the example
before it prints on three ranks.
"""

import re
import unittest

from building import BuildingTest
from reference import ROOT
from support import BIN, HAS_TRANSFORMS, LAUNCHER, NO_TRANSFORMS

COMPLETE = {"c": r"\bint main\(", "fortran": r"\bend program\b", "tsr": "", "python": r"(?s)\A(?!.*\bimport )"}


def examples(text):
    """Each is its line, language, code, and output or None."""
    blocks = list(re.finditer(r"(?ms)^```(\w*)([^\n]*)\n(.*?)^```$", text))
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        language, marks, code = block.groups()
        if language in COMPLETE and "fragment" not in marks and re.search(COMPLETE[language], code):
            output = following[3] if following and "output" in following[2] else None
            yield text.count("\n", 0, block.start()) + 1, language, code, output


class Examples(BuildingTest):
    def run_example(self, language, code, output):
        if "fft." in code and not HAS_TRANSFORMS:
            self.skipTest(NO_TRANSFORMS)
        command = (
            [self.build(language, code)] if language in ("c", "fortran") else [BIN / "tessera", "eval", "-e", code]
        )
        for ranks in (1, 3):
            result = self.launch([*LAUNCHER, ranks, *command])
        if output is not None:
            self.assertEqual(result.stdout, output)

    def test_broken_examples_are_found_and_fail(self):
        blocks = [
            "c\nint main(void) { return missing; }",
            "c\nnot_whole();",
            "python\nimport numpy",
            "python fragment\ny = x",
            "python\ny = x",
            "tsr\nprint(1)",
            "text output\n2",
        ]
        found = list(examples("".join(f"```{block}\n```\n" for block in blocks)))
        self.assertEqual([line for line, *_ in found], [1, 13, 16])
        for _, *example in found:
            self.assertRaises(AssertionError, self.run_example, *example)


for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]:
    for line, *example in examples(page.read_text()):
        setattr(Examples, f"test_{page.stem}_line_{line}", lambda self, example=example: self.run_example(*example))

if __name__ == "__main__":
    unittest.main(verbosity=2)

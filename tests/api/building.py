"""Building small programs against the library in the build tree."""

import os
import shlex

from reference import ROOT
from support import BIN, CommandTest

LIB = BIN.parent / "lib"
MPICC = os.environ["TESSERA_TEST_MPICC"]
MPIFORT = os.environ["TESSERA_TEST_MPIFORT"]
CFLAGS = shlex.split(os.environ["TESSERA_TEST_CFLAGS"])
SANITIZERS = [flag for flag in CFLAGS if flag.startswith("-fsanitize")]
LINK = [f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-ltessera", "-lm"]


class BuildingTest(CommandTest):
    def build(self, language, text):
        """Compile and link C or Fortran, and give the program's path."""
        if language == "c":
            source = self.folder / "program.c"
            command = [MPICC, *CFLAGS, "-std=c11", "-Wall", "-Werror", f"-I{ROOT / 'include'}", source]
        else:
            if not MPIFORT:
                self.skipTest("the Fortran module was not built")
            source = self.folder / "program.f90"
            command = [MPIFORT, *SANITIZERS, f"-I{BIN.parent / 'modules'}", source, "-ltessera_fortran"]
        source.write_text(text)
        self.launch([*command, *LINK, "-o", "program"])
        return self.folder / "program"

"""The public headers against the library, C++, the Fortran module and the reference."""

import re
import shutil
import unittest
from pathlib import Path

import reference
from building import LIB, MPICC, BuildingTest

TEXT = "".join(header.read_text() for header in reference.HEADERS)
CALLS = reference.calls(TEXT)
INCLUDE = f"-I{reference.ROOT / 'include'}"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", INCLUDE]


class Headers(BuildingTest):
    def exports(self, library):
        lines = self.launch(["nm", "--dynamic", "--defined-only", library]).stdout.splitlines()
        return {line.split()[-1] for line in lines}

    def test_the_list_of_calls_is_what_a_compiler_sees(self):
        code = self.launch([MPICC, "-E", INCLUDE, reference.ROOT / "include/tessera/tessera.h"]).stdout
        self.assertEqual(set(CALLS), set(re.findall(r"\b(tsr_\w+)\(", re.sub(r"typedef \w+ \w+\(", "", code))))

    def test_the_library_exports_every_call_and_backends_only_tsr_symbols(self):
        self.assertEqual(set(CALLS) - self.exports(LIB / "libtessera.so"), set())
        for library in LIB.glob("tessera/*.so"):
            self.assertEqual([name for name in self.exports(library) if not name.startswith("tsr_")], [], library)

    def test_each_header_stands_alone_in_c(self):
        self.launch([MPICC, "-std=c11", *STRICT, "-xc", *reference.HEADERS])

    def test_each_header_stands_alone_in_cpp_with_c_linkage(self):
        mpicxx = shutil.which(Path(MPICC).with_name(Path(MPICC).name.replace("mpicc", "mpicxx")))
        if not mpicxx or not shutil.which("c++"):
            self.skipTest("there is no C++ compiler")
        command = [mpicxx, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", *STRICT, "-xc++"]
        self.launch([*command, "-std=c++11", *reference.HEADERS])
        again = "".join(f'extern "C" decltype({name}) {name};\n' for name in CALLS)
        (self.folder / "again.cpp").write_text(f"#include <tessera/tessera.h>\n{again}")
        self.launch([*command, "-std=c++20", "again.cpp"])

    def test_fortran_has_every_call(self):
        uses = "".join(f"use tessera, only: {name}\n" for name in CALLS)
        self.build("fortran", f"program all\n{uses}end program\n")

    def test_fortran_has_every_constant_with_its_value(self):
        names = re.findall(r"\b(TSR_\w+)(?: =)? -?\d", re.sub(reference.COMMENT, "", TEXT))
        names = [name for name in names if not name.startswith("TSR_NUMBER_")]
        in_c = "".join(f'printf("%d\\n", {name});\n' for name in names)
        wanted = self.launch([self.build("c", f"#include <tessera/core.h>\nint main(void) {{\n{in_c}}}\n")]).stdout
        in_fortran = "".join(f"print '(i0)', {name}\n" for name in names)
        got = self.launch([self.build("fortran", f"use tessera\nimplicit none\n{in_fortran}end\n")]).stdout
        self.assertEqual(dict(zip(names, got.split(), strict=True)), dict(zip(names, wanted.split(), strict=True)))

    def test_the_reference_has_every_call_and_is_current(self):
        page = reference.PAGE.read_text()
        self.assertEqual(set(CALLS) - set(reference.calls(page)), set(), "run tests/api/reference.py")
        self.assertTrue(page == reference.page(), "the headers have changed; run tests/api/reference.py")


if __name__ == "__main__":
    unittest.main(verbosity=2)

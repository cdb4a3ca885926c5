"""Each way of getting Tessera, used as a user would, in a folder outside the checkout. The argument names a class."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

from support import BIN, JOBS, LAUNCHER, CommandTest, skip_all

ROOT, BUILD = JOBS.parent, BIN.parent
CMAKE = Path(os.environ["TESSERA_TEST_CMAKE"])
CTEST, CPACK = CMAKE.with_name("ctest"), CMAKE.with_name("cpack")
MPICC, MPIFORT = os.environ["TESSERA_TEST_MPICC"], os.environ["TESSERA_TEST_MPIFORT"]
LANGUAGES = ["C", *["CXX"] * bool(shutil.which("c++")), *["Fortran"] * bool(MPIFORT)]
JOBS_AT_ONCE = len(os.sched_getaffinity(0))
OTHER_MPI = "openmpi" if "mpich" in MPICC else "mpich"


class PackageTest(CommandTest):
    needs = ()

    def setUp(self):
        super().setUp()
        self.consumer = shutil.copytree(ROOT / "tests/package/consumer", self.folder / "consumer")

    def work(self, *command):
        """As launch(), for what may take minutes."""
        result = subprocess.run(list(map(str, command)), cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout[-20000:]}{result.stderr[-20000:]}")
        return result.stdout

    def build(self, source, name, *options):
        log = self.work(CMAKE, "-S", source, "-B", name, *options)
        self.work(CMAKE, "--build", name, "--parallel", JOBS_AT_ONCE)
        return log

    def pass_tests(self, name, *options):
        """Give how many there were."""
        log = self.work(CTEST, "--test-dir", name, "--output-on-failure", "--no-tests=error", *options)
        return int(re.search(r"0 tests failed out of (\d+)|tests passed out of (\d+)", log)[0].split()[-1])

    def consume(self, languages, *options):
        name = "-".join(languages)
        log = self.build(self.consumer, name, f"-DLANGUAGES={';'.join(languages)}", *options)
        self.assertEqual(self.pass_tests(name, "--timeout", 100), len(languages) + 1)
        return log

    def install(self, build):
        self.work(CMAKE, "--install", build, "--prefix", self.folder / "first")
        return (self.folder / "first").rename(self.folder / "moved")

    def check_commands(self, prefix, launcher=LAUNCHER):
        self.assertIn(f"=> {prefix}/", re.search(r"libtessera\.so.*", self.work("ldd", prefix / "bin/tessera"))[0])
        self.assertIn("passed", self.launch([*launcher, 2, prefix / "bin/heat3d", 8, 3]).stdout)


class Installed(PackageTest):
    def setUp(self):
        super().setUp()
        self.prefix = self.install(BUILD)

    def test_the_moved_tree_is_whole_and_never_names_the_checkout(self):
        self.check_commands(self.prefix)
        self.assertEqual(len(list(self.prefix.glob("share/tessera/*.sbatch"))), 5)
        (library,) = self.prefix.rglob("libtessera.so")
        self.assertIn("[libtessera.so.0]", self.work("readelf", "-d", library))
        backends = [library.parent / "tessera" / built.name for built in BUILD.glob("lib/tessera/*.so")]
        paths = self.work("readelf", "-d", library, *backends, *self.prefix.glob("bin/*"))
        paths += "".join(path.read_text() for path in self.prefix.rglob("*") if path.suffix in (".cmake", ".pc"))
        for place in (ROOT, BUILD, self.folder / "first"):
            self.assertNotIn(f"{place}/", paths)
        info = self.launch([self.prefix / "bin/tessera", "info"]).stdout
        self.assertEqual(info.count("does not load"), self.tessera("info").stdout.count("does not load"), info)

    def test_find_package_serves_each_language_alone_and_all_together(self):
        for languages in dict.fromkeys([*zip(LANGUAGES), tuple(LANGUAGES)]):
            self.consume(languages, f"-DCMAKE_PREFIX_PATH={self.prefix}")

    def test_pkg_config(self):
        (folder,) = self.prefix.rglob("pkgconfig")
        for compiler, source, package in [("cc", "sum.c", "tessera"), (MPIFORT, "sum.f90", "tessera-fortran")]:
            if compiler:
                query = ["pkg-config", "--cflags", "--libs", package]
                flags = self.launch(query, environment={"PKG_CONFIG_PATH": str(folder)}).stdout
                self.work(compiler, self.consumer / source, *shlex.split(flags), "-o", "sum")
                self.assertEqual(self.launch([*LAUNCHER, 2, "./sum"]).stdout, "4950 on 2 ranks\n")

    def test_the_embedding_examples(self):
        self.build(self.prefix / "share/tessera/embed", "embed", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.pass_tests("embed", "--timeout", 100)
        self.assertEqual((self.folder / "embed/snapshots").exists(), bool(MPIFORT))

    @unittest.skipUnless(shutil.which(f"mpicc.{OTHER_MPI}"), "there is no second MPI")
    def test_another_mpi_is_refused(self):
        options = ["-DLANGUAGES=C", f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DMPI_C_COMPILER=mpicc.{OTHER_MPI}"]
        errors = self.launch([CMAKE, "-S", self.consumer, "-B", "mixed", *options], status=1).stderr
        self.assertIn("Build both with one MPI", " ".join(errors.split()))
        command = [f"mpiexec.{OTHER_MPI}", "-n", 2, self.prefix / "bin/tessera", "eval", "-o", "x=x.npy", "-e", "x = 1"]
        self.assertEqual(self.launch(command, status=1).stderr.count("The launcher does not match"), 1)
        self.assertFalse((self.folder / "x.npy").exists())


class Fetched(PackageTest):
    needs = ("git",)

    def test_fetch_content_builds_the_library_and_none_of_its_tests(self):
        """The repository is made afresh, so that it has the changes that are not yet committed."""
        repository = self.folder / "repository"
        for folder in ("include", "src", "dist", "backends", "kernels", "tests", "jobs", "docs"):
            shutil.copytree(ROOT / folder, repository / folder)
        for file in ("CMakeLists.txt", ".gitignore"):
            shutil.copy(ROOT / file, repository)
        git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for command in ("init --initial-branch=main", "add .", "commit --no-gpg-sign -m Tessera"):
            self.work(*git, *command.split())
        log = self.consume(LANGUAGES, f"-DFETCH={repository.as_uri()}")
        self.assertIn("Fortran: on" if MPIFORT else "Fortran: off", log)
        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", (self.folder / "-".join(LANGUAGES) / "CMakeCache.txt").read_text())


class Debian(PackageTest):
    needs = ("dpkg-shlibdeps", "file")

    def test_the_package_names_its_needs_and_works_unpacked(self):
        self.work(CPACK, "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        (package,) = self.folder.glob("tessera_*.deb")
        needs = self.work("dpkg-deb", "--field", package, "Depends")
        self.assertRegex(needs, "libhwloc.*lib(openmpi|mpich)")
        self.assertNotRegex(needs, "cuda|nvrtc|nvidia")
        self.assertNotRegex(self.work("dpkg-deb", "--contents", package), "tessera_(cuda|fftw)")
        packages = list(self.folder.glob("*.deb"))
        self.work("dpkg", "--simulate", "--force-not-root", "--log=dpkg.log", "--install", *packages)
        for each in packages:
            self.work("dpkg-deb", "--extract", each, "root")
        prefix = self.folder / "root/usr"
        built = {path.name for path in BUILD.glob("lib/tessera/*.so")}
        self.assertEqual({path.name for path in prefix.rglob("tessera_*.so")}, built)
        self.check_commands(prefix)
        self.consume(LANGUAGES, f"-DCMAKE_PREFIX_PATH={prefix}")


class Mpich(PackageTest):
    needs = ("mpicc.mpich", "mpiexec.mpich")

    def test_a_build_with_no_optional_library(self):
        """Fortran and Python need none, so they stay. To save time, the C suites run on at most three ranks."""
        libraries = ("CUDA", "OPENCL", "HDF5", "NETCDF", "SLEEF", "FFTW", "SCALAPACK", "HIGHWAY")
        off = [f"-DTESSERA_WITH_{name}=OFF" for name in libraries]
        log = self.build(ROOT, "mpich", f"-DMPI_C_COMPILER={shutil.which('mpicc.mpich')}", "-DTESSERA_WERROR=ON", *off)
        self.assertEqual(re.findall(r"(\w+): on \(", log.replace("Python: on", "")), ["Fortran"] * bool(MPIFORT))
        linked = self.work("ldd", "mpich/lib/libtessera.so")
        self.assertIn("libmpich", linked)
        self.assertNotRegex(linked, r"libmpi\.so|hdf5|netcdf|sleef")
        # mpi4py's wheel looks for MPICH under the name that its makers give it, which Debian changes.
        (self.folder / "libmpi.so.12").symlink_to(re.search(r"=> (\S*libmpich\S*)", linked)[1])
        for_mpi4py = {"MPI4PY_MPIABI": "mpich", "LD_LIBRARY_PATH": str(self.folder)}
        shim = self.folder / "mpich/lib/libtessera_test_yield.so"
        with mock.patch.dict(os.environ, for_mpi4py, LD_PRELOAD=str(shim)):
            os.environ.pop("TESSERA_TEST_FULL", None)  # The long sweeps run once, on the main build.
            self.assertGreater(self.pass_tests("mpich", "-LE", "full", "-E", r"\.native\.[4-9]$", "-j2"), 40)


if __name__ == "__main__":
    for program in globals()[sys.argv[1].split(".")[0]].needs:
        if not shutil.which(program):
            skip_all(f"there is no {program}")
    unittest.main(verbosity=2)

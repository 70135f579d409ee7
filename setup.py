"""Compile every ``.pyx`` in the package; the metadata is in ``pyproject.toml``.

``FASTTOK_BUILD=checked``, which ``.ci/sanitize`` sets, compiles the same C with AddressSanitizer and
UndefinedBehaviorSanitizer.
"""

import os
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("FASTTOK_BUILD") == "checked"
N_JOBS = os.cpu_count() or 1
HEADERS = Path("fasttok/_core/common")

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "autotestdict": False,
}

# No -march=native: vector code is chosen at run time. No fused multiply-add: Unigram ties
# depend on the last bit of a sum.
if sys.platform == "win32":
    COMPILE_FLAGS, LINK_FLAGS = ["/O2", "/fp:precise"], []
elif CHECKED:
    LINK_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"]
    # -O0 compiles fastest and keeps every access. Python's own -fwrapv would hide signed overflow.
    COMPILE_FLAGS = ["-O0", "-g1", "-w", "-fno-wrapv", "-ffp-contract=off", *LINK_FLAGS]
else:
    COMPILE_FLAGS, LINK_FLAGS = ["-O2", "-g0", "-Wno-sign-compare", "-ffp-contract=off"], []


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[HEADERS.as_posix()],
        depends=[header.as_posix() for header in sorted(HEADERS.glob("*.h"))],
        extra_compile_args=COMPILE_FLAGS,
        extra_link_args=LINK_FLAGS,
    )


class BuildKernels(build_ext):
    """Runs Cython only when there is something to compile, and so not for an sdist."""

    def run(self) -> None:
        from Cython.Build import cythonize

        translated = cythonize(
            self.extensions, compiler_directives=DIRECTIVES, build_dir="build/cython", nthreads=N_JOBS
        )
        for ours, theirs in zip(self.extensions, translated, strict=True):
            ours.sources, ours.depends = theirs.sources, theirs.depends
        super().run()


if __name__ == "__main__":  # Cython's worker processes import this file on macOS and Windows.
    setup(
        ext_modules=[extension(source) for source in sorted(Path("fasttok").rglob("*.pyx"))],
        cmdclass={"build_ext": BuildKernels},
        options={"build_ext": {"parallel": N_JOBS}},
    )

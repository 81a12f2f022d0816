"""Compile every Cython kernel, and the hot ones once more for each wider instruction set."""

import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Kernels that hnr.kernels.load chooses by CPU. Every other .pyx is built once.
VECTORISED = [
    "hnr._core",
    "hnr.walks._billiard",
    "hnr.walks._callback",
    "hnr.integrals._separation",
]

PLATFORM = sysconfig.get_platform()
if PLATFORM.startswith("win"):
    FLAGS = ["/O2"]
    LEVELS = {"v3": ["/arch:AVX2"], "v4": ["/arch:AVX512"]}
else:
    # No -ffast-math: chords are infinite at times. The two -fno flags let branches become blends.
    FLAGS = ["-O3", "-g0", "-fno-trapping-math", "-fno-math-errno", "-fno-wrapv"]
    COMPILER = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    if b"clang" not in subprocess.check_output([*COMPILER, "--version"]):
        # Keep gcc from reshaping the loops over 16 lanes before it has vectorised them.
        FLAGS += ["--param=max-completely-peel-times=8", "-fno-loop-unroll-and-jam"]
        FLAGS += ["-fno-tree-loop-distribute-patterns"]
    LEVELS = {"v3": ["-march=x86-64-v3"], "v4": ["-march=x86-64-v4", "-mprefer-vector-width=512"]}
if not PLATFORM.endswith(("x86_64", "amd64")):
    LEVELS = {}


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        extra_compile_args=FLAGS + flags,
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )


def alias(name: str, source: Path) -> Path:
    """Write a one-line module that includes `source`, since Cython names a module by its file."""
    path = Path("build", "variants", f"{name.rpartition('.')[2]}.pyx")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'include "{source.as_posix()}"\n')
    return path


extensions = []
for source in sorted(Path("hnr").rglob("*.pyx")):
    name = ".".join(source.with_suffix("").parts)
    extensions.append(extension(name, source, []))
    if name in VECTORISED:
        for level, flags in LEVELS.items():
            variant = f"{name}_{level}"
            extensions.append(extension(variant, alias(variant, source), flags))

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=["."],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}, "bdist_wheel": {"py_limited_api": "cp311"}},
)

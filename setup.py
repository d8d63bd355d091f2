"""Builds the C++ libraries at install time. All else about the package is in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

NATIVE = "foxrl.native"
builder = runpy.run_path(str(Path(*NATIVE.split("."), "build.py")))


class BuildLibraries(build_ext):
    """ctypes loads them, so they are no extension modules, and need none of Python's headers."""

    def initialize_options(self) -> None:
        super().initialize_options()
        self.parallel = True

    def get_ext_filename(self, fullname: str) -> str:
        path = Path(*fullname.split("."))
        return str(path.with_name(builder["RECIPES"][path.name].file_name(path.name)))

    def build_extension(self, extension: Extension) -> None:
        path = Path(self.get_ext_fullpath(extension.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        builder["build"](extension.name.rpartition(".")[2], path.parent)


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    packages=[*find_packages(include=["foxrl*"]), "foxrl.conf"],
    package_dir={"foxrl": "foxrl", "foxrl.conf": "conf"},
    ext_modules=[Extension(f"{NATIVE}.{name}", sources=[]) for name in builder["RECIPES"]],
    cmdclass={"build_ext": BuildLibraries, "bdist_wheel": WheelForAnyPython},
    # pip installs this for the build alone.
    setup_requires=[] if builder["find_system_compiler"]() else ["ziglang>=0.15,<0.18"],
)

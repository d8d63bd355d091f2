"""Builds the simulator's library at install time. All else about the package is in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

CORE = "foxrl.sim.core"
builder = runpy.run_path(str(Path(*CORE.split("."), "build.py")))


class BuildSimulator(build_ext):
    """ctypes loads the library, so it is no extension module, and needs none of Python's headers."""

    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split(".")).with_name(builder["library_name"]()))

    def build_extension(self, extension: Extension) -> None:
        folder = Path(self.get_ext_fullpath(extension.name)).parent
        folder.mkdir(parents=True, exist_ok=True)
        builder["build"](folder)


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    packages=[*find_packages(include=["foxrl*"]), "foxrl.conf"],
    package_dir={"foxrl": "foxrl", "foxrl.conf": "conf"},
    ext_modules=[Extension(f"{CORE}.simulator", sources=[])],
    cmdclass={"build_ext": BuildSimulator, "bdist_wheel": WheelForAnyPython},
    # pip installs this for the build alone.
    setup_requires=[] if builder["find_system_compiler"]() else ["ziglang>=0.15,<0.18"],
)

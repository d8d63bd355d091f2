import pkgutil

import pytest

import benchmarks

_MODULES = [
    module.name
    for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")
    if not module.name.endswith("__main__")  # importing it would run it
]


@pytest.mark.parametrize("name", _MODULES)
def test_a_benchmark_finds_what_it_imports_from_foxrl(name):
    """The docs' figures rest on these programs, which no other test runs. A missing peer skips."""
    try:
        __import__(name)
    except ModuleNotFoundError as error:
        if error.name.split(".")[0] in ("foxrl", "benchmarks", "tests"):
            raise
        pytest.skip(f"needs {error.name}")

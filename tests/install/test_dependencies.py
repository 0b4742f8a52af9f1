"""pyproject.toml is the one list of dependencies."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPO = Path(__file__).parents[2]
PROJECT = tomllib.loads((REPO / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
PYPI_NAMES = {"matplotlib-base": "matplotlib"}  # conda-forge's `matplotlib` brings Qt


def bounds(lines):
    return {canonicalize_name(each.name): str(each.specifier) for each in map(Requirement, lines)}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def test_every_package_that_judgelab_imports_is_declared():
    declared = bounds(PROJECT["dependencies"] + EXTRAS["dask"])
    providers = packages_distributions()
    modules = {module for path in (REPO / "judgelab").rglob("*.py") for module in imported(path)}

    undeclared = [
        module
        for module in sorted(modules - sys.stdlib_module_names - {"judgelab"})
        if not any(canonicalize_name(name) in declared for name in providers.get(module, []))
    ]

    assert undeclared == []


def test_every_dependency_has_a_lower_bound():
    declared = bounds(line for lines in (PROJECT["dependencies"], *EXTRAS.values()) for line in lines)

    assert [name for name, bound in declared.items() if ">=" not in bound] == ["judgelab"]


def test_the_conda_environment_lists_the_same_packages_and_bounds():
    *from_conda, from_pip = yaml.safe_load((REPO / "environment.yml").read_bytes())["dependencies"]
    *from_pip, itself = from_pip["pip"]
    listed = {PYPI_NAMES.get(name, name): bound for name, bound in bounds(from_conda + from_pip).items()}

    assert itself == "--editable ."
    assert PROJECT["requires-python"] in listed.pop("python")
    assert listed == {"pip": "", **bounds(PROJECT["dependencies"])}

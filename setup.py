"""The packages are found, and not listed, so that the wheel cannot lack one. pyproject.toml has the rest."""

from setuptools import find_packages, setup

# These folders ship inside the package, where they cannot collide with a user's own modules.
INSIDE = ("dashboards", "search_spaces", "storage")

found = find_packages(include=[f"{folder}*" for folder in ("ans_tune", *INSIDE)])
setup(
    packages=[f"ans_tune.{name}" if name.startswith(INSIDE) else name for name in found],
    package_dir={"ans_tune": "ans_tune"} | {f"ans_tune.{folder}": folder for folder in INSIDE},
)

"""Makes a virtual environment in the given folder with the lowest version that each dependency allows.

Run it with the Python of .venv. The test tools come from there, and so do torch and torchvision, which would be
gigabytes to download again: their lower bounds are not tried.
"""

import re
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

EXTRAS = ("figures", "onnx", "postgres")
REUSED = ("torch", "torchvision")

folder = Path(sys.argv[1]).absolute()
venv.create(folder, with_pip=True, symlinks=True)
packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
(packages / "reused.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n")

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
optional = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
bounds = [
    re.match(r"([\w.-]+)(\[.*\])?>=([\w.]+)", line).groups("") for line in project["dependencies"] + optional
]
pins = [f"{name}{extras}=={version}" for name, extras, version in bounds if name not in REUSED]
install = ["-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", "--editable", ".", *pins]
subprocess.run([folder / "bin/python", *install], check=True)

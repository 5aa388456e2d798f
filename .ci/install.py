"""Installs the project into the environment of the Python that runs this, as pip would, but with uv.

    python .ci/install.py [--compile-bytecode] REQUIREMENT

uv does not read pip's configuration, so that is translated. pip does the install itself where a setting has no
translation, or where uv fails.
"""

import argparse
import ast
import os
import subprocess
import sys

PIP = [sys.executable, "-m", "pip"]
# pip's name, uv's variable, and what stands between the items of a list there.
VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX", " "),
    "extra-index-url": ("UV_INDEX", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "constraint": ("UV_CONSTRAINT", " "),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "timeout": ("UV_HTTP_TIMEOUT", " "),
    "default-timeout": ("UV_HTTP_TIMEOUT", " "),
    "retries": ("UV_HTTP_RETRIES", " "),
}
FLAGS = {"no-index": "--no-index", "no-cache-dir": "--no-cache", "pre": "--prerelease=allow"}
WITHOUT_EFFECT = {
    *(
        "break-system-packages",
        "cache-dir",
        "compile",
        "config-file",
        "disable-pip-version-check",
        "no-color",
        "no-input",
    ),
    *(
        "no-warn-script-location",
        "progress-bar",
        "quiet",
        "require-virtualenv",
        "root-user-action",
        "verbose",
    ),
}


def pip_settings() -> dict[str, str]:
    """Those that `pip install` obeys."""
    # A pip that is told to be quiet lists nothing, and uv would then pass over the user's index.
    listed = subprocess.check_output([*PIP, "config", "list"], env=os.environ | {"PIP_QUIET": "0"}, text=True)
    pairs = [line.partition("=")[::2] for line in listed.splitlines()]
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for key, value in pairs
        if key.startswith(section) and ast.literal_eval(value)
    }


def untranslated(settings: dict[str, str]) -> list[str]:
    return sorted(settings.keys() - VARIABLES.keys() - FLAGS.keys() - WITHOUT_EFFECT)


def for_uv(settings: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Variables and flags. An index's address may hold a password, which a command line would show."""
    variables = {
        variable: between.join(settings[name].split())
        for name, (variable, between) in VARIABLES.items()
        if name in settings
    }
    if "extra-index-url" in settings:  # pip takes the best version of all indexes.
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return variables, [flag for name, flag in FLAGS.items() if is_on(settings.get(name, "no"))]


def is_on(value: str) -> bool:
    return value.lower() in ("1", "y", "yes", "t", "true", "on")


def installed_by_uv(wanted: list[str], settings: dict[str, str], compiles: bool) -> bool:
    variables, flags = for_uv(settings)
    if compiles and is_on(settings.get("compile", "yes")):
        flags.append("--compile-bytecode")
    uv = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, *flags, *wanted]
    return not (
        subprocess.call([*PIP, "install", "--quiet", "--only-binary=uv", "uv"])
        or subprocess.call(uv, env=variables | dict(os.environ))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("requirement")
    parser.add_argument(
        "--compile-bytecode", action="store_true", help="Otherwise each module's first import does."
    )
    options = parser.parse_args()
    wanted = ["--quiet", "--editable", options.requirement]
    settings = pip_settings()
    if names := untranslated(settings):
        cause = f"pip is configured with {', '.join(names)}"
    elif installed_by_uv(wanted, settings, options.compile_bytecode):
        return
    else:
        cause = "uv has failed"
    print(f"Since {cause}, pip does the install, which takes a few minutes.", file=sys.stderr)
    sys.exit(
        subprocess.call([*PIP, "install", *wanted, *([] if options.compile_bytecode else ["--no-compile"])])
    )


if __name__ == "__main__":
    main()

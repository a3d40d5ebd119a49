"""A folder outside the checkout, with a git repository of its files and opkiln installed by pip."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
FOLDER = Path(tempfile.mkdtemp(prefix="opkiln user ")).resolve()
atexit.register(shutil.rmtree, FOLDER)


def run(*command, cwd=FOLDER, **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}\n{done.stdout}\n{done.stderr}")
    return done.stdout


def commit(folder):
    run("git", "init", "-qb", "main", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "All", cwd=folder)


@functools.cache
def repository():
    """With the changes that are not committed yet."""
    copy = FOLDER / "repository"
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    commit(copy)
    return copy


def pip_install(name, source):
    """Gives the command, in an environment of its own."""
    run(sys.executable, "-m", "venv", "--without-pip", name)
    run(sys.executable, "-m", "pip", "--python", FOLDER / name / "bin/python", "install", source)
    return FOLDER / name / "bin/opkiln"


@functools.cache
def opkiln():
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "wheels", repository())
    return pip_install("from wheel", next(FOLDER.glob("wheels/*.whl")))


def build(manifest, *options):
    """Gives the folder of the library that this text describes."""
    folder = Path(tempfile.mkdtemp(dir=FOLDER))
    (folder / "kernels.toml").write_text(manifest)
    run(opkiln(), "build", "kernels.toml", "-o", ".", *options, cwd=folder)
    return folder


def entries(op, dtype, layout, backend="cpu", **options):
    keys = {"op": op, "dtype": dtype, "layout": layout, "backend": backend} | options
    return "[[kernel]]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())

"""The Meson project of a generated library, and running Meson on it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from . import library
from .output import publish, replace_changed
from .refusal import Refusal
from .sources import banner

# The variables from which Meson takes its compiler and flags, once, when it sets a folder up.
TOOLCHAIN_VARIABLES = ["CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "BOOST_ROOT"]


@dataclass(frozen=True)
class Project:
    name: str
    origin: str  # The name of the file that it is made from.
    sources: dict[str, str]  # Headers too.
    compiled: list[str]  # Those for the C++ compiler.
    shims: dict[str, str] = field(default_factory=dict)  # The others, with their compilers.
    data: dict[str, bytes] = field(default_factory=dict)  # What the sources embed.
    data_mark: bytes = b""  # How each of those starts.
    packer: str | None = None  # The source of a program that packs those as it builds.
    packed_sets: list[str] = field(default_factory=list)  # It writes a file for each.
    lists_headers: bool = False  # Those of the packer, in headers.d.
    # Sources that are compiled first and at the same time, and one that needs their objects.
    parts: dict[str, str] = field(default_factory=dict)
    last_part: Callable[["BuildFolder"], dict[str, str]] | None = None

    @property
    def gpu_features(self) -> list[str]:
        compilers = set(self.shims.values())
        if "cublas" in compilers:
            compilers.add("cuda")
        return [
            f"{each}={'enabled' if each in compilers else 'disabled'}"
            for each in ("cuda", "cublas", "hip")
        ]


@dataclass(frozen=True)
class BuildFolder:
    path: Path

    def libraries(self) -> list[str]:
        """The files that compiling will give."""
        targets = json.loads((self.path / "meson-info/intro-targets.json").read_bytes())
        files = [Path(x).name for each in targets if each["installed"] for x in each["filename"]]
        return files + [f"{file}.a" for file in files if file.endswith(".dll")]

    def compile(self, project: Project) -> None:
        if project.last_part:
            meson("compile", "-C", self.path, "parts")
            texts = {file: text.encode() for file, text in project.last_part(self).items()}
            replace_changed(texts, self.path.parent)
        meson("compile", "-C", self.path)

    def object_of(self, source: str) -> Path:
        found = self.path.glob(f"*.p/{Path(source).stem}.*")
        return next(file for file in found if file.suffix in (".o", ".obj"))


def weights_text(project: Project) -> str:
    """A target of its own, so that the kernels do not wait for the packer."""
    name, text = project.name, "packed = []\n"
    if project.packer:
        # By the bare compiler, since the user's flags may be for another processor.
        text += f"""if add_languages('cpp', native: true, required: false)
  compiler = [meson.get_compiler('cpp', native: true).cmd_array(), '-std=c++20',
              '-I../subprojects/opkiln/include', opkiln.get_variable('mp11_flags')]
  custom_target(
    input: '{name}_packer.cpp',
    output: 'headers.d',
    command: [compiler, '-M', '-MF', '@OUTPUT@', '@INPUT@'],
    build_by_default: {str(project.lists_headers).lower()},
  )
  packer = custom_target(
    input: '{name}_packer.cpp',
    output: build_machine.system() == 'windows' ? 'packer.exe' : 'packer',
    depfile: 'packer.d',
    command: [compiler, '-O1', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
  )
  packed = custom_target(
    input: '{name}.weights',
    output: {[f"{name}_packed.h", *(f"{name}.{x}.packed" for x in project.packed_sets)]!r},
    command: [packer, '@INPUT@', '@OUTPUT@'],
  )[0]
  flags += '-D{name.upper()}_IS_PACKED'
endif
"""
    return f"""{text}weights = static_library(
  'weights',
  '{name}_weights.cpp',
  packed,
  cpp_args: flags,
  gnu_symbol_visibility: 'hidden',
  pic: not is_bare_metal,
  build_by_default: false,
).extract_all_objects(recursive: false)"""


def parts_text(project: Project) -> str:
    return f"""parts = static_library(
  'parts',
  {list(project.parts)!r},
  dependencies: dependencies,
  cpp_args: flags,
  gnu_symbol_visibility: 'inlineshidden',
  pic: not is_bare_metal,
  build_by_default: false,
).extract_all_objects(recursive: false)"""


def project_text(project: Project) -> str:
    text = f"""project(
  'lib{project.name}',
  'cpp',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'b_ndebug=true',
                    'cpp_eh=none', 'cpp_rtti=false'],
)
opkiln = subproject('opkiln', default_options: {project.gpu_features!r})
sources = {project.compiled!r}
dependencies = [opkiln.get_variable('opkiln_dep')]
"""
    for source, compiler in project.shims.items():
        shim = "hip_shim" if compiler == "hip" else "cuda_shim"
        text += f"sources += opkiln.get_variable('{shim}').process({source!r})\n"
    for compiler in sorted(set(project.shims.values())):
        text += f"dependencies += opkiln.get_variable('opkiln_{compiler}_dep')\n"
    # Under link-time optimisation the assembler would look for the data too late, in the link of
    # each program that uses the archive.
    no_lto = "['-fno-lto']" if project.data else "['-ffat-lto-objects', '-fno-lto']"
    return f"""{text}
cpp = meson.get_compiler('cpp')
is_bare_metal = host_machine.system() == 'none'
flags = ['-ffunction-sections']
if host_machine.system() != 'windows'  # There it would store each array of zeros in the file.
  flags += '-fdata-sections'
endif
if host_machine.system() == 'windows'
  flags += '-fno-lto'  # It would part the code from the macros of ops/detail/core/assembler.hpp.
elif get_option('b_lto') or ' '.join(get_option('cpp_args')).contains('-flto')
  flags += cpp.first_supported_argument({no_lto})  # Sizes are read from machine code.
endif
if is_bare_metal
  flags += cpp.first_supported_argument('-fcallgraph-info=su', '-fstack-usage')
endif
{weights_text(project) if project.data else "weights = []"}
{parts_text(project) if project.parts else "parts = []"}
unused_code = host_machine.system() == 'darwin' ? '-Wl,-dead_strip' : '-Wl,--gc-sections'
build_target(
  'lib{project.name}',  # Meson keeps names such as `test` for itself.
  sources,
  name_prefix: '',
  objects: [weights, parts],
  target_type: is_bare_metal ? 'static_library' : 'both_libraries',
  dependencies: dependencies,
  cpp_args: flags,
  link_args: cpp.get_supported_link_arguments(unused_code),
  gnu_symbol_visibility: 'inlineshidden',
  implicit_include_directories: {str(bool(project.data)).lower()},
  install: true,  # Else the archive only points to its objects.
)
"""


def meson(*arguments: str | Path, quietly: bool = False) -> None:
    # pip put Meson and Ninja beside this command, in a folder that may not be on the PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if (program := shutil.which("meson", path=path)) is None:
        raise Refusal("building needs Meson and Ninja: pip install meson ninja")
    done = subprocess.run(
        [program, *arguments],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE if quietly else sys.stderr,
        stderr=subprocess.STDOUT if quietly else None,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise Refusal(
            f"meson {arguments[0]} failed, and no library was written\n{done.stdout or ''}"
        )


def set_up(
    project: Project, work: Path, cross_files: list[Path], options: list[str]
) -> BuildFolder:
    """A folder that was set up in another way starts afresh, because Meson would keep the old."""
    # A copy, because Windows keeps links from most users, and Meson cannot take every path.
    subproject = work / "subprojects/opkiln"
    if subproject.is_symlink():
        subproject.unlink()
    replace_changed(library.subproject_files(), subproject)
    text = project_text(project)
    packer = {f"{project.name}_packer.cpp": project.packer} if project.packer else {}
    others = project.data | {"meson.build": text.encode()}
    sources = project.sources | project.parts | packer
    for file in set(project.compiled) - set(sources):  # The last part, which Meson wants to exist.
        is_there = (work / file).exists()
        sources[file] = (work / file).read_text("utf-8") if is_there else banner(project.name)
    publish(sources, work, project.name, others)

    objects = work / "objects"
    arguments = [f"--cross-file={file}" for file in cross_files] + [f"-D{o}" for o in options]
    circumstances = [str(work), *arguments, *project.gpu_features, bool(packer)]
    circumstances += [file.read_text("utf-8", "replace") for file in cross_files]
    circumstances += [os.environ.get(name, "") for name in TOOLCHAIN_VARIABLES]
    stamp, wanted = objects / "set-up-with", ascii(circumstances)
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(objects, ignore_errors=True)
        meson("setup", *arguments, objects, work, quietly=True)
        stamp.write_text(wanted)
    return BuildFolder(objects)

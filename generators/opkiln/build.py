"""Building generated sources into libraries with Meson."""

import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

from . import library
from .manifest import Manifest
from .output import check_places, mark_of, publish
from .refusal import Refusal, nearest
from .sources import shim_name, sources_of

# The variables from which Meson takes its compiler and flags, once, when it sets a folder up.
TOOLCHAIN_VARIABLES = ["CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "BOOST_ROOT"]


@dataclass(frozen=True)
class Project:
    name: str
    sources: dict[str, str]  # Headers too.
    compiled: list[str]  # Those for the C++ compiler.
    shims: dict[str, str] = field(default_factory=dict)  # The others, with their compilers.
    data: dict[str, bytes] = field(default_factory=dict)  # What the sources embed.
    data_mark: bytes = b""  # How each of those starts.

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
class Built:
    libraries: list[str]
    objects: Path

    def object_of(self, source: str) -> Path:
        return next(self.objects.glob(f"*.p/{Path(source).stem}.*.o"))


def meson_project(project: Project) -> str:
    text = f"""project(
  '{project.name}',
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
    return f"""{text}
cpp = meson.get_compiler('cpp')
build_target(
  '{project.name}',
  sources,
  target_type: host_machine.system() == 'none' ? 'static_library' : 'both_libraries',
  dependencies: dependencies,
  cpp_args: ['-ffunction-sections', '-fdata-sections'],
  link_args: cpp.get_supported_link_arguments('-Wl,--gc-sections'),
  gnu_symbol_visibility: 'inlineshidden',
  implicit_include_directories: {str(bool(project.data)).lower()},
  install: true,  # Else the archive only points to its objects.
)
"""


def find_cross_file(given: str) -> Path:
    shipped = library.cross_files()
    if Path(given).is_file():
        return Path(given).resolve()
    if given in shipped:
        return shipped[given]
    raise Refusal(f"there is no cross file {given}. Of those shipped, {nearest(given, shipped)}")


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
        check=False,
    )
    if done.returncode != 0:
        raise Refusal(
            f"meson {arguments[0]} failed, and no library was written\n{done.stdout or ''}"
        )


def set_up(work: Path, cross_files: list[Path], options: list[str], features: list[str]) -> Path:
    """A folder that was set up in another way starts afresh, because Meson would keep the old."""
    objects = work / "objects"
    arguments = [f"--cross-file={file}" for file in cross_files] + [f"-D{o}" for o in options]
    circumstances = [str(work), str(library.ROOT), *arguments, *features]
    circumstances += [file.read_text("utf-8", "replace") for file in cross_files]
    circumstances += [os.environ.get(name, "") for name in TOOLCHAIN_VARIABLES]
    stamp, wanted = objects / "set-up-with", ascii(circumstances)
    if stamp.exists() and stamp.read_text() == wanted:
        return objects
    shutil.rmtree(objects, ignore_errors=True)
    link = work / "subprojects/opkiln"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(library.ROOT, target_is_directory=True)
    meson("setup", *arguments, objects, work, quietly=True)
    stamp.write_text(wanted)
    return objects


def build_project(
    project: Project, folder: Path, cross_files: list[str], options: list[str]
) -> Built:
    name = project.name
    check_places(project.sources, folder, mark_of(name))
    check_places(project.data, folder, project.data_mark)
    crossing = [find_cross_file(each) for each in cross_files]
    work = folder.resolve() / f".{name}.build"
    publish(
        project.sources, work, name, project.data | {"meson.build": meson_project(project).encode()}
    )
    objects = set_up(work, crossing, options, project.gpu_features)
    meson("compile", "-C", objects)

    kinds = [f"lib{name}{suffix}" for suffix in (".a", ".so", ".dylib")]
    libraries = {file: (objects / file).read_bytes() for file in kinds if (objects / file).exists()}
    publish(project.sources, folder, name, project.data | libraries)
    for stale in set(kinds) - set(libraries):
        (folder / stale).unlink(missing_ok=True)
    return Built(list(libraries), objects)


def build(manifest: Manifest, folder: Path, cross_files: list[str], options: list[str]) -> None:
    name = manifest.name
    compilers = {shim_name(manifest, each): each.backend.compiler for each in manifest.kernels}
    project = Project(
        name,
        sources_of(manifest),
        [f"{name}.cpp", *(source for source, compiler in compilers.items() if compiler == "cpp")],
        {source: compiler for source, compiler in compilers.items() if compiler != "cpp"},
    )
    print(f"opkiln: building {len(manifest.kernels)} kernel(s)", file=sys.stderr)
    built = build_project(project, folder, cross_files, options)

    from .sizes import size_table  # Only this needs a package beyond the standard library.

    shims = {kernel.name: shim_name(manifest, kernel) for kernel in manifest.kernels}
    shims["the C functions, with validation"] = f"{name}.cpp"
    print(size_table({title: built.object_of(shim) for title, shim in shims.items()}))
    print("wrote", *(folder / file for file in [f"{name}.h", f"{name}.hpp", *built.libraries]))

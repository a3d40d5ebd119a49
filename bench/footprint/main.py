"""What kernels add to a static program, and how long they take to compile."""

import argparse
import os
import resource
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
FLAGS = ["-std=c++20", "-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables"]
FLAGS += ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-s"]
HOST = [os.environ.get("CXX", "g++"), "-static"]
CORTEX_M4 = ["arm-none-eabi-g++", "-mcpu=cortex-m4", "-mthumb", "-Wno-psabi", "-Wl,-z,noexecstack"]
CORTEX_M4 += ["--specs=nano.specs", "--specs=nosys.specs"]
ONLY_AVX2 = ["-DOPKILN_WITHOUT_AVX512", "-DOPKILN_WITHOUT_PORTABLE"]


@dataclass
class Program:
    title: str
    compiler: list[str]
    arguments: list[str]
    limit: int | None = None
    is_whole: bool = False  # Built as the README says, and not counted against an empty program.


def backend_flag(isa: str | None) -> str:
    return f"-DBACKEND=ops::cpu_with<ops::isa::{isa}>" if isa else "-DBACKEND=ops::cpu"


def two_floats(level: str, isa: str | None, limit: int | None = None) -> Program:
    arguments = [level, backend_flag(isa), str(HERE / "floats.cpp")]
    return Program(
        f"f32 depthwise and conv1x1, {isa or 'dispatch'}, {level}", HOST, arguments, limit
    )


def one_kernel(
    op: str, dtype: str, layout: str, options: Sequence[str], isa: str | None
) -> Program:
    arguments = ", ".join(
        [f"ops::{dtype}", f"ops::{layout}", "BACKEND", *(f"ops::{o}" for o in options)]
    )
    defines = [f"-DHEADER=<ops/backend/cpu/{op}.hpp>", f"-DKERNEL=ops::{op}<{arguments}>"]
    title = f"{' '.join([op, dtype, layout, *options])}, {isa or 'dispatch'}, -O2"
    return Program(title, HOST, ["-O2", backend_flag(isa), *defines, str(HERE / "one_kernel.cpp")])


WITH_LIMITS = [
    Program(
        "f32 depthwise and conv1x1, constant problems, avx2, -O2",
        HOST,
        ["-O2", *ONLY_AVX2, str(HERE / "constant.cpp")],
        16_000,
    ),
    Program(
        "the README's first program, dispatch, -O2",
        HOST[:1],
        ["-O2", str(ROOT / "examples/box_blur.cpp")],
        150_000,
        is_whole=True,
    ),
    two_floats("-Os", "avx2", 32 * 1024),
    two_floats("-Os", "avx512", 32 * 1024),
    two_floats("-Os", None, 96 * 1024),
    Program(
        "qs8 depthwise and conv1x1, Cortex-M4, -Os",
        CORTEX_M4,
        ["-Os", str(HERE / "firmware.cpp"), str(ROOT / "examples/firmware/block.cpp")],
        8 * 1024,
    ),
]
FIXED = ["stride<1>", "relu6"]
KERNELS = [
    ("depthwise", "f32", "nchw16c", ["window<3>", *FIXED]),
    ("depthwise", "f32", "nchw16c", []),
    ("depthwise", "qs8", "nchw44", ["window<3>", *FIXED]),
    ("conv1x1", "f32", "nchw16c", FIXED),
    ("conv1x1", "qs8", "nchw44", FIXED),
    ("local", "f32", "nhwc", []),
    ("relayout", "f32", "from_to<ops::nchw, ops::nchw44>", []),
    ("rotate", "u8", "nhwc", []),
]
OTHERS = [two_floats("-O2", isa) for isa in ("avx2", None)]
OTHERS += [one_kernel(*kernel, "avx2") for kernel in KERNELS]
OTHERS += [one_kernel(*kernel, None) for kernel in KERNELS[:2]]


def measure(program: Program, folder: Path) -> tuple[int, float]:
    """Its bytes, and the processor's seconds."""
    file, flags = folder / "program", FLAGS[:1] if program.is_whole else FLAGS
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'examples'}", f"-I{folder / 'include'}"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*program.compiler, *flags, *includes, *program.arguments, "-o", file], check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    text, data = subprocess.check_output(["size", file], text=True).splitlines()[1].split()[:2]
    return int(text) + (0 if program.is_whole else int(data)), seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev footprint", description=__doc__)
    parser.add_argument("folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--limits", action="store_true")
    chosen = parser.parse_args()
    empty = chosen.folder / "empty.cpp"
    empty.write_text("int main() {}\n")
    too_large = []
    print(f"{'bytes':>8} {'limit':>7} {'seconds':>8}  program")
    for program in WITH_LIMITS + ([] if chosen.limits else OTHERS):
        size, seconds = measure(program, chosen.folder)
        if (
            program.compiler is HOST
            and program.limit
            and backend_flag("avx512") not in program.arguments
        ):
            subprocess.run([chosen.folder / "program"], check=True)
        if not program.is_whole:
            size -= measure(Program("", program.compiler, ["-Os", str(empty)]), chosen.folder)[0]
        print(f"{size:>8} {program.limit or '':>7} {seconds:>8.1f}  {program.title}", flush=True)
        if program.limit and size > program.limit:
            too_large.append(program.title)
    if too_large:
        sys.exit(f"above the limit: {'; '.join(too_large)}")


if __name__ == "__main__":
    main()

"""Running a compiled model on emulated microcontrollers."""

import ast
import configparser
import functools
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from making import FOLDER, ROOT, attempt, run

HERE = Path(__file__).parent
QEMU = "-display none -monitor none -serial none -nic none -semihosting -icount shift=0"
MICROBIT = "microbit -global nrf51-soc.sram-size=524288 -global nrf51-soc.flash-size=1048576"
# By cross file: qemu's machine, and where its flash and its RAM start.
MACHINES = {
    "cortex-m0plus": (MICROBIT, 0, 0x20000000),
    "cortex-m4": ("mps2-an386", 0, 0x20000000),
    "cortex-m4f": ("mps2-an386", 0, 0x20000000),
    "cortex-m7": ("mps2-an500", 0, 0x20000000),
    "cortex-m33": ("mps2-an505", 0x10000000, 0x38000000),
    "cortex-m55": ("mps3-an547", 0, 0x21000000),
    "rv32imc": ("virt -bios none", 0x80000000, 0x80400000),
}


def processor_flags(core):
    shipped = configparser.ConfigParser()
    shipped.read(ROOT / f"packaging/cross/{core}.ini")
    return ast.literal_eval(shipped["constants"]["processor"])


@functools.cache
def newlib_headers(core):
    flags = processor_flags("cortex-m4" if core == "rv32imc" else core)
    said = attempt("arm-none-eabi-g++", *flags, "-xc++", "-E", "-v", "/dev/null").stderr
    folders = re.findall(r"^ (/\S+)$", said, re.MULTILINE)
    return [
        f"-isystem{each}" for each in folders if re.search("newlib|arm-none-eabi/include", each)
    ]


def clang(core):
    """With the headers of Arm's g++, since Debian has none in C++ for a bare RISC-V."""
    target = "riscv32-unknown-elf" if core == "rv32imc" else "arm-none-eabi"
    return ["clang++-19", f"--target={target}", *newlib_headers(core)]


def cross_files(core):
    if core != "rv32imc":
        return ["--cross-file", core]
    binaries = f"[binaries]\ncpp = {clang(core)}\nar = 'ar'\nstrip = 'strip'\n"
    (FOLDER / "clang.ini").write_text(binaries)
    return ["--cross-file", core, "--cross-file", "clang.ini"]


def ports_text(inputs, wanted, has_workspace):
    """Each array starts at an odd address, if its elements allow that."""
    text, arguments = "", []
    for number, array in enumerate(inputs):
        skipped = int(array.itemsize == 1)
        values = ",".join(map(str, bytes(skipped) + array.tobytes()))
        text += f"static const _Alignas(8) uint8_t input_{number}[] = {{{values}}};\n"
        arguments.append(f"(const void*)(input_{number} + {skipped})")
    outputs = []
    for number, array in enumerate(wanted):
        text += f"static _Alignas(8) uint8_t output_{number}[{array.nbytes + 1}];\n"
        arguments.append(f"(void*)(output_{number} + {int(array.itemsize == 1)})")
        outputs.append(f"{{{arguments[-1]}, {array.nbytes}}}")
    text += "static const struct { void* data; size_t bytes; } outputs[] =\n"
    text += f"    {{{','.join(outputs)}}};\n"
    text += f"#define ARGUMENTS {','.join(arguments)}\n"
    if not has_workspace:
        return f"{text}#define CONTEXT NULL\n"
    return f"""{text}static char mine[NET_WORKSPACE_BYTES + 1];
static const opkiln_context given = {{
    .struct_size = sizeof given, .workspace = mine + 1, .workspace_bytes = NET_WORKSPACE_BYTES}};
#define CONTEXT &given
"""


@dataclass
class Outcome:
    outputs: list
    instructions: int
    stack: int
    sections: dict  # Their bytes.
    symbols: str


def run_on(core, folder, objects, inputs, wanted, has_workspace=False):
    """`wanted` gives the outputs' dtypes and shapes."""
    machine, flash, ram = MACHINES[core]
    is_riscv, work = core == "rv32imc", FOLDER / folder / f"on {core}"
    work.mkdir(exist_ok=True)
    (work / "ports.h").write_text(ports_text(inputs, wanted, has_workspace))
    driver = [*clang(core), "-xc"] if is_riscv else ["arm-none-eabi-gcc"]
    flags = [
        *processor_flags(core),
        "-O1",
        "-Wall",
        "-Wextra",
        "-Werror",
        f"-I{folder}",
        f"-I{work}",
    ]
    run(*driver, *flags, "-c", HERE / "board.c", "-o", work / "board.o")
    linker = ["clang-19", "--target=riscv32-unknown-elf", "-fuse-ld=lld-19", "-nostdlib"]
    if not is_riscv:
        linker = ["arm-none-eabi-gcc", "-nostartfiles", "--specs=nano.specs"]
    options = (
        f"-Wl,--defsym=flash_origin={flash},--defsym=ram_origin={ram},--gc-sections,-z,noexecstack"
    )
    image = work / "image"
    run(
        *linker,
        *processor_flags(core),
        options,
        "-T",
        HERE / "board.ld",
        work / "board.o",
        *objects,
        "-o",
        image,
    )
    qemu = f"qemu-system-{'riscv32' if is_riscv else 'arm'}"
    done = attempt("timeout", 300, qemu, *QEMU.split(), "-M", *machine.split(), "-kernel", image)
    assert done.returncode == 0, done.stderr[-500:]
    lines = (done.stdout + done.stderr).splitlines()[-1 - len(wanted) :]
    spun, spin_ticks, run_ticks, stack = struct.unpack("<4I", bytes.fromhex(lines[0]))
    pairs = zip(lines[1:], wanted, strict=True)
    sizes = re.findall(r"^(\.\S+) +(\d+)", run("size", "-A", image), re.MULTILINE)
    return Outcome(
        [np.frombuffer(bytes.fromhex(line), x.dtype).reshape(x.shape) for line, x in pairs],
        run_ticks * spun // spin_ticks,
        stack,
        {name: int(size) for name, size in sizes},
        run("nm", image),
    )

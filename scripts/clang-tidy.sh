#!/bin/bash
# Runs clang-tidy on every C++ file. The files go in a few large units, because most of the time is
# spent on the headers that they share.
# shellcheck source=scripts/common.sh
source "$(dirname -- "$0")/common.sh"
cd "$root"

units=$build/lint
rm -rf "$units"
mkdir -p "$units"
flags=(-std=c++20 -fopenmp -Wall -Wextra -I. -Ipackaging -Iinclude -Itests -Ibench -Iexamples
    -DOPKILN_TEST_ENGINES=150 -DOPKILN_BENCH_WORKLOADS='"list"')
left_out=()
if find_peers; then
    flags+=("-isystem${peers:-/usr}/include/opencv"{4,5} ${peers:+"-isystem$peers/include"})
else
    left_out+=('bench/, for lack of oneDNN 3')
fi

# The GPU kernels as the executor compiles them: a sample reaches all their code.
cat >"$units/gpu.cpp" <<END
#include "simt/platform.hpp"
#include <ops/backend/cuda/cublas_lt.hpp>
#include <ops/backend/cuda/runtime.hpp>
#include "device/sample.hpp"
template class opkiln::shim<sample::kernels<simt::backend, simt::backend_with<opkiln::cublas>>, simt::backend>;
template class opkiln::shim<sample::layers<simt::backend>, simt::backend>;
END

# What the generator writes reaches the C interface, and the C examples need its headers.
for manifest in examples/camera/camera.toml examples/board/board.toml tests/packaging/tiny.toml; do
    PYTHONPATH=generators python3 -m opkiln generate "$manifest" -o "$units/generated"
done
cp tests/compat/1.0/tiny.onnx "$units/net.onnx"
PYTHONPATH=generators "$cache/lint/bin/python" -m opkiln compile "$units/net.onnx" -o "$units/generated" \
    --input-shape 1x2 --isa portable -Doptimization=0 &>"$units/net.log" || die "$(<"$units/net.log")"
flags+=("-isystem$units/generated")
cat >"$units/programs.cpp" <<END
#include <ops/c/dlpack.hpp>
#include "camera.hpp"
template class opkiln::c_interface<camera_kernels::all, opkiln::with_dlpack>;
END
# These stand for the headers that two examples and the tests of boards write as they run.
cat >"$units/generated/person.h" <<END
#include "net.h"
enum { PERSON_INPUT_0_SIZE = 3, PERSON_OUTPUT_0_SIZE = 2 };
int person_prepare(void*);
int person_run(const int8_t*, int8_t*, void*, void*);
END
cat >"$units/generated/classifier.h" <<END
#include "net.h"
constexpr int CLASSIFIER_INPUT_0_SIZE = 3, CLASSIFIER_OUTPUT_0_SIZE = 2;
int classifier_prepare(opkiln_error*);
int classifier_run(const float*, float*, void*, opkiln_error*);
END
cat >"$units/generated/ports.h" <<END
extern const struct { void* data; size_t bytes; } outputs[1];
#define ARGUMENTS outputs[0].data, outputs[0].data
#define CONTEXT NULL
END
tidy() { clang-tidy-19 --quiet --config-file=.clang-tidy "$@" 2>&1 | sed '/ warnings\{0,1\} generated\.$/d'; }
mapfile -t hosted < <(git ls-files '*.c' ':!tests/compat' ':!tests/models/board.c')
tidy "${hosted[@]}" -- -std=c99 "-isystem$units/generated"
for target in thumbv7em-none-eabi riscv32-unknown-elf; do
    tidy tests/models/board.c -- "--target=$target" -ffreestanding "-isystem$units/generated"
done
mapfile -t newlib < <(arm-none-eabi-g++ -mcpu=cortex-m55 -mfloat-abi=hard -xc++ -E -v /dev/null 2>&1 |
    sed -En 's,^ (/.*(newlib|arm-none-eabi/include).*),-isystem\1,p')
tidy tests/arm/helium_layers.cpp -- --target=arm-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard -std=c++20 \
    -Iinclude "${newlib[@]}" -idirafter /usr/include

while read -r file; do
    case $file in
    # each_code_path.cpp reaches the same code with a fraction of the kernels.
    tests/kernels/*) continue ;;
    tests/compat/*) continue ;; # They never change.
    tests/arm/helium_layers.cpp) continue ;;
    tests/device/depthwise.cpp | tests/device/conv1x1.cpp | tests/device/local.cpp | \
        tests/device/movement.cpp | tests/device/reductions.cpp | tests/device/dense.cpp | \
        tests/device/arrays.cpp | tests/device/layers.cpp) continue ;;
    tests/simt/* | tests/device/* | bench/gpu/* | examples/demo/gpu_*) unit=gpu ;;
    bench/footprint/firmware.cpp) unit=conformance ;; # Apart from the example's own weights.
    bench/footprint/*) unit=programs ;;
    bench/*) unit=bench ;;
    examples/* | tests/build/* | tests/packaging/* | tests/arm/*) unit=programs ;;
    tests/conformance/*) unit=conformance ;;
    tests/layers/*) unit=layers ;;
    *) unit=tests ;;
    esac
    printf '#define main %s\n#include "%s"  // NOLINT\n#undef main\n' "main_${file//[^a-z]/_}" \
        "$file" >>"$units/$unit.cpp"
done < <(git ls-files --cached --others --exclude-standard '*.cpp')

if nvcc=$(command -v nvcc); then
    flags+=("-isystem$(dirname -- "$(realpath -- "$nvcc")")/../include" -DOPKILN_WITH_CUBLAS)
else
    left_out+=('the GPU code, for lack of the CUDA toolkit')
    rm "$units/gpu.cpp"
fi
[[ ${left_out[0]:-} != bench* ]] || rm "$units/bench.cpp"
printf '%s\n' "${flags[@]}" >"$units/compile_flags.txt"
sed -i "s|^-I|-I$root/|" "$units/compile_flags.txt"
find "$units" -maxdepth 1 -name '*.cpp' -print0 |
    xargs -0 -n 1 -P "$jobs" clang-tidy-19 --quiet --config-file=.clang-tidy 2>&1 |
    sed '/ warnings\{0,1\} generated\.$/d'
((${#left_out[@]} == 0)) || die "clang-tidy left out: ${left_out[*]}"

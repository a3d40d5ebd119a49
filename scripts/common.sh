# shellcheck shell=bash
# What the subcommands of ./dev share: messages, installing packages and driving Meson.
set -euo pipefail

root=$(dirname -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")")
# shellcheck disable=SC2034
build=${OPKILN_BUILD:-$root/build}
# shellcheck disable=SC2034
cache=${OPKILN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/opkiln}
jobs=${OPKILN_JOBS:-$(getconf _NPROCESSORS_ONLN)}
# shellcheck disable=SC2034
stage_mark=staged-by-opkiln

say() { printf 'dev: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

# Prints the calling script's opening comment and exits, if the first argument asks for help.
help_if_asked() {
    [[ ${1:-} == -h || ${1:-} == --help ]] || return 0
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" | grep -v '^shellcheck '
    exit 0
}

# What every build needs, as arguments for `need`.
# shellcheck disable=SC2034
toolchain=('g++=g++' meson=meson ninja=ninja-build pkg-config=pkg-config
    '<boost/mp11.hpp>=libboost1.81-dev|libboost-dev')
demo_libraries=('<stb/stb_image.h>=libstb-dev' '<libexif/exif-data.h>=libexif-dev'
    '<CLI/CLI.hpp>=libcli11-dev')
test_libraries=('<doctest/doctest.h>=doctest-dev' '<rapidcheck.h>=librapidcheck-dev'
    '<nlohmann/json.hpp>=nlohmann-json3-dev' nm=binutils "${demo_libraries[@]}")
simt_libraries=('libboost_context.so=libboost-context1.81-dev|libboost-context-dev')

# shellcheck disable=SC2034
bench_libraries=('<benchmark/benchmark.h>=libbenchmark-dev' '<libfccp/csv.h>=libfccp-dev'
    '<nlohmann/json.hpp>=nlohmann-json3-dev' '<CLI/CLI.hpp>=libcli11-dev')
# shellcheck disable=SC2034
clang=(clang++-19=clang-19 '/usr/lib/llvm-19/lib/libomp.so=libomp-19-dev'
    '/usr/lib/llvm-19/lib/clang/19/lib/linux/libclang_rt.asan-*=libclang-rt-19-dev')
# shellcheck disable=SC2034
cortex_m_toolchain=('arm-none-eabi-g++=gcc-arm-none-eabi'
    /usr/lib/arm-none-eabi/newlib/libc.a=libnewlib-arm-none-eabi
    '/usr/include/newlib/c++/*/array=libstdc++-arm-none-eabi-dev'
    '/usr/lib/arm-none-eabi/newlib/libstdc++.a=libstdc++-arm-none-eabi-newlib')
# shellcheck disable=SC2034
aarch64_toolchain=('aarch64-linux-gnu-g++=g++-aarch64-linux-gnu' qemu-aarch64=qemu-user)
# For `python_tools`: what the `opkiln` command needs, and ONNX Runtime.
# shellcheck disable=SC2034
model_tools=(filelock lief meson ninja numpy onnx onnxruntime tflite cffi platformdirs)
# shellcheck disable=SC2034
export_tools=(onnxscript pillow timm torch torchvision)

has() {
    case $1 in
    '<'*) "${CXX:-g++}" -std=c++20 -E -x c++ - <<<"#if !__has_include($1)
#error
#endif" ;;
    lib*.so* | lib*.a) [[ $("${CXX:-g++}" -print-file-name="$1") == /* ]] ;;
    /*) compgen -G "$1" ;;
    *) command -v "$1" ;;
    esac &>/dev/null
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# The first of the names, separated by |, that this release of the distribution has.
available_package() {
    local name names
    IFS='|' read -ra names <<<"$1"
    for name in "${names[@]}"; do
        if [[ $(apt-cache policy "$name") == *'Candidate: '[0-9]* ]]; then
            echo "$name"
            return
        fi
    done
    die "this distribution has no package ${1//|/ or }"
}

# need THING=PACKAGE...: installs the Debian package of each thing that is missing. A thing is a
# program, a <header>, a libNAME.so or .a, or a pattern of absolute paths.
need() {
    local each missing=() packages=()
    mkdir -p "$cache"
    exec 9>"$cache/install.lock"
    # Another command may be half way through installing the same things.
    if command -v flock >/dev/null; then flock 9; fi
    for each in "$@"; do
        has "${each%%=*}" || missing+=("${each#*=}")
    done
    if ((${#missing[@]})); then
        command -v apt-get >/dev/null ||
            die "please install what Debian calls: ${missing[*]//|/ or }"
        say "installing with apt-get: ${missing[*]//|/ or }"
        as_root apt-get update -qq >&2 9>&-
        for each in "${missing[@]}"; do packages+=("$(available_package "$each")"); done
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
            -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${packages[@]}" >/dev/null 9>&-
    fi
    exec 9>&-
}

# python_tools NAME REQUIREMENT...: keeps an environment $cache/NAME with these packages.
python_tools() {
    local folder=$cache/$1
    shift
    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    need '/usr/lib/python3*/ensurepip=python3-venv'
    say "installing with pip into $folder: $*"
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet "$@" >&2
    echo "$*" >"$folder/installed"
}

# Installs oneDNN 3 and OpenCV, and sets `peers` to their prefix, or to nothing if they are the
# system's. Fails if there is no way to get them.
find_peers() {
    peers=${OPKILN_PEERS:-$cache/peers}
    [[ -n ${OPKILN_PEERS:-} || -e $peers/lib/libdnnl.so ]] && return
    local conda
    if conda=$(command -v micromamba || command -v mamba || command -v conda); then
        say "installing oneDNN and OpenCV from conda-forge into $peers"
        "$conda" create --yes --quiet --prefix "$peers" --override-channels --channel conda-forge \
            'onednn>=3' libopencv >&2
    else
        peers=
        need '<dnnl.hpp>=libdnnl-dev' libopencv_core.so=libopencv-core-dev
        grep -qs 'DNNL_VERSION_MAJOR 3' /usr/include/oneapi/dnnl/dnnl_version.h
    fi
}

# configure FOLDER [MESON OPTION...]: sets a build folder up, unless it is so already.
configure() {
    local folder=$1 mode=()
    shift
    local stamp=$folder/configured-with
    if [[ -f $folder/build.ninja ]]; then
        [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
        mode=(--reconfigure)
    fi
    local log
    log=$(meson setup "${mode[@]}" "$@" "$folder" "$root" 2>&1) || die "meson setup failed:
$log"
    echo "$*" >"$stamp"
}

# The build folder that the tests and the conformance runner share.
configure_tests() {
    need "${toolchain[@]}" "${test_libraries[@]}"
    configure "$build/test" -Dtests=enabled -Ddemo=enabled "-Dtest_isas=${OPKILN_ISAS:-$(host_isas)}"
}

# The instruction sets of this machine, best first, separated by commas.
host_isas() {
    local flags vnni=''
    flags=" $(grep -m 1 -E '^(flags|Features)' /proc/cpuinfo || true) "
    [[ $flags != *' avx_vnni '* ]] || vnni=avx_vnni,
    case $flags in
    *' avx512_vnni '*) echo "avx512_vnni,avx512,${vnni}avx2,portable" ;;
    *' avx512bw '*) echo avx512,avx2,portable ;;
    *' avx2 '*) echo "${vnni}avx2,portable" ;;
    *' asimddp '*) echo neon_dot,neon,portable ;;
    *' asimd '*) echo neon,portable ;;
    *) echo portable ;;
    esac
}

# The build folder of the tests for AArch64.
configure_aarch64() {
    need "${toolchain[@]}" "${test_libraries[@]}" "${aarch64_toolchain[@]}"
    if ! has /usr/lib/aarch64-linux-gnu/librapidcheck.a; then
        as_root dpkg --add-architecture arm64
        need /usr/lib/aarch64-linux-gnu/librapidcheck.a=librapidcheck-dev:arm64
    fi
    configure "$build/aarch64" --cross-file "$root/packaging/cross/aarch64.ini" -Dtests=enabled \
        -Ddemo=disabled -Dtest_isas=neon_dot,neon
}

# The build folder that the fuzzer and the tests under ASan and UBSan share.
configure_address() {
    need "${toolchain[@]}" "${test_libraries[@]}" "${clang[@]}"
    local isas=portable
    [[ $(host_isas) != *avx2* ]] || isas=avx2
    CXX=clang++-19 configure "$build/address" -Dtests=enabled -Ddemo=disabled -Dfuzz=true \
        -Doptimization=1 -Db_sanitize=address,undefined -Db_lundef=false \
        '-Dcpp_args=-fno-sanitize-recover=all -fsanitize-coverage=inline-8bit-counters,pc-table' \
        "-Dtest_isas=${OPKILN_ISAS:-$isas}"
}

# The build folder of the GPU kernels on the SIMT executor, under ASan and UBSan.
configure_simt() {
    need "${toolchain[@]}" "${test_libraries[@]}" "${simt_libraries[@]}"
    configure "$build/simt" -Dtests=enabled -Ddemo=disabled -Dsimt=true '-Dtest_isas=[]' \
        -Doptimization=1 -Db_sanitize=address,undefined -Dcpp_args=-fno-sanitize-recover=all
}

# compile FOLDER [TARGET...]. Progress goes to standard error, which keeps results apart.
compile() { ninja -C "$1" -j "$jobs" "${@:2}" >&2; }

# run_tests FOLDER [MESON TEST ARGUMENT...]: runs tests, and ends with their totals.
run_tests() {
    local folder=$1 status=0
    shift
    rm -f "$folder"/meson-logs/testlog*.json # A wrapper adds its name.
    meson test -C "$folder" --no-rebuild --print-errorlogs --num-processes "$jobs" "$@" ||
        status=$?
    python3 "$root/scripts/count_tests.py" "$folder"/meson-logs/testlog*.json || status=$?
    return "$status"
}

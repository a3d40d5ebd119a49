# shellcheck shell=bash
# What the subcommands of ./dev share: messages, installing packages and driving Meson.
set -euo pipefail

root=$(dirname -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")")
# shellcheck disable=SC2034
build=${OPKILN_BUILD:-$root/build}
# shellcheck disable=SC2034
cache=${OPKILN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/opkiln}
jobs=${OPKILN_JOBS:-$(getconf _NPROCESSORS_ONLN)}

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
toolchain=(g++=g++ meson=meson ninja=ninja-build pkg-config=pkg-config
    '<boost/mp11.hpp>=libboost1.81-dev|libboost-dev')
# shellcheck disable=SC2034
test_libraries=('<doctest/doctest.h>=doctest-dev' '<rapidcheck.h>=librapidcheck-dev'
    '<nlohmann/json.hpp>=nlohmann-json3-dev' '<CLI/CLI.hpp>=libcli11-dev'
    '<stb/stb_image.h>=libstb-dev'
    'libboost_context.so=libboost-context1.81-dev|libboost-context-dev')

has() {
    case $1 in
    '<'*) "${CXX:-g++}" -std=c++20 -E -x c++ - <<<"#if !__has_include($1)
#error
#endif" ;;
    lib*.so | lib*.a) [[ $("${CXX:-g++}" -print-file-name="$1") == /* ]] ;;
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
    for each in "$@"; do
        has "${each%%=*}" || missing+=("${each#*=}")
    done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null ||
        die "please install what Debian calls: ${missing[*]//|/ or }"
    say "installing with apt-get: ${missing[*]//|/ or }"
    as_root apt-get update -qq >&2
    for each in "${missing[@]}"; do packages+=("$(available_package "$each")"); done
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${packages[@]}" >/dev/null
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

# compile FOLDER [TARGET...]. Progress goes to standard error, which keeps results apart.
compile() { ninja -C "$1" -j "$jobs" "${@:2}" >&2; }

# run_tests FOLDER [MESON TEST ARGUMENT...]: runs tests, and ends with their totals.
run_tests() {
    local folder=$1 status=0
    shift
    rm -f "$folder/meson-logs/testlog.json"
    meson test -C "$folder" --no-rebuild --print-errorlogs --num-processes "$jobs" "$@" ||
        status=$?
    python3 "$root/scripts/count_tests.py" "$folder/meson-logs/testlog.json" || status=$?
    return "$status"
}

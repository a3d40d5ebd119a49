#!/bin/bash
# Runs clang-tidy on every C++ file. The files of a folder go as one unit, because most of the time
# is spent on the headers that they share.
# shellcheck source=scripts/common.sh
source "$(dirname -- "$0")/common.sh"
cd "$root"

units=$build/lint
rm -rf "$units"
mkdir -p "$units"
flags=(-std=c++20 -fopenmp -Wall -Wextra -Wshadow -I. -Iinclude -Itests -Ibench
    -DOPKILN_TEST_ISAS=30 -DOPKILN_BENCH_WORKLOADS='"list"')
left_out=none
if find_peers; then
    flags+=("-isystem${peers:-/usr}/include/opencv"{4,5} ${peers:+"-isystem$peers/include"})
else
    say "without oneDNN 3, clang-tidy leaves out bench/"
    left_out=bench
fi

while read -r file; do
    folder=${file%/*}
    # The library's own unit reaches the code of tests/kernels with a fraction of the kernels.
    [[ $folder == "$left_out" || $folder == tests/kernels ]] && continue
    unit=$folder
    [[ $folder == examples || $folder == tests/build ]] && unit=$file
    echo "#include \"$file\"  // NOLINT" >>"$units/${unit//\//-}.cpp"
done < <(git ls-files --cached --others --exclude-standard '*.cpp')

printf '%s\n' "${flags[@]}" >"$units/compile_flags.txt"
sed -i "s|^-I|-I$root/|" "$units/compile_flags.txt"
find "$units" -name '*.cpp' -print0 |
    xargs -0 -n 1 -P "$jobs" clang-tidy-19 --quiet --config-file=.clang-tidy 2>&1 |
    sed '/ warnings\{0,1\} generated\.$/d'

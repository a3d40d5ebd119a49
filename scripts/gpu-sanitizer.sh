#!/bin/bash
# Runs a sample of the GPU tests in FOLDER under compute-sanitizer, for ./dev gpu-check.
#
# usage: scripts/gpu-sanitizer.sh FOLDER
#
# The status is 77 if nothing failed, but the tool is absent or could not attach to the device.
set -euo pipefail
folder=$1
command -v compute-sanitizer >/dev/null || { echo "compute-sanitizer is not installed" && exit 77; }
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
own_kernels='*tiles*,*batches*,*there and back*,rotate agrees*'
cannot_attach='Device not supported|Failed to initialize .* debugger interface'
cannot_attach+='|debugging features are disabled|Unable to attach|No attachable process'

# sample TOOL PROGRAM SUITE CASES
sample() {
    local log="$logs/$1 $2 $3" status=0 outcome=FAILED
    OPKILN_SUITE=$3 OPKILN_EFFORT=0.05 OPKILN_NO_DEVICE_MARGINS=1 timeout 60 compute-sanitizer \
        --tool "$1" --error-exitcode 1 "$folder/$2-tests" "--test-case=$4" &>"$log.log" || status=$?
    if grep -qE "^=+ .*($cannot_attach)" "$log.log"; then
        outcome=skipped
    elif ((status == 0)) && grep -qE '^[1-9][0-9]* passed, 0 failed' "$log.log"; then
        outcome=passed
    fi
    echo "$outcome" >"$log.outcome"
}

for tool in memcheck racecheck synccheck; do
    sample "$tool" conv cuda "$own_kernels" &
    sample "$tool" movement cuda "$own_kernels" &
    sample "$tool" device-layer cuda '*agree*,fused*' &
done
# Wrong arguments to cuBLASLt show as stray accesses. The races of its kernels are not ours.
sample memcheck conv cuda_cublas 'products through a library*,long sums*' &
wait

cd "$logs"
grep '' ./*.log ./*.outcome
if grep -qx FAILED ./*.outcome; then
    echo "$(cat ./*.outcome | grep -cx FAILED) of the samples failed"
    exit 1
elif grep -qx skipped ./*.outcome; then
    echo "compute-sanitizer cannot attach to this device"
    exit 77
fi
echo "no errors in $(cat ./*.outcome | wc -l) samples"

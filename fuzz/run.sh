#!/bin/bash
# Usage: fuzz/run.sh SECONDS [TARGET...]
# Fuzzes each target in turn, or all of them, and stops at the first finding.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=$1
shift
targets=("$@")
((${#targets[@]})) || mapfile -t targets < <(basename --suffix .rs fuzz/src/bin/*.rs)
out=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")/fuzz

# The coverage that libFuzzer steers by. Sanitizers would need a nightly compiler.
flags=-Cpasses=sancov-module
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    flags+=" -Cllvm-args=-sanitizer-coverage-$option"
done

# So that it is the product's own versions of other crates that are tried.
cp Cargo.lock fuzz/

# Naming the platform keeps those flags from build scripts.
RUSTFLAGS=$flags CARGO_BUILD_BUILD_DIR=$out cargo build --manifest-path fuzz/Cargo.toml \
    --target-dir "$out" --target host-tuple --features libfuzzer "${targets[@]/#/--bin=}"

for target in "${targets[@]}"; do
    mkdir -p "$out/corpus/$target"
    echo "Fuzzing $target for $seconds seconds"
    "$out/$(rustc --print host-tuple)/debug/$target" -max_total_time="$seconds" -max_len=4096 \
        -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="$out/$target-" \
        "$out/corpus/$target" "fuzz/seeds/$target"
done

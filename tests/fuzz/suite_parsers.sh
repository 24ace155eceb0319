#!/bin/sh
# Fuzzes the suite parsers under AddressSanitizer and UBSan. Arguments go to libFuzzer: -max_total_time=60.
set -eu
cd "$(dirname "$0")/../.."
out=build/fuzz/suite_parsers
mkdir -p "$out/corpus"

# The parsers never ask where heapstress is installed.
{
  printf '#define HEAPSTRESS_%s ""\n' VERSION BIN_DIR WORKER_DIR PLUGIN_DIR DATA_DIR
  printf '#include "%s"\n' tests/fuzz/suite_parsers.cpp suites/engine/*.cpp \
    harness/base/files.cpp harness/base/text.cpp harness/base/units.cpp harness/base/machine.cpp \
    harness/model/model_json.cpp
} |
  clang++ -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -I. -x c++ - -lfmt -lre2 -o "$out/fuzzer"

printf '%s' '!(ab | abcde) & (abc + 2k) * 3 / abcd % 7 <= 1g == true | "a\"b" ~= "a.*" != null' >"$out/corpus/expression"
"$out/fuzzer" -artifact_prefix="$out/" -max_len=1024 -timeout=20 "$@" "$out/corpus" suites/bundled

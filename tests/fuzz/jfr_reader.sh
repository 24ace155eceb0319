#!/bin/sh
# Fuzzes the .jfr reader under AddressSanitizer and UBSan. Arguments go to libFuzzer: -max_total_time=60.
set -eu
cd "$(dirname "$0")/../.."
out=build/fuzz/jfr_reader
mkdir -p "$out/corpus"

printf '#include "%s"\n' tests/fuzz/jfr_reader.cpp checkers/events/*.cpp harness/trace/jfr/*reader.cpp \
  harness/trace/jfr/encoding.cpp harness/trace/frames.cpp harness/model/event.cpp harness/base/units.cpp \
  harness/trace/unpacked_file.cpp harness/base/text.cpp harness/model/case_result.cpp harness/model/finding_kinds.cpp |
  clang++ -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -I. -x c++ - -lfmt -lz -o "$out/fuzzer"

"$out/fuzzer" -artifact_prefix="$out/" -max_len=32768 -timeout=20 "$@" "$out/corpus" tests/fuzz/jfr_seeds

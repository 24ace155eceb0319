#!/bin/sh
# Certifies mutants of G1, Parallel and the kit with the release build; see docs/mutants.md. Reporting and the
# verifier, which is off by default, manage no memory and are left out.
# Usage: mutants.sh RECORD-FOLDER [OPTIONS OF heapstress-mutants run]
set -eu

source=$(cd "$(dirname "$0")/../.." && pwd)
out=$1
shift
case " $* " in
  *races*) suffix=-instrumented ;;
  *) suffix= ;;
esac

exec "$source/build/release/bin/heapstress-mutants" run "$source" --out "$out" \
  --only 'allocators/g1/*' --only 'allocators/parallel/*' --only 'allocators/kit/*' \
  --skip '*/report/*' --skip '*/verifier.cpp' \
  --build '{ test -f build/release/build.ninja || cmake --preset release -DBUILD_TESTING=OFF; } && ninja -C build/release '"g1$suffix parallel$suffix" \
  --library "build/release/lib/heapstress/g1$suffix.so" --library "build/release/lib/heapstress/parallel$suffix.so" "$@"

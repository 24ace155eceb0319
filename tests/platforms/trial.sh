#!/usr/bin/env bash
# Tries the checkout's last commit on the platforms that the README names. Too slow for CI.
set -euo pipefail

usage() {
  cat <<'END'
Usage: trial.sh [--mirror URL] FOLDER [TRIAL...] [-- CTEST-ARGUMENTS]
  run       `./dev run` in a bare Debian 13 tree, from a clone of a local git URL
  install   an installation from that clone runs the core stressors, with the clone hidden
  package   so does its .deb, in a second bare tree
  test      `./dev test CTEST-ARGUMENTS` in the first tree
  clang     `run smoke`, built with this machine's Clang and libraries
  newest    `run smoke`, built with conda-forge's newest GCC and libraries
Without TRIAL, all of them. The first four need root and debootstrap, and `newest` needs micromamba.
Trees and builds stay in FOLDER, so a second call builds only what has changed. The mirror is apt's by default.
END
}

source=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
core_stressors=(stress remembered-set eden-fill metaspace --out /tmp/core-stressors)
conda_packages=(
  bdw-gc cmake elfutils fmt gcc gxx libboost-devel liblzma-devel ninja nlohmann_json openssl pkg-config
  pugixml re2 sqlitecpp tbb-devel zlib
)

apt_mirror() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# in_tree TREE COMMAND...: in namespaces of its own, so that no mount and no process outlives the command.
in_tree() {
  # shellcheck disable=SC2016 # the inner shell expands them, and stays as process 1 to reap orphans
  unshare --mount --pid --fork --kill-child bash -ec '
    mount --bind "$0" "$0" # the tests make namespaces too, for which the root must be a mount
    mount -t proc proc "$0/proc"
    mount --rbind /sys "$0/sys"
    mount --rbind /dev "$0/dev"
    chroot "$0" "$@"
    exit' "$folder/$1" env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
    ${CMAKE_BUILD_PARALLEL_LEVEL:+"CMAKE_BUILD_PARALLEL_LEVEL=$CMAKE_BUILD_PARALLEL_LEVEL"} "${@:2}"
}

# copy_bare_tree TREE: Debian 13 with only its essential packages and apt, in which no service can start.
copy_bare_tree() {
  local bare=$folder/bare
  if [[ ! -d $bare ]]; then
    rm -rf --one-file-system "$bare.partial"
    unshare --mount debootstrap --variant=minbase trixie "$bare.partial" "${mirror:-$(apt_mirror)}"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$bare.partial/usr/sbin/policy-rc.d"
    apt-config dump Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until \
      >"$bare.partial/etc/apt/apt.conf.d/50host"
    cp /etc/hosts "$bare.partial/etc"
    mv "$bare.partial" "$bare"
  fi
  cp -a "$bare" "$folder/$1"
}

# Leaves the commit in /root/heapstress of the tree "debian13".
clone_in_tree() {
  local tree=$folder/debian13
  [[ -d $tree ]] || copy_bare_tree debian13
  [[ -x $tree/usr/bin/git ]] || in_tree debian13 sh -c 'apt-get update && apt-get install --yes --no-install-recommends git'
  [[ -d $tree/srv/heapstress.git ]] || git init --quiet --bare --initial-branch=trial "$tree/srv/heapstress.git"
  git -C "$source" push --quiet --force "$tree/srv/heapstress.git" HEAD:refs/heads/trial
  [[ -d $tree/root/heapstress ]] || in_tree debian13 git clone --quiet file:///srv/heapstress.git /root/heapstress
  in_tree debian13 sh -c 'cd /root/heapstress && git fetch --quiet && git reset --hard origin/trial'
}

dev_in_tree() {
  clone_in_tree
  in_tree debian13 env --chdir /root/heapstress ./dev "$@"
}

try_run() { dev_in_tree run; }

try_test() { dev_in_tree test "${ctest_arguments[@]}"; }

try_install() {
  rm -rf "$folder/debian13/opt/heapstress"
  dev_in_tree install /opt/heapstress
  in_tree debian13 sh -c 'mount -t tmpfs hidden /root && exec "$@"' - /opt/heapstress/bin/heapstress "${core_stressors[@]}"
}

try_package() {
  rm -rf --one-file-system "$folder/packaged" "$folder"/debian13/root/heapstress/build/*.deb
  dev_in_tree package
  copy_bare_tree packaged
  cp "$folder"/debian13/root/heapstress/build/*.deb "$folder/packaged/tmp/heapstress.deb"
  in_tree packaged sh -c 'apt-get update && apt-get install --yes --no-install-recommends /tmp/heapstress.deb'
  in_tree packaged heapstress "${core_stressors[@]}"
}

# build_and_smoke NAME CMAKE-ARGUMENTS...: with the plain preset, as on a system without apt.
build_and_smoke() {
  local clone=$folder/$1
  git init --quiet "$clone"
  git -C "$clone" fetch --quiet "$source" HEAD
  git -C "$clone" reset --hard FETCH_HEAD
  (
    cd "$clone"
    cmake --preset release -DBUILD_TESTING=OFF "${@:2}"
    cmake --build --preset release --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -- -k 0
    build/release/bin/heapstress run smoke --out build/smoke
  )
}

try_clang() { CC=clang CXX=clang++ build_and_smoke clang; }

try_newest() {
  local prefix=$folder/conda zydis
  [[ -d $prefix ]] || micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "${conda_packages[@]}"
  # conda-forge has no Zydis, PEGTL or Mustache, so those are this machine's.
  zydis=$(gcc -print-file-name=libZydis.so)
  PATH=$prefix/bin:$PATH CC=gcc CXX=g++ CXXFLAGS='-idirafter /usr/include' \
    build_and_smoke newest "-DCMAKE_PREFIX_PATH=$prefix" "-Dzydis_library=$zydis"
}

mirror=
if [[ ${1:-} == --mirror ]]; then
  mirror=${2:?--mirror needs a URL}
  shift 2
fi
if [[ ${1:--} == -* ]]; then
  usage >&2
  exit 4
fi
folder=$(realpath --canonicalize-missing "$1")
shift
trials=()
while (($# > 0)) && [[ $1 != -- ]]; do
  if ! declare -F "try_$1" >/dev/null; then
    echo "trial.sh: there is no trial called '$1'" >&2
    usage >&2
    exit 4
  fi
  trials+=("$1")
  shift
done
ctest_arguments=("${@:2}")
((${#trials[@]} > 0)) || trials=(run install package test clang newest)

mkdir -p "$folder"
for trial in "${trials[@]}"; do
  "try_$trial"
  echo "trial.sh: $trial passed at $(git -C "$source" rev-parse --short HEAD)"
done

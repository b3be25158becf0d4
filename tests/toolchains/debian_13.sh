#!/usr/bin/env bash
# Runs ./dev install on the last commit in a fresh Debian 13, and builds and runs programs
# against the result there. It needs root.
set -euo pipefail
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..
# shellcheck source=bazel/tools.sh
source "$root/bazel/tools.sh"

if [[ ${1:-} == --inside ]]; then
  # shellcheck source=tests/toolchains/expect.sh
  source "$root/tests/toolchains/expect.sh"
  # Optimising what is not in the core would take a third of the time.
  BAZEL_FLAGS='--config=strict --per_file_copt=^//(cli|symbolize|profile/(calls|collect|format|outside)|remote/(core|proc))[/:]@-O0,-g0' "$root/dev" install /usr/local
  (cd "$root" && bazel shutdown)
  ldconfig
  ulimit -c 0
  cd "$root/tests/package/consumers"
  read -ra flags < <(pkg-config --cflags --libs unspool-symbolize)
  gcc -g trace.c "${flags[@]}" -o trace
  g++ -g print.cc "${flags[@]}" -o print
  expect '^unspool [0-9.]+: 4 frames$' ./trace
  expect '#0 .* main at .*trace.c:[0-9]+' ./trace crash
  expect 'main at .*print.cc:4' ./print
  # Debian 12's abseil cannot be extended.
  read -ra abseil < <(pkg-config --libs absl_strings)
  g++ -g -xc++ - "${flags[@]}" "${abseil[@]}" -o concatenate <<<'#include <absl/strings/str_cat.h>
    #include <unspool/stack_trace.hpp>
    int main() { std::puts(absl::StrCat("at", unspool::StackTrace::Current()).c_str()); }'
  expect '^at  #0 .* main at ' ./concatenate
  expect 'complete: +(100|99)' unspool record -o a.folded -- awk 'BEGIN { while (++i < 2e7); }'
  expect '^Disagreements: 0' unspool check /usr/local/lib/libunspool_remote.so.0
  # With Debian 13's libdwarf, a row that begins an epilogue ends its sequence.
  /usr/lib/llvm-19/bin/llc -O0 -filetype=obj "$root/tests/toolchains/epilogue.ll" -o epilogue.o
  expect '^/query.sql:3$' unspool symbolize -e epilogue.o -j .text "$(printf %x $(($(size -A epilogue.o | awk '$1 == ".text" { print $2 }') - 1)))"
  exit
fi

((EUID == 0)) || die "it needs root, to make a system in a folder"
require_packages "${TOOLCHAIN_PACKAGES[@]}"
system=$(mktemp -d)
trap 'rm -rf --one-file-system "$system"' EXIT
chmod 755 "$system"
unshare --mount debootstrap --variant=minbase trixie "$system" "$(debian_mirror)" >/dev/null
cp /etc/hosts /etc/resolv.conf "$system/etc/"
echo force-unsafe-io >"$system/etc/dpkg/dpkg.cfg.d/quick"
apt-config dump Acquire::http Acquire::https >"$system/etc/apt/apt.conf.d/proxies"
mkdir "$system/unspool"
git -C "$root" archive HEAD | tar -x -C "$system/unspool"
# shellcheck disable=SC2016
unshare --mount --pid --fork sh -ec 'mount --rbind /dev "$0/dev"; mount -t proc proc "$0/proc"; mount --rbind /sys "$0/sys"
  exec chroot "$0" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root USER=root /unspool/tests/toolchains/debian_13.sh --inside' "$system"
say "it installs and works on Debian 13"

#!/usr/bin/env bash
# Compiles each of the product's sources by itself. The build joins those of a
# target, which lets one lean on another's includes and private names.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

compile() {
  local compiler=(g++)
  [[ $1 != */aarch64/* ]] || compiler=(aarch64-linux-gnu-g++ -idirafter /usr/include)
  "${compiler[@]}" -std=c++20 -fsyntax-only -Wall -Werror --param=ggc-min-heapsize=1048576 \
    -I. -Iinclude -isystem .tools/libdwarf/include -isystem /usr/include/libdwarf "$1"
}
export -f compile

mapfile -t sources < <(git ls-files '*.cc' ':!bench' ':!examples' ':!fuzz' ':!tests')
((${#sources[@]} > 0))
printf '%s\n' "${sources[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'compile "$@"' compile
echo "${#sources[@]} files compile alone."

#!/usr/bin/env bash
# ./dev lint: runs every linter on the files named, or on the whole tree.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=bazel/packages.sh
source "$root/bazel/packages.sh"

TIDY_FLAGS=(
  -I. -Iinclude
  -isystem /usr/src/googletest/googletest/include
  -isystem /usr/src/googletest/googlemock/include
  -isystem .tools/libdwarf/include
  -isystem /usr/include/libdwarf
  -isystem /usr/include/llvm-14
  -isystem /usr/include/llvm-c-14
)

# Prints the files at or under the given paths, largest first so that the cores
# finish together.
list_files() {
  find "$@" \( -name .git -o -name .tools \) -prune -o -type f -printf '%s %p\n' |
    sort -rn | cut -d ' ' -f 2- | sed 's|^\./||'
}

# Prints nothing for a clean file, and a whole report at once for another.
tidy_file() {
  local language=(-xc++ -std=c++20) report
  [[ $1 == *.c ]] && language=(-std=gnu17)
  report=$(clang-tidy --quiet "$1" -- "${language[@]}" "${@:2}" 2>&1) && return
  grep -v 'warnings\? generated\.$' <<<"$report"
  return 1
}

check_clang_format() { clang-format --dry-run --Werror "$@"; }
check_buildifier() { buildifier -mode=check -lint=warn "$@"; }
check_shellcheck() { shellcheck --external-sources "$@"; }
check_tsc() {
  tsc --noEmit --allowJs --checkJs --strict --target es2021 --lib es2021,dom --typeRoots /nowhere \
    --noUnusedLocals --noUnusedParameters --noImplicitReturns --allowUnreachableCode false "$@"
}
check_clang_tidy() {
  export -f tidy_file
  printf '%s\0' "$@" |
    xargs -0 -P "$(nproc)" -I {} bash -c 'tidy_file "$@"' tidy {} "${TIDY_FLAGS[@]}"
}

# check TOOL FILES...
check() {
  (($# > 1)) || return 0
  say "$1: $(($# - 1)) files"
  "check_${1//-/_}" "${@:2}" || failed+=("$1")
}

paths=()
for path; do
  [[ -e $path ]] || die "no such file: $path"
  paths+=("$(realpath --relative-to="$root" -- "$path")")
done
cd "$root"

sources=() headers=() starlark=() scripts=() javascript=() failed=()
while IFS= read -r file; do
  case /$file in
    *.c | *.cc) sources+=("$file") ;;
    *.h | *.hpp) headers+=("$file") ;;
    */BUILD | */WORKSPACE | *.bazel | *.bzl) starlark+=("$file") ;;
    *.js) javascript+=("$file") ;;
    *.sh | /dev | /.ci/run) scripts+=("$file") ;;
  esac
done < <(list_files "${paths[@]:-.}")
cpp=("${sources[@]}" "${headers[@]}")
((${#cpp[@]} + ${#starlark[@]} + ${#scripts[@]} + ${#javascript[@]} > 0)) ||
  die "no C, C++, Bazel, JavaScript or shell file in: $*"

# clang-tidy sees a header through any source that includes it.
tidy_inputs=("${sources[@]}")
for header in "${headers[@]}"; do
  grep -qF -e "#include \"$header\"" -e "#include <${header#include/}>" /dev/null "${sources[@]}" ||
    tidy_inputs+=("$header")
done

packages=()
((${#cpp[@]} == 0)) || packages+=(clang-format "${TIDY_PACKAGES[@]}")
((${#scripts[@]} == 0)) || packages+=(shellcheck)
((${#javascript[@]} == 0)) || packages+=(clang-format node-typescript)
require_packages "${packages[@]}"
((${#starlark[@]} == 0)) || require_buildifier "$root/.tools"

check clang-format "${cpp[@]}" "${javascript[@]}"
check tsc "${javascript[@]}"
check buildifier "${starlark[@]}"
check shellcheck "${scripts[@]}"
check clang-tidy "${tidy_inputs[@]}"
((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
say "lint passed"

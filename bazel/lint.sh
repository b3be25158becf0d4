#!/usr/bin/env bash
# ./dev lint: runs every linter on the files named, or on the whole tree.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=bazel/tools.sh
source "$root/bazel/tools.sh"

TIDY_FLAGS=(
  -I. -Iinclude
  -isystem .tools/libdwarf/include
  -isystem /usr/include/libdwarf
  -isystem /usr/include/llvm-14
  -isystem /usr/include/llvm-c-14
)

# Prints the files at or under the given paths.
list_files() {
  find "$@" \( -name .git -o -name .tools \) -prune -o -type f -print |
    sort | sed 's|^\./||'
}

# tidy_file UNIT FIRST_FILE: prints nothing if the unit is clean.
tidy_file() {
  local flags=(-xc++ -std=c++20) report
  [[ $1 == *.c ]] && flags=(-std=gnu17)
  [[ $2 == */aarch64/* ]] && flags+=(--target=aarch64-linux-gnu -march=armv8.3-a+sve -idirafter /usr/include)
  # The analyzer is slow, and in tests spends its budget inside GoogleTest.
  local checks=
  [[ $2 =~ ^(bench|examples|fuzz|tests)/ ]] && checks='-clang-analyzer-*'
  report=$(clang-tidy --quiet --config-file=.clang-tidy --checks="$checks" "$1" -- "${flags[@]}" "${TIDY_FLAGS[@]}" 2>&1) &&
    return
  grep -v 'warnings\? generated\.$' <<<"$report"
  return 1
}

# Lints the files of one group as a single unit, since most of the time goes to
# system headers. If they do not compile as one, as where two files use one
# private name, each half is tried.
tidy_group() {
  local unit=$1 half=$(($# / 2)) report status=0
  if (($# > 1)); then
    # The analyzer follows included sources only in a file of this name.
    unit=$(mktemp "$scratch/UnifiedSource-XXXXXX.cc")
    printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' "$@" >"$unit"
  fi
  report=$(tidy_file "$unit" "$1") && return
  if (($# == 1)) || [[ $report != *'[clang-diagnostic-error]'* ]]; then
    echo "$report"
    return 1
  fi
  echo "dev: these cannot be linted as one, which is slow: $(grep -m 1 -F diagnostic-error <<<"$report")" >&2
  tidy_group "${@:1:half}" || status=1
  tidy_group "${@:half+1}" || status=1
  return "$status"
}

# Prints a line for each folder's C++ sources, and one for each other file.
list_groups() {
  local file key
  local -A groups
  for file; do
    key=${file%/*}
    key=${key%/x86_64}
    key=${key%/dwarf}
    # These define what other files do.
    [[ $file != */no_decoder.cc && $file != *_fuzzer.cc && $file != */scenarios/@(unmodified|waiting).cc ]] || key=$file
    if [[ $file != *.cc ]] || grep -q '^int main(' "$file"; then key=$file; fi
    groups[$key]+=" $file"
  done
  printf '%s\n' "${groups[@]}" | awk '{ print NF, $0 }' | sort -rn | cut -d ' ' -f 3-
}

check_clang_format() { clang-format --dry-run --Werror "$@"; }
check_buildifier() {
  # Bazel 4 has no repository to load this from. Only our own tests use it.
  buildifier -mode=check -lint=warn -warnings=-native-sh-test "$@"
}
check_shellcheck() { shellcheck --external-sources "$@"; }
check_tsc() {
  tsc --noEmit --allowJs --checkJs --strict --target es2021 --lib es2021,dom --typeRoots /nowhere \
    --noUnusedLocals --noUnusedParameters --noImplicitReturns --allowUnreachableCode false "$@"
}
check_clang_tidy() {
  prefer_new_clang_tidy "$root/.tools"
  # For libFuzzer's header.
  TIDY_FLAGS+=(-idirafter "$(clang -print-resource-dir)/include")
  # Huge pages make it quicker.
  export GLIBC_TUNABLES=glibc.malloc.hugetlb=1
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  list_groups "$@" | xargs -P "$(nproc)" -L 1 bash -c \
    "$(declare -p TIDY_FLAGS scratch; declare -f tidy_file tidy_group); tidy_group \"\$@\"" tidy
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

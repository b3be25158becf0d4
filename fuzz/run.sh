#!/usr/bin/env bash
# ./dev fuzz: builds the fuzz targets, and runs them or measures their coverage.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=bazel/packages.sh
source "$root/bazel/packages.sh"
cd "$root"

# What earlier runs have found stays here, and later ones start from it.
state=$root/.tools/fuzz
MEASURED_FOLDERS=(analysis cfi elf jitreg)
MIN_COVERAGE=90

# build CONFIG: sets $bin to the folder of the targets.
build() {
  local names=("${targets[@]/%/_fuzzer}")
  # Optimising what is not in the core takes longer than a brief run does.
  [[ $mode != timed ]] || flags+=("--per_file_copt=^//(cli|fuzz|profile|symbolize)[/:]@-O1")
  bazel build --show_result=0 "${flags[@]}" --config="$1" "${names[@]/#///fuzz:}"
  bin=$(readlink -f bazel-bin)/fuzz
}

make_seeds() {
  bazel build --show_result=0 "${flags[@]}" //fuzz:make_seeds
  mkdir -p "$scratch/seeds"
  (cd bazel-bin/fuzz/make_seeds.runfiles/unspool && fuzz/make_seeds "$scratch/seeds")
}

# Prints the folders of a target's seeds and kept inputs.
inputs_of() {
  local folder
  for folder in "$scratch/seeds/$1" "fuzz/kept/$1"; do
    [[ ! -d $folder ]] || echo "$folder"
  done
}

# fuzz_one TARGET
fuzz_one() {
  local log=$state/$1.log corpus=$corpora/$1 inputs options=(-max_len=4096)
  mapfile -t inputs < <(inputs_of "$1")
  mkdir -p "$corpus" "$state/findings"
  case $1 in
    elf* | jit_object | perf_data | profile) options=(-max_len=16384) ;;
    core) options=(-max_len=65536) ;;
    analysis | expression | gdb_list | linkage_name | records | registry) options=(-max_len=512) ;;
    binary) options+=(-len_control=0) ;;
  esac
  # shellcheck disable=SC2086 # $extent is several options.
  if "$bin/$1_fuzzer" $extent "${options[@]}" -print_funcs=0 -timeout=30 -malloc_limit_mb=512 \
    -artifact_prefix="$state/findings/$1-" "$corpus" "${inputs[@]}" >"$log" 2>&1; then
    awk -v target="$1" '/^#[0-9]+\tDONE/ { printf "%-13s %9d runs, %5d edges\n", target, substr($1, 2), $4 }' "$log"
  else
    grep -v '^#[0-9]*	\|^INFO\|^Base64' "$log" | tail -n 60 | cut -c 1-200
    echo "$1 FAILED. Once it is fixed, move the input to fuzz/kept/$1/ under a telling name."
    return 1
  fi
}

fuzz_all() {
  make_seeds
  build fuzz
  printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c \
    "$(declare -p state scratch corpora bin extent; declare -f inputs_of fuzz_one); fuzz_one \"\$1\"" fuzz ||
    die "fuzzing found a fault"
}

measure_coverage() {
  local target inputs objects=()
  make_seeds
  build fuzz-coverage
  for target in "${targets[@]}"; do
    mapfile -t inputs < <(inputs_of "$target")
    mkdir -p "$corpora/$target"
    LLVM_PROFILE_FILE=$scratch/$target.profraw \
      "$bin/${target}_fuzzer" -runs=0 "$corpora/$target" "${inputs[@]}" >"$state/$target.log" 2>&1 ||
      die "$target fails on an input that it has; see $state/$target.log"
    objects+=(-object "$bin/${target}_fuzzer")
  done
  llvm-profdata-14 merge -o "$scratch/all.profdata" "$scratch"/*.profraw
  llvm-cov-14 export -format=lcov -instr-profile="$scratch/all.profdata" "${objects[@]:1}" >"$state/coverage.lcov"
  # A file that is in no target would not be counted at all.
  find "${MEASURED_FOLDERS[@]}" -name '*.cc' -not -path '*/aarch64/*' | while read -r target; do
    grep -q "^SF:.*/$target$" "$state/coverage.lcov" || say "not in any target: $target"
  done
  awk -F '[:,]' -v folders="${MEASURED_FOLDERS[*]}" -v least="$MIN_COVERAGE" '
    $1 == "SF" { sub("^/proc/self/cwd/([.]/)?", "", $2); split($2, path, "/") }
    $1 == "DA" { ++lines[path[1]]; reached[path[1]] += $3 > 0 }
    END {
      for (i = 1; i <= split(folders, list, " "); ++i) {
        share = 100 * reached[list[i]] / lines[list[i]]
        printf "%-7s %5.1f%% of %d lines\n", list[i], share, lines[list[i]]
        status += share < least
      }
      exit status
    }' "$state/coverage.lcov" || die "coverage is under $MIN_COVERAGE%; fuzz for longer"
}

mapfile -t targets < <(find fuzz -name '*_fuzzer.cc' -printf '%f\n' | sed 's/_fuzzer.cc$//' | sort)
mode=timed seconds=60 all_targets=" ${targets[*]} "
for argument; do
  if [[ $argument == --brief || $argument == --coverage ]]; then
    mode=$argument
  elif [[ $argument =~ ^[1-9][0-9]*$ ]]; then
    seconds=$argument
  elif [[ $argument != *' '* && $all_targets == *" $argument "* ]]; then
    targets=("$argument")
  else
    die "'$argument' is neither a number of seconds nor one of:$all_targets"
  fi
done

require_packages "${FUZZ_PACKAGES[@]}"
prefer_libdwarf_2 "$root/.tools"
read -ra flags <<<"${BAZEL_FLAGS:-}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
corpora=$state/corpus extent=-max_total_time=$seconds
case $mode in
  --brief) corpora=$scratch extent="-seed=1 -runs=20000 -max_total_time=4" fuzz_all ;;
  --coverage) measure_coverage ;;
  *) fuzz_all ;;
esac

#!/usr/bin/env bash
# Packs unspool, and builds and runs programs against it outside the checkout, in
# each way that docs/installing.md shows. Bazel gets the last commit.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$(dirname "$here")")
# shellcheck source=bazel/packages.sh
source "$root/bazel/packages.sh"
require_packages "${CONSUMER_PACKAGES[@]}"

scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$here"/consumers/* .
ulimit -c 0

# expect PATTERN COMMAND...: its output must have a line that matches.
expect() {
  local output
  output=$("${@:2}" 2>&1) || true
  grep -qE -- "$1" <<<"$output" || die "no '$1' in the output of ${*:2}:"$'\n'"$output"
}

check_trace_program() {
  expect '^unspool [0-9.]+: 4 frames$' "$1"
  expect '#0 .* main( |$)' "$1" crash
}

use_tarball() {
  "$root/dev" package dist
  mkdir prefix
  tar -C prefix --strip-components=1 -xzf dist/*.tar.gz
  if ldd prefix/bin/unspool prefix/lib/*.so* prefix/lib/unspool/* | grep '=>' | grep -vE "=> ($scratch/|/lib|/usr/lib)"; then
    die "the package needs the files above, which are not its own"
  fi

  say "C99 through pkg-config, and fully static"
  export PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig
  local flags
  read -ra flags < <(pkg-config --cflags --libs unspool)
  gcc -std=c99 -pedantic -Wall -Wextra -Werror trace.c "${flags[@]}" -Wl,-rpath,"$scratch/prefix/lib" -o shared
  expect '\[libunspool.so.0\]' readelf --dynamic shared
  check_trace_program ./shared
  read -ra flags < <(pkg-config --static --cflags --libs unspool)
  gcc -static -Wl,--fatal-warnings trace.c "${flags[@]}" -o static
  expect 'not a dynamic executable' ldd static
  check_trace_program ./static
  unset PKG_CONFIG_PATH

  say "C++17 through CMake, with the prefix moved"
  mv prefix 'a prefix'
  cmake -S . -B cmake -DCMAKE_PREFIX_PATH="$scratch/a prefix" >/dev/null
  cmake --build cmake >/dev/null
  expect 'main at .*print.cc:[0-9]+' cmake/print
  for program in cmake/trace_*; do check_trace_program "$program"; done

  say "the command, its man page and its completion"
  PATH="$scratch/a prefix/bin:$PATH"
  expect ' kill at .*:[0-9]+' unspool run -- sh -c 'kill -SEGV $$'
  unspool record -F 5000 -o a.folded -- cmake/print >/dev/null 2>&1
  expect ';main;.*unspool_print_stack;' cat a.folded
  [[ -z $(groff -man -ww -z 'a prefix/share/man/man1/unspool.1' 2>&1) ]] || die "groff warns about the man page"
  expect '^ +--max-overhead PERCENT' groff -man -Tascii -P-cbou 'a prefix/share/man/man1/unspool.1'
  # shellcheck disable=SC2016
  local complete='source "a prefix/share/bash-completion/completions/unspool"; COMP_WORDS=(unspool "$@")
    COMP_CWORD=$#; _unspool unspool; echo "${COMPREPLY[*]}"'
  expect '^record report$' bash -c "$complete" - re
  expect '^--include$' bash -c "$complete" - check --in

  say "the .deb"
  expect 'libzydis' dpkg-deb --field dist/*.deb Depends
  dpkg-deb --extract dist/*.deb deb
  expect ' kill at .*:[0-9]+' deb/usr/bin/unspool run -- sh -c 'kill -SEGV $$'
}

# use_bazel BAZEL...: in a workspace that has named unspool, with any flags in $flags.
use_bazel() {
  cp ../trace.c .
  echo 'cc_binary(name = "trace", srcs = ["trace.c"], deps = ["@unspool"])' >BUILD
  # Only the way in is on trial here, and optimising takes most of the time.
  "$@" build --nosandbox_debug --noshow_progress --show_result=0 --per_file_copt='.*@-O0' "${flags[@]}" //:trace
  check_trace_program bazel-bin/trace
  if ldd bazel-bin/trace | grep -E 'absl|dwarf'; then die "the core has pulled in the libraries above"; fi
}

commit=$(git -C "$root" rev-parse HEAD)

use_workspace() {
  say "Bazel through WORKSPACE"
  mkdir workspace && cd workspace
  cat >WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")
git_repository(name = "unspool", remote = "file://$root", commit = "$commit")
load("@unspool//bazel:builtin_rules.bzl", "use_builtin_rules")
use_builtin_rules()
load("@unspool//bazel:system_libraries.bzl", "unspool_dependencies")
unspool_dependencies()
END
  local flags=(-c opt)
  use_bazel bazel --batch --nohome_rc --output_user_root="$scratch/cache"
}

use_module() {
  say "Bazel 7 through MODULE.bazel"
  local tools=$root/.tools/bazel7
  [[ -x $tools/bin/bazel-real ]] || conda_install "$tools" bazel=7.7.1 ||
    die "Bazel 7 is missing. Install micromamba, mamba or conda to fetch it."
  export JAVA_HOME=$tools/lib/jvm
  local bazel=("$tools/bin/bazel-real" --batch --nohome_rc --nosystem_rc
    --output_user_root="$tools/share/bazel" --output_base="$scratch/output")
  mkdir module && cd module
  cat >MODULE.bazel <<END
bazel_dep(name = "unspool")
git_override(module_name = "unspool", remote = "file://$root", commit = "$commit")
END
  touch WORKSPACE.bzlmod
  "$here/offline_registry.sh" "$scratch/registry" "$(echo "$tools"/share/bazel/install/*/)"
  local flags=(--registry="file://$scratch/registry" --lockfile_mode=off)
  use_bazel "${bazel[@]}"
}

(($# > 0)) || set -- tarball workspace module
for way; do
  [[ $(type -t "use_$way") == function && $way != bazel ]] || die "usage: consume.sh [tarball] [workspace] [module]"
  ("use_$way")
done
say "all consumers work"

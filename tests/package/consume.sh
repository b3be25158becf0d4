#!/usr/bin/env bash
# Packs unspool, and builds and runs programs against it outside the checkout, in
# each way that docs/installing.md shows. Bazel and FetchContent get the last commit.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$(dirname "$here")")
# shellcheck source=bazel/tools.sh
source "$root/bazel/tools.sh"
# shellcheck source=tests/toolchains/expect.sh
source "$root/tests/toolchains/expect.sh"
require_packages "${CONSUMER_PACKAGES[@]}"

scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$here"/consumers/* .
ulimit -c 0

check_trace_program() {
  expect '^unspool [0-9.]+: 4 frames$' "$1"
  expect '#0 .* main( |$)' "$1" crash
}

build_with_cmake() {
  local program
  cmake -S . -B cmake "$@" >/dev/null
  cmake --build cmake --parallel "$(nproc)" >/dev/null
  for program in cmake/print_*; do expect 'main at .*print.cc:4' "$program"; done
  for program in cmake/throw_*; do expect '#0 .* main at .*throw.cc:6' "$program"; done
  for program in cmake/trace_*; do check_trace_program "$program"; done
}

# in_system FOLDER COMMAND...: with that folder for a root, and this one in its usual place.
in_system() {
  # shellcheck disable=SC2016
  unshare --map-root-user --mount sh -ec 'mount -t tmpfs none system; cp -a "$0/." system; cd system
    mkdir -p dev proc tmp .$OLDPWD; mount --rbind /dev dev; mount --rbind /proc proc; mount --bind "$OLDPWD" ".$OLDPWD"
    for folder in lib lib64; do [ -e $folder ] || ln -s usr/$folder $folder; done
    exec chroot . "$@"' "$@"
}

run_on_bare_systems() {
  local suite system
  mkdir system
  echo 'int main(int count) { return *(volatile int*)(count + 8L); }' >unlinked.c
  gcc -w -g unlinked.c -o unlinked
  gcc -w -xc - -o busy <<<'int main() { while (clock() < 100000) for (volatile int i = 0; i < 100000; ++i); }'
  prefer_new_gcc "$root/.tools"
  "$root/.tools/gcc-15/bin/x86_64-conda-linux-gnu-gcc" -g -O1 -fno-asynchronous-unwind-tables -Iprefix/include trace.c \
    -Lprefix/lib -lunspool -Wl,--allow-shlib-undefined,-rpath,"$scratch/prefix/lib" -o old
  for suite in bullseye bookworm trixie; do
    say "the tarball on $suite, with only libc and the C++ runtime"
    system=$root/.tools/bare-$suite
    unpack_debs "$system" "$suite" amd64 libc6 libgcc-s1 libstdc++6
    expect '^unspool [0-9.]+: [34] frames$' in_system "$system" "$scratch/old"
    expect '#0 .* main( |$)' in_system "$system" "$scratch/old" crash
    # There only the core runs.
    [[ $suite != bullseye ]] || continue
    expect 'main at .*print.cc:4' in_system "$system" "$scratch/print"
    # The instruction is Zydis's work.
    for pattern in 'main at .*unlinked.c:1' '^Instruction: mov'; do
      expect "$pattern" in_system "$system" "$scratch/prefix/bin/unspool" run -- "$scratch/unlinked"
    done
    expect 'complete: +(100|9[0-9])' in_system "$system" "$scratch/prefix/bin/unspool" record -F 2000 -o /tmp/a.pb.gz -- "$scratch/busy"
  done
}

use_tarball() {
  "$root/dev" package dist
  mkdir prefix
  tar -C prefix --strip-components=1 -xzf dist/*.tar.gz
  # shellcheck disable=SC2016
  if readelf --dynamic prefix/bin/unspool prefix/lib/*.so* prefix/lib/unspool/*.so* |
    sed -n 's/.*R[UN]*PATH.*\[\(.*\)\]/\1/p' | tr : '\n' | grep -vE '^(\$ORIGIN(/\.\.|/lib|/unspool|/fallback)*|/usr/\$LIB)$'; then
    die "the package looks in the folders above, which are not its own"
  fi
  if ldd prefix/lib/*.so | grep absl; then die "a library brings abseil"; fi

  # Bazel and CMake make them system headers, which hides warnings. pkg-config does not.
  say "the headers, without a warning"
  local compiler header
  for compiler in g++ clang++; do
    for header in prefix/include/unspool/*; do
      [[ $header == */llvm_orc.hpp ]] || echo "#include <${header#*/include/}>"
    done | "$compiler" -std=c++17 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -Iprefix/include -fsyntax-only -xc++ -
  done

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

  say "the symbolizer through pkg-config, shared and static"
  read -ra flags < <(pkg-config --cflags --libs unspool-symbolize)
  g++ -g print.cc "${flags[@]}" -Wl,-rpath,"$scratch/prefix/lib" -o print
  expect 'main at .*print.cc:4' ./print
  read -ra flags < <(pkg-config --static --cflags --libs unspool-symbolize | sed 's/-l\(unspool[_a-z]*\)/-l:lib\1.a/g')
  g++ -g print.cc "${flags[@]}" -o print_static
  expect 'main at .*print.cc:4' ./print_static
  if ldd print_static | grep libunspool; then die "the archives were not used"; fi
  unset PKG_CONFIG_PATH

  run_on_bare_systems

  say "C++17 through CMake, with the prefix moved"
  mv prefix 'a prefix'
  build_with_cmake -DCMAKE_PREFIX_PATH="$scratch/a prefix"

  say "the command, its man page and its completion"
  PATH="$scratch/a prefix/bin:$PATH"
  expect ' kill at .*:[0-9]+' unspool run -- sh -c 'kill -SEGV $$'
  unspool record -F 5000 -o a.folded -- cmake/print_symbolize >/dev/null 2>&1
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
  "$@" --host_jvm_args=-XX:TieredStopAtLevel=1 build --spawn_strategy=local --nosandbox_debug --noshow_progress --show_result=0 --per_file_copt='.*@-O0' "${flags[@]}" //:trace
  check_trace_program bazel-bin/trace
  if ldd bazel-bin/trace | grep -E 'absl|dwarf'; then die "the core has pulled in the libraries above"; fi
}

commit=$(git -C "$root" rev-parse HEAD)

use_source() {
  say "CMake through FetchContent"
  rm -rf cmake
  build_with_cmake -DREPOSITORY="file://$root" -DCOMMIT="$commit"
  local built=$scratch/cmake/_deps/unspool-build library
  for library in "$built"/lib/*.so.0; do
    diff <(nm --dynamic --defined-only --format=just-symbols "$library" | LC_ALL=C sort) \
      <(sed -n "s/^${library##*/} exports //p" "$root/tests/package/interface.txt" | LC_ALL=C sort) ||
      die "${library##*/} does not export what Bazel's does"
  done

  say "the core alone through add_subdirectory, with a compiler that finds no library but libc"
  prefer_new_gcc "$root/.tools"
  mkdir alone
  printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(alone C)' 'add_subdirectory(../cmake/_deps/unspool-src unspool)' \
    'add_executable(trace ../trace.c)' 'target_link_libraries(trace unspool::unspool)' >alone/CMakeLists.txt
  local gcc=$root/.tools/gcc-15/bin/x86_64-conda-linux-gnu
  expect 'there is no unspool::symbolize' cmake -S alone -B alone/build -DCMAKE_C_COMPILER="$gcc-gcc" -DCMAKE_CXX_COMPILER="$gcc-g++" \
    -DCMAKE_IGNORE_PREFIX_PATH='/;/usr;/usr/local' -DCMAKE_MAKE_PROGRAM="$(type -P make)"
  cmake --build alone/build --parallel "$(nproc)" >/dev/null
  check_trace_program alone/build/trace
}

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

(($# > 0)) || set -- tarball source workspace module
for way; do
  [[ $(type -t "use_$way") == function && $way != bazel ]] || die "usage: consume.sh [tarball] [source] [workspace] [module]"
  ("use_$way")
done
say "all consumers work"

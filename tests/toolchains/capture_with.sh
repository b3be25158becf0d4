#!/usr/bin/env bash
# capture_with.sh gcc-15|libc++ [BAZEL ARGUMENTS]: builds the core with another toolchain, and
# runs its quicker capture tests, and any that are named.
# GCC 15 builds for glibc 2.28, and its tests run on Debian 11's 2.31.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=bazel/tools.sh
source bazel/tools.sh
require_packages "${TOOLCHAIN_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
tools=$PWD/.tools
tests=(//tests/unwind:{api,process,remembered_stacks}_test)

case ${1:-} in
  gcc-15)
    prefer_new_gcc "$tools"
    old=$tools/debian-11
    unpack_debs "$old" bullseye amd64 libc6 libsqlite3-0 zlib1g
    mkdir -p "$old/linked"
    ln -sf "$old/usr/lib/x86_64-linux-gnu/libsqlite3.so.0" "$old/linked/libsqlite3.so"
    ln -sf "$old/lib/x86_64-linux-gnu/libz.so.1" "$old/linked/libz.so"
    ln -sf /usr/lib/x86_64-linux-gnu/libZydis.so* "$old/linked/"
    flags=(--repo_env=CC="$tools/gcc-15/bin/x86_64-conda-linux-gnu-gcc" --repo_env=BAZEL_CXXOPTS=-idirafter/usr/include
      --linkopt=-{L"$old/linked",ldl,lrt,"Wl,--allow-shlib-undefined,--dynamic-linker=$old/lib64/ld-linux-x86-64.so.2"}
      --linkopt="-Wl,--disable-new-dtags,-rpath,$old/lib/x86_64-linux-gnu:$old/usr/lib/x86_64-linux-gnu:$old/linked")
    # There the harness asks libgcc for CFI under a lock that the stepped code may be taking.
    flags+=(--test_filter=-SingleStep.Throw*)
    proof=$old/lib/x86_64-linux-gnu/libc.so.6
    ;;
  libc++)
    unpack_libcxx "$tools"
    llvm=$tools/libc++/usr/lib/llvm-19
    flags=(--repo_env=CC=clang-19 --repo_env=BAZEL_CXXOPTS="-nostdinc++:-isystem$llvm/include/c++/v1" --copt=-{Qunused-arguments,D_LIBCPP_ENABLE_EXPERIMENTAL}
      --repo_env=BAZEL_LINKLIBS="-L$llvm/lib:-lgcc_s:-lc++:-lm" --linkopt=-{fuse-ld=lld,"Wl,--disable-new-dtags,-rpath,$llvm/lib"})
    proof=$llvm/lib/libc++.so.1
    ;;
  *) die "usage: capture_with.sh gcc-15|libc++ [BAZEL ARGUMENTS]" ;;
esac

# The definition has GoogleTest built from source.
bazel test --platform_suffix="${1//+/x}" --define=unspool_cross=yes "${flags[@]}" "${@:2}" "${tests[@]}"
[[ $(LD_TRACE_LOADED_OBJECTS=1 bazel-bin/tests/unwind/api_test) == *"$proof"* ]] || die "the tests did not run with $proof"

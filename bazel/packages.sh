# shellcheck shell=bash disable=SC2034
# The packages that each ./dev command needs, and how they get installed.
# Source this file.

BUILD_LIBRARIES=(libabsl-dev libcli11-dev libdwarf-dev liblzma-dev libprotozero-dev)
BUILD_LIBRARIES+=(libzstd-dev libzydis-dev llvm-19-dev nlohmann-json3-dev zlib1g-dev)
BUILD_PACKAGES=(bazel-bootstrap g++ patchelf pkg-config "${BUILD_LIBRARIES[@]}")
DEMO_PACKAGES=("${BUILD_PACKAGES[@]}" libsqlite3-dev)

TEST_LIBRARIES=(libgmock-dev libllvm14 libsqlite3-dev libssl-dev)
TEST_LIBRARIES+=(libasmjit-dev libboost-context-dev libgmp-dev libpcre2-dev)
TEST_LIBRARIES+=(libluajit-5.1-dev libncurses-dev llvm-14-dev llvm-22-dev)
TEST_PACKAGES=("${BUILD_PACKAGES[@]}" clang lld linux-perf nodejs "${TEST_LIBRARIES[@]}")
TEST_PACKAGES+=(chromium default-jdk-headless dwz golang-go libc6-dbg llvm-14)
TEST_PACKAGES+=(bolt-16 clang-19 debuginfod iproute2 libdebuginfod1 mold rustc-web)
TEST_PACKAGES+=(curl libclang-rt-14-dev musl-tools)
TEST_PACKAGES+=(elfutils gdb libgoogle-perftools4 libjemalloc2 libunwind-dev spin)
TEST_PACKAGES+=(libdnnl2 valgrind)
# What the servers below need.
TEST_PACKAGES+=(libicu72 libpq5 libreadline8 libxml2 tzdata)
SERVER_PACKAGES=(nginx postgresql-15 postgresql-client-15)
TEST_PACKAGES+=(luajit openssl python3 redis-tools sqlite3 xz-utils)

BENCH_LIBRARIES=(libbenchmark-dev libllvm14 libunwind-dev)
BENCH_LIBRARIES+=(libgoogle-perftools4 libsqlite3-dev libssl3)
BENCH_PACKAGES=("${BUILD_PACKAGES[@]}" elfutils heaptrack libc6-dbg libjemalloc2 linux-perf llvm-14 nodejs python3 sqlite3 time "${BENCH_LIBRARIES[@]}")

AARCH64_PACKAGES=("${BUILD_PACKAGES[@]}" clang g++-aarch64-linux-gnu googletest lld qemu-user)
CONSUMER_PACKAGES=("${BUILD_PACKAGES[@]}" clang cmake dpkg-dev git groff-base libboost-context-dev make)
TOOLCHAIN_PACKAGES=("${AARCH64_PACKAGES[@]}" clang-19 cmake cpio debootstrap git make qemu-system-arm)
FUZZ_PACKAGES=("${BUILD_PACKAGES[@]}" clang gdb libclang-rt-14-dev linux-perf lld llvm-14)
# clang-tidy reads the headers of every library.
TIDY_PACKAGES=(clang g++-aarch64-linux-gnu libclang-rt-14-dev "${BUILD_LIBRARIES[@]}" "${TEST_LIBRARIES[@]}" "${BENCH_LIBRARIES[@]}")

# Packages that are wanted for one program, which may come from anywhere.
declare -A PROGRAM_OF_PACKAGE=(
  ["bazel-bootstrap"]=bazel
  ["chromium"]=chromium
  ["clang"]=clang
  ["clang-format"]=clang-format
  ["clang-tidy"]=clang-tidy
  ["default-jdk-headless"]=javac
  ["g++"]=g++
  ["golang-go"]=go
  ["linux-perf"]=perf
  ["node-typescript"]=tsc
  ["nodejs"]=node
  ["pkg-config"]=pkg-config
  ["shellcheck"]=shellcheck
)

say() { echo "dev: $*" >&2; }

# skip NAME REASON: for a part of a check that cannot be done here. .ci/run
# collects these.
skip() {
  say "$2"
  [[ -z ${DEV_SKIP_LOG:-} ]] || echo "$1" >>"$DEV_SKIP_LOG"
}

die() {
  say "$@"
  exit 1
}

has_program() { type -P "$1" >/dev/null; }

has_llvm() {
  local config
  config=$(type -P llvm-config-14) && [[ -d $("$config" --includedir)/llvm/ExecutionEngine ]]
}

# is_debian VERSIONS: a pattern, such as 1[23].
is_debian() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx "VERSION_ID=\"$1\"" /etc/os-release
}

has_package() {
  if [[ -v PROGRAM_OF_PACKAGE[$1] ]]; then
    has_program "${PROGRAM_OF_PACKAGE[$1]}"
  else
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
  fi
}

# A running Bazel server would not look for system libraries again.
restart_bazel() {
  has_program bazel || return 0
  (cd "$(dirname "${BASH_SOURCE[0]}")" && command bazel shutdown 2>/dev/null) || true
}

install_packages() {
  local apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0)
  if ((EUID == 0)); then
    say "installing $*"
  elif has_program sudo; then
    say "installing with sudo: $*"
    apt_get=(sudo "${apt_get[@]}")
  else
    die "packages are missing and there is no sudo. As root, run: apt-get install $*"
  fi
  # One unreachable source fails the update, though the others may be enough.
  "${apt_get[@]}" update >&2 || say "apt-get update failed; going on with the lists at hand"
  "${apt_get[@]}" install -y --no-install-recommends "$@" >/dev/null || die "could not install $*"
  restart_bazel
}

# Makes sure of the named Debian packages. Other distributions name theirs
# differently, so there it only tells what is needed and checks the programs.
require_packages() {
  local package missing=() missing_programs=()
  for package in $(printf '%s\n' "$@" | sort -u); do
    has_package "$package" && continue
    missing+=("$package")
    if [[ -v PROGRAM_OF_PACKAGE[$package] ]]; then
      missing_programs+=("${PROGRAM_OF_PACKAGE[$package]}")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  if is_debian '1[23]'; then
    install_packages "${missing[@]}"
  else
    say "this is not Debian 12 or 13, so nothing is installed for you."
    say "you need the equivalents of these Debian packages: ${missing[*]}"
    ((${#missing_programs[@]} == 0)) || die "not on PATH: ${missing_programs[*]}"
  fi
}

# conda_install PREFIX ARGUMENTS...: fails if there is no conda client.
conda_install() {
  local client
  for client in micromamba mamba conda; do
    has_program "$client" || continue
    say "installing ${1##*/} from conda-forge into $1"
    "$client" create --yes --quiet --prefix "$1" \
      --override-channels --channel conda-forge "${@:2}" >&2
    return
  done
  return 1
}

# Gets libdwarf 2 under the given folder, unless the distribution has it or
# $UNSPOOL_LIBDWARF has chosen one. An older one still serves.
prefer_libdwarf_2() {
  [[ -z ${UNSPOOL_LIBDWARF:-} && ! -s $1/libdwarf/copyright ]] || return 0
  pkg-config --atleast-version=2 libdwarf && return
  rm -rf "$1/libdwarf"
  # It uses the system's zlib and zstd, as the rest of unspool does.
  if conda_install "$1/libdwarf" --no-deps 'libdwarf=2' 'libdwarf-dev=2'; then
    # Its notice stays in the client's cache.
    local unpacked
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\([^"]*\)".*/\1/p' "$1"/libdwarf/conda-meta/libdwarf-2*.json)
    find "$unpacked/info/licenses" -type f -exec cat {} + >"$1/libdwarf/copyright"
    restart_bazel
  else
    say "using an old libdwarf. With micromamba, mamba or conda on PATH, version 2 is fetched."
  fi
}

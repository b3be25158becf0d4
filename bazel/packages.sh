# shellcheck shell=bash disable=SC2034
# The packages that each ./dev command needs, and how they get installed.
# Source this file.

BUILD_PACKAGES=(bazel-bootstrap g++ pkg-config libzydis-dev)
DEMO_PACKAGES=("${BUILD_PACKAGES[@]}" libsqlite3-dev)

TEST_LIBRARIES=(googletest libdwarf-dev libllvm14 libsqlite3-dev libssl-dev zlib1g-dev)
TEST_LIBRARIES+=(libasmjit-dev libgmp-dev libpcre2-dev)
TEST_LIBRARIES+=(libluajit-5.1-dev libncurses-dev llvm-14-dev)
TEST_PACKAGES=("${BUILD_PACKAGES[@]}" clang lld linux-perf nodejs "${TEST_LIBRARIES[@]}")

BENCH_LIBRARIES=(libabsl-dev libbenchmark-dev libllvm14 libunwind8)
BENCH_LIBRARIES+=(libsqlite3-0 libssl3)
BENCH_PACKAGES=("${BUILD_PACKAGES[@]}" "${BENCH_LIBRARIES[@]}")

# clang-tidy reads the headers of every library.
TIDY_PACKAGES=(clang-tidy libzydis-dev "${TEST_LIBRARIES[@]}" "${BENCH_LIBRARIES[@]}")

# Packages that are wanted for one program, which may come from anywhere.
declare -A PROGRAM_OF_PACKAGE=(
  ["bazel-bootstrap"]=bazel
  ["clang"]=clang
  ["clang-format"]=clang-format
  ["clang-tidy"]=clang-tidy
  ["g++"]=g++
  ["linux-perf"]=perf
  ["nodejs"]=node
  ["pkg-config"]=pkg-config
  ["shellcheck"]=shellcheck
)

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

has_program() { type -P "$1" >/dev/null; }

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

has_package() {
  if [[ -v PROGRAM_OF_PACKAGE[$1] ]]; then
    has_program "${PROGRAM_OF_PACKAGE[$1]}"
  else
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
  fi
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
  # A running Bazel server would not look for system libraries again.
  if has_program bazel; then
    (cd "$(dirname "${BASH_SOURCE[0]}")" && command bazel shutdown 2>/dev/null) || true
  fi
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

  if is_debian_12; then
    install_packages "${missing[@]}"
  else
    say "this is not Debian 12, so nothing is installed for you."
    say "you need the equivalents of these Debian packages: ${missing[*]}"
    ((${#missing_programs[@]} == 0)) || die "not on PATH: ${missing_programs[*]}"
  fi
}

# Puts buildifier on PATH. Debian 12 lacks it, so it is installed from
# conda-forge under the given folder.
require_buildifier() {
  local installer prefix=$1/buildifier
  PATH=$PATH:$prefix/bin
  has_program buildifier && return
  for installer in micromamba mamba conda; do
    has_program "$installer" || continue
    say "installing buildifier from conda-forge into $prefix"
    "$installer" create --yes --quiet --prefix "$prefix" \
      --override-channels --channel conda-forge buildifier >&2 ||
      die "$installer could not install buildifier"
    return
  done
  die "buildifier is missing. Put it on PATH, or install micromamba, mamba or conda to fetch it."
}

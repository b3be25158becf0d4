# shellcheck shell=bash
# What tests and linters need besides Debian's packages. It is fetched into .tools. Source this file.
# shellcheck source=bazel/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

# Unpacks the servers that tests start under the given folder. Installed, they would
# run as services.
unpack_servers() (
  [[ ! -d $1/servers ]] && is_debian 12 || return 0
  say "unpacking ${SERVER_PACKAGES[*]} into $1/servers"
  rm -rf "$1/servers.new" && mkdir -p "$1/servers.new" && cd "$1/servers.new" || return
  download() { apt-get -qq -o APT::Sandbox::User=root download "${SERVER_PACKAGES[@]}"; }
  # With no packages to install, this only updates the lists.
  download 2>/dev/null || { install_packages && download; } || die "could not download ${SERVER_PACKAGES[*]}"
  for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package" || return; done
  mv "$1/servers.new" "$1/servers"
)

# Puts buildifier on PATH. Debian 12 lacks it, so it is installed from
# conda-forge under the given folder.
require_buildifier() {
  PATH=$PATH:$1/buildifier/bin
  has_program buildifier || conda_install "$1/buildifier" buildifier ||
    die "buildifier is missing. Put it on PATH, or install micromamba, mamba or conda to fetch it."
}

# Gets a glibc that the preload cannot serve under the given folder, for a test.
prefer_old_glibc() {
  [[ -d $1/old-glibc ]] || conda_install "$1/old-glibc" --no-deps sysroot_linux-64=2.28 ||
    say "with micromamba, mamba or conda on PATH, an older glibc is tested too."
}

# Gets the versions of HotSpot that Debian 12 lacks under the given folder, for tests.
prefer_jdks() {
  local version
  for version in 8 11 21 25; do
    [[ -d $1/jdk-$version ]] || conda_install "$1/jdk-$version" --no-deps "openjdk=$version" ||
      say "with micromamba, mamba or conda on PATH, JDK $version is tested too."
  done
}

# Gets GCC 15 under the given folder, with the headers and libraries of glibc 2.28.
prefer_new_gcc() {
  [[ -d $1/gcc-15 ]] || conda_install "$1/gcc-15" gxx_impl_linux-64=15 sysroot_linux-64=2.28 ||
    say "with micromamba, mamba or conda on PATH, GCC 15 is tested too."
}

# The address that this machine gets Debian's main archive from.
debian_mirror() {
  # shellcheck disable=SC2016 # apt fills it in.
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1 | grep . || die "apt has no source for Debian"
}

# unpack_debs FOLDER SUITE ARCHITECTURE PACKAGES...: without what they depend on, and with no
# change to this machine's own lists. @NAME stands for the package that NAME depends on.
unpack_debs() (
  [[ ! -d $1 ]] || return 0
  say "unpacking ${*:4} of $2 for $3 into $1"
  local state=$1.new/apt
  rm -rf "$1.new" && mkdir -p "$state"/lists/partial && cd "$1.new" && touch "$state/status" || return
  echo "deb [arch=$3 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $2 main" >"$state/sources.list"
  local apt_get=(apt-get -qq -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
    -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- -o APT::Architecture="$3"
    -o APT::Sandbox::User=root)
  "${apt_get[@]}" update || die "could not list the packages of $2"
  for package in "${@:4}"; do
    [[ $package != @* ]] || package=$(apt-cache "${apt_get[@]:2}" depends "${package#@}" | awk '$1 == "Depends:" { print $2; exit }')
    "${apt_get[@]}" download "$package" || die "could not download $package"
  done
  for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package" || return; done
  rm -rf "$state"
  # Links such as libz.so lead to /lib.
  find . -type l -lname '/*' -printf '%p %l\n' | while read -r link target; do ln -sfnr ".$target" "$link"; done
  mv "$1.new" "$1"
)

# Unpacks libc++ under the given folder. Installed, it would remove libunwind-dev.
unpack_libcxx() {
  is_debian 12 || return 0
  unpack_debs "$1/libc++" bookworm "$(dpkg --print-architecture)" libc++-19-dev libc++1-19 libc++abi-19-dev libc++abi1-19 libunwind-19
}

# Gets cpptrace under the given folder, for a benchmark.
prefer_cpptrace() {
  [[ -d $1/cpptrace ]] || conda_install "$1/cpptrace" cpptrace=1 ||
    say "with micromamba, mamba or conda on PATH, cpptrace is measured too."
}

# Gets a current Node under the given folder, for tests.
prefer_new_node() {
  [[ -d $1/node ]] || conda_install "$1/node" nodejs=26 ||
    say "with micromamba, mamba or conda on PATH, a current Node is tested too."
}

# Puts clang-tidy on PATH. Version 22 skips system headers, which makes it several
# times as fast as Debian 12's, so it is fetched under the given folder if it can be.
prefer_new_clang_tidy() {
  if [[ -x $1/clang-tidy/bin/clang-tidy ]] || conda_install "$1/clang-tidy" clang-tools=22 clang-22=22; then
    mkdir -p "$1/bin"
    ln -sf "$1/clang-tidy/bin/clang-tidy" "$1/bin/"
    PATH=$1/bin:$PATH
  else
    require_packages clang-tidy
  fi
}

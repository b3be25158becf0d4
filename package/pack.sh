#!/usr/bin/env bash
# pack.sh TREE FOLDER: makes a tarball there and, given dpkg, a .deb.
set -euo pipefail
umask 022

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=bazel/packages.sh
source "$here/../bazel/packages.sh"

{ mkdir -p "$2" && [[ -w $2 ]]; } || die "cannot write to '$2'"
folder=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$here/install.sh" "$1" "$scratch/root/usr"
cd "$scratch"
version=$(sed -n 's/^Version: //p' root/usr/lib/pkgconfig/unspool.pc)
name=unspool-$version-linux-$(uname -m)
cp -a root/usr "$name"
if has_program dpkg-query && has_program patchelf; then
  "$here/bundle.sh" "$name"
else
  skip bundle "without dpkg and patchelf, the tarball lacks the libraries that it needs"
fi
tar --owner=0 --group=0 --sort=name -czf "$folder/$name.tar.gz" "$name"
say "made $folder/$name.tar.gz"

if ! has_program dpkg-shlibdeps; then
  skip deb "there is no dpkg-shlibdeps, so no .deb was made"
  exit
fi
# It runs only in what looks like a source package.
mkdir debian root/DEBIAN
touch debian/control
needs=$(dpkg-shlibdeps -O --warnings=0 --ignore-missing-info -lroot/usr/lib -lroot/usr/lib/unspool \
  root/usr/bin/unspool root/usr/lib/*.so.0 root/usr/lib/unspool/*)
architecture=$(dpkg --print-architecture)
gzip -9n root/usr/share/man/man1/unspool.1
echo 'activate-noawait ldconfig' >root/DEBIAN/triggers
cat >root/DEBIAN/control <<END
Package: unspool
Version: $version
Architecture: $architecture
Maintainer: The unspool project
Installed-Size: $(du -sk root/usr | cut -f 1)
Depends: ${needs#*=}
Section: devel
Priority: optional
Description: stack unwinder, with a crash reporter and a profiler
 It gives the true call stack from any instruction, in any context. This package
 has the command, the libraries and their headers.
END
dpkg-deb --root-owner-group -Zgzip --build root "$folder/unspool_${version}_$architecture.deb" >/dev/null
say "made $folder/unspool_${version}_$architecture.deb"

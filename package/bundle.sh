#!/usr/bin/env bash
# bundle.sh PREFIX: adds to an install each library that it needs beyond libc and the C++
# runtime, with its notice.
set -euo pipefail
# shellcheck source=bazel/packages.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../bazel/packages.sh"
cd "$1"

# Their interfaces are stable, and a program may use them too. So the system's come first.
SHARED_WITH_PROGRAMS='libelf.so.*|liblzma.so.*|libz.so.*|libzstd.so.*'
RUNTIME='libc.so.*|libdl.so.*|libgcc_s.so.*|libm.so.*|libpthread.so.*|librt.so.*|libstdc++.so.*|libunspool*'

# copy_notice LIBRARY
copy_notice() {
  local package
  package=$(dpkg-query --search "*/$(basename "$(realpath "$1")")" | head -n 1) &&
    install -m 644 "/usr/share/doc/${package%%:*}/copyright" "share/doc/unspool/${package%%:*}-copyright"
}

# search_also FILE LIB: LIB is the way from FILE's folder to lib/.
# shellcheck disable=SC2016 # The loader fills these in.
search_also() { patchelf --set-rpath "\$ORIGIN$2:\$ORIGIN$2/unspool:"'/usr/$LIB'":\$ORIGIN$2/unspool/fallback" "$1"; }

while read -r name path; do
  [[ $name != @($RUNTIME) && ! -e lib/unspool/$name ]] || continue
  folder=lib/unspool
  [[ $name != @($SHARED_WITH_PROGRAMS) ]] || folder+=/fallback
  install -D -m 755 "$path" "$folder/$name"
  copy_notice "$path" || die "no notice was found for $path, so it cannot be bundled"
done < <(ldd bin/unspool lib/*.so.0 | awk '$2 == "=>" { print $1, $3 }' | sort -u -k 1,1)

[[ ! -e lib/unspool/libdwarf.so.2 || -s share/doc/unspool/libdwarf-copyright ]] ||
  say "libdwarf is bundled without its notice. Put that in \$UNSPOOL_LIBDWARF/copyright."

search_also bin/unspool /../lib
search_also lib/libunspool_symbolize.so.0 ''
for library in lib/unspool/lib{dwarf,Zydis}.so.*; do
  [[ ! -e $library ]] || search_also "$library" /..
done

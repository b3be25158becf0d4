#!/usr/bin/env bash
# install.sh TREE PREFIX: lays out what Bazel has built, and all that goes with it.
# No file holds the prefix, so the result can be moved.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
tree=$1 prefix=$2
version=$("$tree/bin/unspool" --version | sed 's/^unspool \([0-9.]*\).*/\1/')

libdwarf=-ldwarf
# shellcheck disable=SC2016 # It is for pkg-config.
[[ ! -e $tree/lib/unspool/libdwarf.so.2 ]] || libdwarf='-L${libdir}/unspool -l:libdwarf.so.2 -Wl,-rpath,${libdir}/unspool'

# put MODE FOLDER FILES...
put() { install -D -m "$1" -t "$prefix/$2" "${@:3}"; }

# fill TEMPLATE FILE
fill() { sed "s/@VERSION@/$version/; s|@LIBDWARF@|$libdwarf|" "$1" | install -D -m 644 /dev/stdin "$prefix/$2"; }

put 755 bin "$tree/bin/unspool"
put 755 lib "$tree"/lib/*.so*
for file in "$tree"/lib/unspool/*; do
  if [[ $file == *-copyright ]]; then put 644 share/doc/unspool "$file"; else put 755 lib/unspool "$file"; fi
done
put 644 lib "$tree"/lib/*.a
# Bazel adds its own folders to each RUNPATH, and cannot be told not to.
for file in "$tree"/bin/unspool "$tree"/lib/*.so.0; do
  type -P patchelf >/dev/null || break
  runpath=$(patchelf --print-rpath "$file")
  [[ $runpath != *_solib_* ]] ||
    patchelf --set-rpath "$(tr : '\n' <<<"$runpath" | grep -v _solib_ | paste -sd :)" "$prefix${file#"$tree"}"
done
for library in "$tree"/lib/*.so.0; do
  ln -sfn "${library##*/}" "$prefix/lib/$(basename "$library" .0)"
done
put 644 include/unspool "$here"/../include/unspool/*
put 644 share/doc/unspool "$here"/../README.md
put 644 share/doc/unspool/docs "$here"/../docs/*

fill "$here/unspool.pc.in" lib/pkgconfig/unspool.pc
fill "$here/unspool-symbolize.pc.in" lib/pkgconfig/unspool-symbolize.pc
fill "$here/unspoolConfig.cmake" lib/cmake/unspool/unspoolConfig.cmake
fill "$here/unspoolConfigVersion.cmake.in" lib/cmake/unspool/unspoolConfigVersion.cmake
fill "$here/completion.sh" share/bash-completion/completions/unspool
fill <("$here/man_page.sh" "$tree/bin/unspool") share/man/man1/unspool.1

#!/usr/bin/env bash
# Compares all that programs and scripts can depend on with interface.txt. A release
# may add lines to that, and fields at the end of a struct that starts with `size`,
# but may change nothing else. With --print, it only prints what there is now.
set -euo pipefail
export LC_ALL=C
tree=cli/tree

describe() {
  local library name source
  for library in "$tree"/lib/*.so*; do
    nm --dynamic --defined-only --format=just-symbols "$library" | sed "s|^|${library##*/} exports |"
  done
  for library in "$tree"/lib/libunspool{,_backtrace,_profile}.so.0; do
    readelf --dynamic "$library" | sed -n "/ld-linux/d; s|.*(NEEDED).*\[\(.*\)\.so.*|${library##*/} needs \1|p" | sort
  done
  for library in "$tree"/lib/*.a; do
    name=${library%.a}
    nm --extern-only --defined-only --format=just-symbols "$library" | sed 's/^__wrap_//' |
      diff - <(nm --dynamic --defined-only --format=just-symbols "${name%_with_zydis}.so.0")
  done

  source=$(printf '#include "%s"\n' include/unspool/*.h)
  gcc -xc -Iinclude -fsyntax-only -aux-info /dev/stdout - <<<"$source" | sed -n 's|.*\*/ extern \(.*unspool_\)|\1|p' | sort
  gcc -xc -Iinclude -E -dM - <<<"$source" | grep -E '^#define UNSPOOL_[A-Z_]+ (0x|[0-9]|UINT)' | grep -v VERSION | sort
  gcc -xc -Iinclude -E -P - <<<"$source" | grep -oE 'UNSPOOL_[A-Z_0-9]+ = [0-9]+' | sort
  clang -xc -Iinclude -fsyntax-only -Xclang -fdump-record-layouts-complete - <<<"$source" |
    awk -F ' [|] ' '
      /\| struct / { name = $2 ~ /^struct unspool_/ ? substr($2, 8) : ""; next }
      name != "" && NF == 2 { gsub(/^ +| +$/, "", $1); sub(/^ +/, "", $2); print name ($1 == "" ? "" : " at " $1 ":"), $2 }
      /sizeof=/ { name = "" }'

  for name in $("$tree/bin/unspool" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    "$tree/bin/unspool" "$name" --help | sed -n "s/^  \(-[^ ]*\( [A-Z|]\{2,\}\)\?\).*/unspool $name \1/p"
  done
}

if [[ ${1:-} == --print ]]; then
  describe
else
  describe >"$TEST_TMPDIR/now.txt"
  diff tests/package/interface.txt "$TEST_TMPDIR/now.txt"
fi

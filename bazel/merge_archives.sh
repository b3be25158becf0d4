#!/usr/bin/env bash
# merge_archives.sh ARCHIVE CC AR OBJCOPY LINKER_ARGUMENTS...: makes an archive of one
# object, in which only unspool_* and wrappers are global.
set -euo pipefail
archive=$1 cc=$2 ar=$3 objcopy=$4 object=${1%.a}.o

# A group could lose out to the program's, and take local symbols with it.
"$cc" -r -nostdlib -fuse-ld=bfd -Wl,--force-group-allocation "${@:5}" -o "$object"
# The symbols of inline variables are "unique", and cannot be made local at once.
mapfile -t unique < <("$("$cc" -print-prog-name=nm)" "$object" | awk '$2 == "u" { print "--weaken-symbol=" $3 }')
"$objcopy" "${unique[@]}" "$object"
"$objcopy" --wildcard --keep-global-symbol='unspool_*' --keep-global-symbol='__wrap_*' "$object"
rm -f "$archive"
"$ar" rcsD "$archive" "$object"
rm "$object"

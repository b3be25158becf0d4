#!/usr/bin/env bash
# Checks the model with spin, and that spin finds the fault in its wrong variant.
set -euo pipefail
model=$PWD/tests/models/loader_version.pml
cd "$TEST_TMPDIR"

# Prints the result of a search that ran to its end, or to its first error.
search() {
  spin "$@" -a "$model" >/dev/null
  gcc -O1 -w -DSAFETY -o pan pan.c
  ./pan | grep -oE 'errors: [0-9]+|max search depth too small|out of memory'
}

[[ $(search) == 'errors: 0' ]]
[[ $(search -DREADS_ONCE) == 'errors: 1' ]]

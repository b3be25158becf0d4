# shellcheck shell=bash
# Source this file. It also serves BusyBox's shell.

# expect PATTERN COMMAND...: its output must have a line that matches.
expect() {
  local pattern=$1 output
  shift
  output=$("$@" 2>&1) || true
  if ! grep -qE -- "$pattern" <<END
$output
END
  then
    printf "no '%s' in the output of %s:\n%s\n" "$pattern" "$*" "$output" >&2
    exit 1
  fi
}

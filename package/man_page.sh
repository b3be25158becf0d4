#!/usr/bin/env bash
# man_page.sh UNSPOOL: prints the man page, with each subcommand as its own help has it.
set -euo pipefail

cat <<'END'
.TH UNSPOOL 1 "" "unspool @VERSION@"
.SH NAME
unspool \- crash reports and profiles with true call stacks
.SH SYNOPSIS
.B unspool
.I SUBCOMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
unspool works on programs as they are: with or without frame pointers, and with JIT code.
END

for name in $("$1" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
  echo ".SH UNSPOOL ${name^^}"
  "$1" "$name" --help | sed 's/\\/\\e/g; s/-/\\-/g' | awk '
    /^Usage: / { print ".PP\n.B " substr($0, 8); next }
    /^(Positionals|Options):$/ { in_list = 1; next }
    /^$/ { if (!is_verbatim && !in_list) print ".PP"; if (is_verbatim) print ""; in_list = 0; next }
    in_list && /^  [^ ]/ {
      gap = index(substr($0, 3) "  ", "  ")
      text = substr($0, gap + 2)
      sub(/^ +/, "", text)
      print ".TP\n.B " substr($0, 3, gap - 1) (text == "" ? "" : "\n\\&" text)
      has_list = 1
      next
    }
    in_list { sub(/^ +/, ""); print "\\&" $0; next }
    has_list && !is_verbatim { print ".PP\n.nf"; is_verbatim = 1 }
    { print "\\&" $0 }
    END { if (is_verbatim) print ".fi" }'
done

cat <<'END'
.SH ENVIRONMENT
.TP
.B UNSPOOL_DEBUG_DIRS
Folders of debug files, with colons between them.
.TP
.B NO_COLOR
If it is not empty, reports have no colour.
.SH SEE ALSO
.BR addr2line (1),
.BR backtrace (3),
and the manual in
.I share/doc/unspool
under the same prefix.
END

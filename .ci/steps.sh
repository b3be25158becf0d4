# shellcheck shell=bash
# How .ci/run runs its steps and counts their results. Source this file from the
# root of the checkout.

scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
# It has a file for each step, with a line for each thing that was skipped.
mkdir "$scratch/skips"
passed=0 failed=0 failed_steps=()

# step NAME COMMAND...: goes on after a failure, so that one run shows them all.
step() {
  local start=$SECONDS status=0
  echo "=== $1"
  : >>"$scratch/skips/$1"
  DEV_SKIP_LOG=$scratch/skips/$1 "${@:2}" || status=$?
  echo "=== $1: exit status $status after $((SECONDS - start)) s"
  ((status == 0)) || failed_steps+=("$1")
  return "$status"
}

check() {
  if step "$@"; then ((++passed)); else ((++failed)); fi
}

# count_cases EVENT_LOG SKIPS: prints how many test cases passed and failed in a
# Bazel run, from the reports that its log names. Adds the others to SKIPS, along
# with any test program that ran no case.
count_cases() {
  sed -n 's|.*uri: "file://\(.*/test\.xml\)".*|\1|p' "$1" | sort -u |
    xargs -r -d '\n' grep -H '^ *<test' |
    awk -v skips="$2" '
      function value(name) {
        if (!match($0, " " name "=\"[^\"]*")) return ""
        return substr($0, RSTART + length(name) + 3, RLENGTH - length(name) - 3)
      }
      /<testsuites / && value("tests") == "0" {
        gsub(/^.*\/testlogs\/|\/test\.xml:.*$/, "")
        print >>skips
      }
      /<testsuite / {
        all += value("tests")
        bad += value("failures") + value("errors")
      }
      /<testcase / && (value("result") == "skipped" || value("status") == "notrun") {
        ++idle
        print value("classname") "." value("name") >>skips
      }
      END { print all - bad - idle, bad + 0 }'
}

# run_tests NAME BAZEL_ARGUMENTS...
run_tests() { run_tests_by "$1" ./dev test "${@:2}"; }

# run_tests_by NAME COMMAND...: it passes further arguments on to bazel test.
run_tests_by() {
  local events=$scratch/$1.events status=0 good bad
  : >"$events"
  step "$1" "${@:2}" --keep_going --build_event_text_file="$events" || status=$?
  read -r good bad < <(count_cases "$events" "$scratch/skips/$1")
  # A broken build, or a leak found at exit, fails no test case. Nor may a run
  # pass that has left no report to count.
  ((bad > 0 || (status == 0 && good > 0))) || bad=1
  ((passed += good, failed += bad))
}

declare -A background

# in_background NAME COMMAND...: it gets only the time that other steps leave idle.
in_background() {
  # The kernel may weigh whole sessions first, and Bazel's server has its own.
  (export DEV_SKIP_LOG=$scratch/skips/$1
    time setsid --wait nice -n 19 bash -c '{ echo 19 >/proc/self/autogroup; } 2>/dev/null; exec "$@"' - "${@:2}") \
    >"$scratch/$1.log" 2>&1 &
  background[$1]=$!
}

finish() {
  local status=0
  wait "${background[$1]}" || status=$?
  cat "$scratch/$1.log"
  return "$status"
}

# Prints each line of standard input, a step and a name, that has no reason in
# .ci/allowed_skips.
unexpected_skips() {
  awk 'NR == FNR { if (NF > 2) allowed[$1, $2]; next } !(($1, $2) in allowed)' .ci/allowed_skips -
}

# Prints the totals, and fails if anything did. A skip that is not allowed counts
# as a failure.
summarize() {
  local skips unexpected skipped
  mapfile -t skips < <(cd "$scratch/skips" && grep -H . -- * | sed 's/:/ /')
  mapfile -t unexpected < <(((${#skips[@]} == 0)) || printf '%s\n' "${skips[@]}" | unexpected_skips)
  ((failed += ${#unexpected[@]}, skipped = ${#skips[@]} - ${#unexpected[@]}))
  ((${#unexpected[@]} == 0)) || printf 'Skipped, and not in .ci/allowed_skips: %s\n' "${unexpected[@]}"
  ((${#failed_steps[@]} == 0)) || echo "Failed: ${failed_steps[*]}"
  echo "$passed passed, $failed failed$( ((skipped == 0)) || echo ", $skipped skipped")"
  ((failed == 0))
}

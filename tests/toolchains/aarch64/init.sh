#!/bin/busybox sh
# shellcheck shell=bash
# The only process of the AArch64 system. The kernel stops when it ends.
export PATH=/usr/local/bin:/bin
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
# shellcheck source=tests/toolchains/expect.sh
. /expect.sh
cd /tmp || exit

place='long Read<long>\(long const\*\) at .*program.cc:11'
expect 'main at .*program.cc:23' /program print
expect "#0 .* $place.*inlined" unspool run -- /program
expect '#1 .* main at .*program.cc:25' unspool run -- /program

unspool run --no-lines -- /program 2>report
expect "#0 .* $place" unspool symbolize report
expect '^Sum\(long const\*\) at .*program.cc:14' unspool symbolize -fCipe /program Sum

ulimit -c unlimited
/program
ulimit -c 0
expect 'null dereference' unspool stack --core core
expect "#0 .* $place" unspool stack --core core
expect ' _start ' unspool stack --full --core core

expect '^Nested: +shop::QueryError: "no such table' unspool run -- /throwing nested
expect '#0 .* shop::OpenTable' unspool run -- /throwing future

/program wait &
until grep -q '^State:.S' /proc/$!/status; do sleep 1; done
expect 'main at .*program.cc:24' unspool stack -p $!
expect 'complete: +(100|9[0-9])' unspool record -F 1000 -o a.folded -o a.html -- /program print
expect 'function ' cat a.html
echo all passed

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//bazel:rules.bzl", "WARNINGS", "test_library")
load("//tests/support:fixture.bzl", "fixture_library")

# All is manual, since it needs --config=aarch64. ./dev test adds :suite to that.
package(default_testonly = True)

GCC = "aarch64-linux-gnu-gcc"

CLANG = "clang --target=aarch64-linux-gnu -fuse-ld=lld"

FLAGS = "-mbranch-protection=standard -Wl,--build-id,-z,lazy "

FRAMES = "//tests/unwind/fixtures:frames.c"

# Library name: (source, compiler, flags).
LIBRARIES = {
    "clang_O2": (FRAMES, CLANG, "-O2"),
    "clang_O2_nofp": (FRAMES, CLANG, "-O2 -fomit-frame-pointer"),
    "gcc_O0": (FRAMES, GCC, "-O0"),
    "gcc_O2": (FRAMES, GCC, "-O2"),
    "gcc_O2_nofp": (FRAMES, GCC, "-O2 -fomit-frame-pointer"),
    "hand_written": ("hand_written.S", GCC, "-march=armv8.3-a"),
    "sve": ("sve.c", GCC, "-O2 -march=armv8.2-a+sve -fomit-frame-pointer"),
}

[fixture_library(
    name = name,
    src = src,
    hdrs = ["//tests/unwind/fixtures:frames.h"],
    compiler = compiler,
    flags = [FLAGS + flags],
    tags = ["manual"],
) for name, (src, compiler, flags) in LIBRARIES.items()]

genrule(
    name = "relay",
    srcs = [
        "//tests/unwind/fixtures:frames.h",
        "//tests/unwind/fixtures:twin.c",
    ],
    outs = ["relay.elf"],
    cmd = GCC + " -c -O2 -mbranch-protection=standard -I. $(location //tests/unwind/fixtures:twin.c) -o $@",
    tags = ["manual"],
)

cc_binary(
    name = "dump_rows",
    srcs = [
        "dump_rows.cc",
        "dumped_row.h",
        "//base:address_range.h",
        "//tests/cfi:libdwarf_rows.cc",
        "//tests/cfi:libdwarf_rows.h",
    ],
    copts = WARNINGS + [
        "-std=c++20",
        "-O0",
    ],
    tags = ["manual"],
    deps = ["@unspool_system//:libdwarf"],
)

genrule(
    name = "libc_rows",
    outs = ["libc.rows"],
    cmd = "$(location :dump_rows) /usr/aarch64-linux-gnu/lib/libc.so.6 > $@",
    tags = ["manual"],
    tools = [":dump_rows"],
)

test_library(
    name = "cursor_tests",
    srcs = ["//tests/unwind:cursor_test.cc"],
    tags = ["manual"],
    deps = ["//tests/support:isolation"],
    alwayslink = True,
)

test_library(
    name = "tests",
    srcs = [
        "breakpoints.cc",
        "breakpoints.h",
        "capture_test.cc",
        "crash_test.cc",
        "dumped_row.h",
        "jit_test.cc",
        "rows_test.cc",
        "//tests/unwind/fixtures:fixtures.h",
        "//tests/unwind/fixtures:frames.h",
    ],
    data = LIBRARIES.keys() + [
        ":libc_rows",
        ":relay",
    ],
    tags = ["manual"],
    deps = [
        ":cursor_tests",
        "//:unspool",
        "//analysis",
        "//base/sync",
        "//tests/support:command",
        "//tests/support:isolation",
        "//unwind/api",
    ],
    alwayslink = True,
)

# Those with larger pages leave out what takes long and does not touch pages.
[cc_test(
    name = "pages_%dk_test" % size,
    size = "medium",
    args = [] if size == 4 else ["--gtest_filter=-Libc.*:*AtEveryInstruction*"],
    env = {"QEMU_PAGESIZE": str(size * 1024)},
    tags = ["manual"],
    deps = [":tests"],
) for size in (4, 16, 64)]

test_suite(
    name = "suite",
    tags = ["manual"],
    tests = [":pages_%dk_test" % size for size in (4, 16, 64)],
)

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")

package(default_testonly = True)

cc_library(
    name = "fixtures",
    srcs = [
        "fixtures.cc",
        "x86_64/machine_code.cc",
    ],
    hdrs = [
        "fixtures.h",
        "jitdump_bytes.h",
    ],
    copts = WARNINGS,
    visibility = [
        "//bench:__pkg__",
        "//fuzz:__pkg__",
    ],
    deps = [
        "//include",
        "//tests/support",
        "//tests/support:command",
    ],
)

cc_binary(
    name = "exporting_jit",
    srcs = ["exporting_jit.cc"],
    copts = WARNINGS,
    deps = [
        ":fixtures",
        "//:unspool",
    ],
)

# Sandboxes share /tmp but number their processes alike, so their
# /tmp/perf-PID.map would collide.
_TAGS = ["no-sandbox"]

unspool_test(
    name = "import_test",
    tags = _TAGS,
    deps = [
        ":fixtures",
        "//:unspool",
        "//tests/support:isolation",
        "//unwind/api",
    ],
)

unspool_test(
    name = "interchange_test",
    data = [":exporting_jit"],
    tags = _TAGS,
    deps = [
        ":fixtures",
        "//:unspool",
        "//tests/support:isolation",
        "//unwind/api",
    ],
)

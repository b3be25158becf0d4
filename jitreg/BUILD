load("//bazel:rules.bzl", "core_library")

core_library(
    name = "jitreg",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
    deps = [
        "//base",
        "//cfi",
        "//elf",
        "//include",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)

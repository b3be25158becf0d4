load("//bazel:rules.bzl", "core_library")

core_library(
    name = "unwind",
    srcs = glob([
        "*.cc",
        "*/*.S",
        "*/*.cc",
    ]),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    visibility = [
        "//:__pkg__",
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//crash:__pkg__",
        "//fuzz:__subpackages__",
        "//profile:__subpackages__",
        "//symbolize:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//cfi",
        "//elf",
        "//include",
        "//jitreg",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)

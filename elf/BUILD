load("//bazel:rules.bzl", "core_library")

core_library(
    name = "elf",
    srcs = glob(["*.cc"]),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    visibility = [
        "//backtrace:__pkg__",
        "//bench:__subpackages__",
        "//cfi:__pkg__",
        "//cli:__subpackages__",
        "//crash:__pkg__",
        "//fuzz:__subpackages__",
        "//jitreg:__pkg__",
        "//profile:__subpackages__",
        "//symbolize:__pkg__",
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
    deps = ["//base"],
)

load("//bazel:rules.bzl", "core_library")

core_library(
    name = "base",
    srcs = glob(["*.cc"]),
    hdrs = glob([
        "*.h",
        "x86_64/*.h",
    ]),
    linkopts = ["-pthread"],
    visibility = [
        "//bench:__subpackages__",
        "//cfi:__pkg__",
        "//elf:__pkg__",
        "//jitreg:__pkg__",
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
)

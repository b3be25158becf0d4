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
        "//cli:__subpackages__",
        "//crash:__pkg__",
        "//elf:__pkg__",
        "//fuzz:__subpackages__",
        "//jitreg:__pkg__",
        "//profile:__subpackages__",
        "//symbolize:__pkg__",
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
)

load("//bazel:rules.bzl", "core_library")

core_library(
    name = "elf",
    srcs = glob(["*.cc"]),
    hdrs = glob([
        "*.h",
        "x86_64/*.h",
    ]),
    visibility = [
        "//bench:__subpackages__",
        "//cfi:__pkg__",
        "//jitreg:__pkg__",
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
    deps = ["//base"],
)

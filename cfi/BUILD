load("//bazel:rules.bzl", "core_library")

core_library(
    name = "cfi",
    srcs = glob(["*.cc"]) + ["x86_64/compact_rule.cc"],
    hdrs = glob(["*.h"]) + [
        "x86_64/compact_rule.h",
        "x86_64/dwarf_registers.h",
    ],
    visibility = [
        "//bench:__subpackages__",
        "//jitreg:__pkg__",
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
    deps = ["//base"],
)

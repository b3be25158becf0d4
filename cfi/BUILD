load("//bazel:rules.bzl", "by_cpu", "core_library")

core_library(
    name = "cfi",
    srcs = glob(
        [
            "*.cc",
            "*/*.cc",
        ],
        exclude = ["x86_64/zydis_*.cc"],
    ),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//crash:__pkg__",
        "//fuzz:__subpackages__",
        "//interpose:__subpackages__",
        "//jitreg:__pkg__",
        "//profile:__subpackages__",
        "//symbolize:__pkg__",
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
    deps = ["//base"],
)

# Linking this in turns on instruction analysis and disassembly.
core_library(
    name = "decoder",
    srcs = glob(["x86_64/zydis_*.cc"]),
    visibility = [
        "//:__pkg__",
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//crash:__pkg__",
        "//fuzz:__subpackages__",
        "//interpose:__subpackages__",
        "//profile:__subpackages__",
        "//symbolize:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":cfi",
    ] + by_cpu(x86_64 = ["@unspool_system//:zydis"]),
    # It replaces a weak definition, so no reference would pull it in.
    alwayslink = True,
)

load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "WALK_COPTS", "core_library")

package(default_visibility = later_layers("unwind"))

# What the subfolders and the walker share.
core_library(
    name = "address_space",
    srcs = glob(
        [
            "*.cc",
            "*/*.cc",
        ],
        exclude = [
            "rule_finder.cc",
            "walker.cc",
        ],
    ),
    hdrs = glob(
        [
            "*.h",
            "*/*.h",
        ],
        exclude = [
            "rule_finder.h",
            "walker.h",
        ],
    ),
    copts = WALK_COPTS,
    visibility = later_layers("jitreg/perf"),
    deps = [
        "//analysis",
        "//jitreg",
    ],
)

# The walker. It has no global state.
core_library(
    name = "unwind",
    srcs = [
        "rule_finder.cc",
        "walker.cc",
    ],
    hdrs = [
        "rule_finder.h",
        "walker.h",
    ],
    copts = WALK_COPTS,
    deps = [
        "//unwind/fallback",
        "//unwind/jit",
        "//unwind/modules",
    ],
)

load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "by_cpu", "core_library")

package(default_visibility = later_layers("analysis"))

core_library(
    name = "analysis",
    srcs = glob(
        ["*/*.cc"],
        exclude = ["x86_64/zydis_*.cc"],
    ),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    deps = ["//cfi"],
)

# Linking this in turns on instruction analysis and disassembly.
core_library(
    name = "decoder",
    srcs = glob(["x86_64/zydis_*.cc"]),
    deps = [":analysis"] + by_cpu(x86_64 = ["@unspool_system//:zydis"]),
    # It replaces a weak definition, so no reference would pull it in.
    alwayslink = True,
)

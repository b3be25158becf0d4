load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("cfi"))

core_library(
    name = "cfi",
    srcs = glob([
        "*.cc",
        "*/*.cc",
    ]),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    deps = ["//base/sync"],
)

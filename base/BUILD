load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("base"))

core_library(
    name = "base",
    srcs = [],
    hdrs = glob([
        "*.h",
        "*/*.h",
        "*/*.inc",
    ]),
    linkopts = ["-pthread"],
    deps = ["//include"],
)

exports_files(["address_range.h"])

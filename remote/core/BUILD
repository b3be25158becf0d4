load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("remote/core"))

host_library(
    name = "core",
    srcs = ["core_file.cc"],
    hdrs = ["core_file.h"],
    deps = [
        "//remote",
        "@unspool_system//:absl",
    ],
)

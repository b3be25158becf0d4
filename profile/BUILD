load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("profile"))

# The model of a profile.
host_library(
    name = "profile",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base/text",
        "//symbolize",
        "@unspool_system//:absl",
    ],
)

load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("profile/calls"))

# Has the outside sampler take a sample at each call of chosen functions.
host_library(
    name = "calls",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//profile/outside"],
)

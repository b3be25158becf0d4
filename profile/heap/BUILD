load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("profile/heap"))

core_library(
    name = "hook_table",
    hdrs = ["hook_table.h"],
)

# The part of a heap profile that is in the program.
core_library(
    name = "heap",
    srcs = ["recorder.cc"],
    hdrs = [
        "exponential.h",
        "recorder.h",
        "sampled_blocks.h",
    ],
    deps = [
        ":hook_table",
        "//profile/inside",
    ],
)

load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("elf"))

core_library(
    name = "elf",
    srcs = glob(["*.cc"]),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    deps = ["//base/memory"],
)

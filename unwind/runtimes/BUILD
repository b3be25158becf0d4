load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("unwind/runtimes"))

core_library(
    name = "runtimes",
    srcs = glob([
        "*.cc",
        "*/*.cc",
    ]),
    hdrs = glob(["*.h"]),
    deps = [
        "//elf",
        "//unwind:address_space",
    ],
)

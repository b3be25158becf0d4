load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("jitreg/object"))

core_library(
    name = "object",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//cfi",
        "//elf",
    ],
)

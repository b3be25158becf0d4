load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("jitreg"))

# Records of generated code, for whoever reads them.
core_library(
    name = "jitreg",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//cfi"],
)

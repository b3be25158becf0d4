load("//bazel:rules.bzl", "core_library")

package(default_visibility = ["//:__pkg__"])

exports_files(["exports.lds"])

core_library(
    name = "intel_jit",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    linkopts = ["-ldl"],
    deps = [
        "//base/memory",
        "//include",
        "//interpose/preload:variables",
    ],
    alwayslink = True,
)

load("//bazel:rules.bzl", "core_library")

package(default_visibility = [
    "//:__pkg__",
    "//interpose:__subpackages__",
])

exports_files(["exports.lds"])

core_library(
    name = "thread_start",
    srcs = [],
    hdrs = ["thread_start.h"],
    deps = ["//base/os"],
)

core_library(
    name = "threads",
    srcs = ["threads.cc"],
    hdrs = [],
    linkopts = ["-ldl"],
    deps = [":thread_start"],
    alwayslink = True,
)

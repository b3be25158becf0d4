load("//bazel:rules.bzl", "core_library")

package(default_visibility = [
    "//:__pkg__",
    "//interpose/preload:__pkg__",
])

exports_files(["exports.lds"])

core_library(
    name = "throw_hook",
    hdrs = ["throw_hook.h"],
    deps = ["//base/memory"],
)

core_library(
    name = "hook",
    srcs = ["hook.cc"],
    linkopts = ["-ldl"],
    deps = [":throw_hook"],
    alwayslink = True,
)

core_library(
    name = "wrapper",
    srcs = ["wrapper.cc"],
    deps = [":throw_hook"],
    alwayslink = True,
)

load("//bazel:rules.bzl", "core_library")

exports_files(["threads.lds"])

core_library(
    name = "thread_start",
    hdrs = ["thread_start.h"],
    visibility = [":__subpackages__"],
    deps = ["//base"],
)

core_library(
    name = "threads",
    srcs = ["threads.cc"],
    linkopts = ["-ldl"],
    visibility = ["//:__pkg__"],
    deps = [":thread_start"],
    alwayslink = True,
)

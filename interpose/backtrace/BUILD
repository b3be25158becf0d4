load("//bazel:rules.bzl", "core_library")

exports_files(["exports.lds"])

# It reaches the core only through the public headers.
core_library(
    name = "backtrace",
    srcs = ["backtrace.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        "//elf",
        "//include",
    ],
    alwayslink = True,
)

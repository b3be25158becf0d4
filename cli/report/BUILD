load("//bazel:rules.bzl", "host_library")

host_library(
    name = "report",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//cli:__pkg__"],
    deps = [
        "//cli:input_file",
        "//cli/record",
    ],
)

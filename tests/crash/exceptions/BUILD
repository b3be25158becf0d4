load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "exceptions_test",
    size = "medium",
    data = [
        "program.cc",
        "//include:files",
    ],
    tags = ["no_sanitize"],
    deps = ["//tests/crash:report"],
)

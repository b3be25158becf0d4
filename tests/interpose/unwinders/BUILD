load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "unwinders_test",
    data = [
        "backtrace_client.cc",
        "libunwind_client.cc",
        "//cli:tree",
    ],
    # A sanitized library cannot be preloaded into a program that is not.
    tags = ["no_sanitize"],
    deps = ["//tests/support:command"],
)

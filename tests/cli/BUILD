load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "run_test",
    size = "medium",
    data = ["//examples:query_engine"],
    tags = [
        # In the sandbox there is one user, so nothing is setuid.
        "no-sandbox",
        # A sanitized library cannot be preloaded into a program that is not.
        "no_sanitize",
    ],
    deps = ["//tests/crash:report"],
)

unspool_test(
    name = "symbolize_test",
    size = "medium",
    deps = [
        "//:unspool_shared",
        "//tests/crash:report",
        "//tests/support",
        "//tests/symbolize:fixture",
        "//tests/symbolize:oracle",
    ],
)

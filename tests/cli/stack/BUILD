load("//bazel:rules.bzl", "unspool_test")

# One program, since each would compile GoogleMock's matchers anew.
unspool_test(
    name = "stack_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [
        "program.c",
        "//tests/crash/scenarios:waiting",
    ],
    tags = [
        # It needs other users and namespaces.
        "no-sandbox",
        # A sanitized program's core is terabytes long.
        "no_sanitize",
    ],
    deps = ["//tests/crash:report"],
)

load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "api_test",
    srcs = [
        "api_test.cc",
        "refusal_test.cc",
    ],
    deps = [
        "//:remote",
        "//:unspool",
        "//remote/proc",
        "//tests/support",
        "//tests/support:command",
        "//tests/unwind/fixtures",
    ],
)

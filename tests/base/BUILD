load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "base_test",
    deps = [
        "//:unspool",
        "//base",
        "//tests/support",
    ],
)

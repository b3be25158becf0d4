load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "base_test",
    tags = ["tsan"],
    deps = [
        "//:unspool",
        "//base",
        "//tests/support",
    ],
)

load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "stored_test",
    data = glob(["format1/*"]) + ["//cli:tree"],
    deps = [
        "//:unspool_shared",
        "//profile/collect",
        "//profile/format",
        "//tests/support:command",
    ],
)

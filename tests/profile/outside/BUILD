load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "outside_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [
        "//tests/profile/workloads:jits",
        "//tests/profile/workloads:waits",
    ],
    tags = [
        # The sandbox's root may not sample the kernel.
        "no-sandbox",
        "no_sanitize",
    ],
    deps = ["//tests/profile:recording"],
)

load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "events_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [
        "//tests/profile/workloads:events",
        "//tests/profile/workloads:jits",
    ],
    tags = [
        # The sandbox's root may set no uprobe.
        "no-sandbox",
        "no_sanitize",
    ],
    deps = [
        "//profile/calls",
        "//profile/heap",
        "//tests/profile:recording",
    ],
)

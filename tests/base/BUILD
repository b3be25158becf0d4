load("//bazel:rules.bzl", "unspool_test")

unspool_test(
    name = "base_test",
    tags = ["tsan"],
    deps = [
        "//:unspool",
        "//base/sync",
        "//tests/support",
    ],
)

unspool_test(
    name = "writer_lock_test",
    # Sanitizers do not follow _Fork or a raw clone.
    tags = ["no_sanitize"],
    deps = [
        "//:unspool",
        "//base/sync",
        "//tests/support",
        "//tests/support:isolation",
    ],
)

unspool_test(
    name = "short_name_test",
    deps = ["//base/text"],
)

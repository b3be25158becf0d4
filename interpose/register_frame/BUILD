load("//bazel:rules.bzl", "core_library")

package(default_visibility = [
    "//:__pkg__",
    "//interpose:__subpackages__",
])

core_library(
    name = "hooks",
    srcs = ["hooks.cc"],
    hdrs = [],
    deps = [
        "//include",
        "//interpose:next_unwinder_header",
    ],
    alwayslink = True,
)

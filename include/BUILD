load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__subpackages__"])

filegroup(
    name = "files",
    srcs = glob(["unspool/*"]),
)

cc_library(
    name = "include",
    hdrs = [":files"],
    includes = ["."],
)

load("@unspool_system//:flags.bzl", "BRANCH_PADDING")
load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "WALK_COPTS", "by_cpu", "core_library")

package(default_visibility = later_layers("unwind/api"))

core_library(
    name = "api",
    srcs = glob([
        "*.cc",
        "*/*.S",
    ]),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    # The hot loop is compiled here. Another workspace may have a toolchain other than $CC.
    copts = WALK_COPTS + by_cpu(x86_64 = BRANCH_PADDING if repository_name() == "@" else []),
    deps = [
        "//jitreg/perf",
        "//unwind/self/stacks",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)

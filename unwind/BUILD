load("@unspool_system//:flags.bzl", "BRANCH_PADDING")
load("//bazel:rules.bzl", "by_cpu", "core_library")

core_library(
    name = "unwind",
    srcs = glob([
        "*.cc",
        "*/*.S",
        "*/*.cc",
    ]),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    copts = [
        # Pairing two fields in a vector stalls the load that follows their stores.
        "-fno-tree-vectorize",
    ] + by_cpu(
        # Another workspace may have a toolchain other than $CC.
        x86_64 = BRANCH_PADDING if repository_name() == "@" else [],
    ),
    visibility = [
        "//:__pkg__",
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//crash:__pkg__",
        "//fuzz:__subpackages__",
        "//interpose:__subpackages__",
        "//profile:__subpackages__",
        "//symbolize:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//cfi",
        "//elf",
        "//include",
        "//jitreg",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)

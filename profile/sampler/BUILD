load("//bazel:rules.bzl", "core_library")

package(default_visibility = [
    "//:__pkg__",
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//profile:__subpackages__",
    "//tests:__subpackages__",
])

SHARED = [
    "config.h",
    "pacer.h",
    "records.h",
    "ring.h",
    "trigger.h",
]

# What the collector shares with the sampler.
core_library(
    name = "protocol",
    srcs = ["trigger.cc"],
    hdrs = SHARED,
    deps = [
        "//base",
        "//cfi",
        "//include",
    ],
)

# It lives in other people's programs. It needs only libc, and reaches the core
# only through the public headers.
core_library(
    name = "sampler",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = SHARED + ["trigger.cc"],
    ),
    deps = [
        ":protocol",
        "//elf",
    ],
    alwayslink = True,
)

load("//bazel:rules.bzl", "core_library")

package(default_visibility = [
    "//:__pkg__",
    "//cli:__subpackages__",
    "//fuzz:__subpackages__",
    "//interpose:__subpackages__",
    "//tests:__subpackages__",
])

FORMAT_SOURCES = [
    "report_json.cc",
    "report_text.cc",
]

FORMAT_HEADERS = [
    "format.h",
    "helper_protocol.h",
    "report.h",
    "report_json.h",
    "report_text.h",
    "signals.h",
    "utc_time.h",
]

# What the command shares with the handler.
core_library(
    name = "formats",
    srcs = FORMAT_SOURCES,
    hdrs = FORMAT_HEADERS,
    deps = [
        "//base",
        "//include",
    ],
)

core_library(
    name = "crash",
    srcs = glob(
        [
            "*.cc",
            "*/*.S",
            "*/*.cc",
        ],
        exclude = FORMAT_SOURCES,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = FORMAT_HEADERS,
    ),
    deps = [
        ":formats",
        "//base",
        "//base:demangle",
        "//base:machine_code",
        "//cfi",
        "//elf",
        "//include",
        "//jitreg",
        "//unwind",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)

load("//bazel:rules.bzl", "core_library")

PERF_MAP = [
    "perf_file.cc",
    "perf_map_reader.cc",
]

# The reader alone, with no registry, for the maps of other processes.
core_library(
    name = "perf_map",
    srcs = PERF_MAP,
    hdrs = glob(["*.h"]),
    visibility = ["//profile:__pkg__"],
    deps = [
        "//base",
        "//cfi",
        "//elf",
        "//include",
    ],
)

core_library(
    name = "jitreg",
    srcs = glob(
        ["*.cc"],
        exclude = PERF_MAP + [
            "next_unwinder.cc",
            "register_frame_hooks.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//crash:__pkg__",
        "//fuzz:__subpackages__",
        "//profile:__subpackages__",
        "//symbolize:__pkg__",
        "//tests:__subpackages__",
        "//unwind:__pkg__",
    ],
    deps = [":perf_map"],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)

# Not in libunspool.so, but built the same way.
core_library(
    name = "register_frame_calls",
    srcs = ["register_frame_hooks.cc"],
    hdrs = ["next_unwinder.h"],
    visibility = ["//interpose:__subpackages__"],
    deps = ["//include"],
    alwayslink = True,
)

core_library(
    name = "register_frame_hooks",
    srcs = ["next_unwinder.cc"],
    linkopts = [
        "-ldl",
        # A C program would not load it otherwise, and exceptions must bind to
        # the unwinder that the hooks forward to.
        "-Wl,--push-state,--no-as-needed,-l:libgcc_s.so.1,--pop-state",
    ],
    visibility = ["//:__pkg__"],
    deps = [":register_frame_calls"],
    alwayslink = True,
)

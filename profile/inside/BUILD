load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("profile/inside"))

# What the collector shares with the sampler.
core_library(
    name = "protocol",
    srcs = [
        "perf_event.cc",
        "private_descriptors.cc",
        "seccomp.cc",
        "trigger.cc",
    ],
    hdrs = [
        "config.h",
        "file_gate.h",
        "pacer.h",
        "perf_event.h",
        "private_descriptors.h",
        "records.h",
        "ring.h",
        "seccomp.h",
        "trigger.h",
    ],
    deps = [
        "//analysis",
        "//base/os:machine_code",
        "//include",
    ],
)

# It lives in other people's programs. It needs only libc, and reaches the core
# only through the public headers.
core_library(
    name = "inside",
    srcs = glob(["*/entry.S"]) + [
        "code_announcer.cc",
        "link.cc",
        "sample_writer.cc",
        "session.cc",
        "thread_sampler.cc",
    ],
    hdrs = [
        "code_announcer.h",
        "link.h",
        "sample_writer.h",
        "session.h",
        "thread_sampler.h",
    ],
    deps = [
        ":protocol",
        "//elf",
    ],
    alwayslink = True,
)

# The calls of <unspool/profile.h>.
core_library(
    name = "api",
    srcs = [
        "api.cc",
        "collector_start.cc",
        "collector_start.h",
        "stack_watch.cc",
        "stack_watch.h",
        "thread_scanner.cc",
        "thread_scanner.h",
    ],
    deps = [":inside"],
    alwayslink = True,
)

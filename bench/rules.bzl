"""Targets for benchmarks.

All are manual, so that `bazel test //...` needs none of their libraries.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "WARNINGS")

# Walkers that rely on frame pointers must find them in the harness.
_COPTS = WARNINGS + ["-O2", "-fno-omit-frame-pointer"]

_DEPS = ["//:unspool_shared", "@unspool_system//:benchmark"]

def bench_library(name, deps = []):
    """NAME.h and NAME.cc."""
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        copts = _COPTS,
        testonly = True,
        tags = ["manual"],
        deps = deps + _DEPS,
    )

def bench_program(name, deps = [], data = []):
    """A benchmark program, built from NAME.cc."""
    cc_binary(
        name = name,
        srcs = [name + ".cc"],
        copts = _COPTS,
        data = data,
        testonly = True,
        linkopts = ["-ldl", "-pthread"],
        tags = ["manual"],
        deps = deps + _DEPS + ["//bench:harness"],
    )

def call_chain(name, count, has_frame_pointers = False):
    """One build of the generated functions: to link, and as libNAME.so."""
    cc_library(
        name = name,
        srcs = ["call_chain_%d.cc" % count],
        hdrs = ["call_chain.h"],
        # No two functions are the same, and finding that out is slow.
        copts = WARNINGS + ["-O2", "-g0", "-fno-ipa-icf"] + (
            ["-DLINKS=LinksWithFramePointers", "-fno-omit-frame-pointer"] if has_frame_pointers else ["-DLINKS=LinksWithoutFramePointers", "-fomit-frame-pointer"]
        ),
        linkstatic = True,
        alwayslink = True,
        tags = ["manual"],
    )
    cc_binary(
        name = "lib%s.so" % name,
        linkopts = ["-Wl,--build-id"],
        linkshared = True,
        tags = ["manual"],
        deps = [name],
    )

"""The compiler settings that unspool's targets share."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

WARNINGS = ["-Wall", "-Wextra", "-Wshadow"]

_CORE_COPTS = WARNINGS + [
    # The stack budget and the speed hold only for optimised code.
    "-O2",
    "-fomit-frame-pointer",
    # The core must link without the C++ runtime.
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    # Calls into libc never bind lazily, even from the static library.
    "-fno-plt",
    "-fvisibility=hidden",
    "-fasynchronous-unwind-tables",
]

def core_library(name, copts = [], **kwargs):
    """A part of libunspool.so."""
    cc_library(name = name, copts = _CORE_COPTS + copts, linkstatic = True, **kwargs)

def host_library(name, copts = [], **kwargs):
    """Code that may allocate: NAME.h and NAME.cc, unless srcs and hdrs are given."""
    kwargs.setdefault("srcs", [name + ".cc"])
    kwargs.setdefault("hdrs", [name + ".h"])
    cc_library(name = name, copts = WARNINGS + copts, linkstatic = True, **kwargs)

def unspool_test(name, srcs = None, deps = [], copts = [], size = "small", **kwargs):
    """A GoogleTest program, built from NAME.cc unless srcs is given."""
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        # Lines are enough for a test, and types are slow to describe.
        copts = WARNINGS + ["-g1"] + copts,
        size = size,
        deps = deps + ["@system//:gtest_main"],
        **kwargs
    )

def shared_library(name, deps, linkopts = [], **kwargs):
    """An installed library, which exports only unspool_*."""
    cc_binary(
        name = name,
        features = ["-supports_start_end_lib"],
        linkopts = linkopts + [
            # gold would list thread-local variables among the dynamic symbols.
            "-fuse-ld=bfd",
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location //bazel:exports.lds)",
            "-Wl,--gc-sections",
            "-Wl,-z,now",
            # Other threads may be inside it, and fork handlers are registered.
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        deps = deps + ["//bazel:exports.lds"],
        **kwargs
    )

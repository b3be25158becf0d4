load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "shared_library")
load("//bazel:static_library.bzl", "static_library")

package(default_visibility = ["//visibility:public"])

# The core, linked statically.
cc_library(
    name = "unspool",
    deps = [":unspool_without_zydis"] + select({
        ":zydis_off": [],
        "//conditions:default": ["//analysis:decoder"],
    }),
)

# The same, less instruction analysis. Fully static programs need this where
# Zydis comes only as a shared library.
cc_library(
    name = "unspool_without_zydis",
    deps = [
        "//crash/handler",
        "//include",
        "//unwind/api",
    ],
)

# With --define unspool_zydis=off, libunspool.so does without Zydis too.
config_setting(
    name = "zydis_off",
    define_values = {"unspool_zydis": "off"},
)

shared_library(
    name = "libunspool.so.0",
    additional_linker_inputs = ["//bazel:libpthread.so.0"],
    linkopts = [
        "$(location //bazel:libpthread.so.0)",
        # The tarball has Zydis there.
        "-Wl,-rpath,$$ORIGIN/unspool",
    ],
    deps = [":unspool"],
)

# The core, as the shared library that gets installed.
cc_library(
    name = "unspool_shared",
    srcs = [":libunspool.so.0"],
    deps = ["//include"],
)

static_library(
    name = "static",
    out = "static/libunspool.a",
    deps = [":unspool_without_zydis"],
)

static_library(
    name = "static_with_zydis",
    out = "static/libunspool_with_zydis.a",
    deps = [
        ":unspool_without_zydis",
        "//analysis:decoder",
    ],
)

# Stands in for backtrace(3) and its kin. Add :unspool or :unspool_shared beside it.
cc_library(
    name = "backtrace",
    deps = ["//interpose/backtrace"],
)

shared_library(
    name = "libunspool_backtrace.so.0",
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    exports = "//interpose/backtrace:exports.lds",
    deps = [
        ":backtrace",
        ":unspool_shared",
    ],
)

# Stands in for libunwind's local API. Add :unspool or :unspool_shared beside it.
cc_library(
    name = "libunwind",
    deps = ["//interpose/libunwind"],
)

shared_library(
    name = "libunspool_libunwind.so.0",
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    exports = "//interpose/libunwind:exports.lds",
    deps = [
        ":libunwind",
        ":unspool_shared",
    ],
)

# Stands in for _Unwind_Backtrace. Add :unspool or :unspool_shared beside it.
cc_library(
    name = "unwind_backtrace",
    deps = ["//interpose/unwind_backtrace"],
)

shared_library(
    name = "libunspool_unwind_backtrace.so.0",
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    exports = "//interpose/unwind_backtrace:exports.lds",
    deps = [
        ":unspool_shared",
        ":unwind_backtrace",
    ],
)

# Tells unspool of all that is passed to __register_frame. Add :unspool or
# :unspool_shared beside it.
cc_library(
    name = "register_frame",
    # For JITs in shared libraries, also those that are opened later.
    linkopts = [
        "-Wl,--export-dynamic-symbol=" + name
        for name in [
            "__deregister_frame",
            "__deregister_frame_info",
            "__deregister_frame_info_bases",
            "__register_frame",
            "__register_frame_info",
            "__register_frame_info_bases",
            "__register_frame_info_table",
            "__register_frame_info_table_bases",
            "__register_frame_table",
        ]
    ],
    deps = [
        "//interpose:next_unwinder",
        "//interpose/register_frame:hooks",
    ],
)

# The same, to install or to preload.
cc_binary(
    name = "libunspool_register_frame.so.0",
    features = ["-supports_start_end_lib"],
    linkopts = [
        "-fuse-ld=bfd",
        "-Wl,-soname,libunspool_register_frame.so.0",
        "-Wl,-rpath,$$ORIGIN",
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = [
        ":unspool_shared",
        "//interpose:next_unwinder",
        "//interpose/register_frame:hooks",
    ],
)

# A collector for INTEL_JIT_PROFILER64. It is opened, and never linked.
shared_library(
    name = "libunspool_intel_jit.so.0",
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    exports = "//interpose/intel_jit:exports.lds",
    deps = [
        ":unspool_shared",
        "//interpose/intel_jit",
    ],
)

# Has stack overflows reported on every thread, whoever starts it. Add :unspool
# or :unspool_shared beside it.
cc_library(
    name = "threads",
    linkopts = [
        "-Wl,--export-dynamic-symbol=pthread_create",
        "-Wl,--export-dynamic-symbol=thrd_create",
    ],
    deps = ["//interpose/threads"],
)

shared_library(
    name = "libunspool_threads.so.0",
    exports = "//interpose/threads:exports.lds",
    deps = ["//interpose/threads"],
)

# Remembers where C++ exceptions are thrown. Add :unspool or :unspool_shared beside it.
cc_library(
    name = "exceptions",
    linkopts = ["-Wl,--export-dynamic-symbol=_Unwind_RaiseException"],
    deps = ["//interpose/exceptions:hook"],
)

# The same, for a program that is linked with -static or -static-libgcc.
cc_library(
    name = "exceptions_static",
    linkopts = ["-Wl,--wrap=_Unwind_RaiseException"],
    deps = ["//interpose/exceptions:wrapper"],
)

shared_library(
    name = "libunspool_exceptions.so.0",
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    exports = "//interpose/exceptions:exports.lds",
    deps = [
        ":exceptions",
        ":unspool_shared",
    ],
)

static_library(
    name = "exceptions_archive",
    out = "static/libunspool_exceptions.a",
    visibility = ["//cli:__pkg__"],
    deps = ["//interpose/exceptions:wrapper"],
)

# The symbolizer, linked statically. Add :unspool or :unspool_shared beside it.
cc_library(
    name = "symbolize",
    deps = ["//symbolize:api"],
)

shared_library(
    name = "libunspool_symbolize.so.0",
    linkopts = [
        "-Wl,-rpath,$$ORIGIN",
        "-Wl,-rpath,$$ORIGIN/unspool",
    ],
    deps = [
        ":symbolize",
        ":unspool_shared",
    ],
)

static_library(
    name = "symbolize_static",
    out = "static/libunspool_symbolize.a",
    deps = [":symbolize"],
)

# Walks other address spaces. It needs no core beside it.
cc_library(
    name = "remote",
    deps = ["//remote:api"],
)

shared_library(
    name = "libunspool_remote.so.0",
    linkopts = ["-Wl,-rpath,$$ORIGIN/unspool"],
    deps = [":remote"],
)

# The sampler, linked statically. Add :unspool or :unspool_shared beside it.
cc_library(
    name = "profile",
    deps = ["//profile/inside:api"],
)

shared_library(
    name = "libunspool_profile.so.0",
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    deps = [
        ":profile",
        ":unspool_shared",
    ],
)

cc_library(
    name = "profile_shared",
    srcs = [":libunspool_profile.so.0"],
    deps = [":unspool_shared"],
)

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//visibility:public"])

# The core, linked statically.
cc_library(
    name = "unspool",
    deps = [":unspool_without_zydis"] + select({
        ":zydis_off": [],
        "//conditions:default": ["//cfi:decoder"],
    }),
)

# The same, less instruction analysis. Fully static programs need this where
# Zydis comes only as a shared library.
cc_library(
    name = "unspool_without_zydis",
    deps = [
        "//include",
        "//unwind",
    ],
)

# With --define unspool_zydis=off, libunspool.so does without Zydis too.
config_setting(
    name = "zydis_off",
    define_values = {"unspool_zydis": "off"},
)

cc_binary(
    name = "libunspool.so.0",
    features = ["-supports_start_end_lib"],
    linkopts = [
        # gold would list thread-local variables among the dynamic symbols.
        "-fuse-ld=bfd",
        "-Wl,-soname,libunspool.so.0",
        "-Wl,--version-script=$(location //bazel:exports.lds)",
        "-Wl,-z,now",
        # Other threads may be capturing, and fork handlers are registered.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = [
        ":unspool",
        "//bazel:exports.lds",
    ],
)

# The core, as the shared library that gets installed.
cc_library(
    name = "unspool_shared",
    srcs = [":libunspool.so.0"],
    deps = ["//include"],
)

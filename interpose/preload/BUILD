load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "core_library")
load(":rules.bzl", "guest_library")

core_library(
    name = "variables",
    hdrs = ["variables.h"],
    visibility = [
        "//cli:__subpackages__",
        "//interpose:__subpackages__",
    ],
)

core_library(
    name = "libc_functions",
    srcs = ["libc_functions.cc"],
    # Or GCC would turn the loop of memcpy into a call of memcpy.
    copts = [
        "-ffreestanding",
        "-fno-builtin",
    ],
    visibility = ["//interpose:__subpackages__"],
    alwayslink = True,
)

# Apart, since the others see libc's declarations of these names.
core_library(
    name = "libc_state",
    srcs = [
        "imports.h",
        "libc_state.cc",
    ],
    alwayslink = True,
)

core_library(
    name = "preload",
    srcs = glob(
        [
            "*.cc",
            "*.h",
            "*/*.S",
            "*/*.cc",
        ],
        exclude = [
            "libc_functions.cc",
            "libc_state.cc",
            "variables.h",
        ],
    ),
    assembly_hdrs = ["imports.inc"],
    deps = [
        ":libc_functions",
        ":libc_state",
        ":variables",
        "//analysis:decoder",
        "//crash/handler",
        "//interpose/exceptions:throw_hook",
        "//interpose/register_frame:hooks",
        "//interpose/threads:thread_start",
        "//profile/heap",
        "//profile/inside",
        "//unwind/api",
    ],
    alwayslink = True,
)

# Empty stand-ins, so that the library needs these by name and asks for no
# symbol version. Before glibc 2.34, dlsym is in libdl.
[
    cc_binary(
        name = "stubs/" + name,
        srcs = ["//bazel:empty.c"],
        linkopts = [
            "-nostdlib",
            "-Wl,-soname," + name,
        ],
        linkshared = True,
        visibility = ["//interpose:__subpackages__"],
    )
    for name in [
        "libc.so.6",
        "libdl.so.2",
    ]
]

# It holds the core and the sampler, and loads on any libc; see imports.h.
guest_library(
    name = "libunspool_preload.so",
    linkopts = [
        # The tarball has Zydis there.
        "-Wl,-rpath,$$ORIGIN",
        "-Wl,-T,$(location constructors.lds)",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-Bsymbolic,-init,UnspoolPreloadStart,-z,initfirst",
    ],
    deps = [
        "constructors.lds",
        "exports.lds",
        ":preload",
    ],
)

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "core_library")

core_library(
    name = "variables",
    hdrs = ["variables.h"],
    visibility = ["//cli:__subpackages__"],
)

core_library(
    name = "libc_functions",
    srcs = [
        "imports.h",
        "libc_functions.cc",
    ],
    # Or GCC would turn the loop of memcpy into a call of memcpy.
    copts = [
        "-ffreestanding",
        "-fno-builtin",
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
            "variables.h",
        ],
    ),
    assembly_hdrs = ["imports.inc"],
    deps = [
        ":libc_functions",
        ":variables",
        "//analysis:decoder",
        "//crash/handler",
        "//interpose/exceptions:throw_hook",
        "//interpose/register_frame:hooks",
        "//interpose/threads:thread_start",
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
    )
    for name in [
        "libc.so.6",
        "libdl.so.2",
    ]
]

# It holds the core and the sampler, and loads on any libc; see imports.h.
cc_binary(
    name = "libunspool_preload.so",
    additional_linker_inputs = [
        ":stubs/libc.so.6",
        ":stubs/libdl.so.2",
    ],
    features = ["-supports_start_end_lib"],
    linkopts = [
        "-fuse-ld=bfd",
        "-nostdlib",
        "-lgcc",
        "-Wl,--push-state,--no-as-needed",
        "$(location :stubs/libc.so.6)",
        "$(location :stubs/libdl.so.2)",
        "-Wl,--pop-state",
        "-Wl,-soname,libunspool_preload.so",
        # The tarball has Zydis there.
        "-Wl,-rpath,$$ORIGIN",
        "-Wl,-T,$(location constructors.lds)",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,--as-needed,--gc-sections,-Bsymbolic",
        "-Wl,-init,UnspoolPreloadStart",
        "-Wl,-z,initfirst,-z,nodelete,-z,now",
    ],
    linkshared = True,
    visibility = [
        "//cli:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "constructors.lds",
        "exports.lds",
        ":preload",
    ],
)

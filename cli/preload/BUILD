load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "core_library")

core_library(
    name = "preload",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["variables.h"],
    ),
    linkopts = ["-ldl"],
    deps = [
        ":variables",
        "//base",
        "//crash:formats",
        "//include",
    ],
    alwayslink = True,
)

cc_binary(
    name = "libunspool_preload.so",
    features = ["-supports_start_end_lib"],
    linkopts = [
        "-fuse-ld=bfd",
        "-Wl,-soname,libunspool_preload.so",
        "-Wl,-rpath,$$ORIGIN/..",
        "-Wl,-z,now",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    visibility = ["//cli:__pkg__"],
    deps = [
        ":preload",
        "//:profile_shared",
        "//jitreg:register_frame_hooks",
    ],
)

core_library(
    name = "variables",
    hdrs = ["variables.h"],
    visibility = ["//cli:__subpackages__"],
)

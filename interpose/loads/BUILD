load("//bazel:rules.bzl", "core_library")
load("//interpose/preload:rules.bzl", "guest_library")

core_library(
    name = "loads",
    srcs = ["loads.cc"],
    deps = [
        "//base/os",
        "//interpose/preload:libc_functions",
        "//interpose/preload:variables",
        "//profile/inside:protocol",
    ],
    alwayslink = True,
)

# It needs no libc, so it loads on any.
guest_library(
    name = "libunspool_loads.so",
    linkopts = [
        "-Wl,-z,defs,-z,initfirst",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    needs_libc = False,
    deps = [
        "exports.lds",
        ":loads",
    ],
)

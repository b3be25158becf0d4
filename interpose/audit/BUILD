load("//bazel:rules.bzl", "core_library")
load("//interpose/preload:rules.bzl", "guest_library")

core_library(
    name = "audit",
    srcs = ["audit.cc"],
    deps = [
        "//base/os",
        "//interpose/preload:libc_functions",
        "//interpose/preload:variables",
        "//profile/inside:protocol",
    ],
    alwayslink = True,
)

# An auditor has a namespace of its own, where a second libc would take static TLS.
guest_library(
    name = "libunspool_audit.so",
    linkopts = [
        "-Wl,-z,defs",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    needs_libc = False,
    deps = [
        "exports.lds",
        ":audit",
    ],
)

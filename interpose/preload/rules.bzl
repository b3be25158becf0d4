"""How the libraries are linked that the command puts into other programs."""

load("@rules_cc//cc:defs.bzl", "cc_binary")

_STUBS = [
    "//interpose/preload:stubs/libc.so.6",
    "//interpose/preload:stubs/libdl.so.2",
]

def guest_library(name, linkopts = [], needs_libc = True, **kwargs):
    """A library that loads on any libc, since it asks for no symbol version."""
    stubs = _STUBS if needs_libc else []
    cc_binary(
        name = name,
        additional_linker_inputs = stubs,
        features = ["-supports_start_end_lib"],
        linkopts = [
            "-fuse-ld=bfd",
            "-nostdlib",
            "-lgcc",
            "-Wl,--push-state,--no-as-needed",
        ] + ["$(location %s)" % stub for stub in stubs] + [
            "-Wl,--pop-state",
            "-Wl,-soname," + name,
            "-Wl,--as-needed,--gc-sections",
            "-Wl,-z,nodelete,-z,now",
        ] + linkopts,
        linkshared = True,
        visibility = [
            "//cli:__pkg__",
            "//tests:__subpackages__",
        ],
        **kwargs
    )

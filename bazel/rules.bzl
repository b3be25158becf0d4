"""The compiler settings that unspool's targets share."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

WARNINGS = ["-Wall", "-Wextra", "-Wshadow"]

# There is one build, so that what is tested is what gets installed. Sanitizers
# make the optimiser very slow.
HOST_COPTS = WARNINGS + select({
    "//bazel:instrumented": [],
    "//conditions:default": ["-O2"],
})

_CORE_COPTS = WARNINGS + [
    "-fomit-frame-pointer",
    # The core must link without the C++ runtime.
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    # Calls into libc never bind lazily, even from the static library.
    "-fno-plt",
    "-fvisibility=hidden",
    "-fasynchronous-unwind-tables",
] + select({
    "//bazel:instrumented": ["-O1"],
    # The stack budget and the speed hold only for optimised code.
    "//conditions:default": ["-O2"],
})

# Pairing two fields in a vector stalls the load that follows their stores.
WALK_COPTS = ["-fno-tree-vectorize"]

CPUS = ["aarch64", "x86_64"]

def by_cpu(**values):
    """Selects the value that is named for the CPU of the build."""
    return select({"//bazel:" + cpu: values.get(cpu, []) for cpu in CPUS})

def _library(name, srcs, joined, assembly_hdrs = [], **kwargs):
    """Takes the files in a folder that is named for a CPU only on that CPU.

    With `joined`, compiles the C++ files as one, since most of the time goes to
    the headers that they share.
    """
    assembly = [src for src in srcs if src.endswith(".S")]
    srcs = [src for src in srcs if src not in assembly]
    if assembly:
        # It must not get the flags for C++.
        cc_library(
            name = name + "_assembly",
            srcs = by_cpu(**{cpu: [src for src in assembly if src.startswith(cpu)] for cpu in CPUS}),
            textual_hdrs = assembly_hdrs,
            deps = ["//base"],
            linkstatic = True,
            alwayslink = True,
        )
        kwargs["deps"] = kwargs["deps"] + [name + "_assembly"]

    # In another workspace, our .bazelrc does not count.
    kwargs["copts"] = kwargs["copts"] + ["-std=c++20"]
    parts = {}
    others = {}
    for cpu in CPUS:
        foreign = tuple([other + "/" for other in CPUS if other != cpu])
        own = [src for src in srcs if not src.startswith(foreign)]
        parts[cpu] = [src for src in own if joined and src.endswith(".cc")]
        others[cpu] = [src for src in own if src not in parts[cpu]]
    if min([len(files) for files in parts.values()]) < 2 and max([len(files) for files in parts.values()]) < 3:
        srcs = by_cpu(**{cpu: parts[cpu] + others[cpu] for cpu in CPUS})
    else:
        native.genrule(
            name = name + "_joined",
            outs = [name + "_joined.cc"],
            cmd = by_cpu(**{
                cpu: "printf '#include \"%s/%%s\"\\n' %s > $@" % (native.package_name(), " ".join(parts[cpu]))
                for cpu in CPUS
            }),
            tags = kwargs.get("tags"),
            testonly = kwargs.get("testonly"),
        )
        srcs = [name + "_joined.cc"] + by_cpu(**others)
        kwargs["textual_hdrs"] = by_cpu(**parts)
    cc_library(name = name, srcs = srcs, linkstatic = True, **kwargs)

def core_library(name, srcs = [], copts = [], joined = True, **kwargs):
    """A part of libunspool.so."""
    _library(name, srcs, joined, copts = _CORE_COPTS + copts, **kwargs)

def host_library(name, srcs = None, copts = [], **kwargs):
    """Code that may allocate: NAME.h and NAME.cc, unless srcs and hdrs are given."""
    kwargs.setdefault("hdrs", [name + ".h"])
    _library(name, srcs or [name + ".cc"], True, copts = HOST_COPTS + copts, **kwargs)

def test_library(name, srcs, copts = [], **kwargs):
    """Helpers of tests."""
    _library(name, srcs, True, copts = WARNINGS + copts, testonly = True, **kwargs)

def unspool_test(name, srcs = None, deps = [], copts = [], size = "small", **kwargs):
    """A GoogleTest program, built from NAME.cc unless srcs is given."""
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = WARNINGS + copts + ["-include", "$(GENDIR)/tests/support/precompiled/common.h"],
        size = size,
        deps = deps + ["//tests/support:precompiled", "@unspool_system//:gtest_main"],
        **kwargs
    )

def shared_library(name, deps, linkopts = [], exports = "//bazel:exports.lds", **kwargs):
    """An installed library, which exports only what the script `exports` names."""
    cc_binary(
        name = name,
        features = ["-supports_start_end_lib"],
        linkopts = linkopts + [
            # gold would list thread-local variables among the dynamic symbols.
            "-fuse-ld=bfd",
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,--as-needed,--gc-sections",
            "-Wl,-z,now",
            # Other threads may be inside it, and fork handlers are registered.
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        deps = deps + [exports],
        **kwargs
    )

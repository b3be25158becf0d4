"""Makes @unspool_system//:NAME for each library that the distribution provides."""

# Target name: (pkg-config modules, link flags where there is no .pc file).
_LIBRARIES = {
    "absl": (["absl_" + name for name in [
        "btree",
        "cleanup",
        "flat_hash_map",
        "flat_hash_set",
        "node_hash_map",
        "status",
        "statusor",
        "str_format",
        "strings",
        "time",
    ]], []),
    "absl_stacktrace": (["absl_stacktrace"], []),
    "asmjit": (["asmjit"], ["-lasmjit"]),
    "benchmark": (["benchmark"], ["-lbenchmark"]),
    "boost_context": (["boost_context"], ["-lboost_context"]),
    "cli11": (["CLI11"], []),
    "crypto": (["libcrypto"], ["-lcrypto"]),
    "gmp": (["gmp"], ["-lgmp"]),
    "gtest_installed": (["gmock_main"], ["-lgmock_main", "-lgmock", "-lgtest"]),
    "json": (["nlohmann_json"], []),
    "luajit": (["luajit"], ["-lluajit-5.1"]),
    "lzma": (["liblzma"], ["-llzma"]),
    "pcre2": (["libpcre2-8"], ["-lpcre2-8"]),
    "protozero": (["protozero"], []),
    "sqlite": (["sqlite3"], ["-lsqlite3"]),
    "zlib": (["zlib"], ["-lz"]),
    "zstd": (["libzstd"], ["-lzstd"]),
    "zydis": (["zydis"], ["-lZydis"]),
}

_GOOGLETEST_SOURCES = "/usr/src/googletest"

# Its sources are for a build for another CPU.
_GOOGLETEST = """
cc_library(
    name = "gtest_from_source",
    testonly = True,
    srcs = [
        "gt/googlemock/src/gmock-all.cc",
        "gt/googlemock/src/gmock_main.cc",
        "gt/googletest/src/gtest-all.cc",
    ],
    copts = ["-O0", "-g0", "-w"],
    includes = ["gt/googlemock", "gt/googlemock/include", "gt/googletest", "gt/googletest/include"],
    linkopts = ["-pthread"],
    textual_hdrs = glob(["gt/*/include/**/*.h", "gt/*/src/*"], allow_empty = True),
)

config_setting(name = "cross", define_values = {"unspool_cross": "yes"})

alias(
    name = "gtest_main",
    testonly = True,
    actual = select({":cross": ":gtest_from_source", "//conditions:default": ":gtest_installed"}),
)
"""

def _pkg_config(ctx, option, modules):
    """Returns the flags that pkg-config prints, or None if it does not know the modules."""
    if not ctx.which("pkg-config"):
        return None
    result = ctx.execute(["pkg-config", option] + modules)
    if result.return_code != 0:
        return None
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _library_target(ctx, name, modules, default_linkopts):
    linkopts = _pkg_config(ctx, "--libs", modules) or default_linkopts
    rpaths = ["-Wl,-rpath," + flag[2:] for flag in linkopts if flag.startswith("-L")]

    # Bazel refuses absolute include paths, so each gets a link in here.
    includes = []
    for flag in _pkg_config(ctx, "--cflags-only-I", modules) or []:
        if flag != "-I/usr/include":
            includes.append("%s_include_%d" % (name, len(includes)))
            ctx.symlink(flag[2:], includes[-1])
    return "cc_library(name = %r, hdrs = glob(%r, allow_empty = True), includes = %r, linkopts = %r)" % (
        name,
        [folder + "/**/*.h" for folder in includes],
        includes,
        linkopts + rpaths,
    )

_LLVM = """
cc_library(name = "llvm_headers", hdrs = glob(["llvm_include/**"], allow_empty = True), includes = ["llvm_include"])
cc_library(name = "llvm", linkopts = %r, deps = [":llvm_headers"])
cc_library(name = "llvm_static", linkopts = %r, deps = [":llvm_headers"])
"""

def _llvm_config(ctx, *arguments):
    program = ctx.which("llvm-config-14") or ctx.which("llvm-config")
    output = ctx.execute([program] + list(arguments)).stdout if program else ""
    return [flag for flag in output.replace("\n", " ").split(" ") if flag]

def _llvm_targets(ctx):
    for folder in _llvm_config(ctx, "--includedir"):
        for name in ["llvm", "llvm-c"]:
            ctx.symlink(folder + "/" + name, "llvm_include/" + name)
    parts = ["--ldflags", "--libs", "asmparser", "native", "orcjit"]
    return _LLVM % (
        _llvm_config(ctx, "--link-shared", *parts),
        _llvm_config(ctx, "--link-static", *parts) + ["-lz", "-ltinfo"],
    )

_LIBDWARF = """
filegroup(name = "bundled_libdwarf", srcs = glob(["libdwarf.so.2"], allow_empty = True))
cc_library(
    name = "libdwarf",
    srcs = glob(["libdwarf.so.2"], allow_empty = True),
    hdrs = glob(["libdwarf_include/*.h"], allow_empty = True),
    includes = ["libdwarf_include"],
    linkopts = %s,
    linkstatic = True,
)
"""

def _libdwarf_prefix(ctx):
    """Returns the folder of a libdwarf that is not the distribution's, or None."""
    choice = ctx.os.environ.get("UNSPOOL_LIBDWARF", "")
    if choice == "system":
        return None
    if choice:
        if not ctx.path(choice + "/lib/libdwarf.so.2").exists:
            fail("UNSPOOL_LIBDWARF is neither 'system' nor a prefix with lib/libdwarf.so.2: " + choice)
        return choice
    if _pkg_config(ctx, "--atleast-version=2", ["libdwarf"]) != None:
        return None
    fetched = "%s/.tools/libdwarf" % ctx.path(Label("//:BUILD")).dirname
    return fetched if ctx.path(fetched + "/lib/libdwarf.so.2").exists else None

def _libdwarf_targets(ctx):
    prefix = _libdwarf_prefix(ctx)
    if prefix:
        ctx.symlink(prefix + "/lib/libdwarf.so.2", "libdwarf.so.2")
        folders = [prefix + "/include", prefix + "/include/libdwarf-2"]
        targets = _LIBDWARF % "[]"
    else:
        folders = [flag[2:] for flag in _pkg_config(ctx, "--cflags-only-I", ["libdwarf"]) or []]
        folders += ["/usr/include/libdwarf", "/usr/include"]
        targets = _LIBDWARF % repr(_pkg_config(ctx, "--libs", ["libdwarf"]) or ["-ldwarf"])
    for folder in [f for f in folders if ctx.path(f + "/libdwarf.h").exists][:1]:
        for header in ["dwarf.h", "libdwarf.h"]:
            ctx.symlink(folder + "/" + header, "libdwarf_include/" + header)
    return targets

def _branch_padding(ctx):
    """Returns the flag that keeps jumps off 32-byte boundaries, as $CC spells it.

    Skylake and its kin decode such a jump slowly, which costs a capture a third.
    """
    compiler = ctx.os.environ.get("CC", "gcc")
    for flag in ["-Wa,-mbranches-within-32B-boundaries", "-mbranches-within-32B-boundaries"]:
        if ctx.execute(["env", compiler, flag, "-Werror", "-xc", "-c", "/dev/null", "-o", "probe.o"]).return_code == 0:
            return [flag]
    return []

def _static_absl(ctx):
    """Returns the flags that link abseil's archives, and the target for its notice.

    Loading its 29 shared libraries would take longer than most commands do.
    """
    folder = (_pkg_config(ctx, "--variable=libdir", ["absl_status"]) or [""])[0]
    notice = "/usr/share/doc/libabsl-dev/copyright"
    flags = []
    if ctx.path(folder + "/libabsl_status.a").exists and ctx.path(notice).exists:
        ctx.symlink(notice, "abseil-copyright")
        names = [flag for flag in _pkg_config(ctx, "--libs", _LIBRARIES["absl"][0]) if flag.startswith("-labsl")]
        flags = ["-Wl,--start-group"] + ["%s/lib%s.a" % (folder, name[2:]) for name in names] + ["-Wl,--end-group,--as-needed"]
    return flags, 'filegroup(name = "absl_notice", srcs = glob(["abseil-copyright"], allow_empty = True))'

def _system_libraries_impl(ctx):
    static_absl, absl_notice = _static_absl(ctx)
    ctx.file("flags.bzl", "BRANCH_PADDING = %r\nSTATIC_ABSL = %r\n" % (_branch_padding(ctx), static_absl))
    ctx.symlink(_GOOGLETEST_SOURCES, "gt")
    targets = [
        _library_target(ctx, name, modules, linkopts)
        for name, (modules, linkopts) in _LIBRARIES.items()
    ]
    package = 'package(default_visibility = ["//visibility:public"])'
    ctx.file("BUILD", "\n".join([package, absl_notice, _GOOGLETEST, _llvm_targets(ctx), _libdwarf_targets(ctx)] + targets) + "\n")

_system_libraries = repository_rule(
    implementation = _system_libraries_impl,
    environ = ["CC", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_PATH", "UNSPOOL_LIBDWARF"],
    local = True,
)

# buildifier: disable=unnamed-macro
def unspool_dependencies():
    """Call this in a WORKSPACE that builds unspool."""
    _system_libraries(name = "unspool_system")

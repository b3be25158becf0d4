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
cc_library(name = "{name}_headers", hdrs = glob(["{name}_include/**"], allow_empty = True), includes = ["{name}_include"])
cc_library(name = "{name}", linkopts = {shared}, deps = [":{name}_headers"])
cc_library(name = "{name}_static", linkopts = {static}, deps = [":{name}_headers"])
"""

def _llvm_config(ctx, program, *arguments):
    output = ctx.execute([program] + list(arguments)).stdout if program else ""
    return [flag for flag in output.replace("\n", " ").split(" ") if flag]

def _llvm_targets(ctx, name, program):
    for folder in _llvm_config(ctx, program, "--includedir"):
        for subfolder in ["llvm", "llvm-c"]:
            ctx.symlink(folder + "/" + subfolder, name + "_include/" + subfolder)
    parts = ["--ldflags", "--libs", "asmparser", "native", "orcjit"]
    return _LLVM.format(
        name = name,
        shared = repr(_llvm_config(ctx, program, "--link-shared", *parts)),
        static = repr(_llvm_config(ctx, program, "--link-static", *parts) + ["-lz", "-ltinfo"]),
    )

def _link_llvm_demangler(ctx):
    """Returns whether there is one of LLVM 18 or later. Names are tested against 19's."""
    for suffix in ["-19", "", "-22", "-21", "-20", "-18"]:
        found = _llvm_config(ctx, ctx.which("llvm-config" + suffix), "--version", "--libdir")
        if len(found) != 2 or int(found[0].split(".")[0]) < 18 or not ctx.path(found[1] + "/libLLVMDemangle.a").exists:
            continue
        ctx.symlink(found[1] + "/libLLVMDemangle.a", "libLLVMDemangle.a")
        _link_notice(ctx, "llvm-%s-dev" % found[0].split(".")[0], "llvm")
        return True
    return False

def _link_notice(ctx, package, name):
    """Returns whether Debian's package has a notice, which then gets installed."""
    notice = ctx.path("/usr/share/doc/%s/copyright" % package)
    if notice.exists:
        ctx.symlink(notice, name + "-copyright")
    return notice.exists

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
        if ctx.path(prefix + "/copyright").exists:
            ctx.symlink(prefix + "/copyright", "libdwarf-copyright")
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
    """Returns the flags that link abseil's archives.

    Loading its 29 shared libraries would take longer than most commands do.
    """
    folder = (_pkg_config(ctx, "--variable=libdir", ["absl_status"]) or [""])[0]
    if not ctx.path(folder + "/libabsl_status.a").exists or not _link_notice(ctx, "libabsl-dev", "abseil"):
        return []
    names = [flag for flag in _pkg_config(ctx, "--libs", _LIBRARIES["absl"][0]) if flag.startswith("-labsl")]
    return ["-Wl,--start-group"] + ["%s/lib%s.a" % (folder, name[2:]) for name in names] + ["-Wl,--end-group,--as-needed"]

_PREAMBLE = """load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

filegroup(name = "notices", srcs = glob(["*-copyright"], allow_empty = True))
filegroup(name = "llvm_demangle_archive", srcs = glob(["libLLVMDemangle.a"], allow_empty = True))
"""

# Bazel 9 has these only in rules_cc, and the rules_cc of an old Bazel lacks them.
_CC_FROM_RULES_CC = """load("@rules_cc//cc/common:cc_common.bzl", _cc_common = "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", _CcInfo = "CcInfo")
CcInfo, cc_common = _CcInfo, _cc_common
"""
_CC_BUILT_IN = """load(":built_in.bzl", "BUILT_IN")
CcInfo, cc_common = BUILT_IN
"""

def _system_libraries_impl(ctx):
    ctx.file("flags.bzl", "BRANCH_PADDING = %r\nSTATIC_ABSL = %r\nHAS_LLVM_DEMANGLER = %r\n" % (
        _branch_padding(ctx),
        _static_absl(ctx),
        _link_llvm_demangler(ctx),
    ))

    # Debian's Bazel does not tell its version.
    major = native.bazel_version.split(".")[0]
    if major.isdigit() and int(major) >= 8:
        ctx.file("cc.bzl", _CC_FROM_RULES_CC)
    else:
        ctx.file("built_in.bzl", "BUILT_IN = CcInfo, cc_common\n")
        ctx.file("cc.bzl", _CC_BUILT_IN)

    # These are only headers, of which the command has compiled copies.
    for package in ["libcli11-dev", "libprotozero-dev", "nlohmann-json3-dev"]:
        _link_notice(ctx, package, package[:-len("-dev")])
    ctx.symlink(_GOOGLETEST_SOURCES, "gt")
    targets = [
        _GOOGLETEST,
        _libdwarf_targets(ctx),
        _llvm_targets(ctx, "llvm", ctx.which("llvm-config-14") or ctx.which("llvm-config")),
        _llvm_targets(ctx, "llvm_19", ctx.which("llvm-config-19")),
        _llvm_targets(ctx, "llvm_22", ctx.which("llvm-config-22")),
    ] + [
        _library_target(ctx, name, modules, linkopts)
        for name, (modules, linkopts) in _LIBRARIES.items()
    ]
    ctx.file("BUILD", "\n".join([_PREAMBLE] + targets) + "\n")

_system_libraries = repository_rule(
    implementation = _system_libraries_impl,
    environ = ["CC", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_PATH", "UNSPOOL_LIBDWARF"],
    local = True,
)

# buildifier: disable=unnamed-macro
def unspool_dependencies():
    """Call this in a WORKSPACE that builds unspool."""
    _system_libraries(name = "unspool_system")

"""An archive to install: one object, in which only unspool_* is global."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load("@unspool_system//:cc.bzl", "CcInfo", "cc_common")

def _static_library_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    linking = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).linking_context
    archives = []
    arguments = []
    for linker_input in linking.linker_inputs.to_list():
        for library in linker_input.libraries:
            archive = library.pic_static_library or library.static_library
            if archive:
                archives.append(archive)
                arguments += ["-Wl,--whole-archive" if library.alwayslink else "-Wl,--no-whole-archive", archive.path]
    ctx.actions.run(
        executable = ctx.file._script,
        inputs = depset(archives, transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.out],
        arguments = [ctx.outputs.out.path, toolchain.compiler_executable, toolchain.ar_executable, toolchain.objcopy_executable] +
                    ["-Wl,--start-group"] + arguments + ["-Wl,--end-group"],
        mnemonic = "Archive",
        use_default_shell_env = True,
    )

static_library = rule(
    implementation = _static_library_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "out": attr.output(mandatory = True),
        "_script": attr.label(default = "//bazel:merge_archives.sh", allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)

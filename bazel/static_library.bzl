"""An archive to install: one object, in which only unspool_* is global."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

def _static_library_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    linking = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).linking_context
    archives = [
        library.pic_static_library or library.static_library
        for linker_input in linking.linker_inputs.to_list()
        for library in linker_input.libraries
    ]
    ctx.actions.run_shell(
        inputs = depset(archives, transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.out],
        arguments = [toolchain.compiler_executable, toolchain.objcopy_executable, toolchain.ar_executable, ctx.outputs.out.path] +
                    [archive.path for archive in archives],
        command = " && ".join([
            'object="${4%.a}.o"',
            # A group could lose out to the program's, and take local symbols with it.
            '"$1" -r -nostdlib -fuse-ld=bfd -Wl,--force-group-allocation,--whole-archive "${@:5}" -o "$object"',
            # The symbols of inline variables are "unique", and cannot be made local at once.
            '"$2" --wildcard --weaken-symbol="_Z*" "$object"',
            '"$2" --wildcard --keep-global-symbol="unspool_*" "$object"',
            '"$3" rcsD "$4" "$object"',
        ]),
        mnemonic = "Archive",
        use_default_shell_env = True,
    )

static_library = rule(
    implementation = _static_library_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "out": attr.output(mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)

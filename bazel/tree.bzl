"""Lays files out as they are installed."""

def _tree_impl(ctx):
    copies = []
    for target, folder in ctx.attr.folders.items():
        for source in target.files.to_list():
            copy = ctx.actions.declare_file("/".join([ctx.label.name, folder, source.basename]))

            # A link would not do: $ORIGIN is where the real file is.
            ctx.actions.run_shell(
                inputs = [source],
                outputs = [copy],
                arguments = [source.path, copy.path],
                command = 'cp -L "$1" "$2"',
                execution_requirements = {"no-cache": ""},
                mnemonic = "Stage",
            )
            copies.append(copy)
    return [DefaultInfo(files = depset(copies), runfiles = ctx.runfiles(copies))]

tree = rule(
    implementation = _tree_impl,
    doc = "Copies the files of each target in `folders` to NAME/FOLDER.",
    attrs = {"folders": attr.label_keyed_string_dict(allow_files = True)},
)

#!/bin/sh
# Installs the ShapeStudio folder that holds this script for the current user; with --uninstall, removes it again.
set -eu

here=$(cd "$(dirname "$0")" && pwd -P)
data=${XDG_DATA_HOME:-$HOME/.local/share}
target=$data/shapestudio-application
link=$HOME/.local/bin/shapestudio
entry=$data/applications/shapestudio.desktop
icon=$data/icons/hicolor/scalable/apps/shapestudio.svg
mime=$data/mime/packages/shapestudio.xml

refresh() {
    update-mime-database "$data/mime" 2>/dev/null || true
    update-desktop-database "$data/applications" 2>/dev/null || true
}

link_is_ours() {
    [ "$(readlink "$link")" = "$target/shapestudio" ]
}

case "$*" in
"") ;;
--uninstall)
    if link_is_ours; then rm "$link"; fi
    rm -rf "$target" "$entry" "$icon" "$mime"
    refresh
    echo "ShapeStudio is removed. Your projects and settings are kept."
    exit
    ;;
*)
    echo "usage: install.sh [--uninstall]" >&2
    exit 2
    ;;
esac

if [ ! -x "$here/shapestudio" ]; then
    echo "install.sh: run the copy of this script that is in the unpacked ShapeStudio folder" >&2
    exit 1
fi
for file in "$target" "$link" "$entry" "$icon" "$mime"; do mkdir -p "$(dirname "$file")"; done
# An earlier version goes only once the copy is whole.
rm -rf "$target.new"
cp -RP "$here" "$target.new"
rm -rf "$target"
mv "$target.new" "$target"

resources=$target/_internal/shapestudio_resources
cp "$resources/icon.svg" "$icon"
cp "$resources/shapestudio-mime.xml" "$mime"
# A desktop entry's quoting.
program=$(printf %s "$target/shapestudio" | sed -e 's/[\\"`$]/\\&/g' -e 's/\\/\\\\/g' -e 's/%/%%/g')
{
    grep -v '^Exec=' "$resources/shapestudio.desktop"
    printf 'Exec="%s" %%F\n' "$program"
} >"$entry"
refresh

echo "ShapeStudio is in your applications menu. To remove it: $target/install.sh --uninstall"
if link_is_ours || ln -s "$target/shapestudio" "$link" 2>/dev/null; then
    echo "The command is $link"
else
    echo "The command is $target/shapestudio ($link is another program's, and was left alone)"
fi

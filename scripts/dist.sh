#!/bin/bash
# Usage: scripts/dist.sh FOLDER
#
# Packs the static FOLDER/bowline as a tarball and a Debian package, beside it. It needs Debian or
# Ubuntu, and a git checkout. MAINTAINER is the package's; the default is the last commit's author.
set -euo pipefail
umask 022

dist=$(realpath "$1")
cd "$(dirname "$0")/.."
if readelf --program-headers "$dist/bowline" | grep INTERP > /dev/null; then
    echo "dist.sh: $dist/bowline is not static; run: make static" >&2
    exit 1
fi

version=$("$dist/bowline" version | sed -n 's/^Bowline v//p')
arch=$(dpkg --print-architecture)
name=bowline_${version}_$arch
glibc=$(dpkg-query --show --showformat '${source:Version}' "libc6-dev:$arch")
# Dates come from the commit, so that one binary always gives the same packages.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The tarball is laid out as /usr/local is, and the package is made from the same tree.
tree=$work/$name
doc=$tree/share/doc/bowline
generate() { "$dist/bowline" generate "$1" | install -D -m 644 /dev/stdin "$tree/share/$2"; }
install -D -t "$tree/bin" "$dist/bowline"
install -D -m 644 -t "$tree/lib/systemd/system" packaging/bowline.service
install -D -m 644 -t "$doc" README.md CONTRIBUTING.md LICENSE packaging/agent.hcl
cp -r --no-preserve=mode docs examples "$doc"
python3 -B scripts/notices.py "$glibc" "$(git describe --always --dirty --abbrev=40)" > "$doc/copyright"
install -m 644 "$(rustc --print sysroot)/share/doc/rust/COPYRIGHT-library.html" "$doc/copyright-rust.html"
generate bash bash-completion/completions/bowline
generate zsh zsh/site-functions/_bowline
generate fish fish/vendor_completions.d/bowline.fish
generate man man/man1/bowline.1
gzip -9n "$tree/share/man/man1/bowline.1"
rm -f "$dist"/bowline_*
tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
    --directory "$work" "$name" | gzip -n > "$dist/$name.tar.gz"

root=$work/root
install -D -m 644 -t "$root/etc/bowline" packaging/agent.hcl
mv "$tree" "$root/usr"
mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
sed -i 's|/usr/local/bin/|/usr/bin/|' "$root/usr/lib/systemd/system/bowline.service"
size=$(du -sk --apparent-size "$root" | cut -f1)
install -D -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
install -m 644 packaging/debian/conffiles "$root/DEBIAN"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) > "$root/DEBIAN/md5sums"
control=$(< packaging/debian/control)
control=${control/\$VERSION/"${version/-/\~}"}
control=${control/\$ARCH/"$arch"}
control=${control/\$MAINTAINER/"${MAINTAINER:-$(git log -1 --format='%an <%ae>')}"}
control=${control/\$SIZE/"$size"}
echo "${control/\$GLIBC/"$glibc"}" > "$root/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/$name.deb" > /dev/null

cd "$dist"
sha256sum bowline "$name".* | tee SHA256SUMS

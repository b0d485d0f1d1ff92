#!/usr/bin/env bash
# make release runs this from the repository's root.
#
#   release.sh check VERSION                  try the version and the tools before the long build
#   release.sh pack VERSION DIST PLATFORM...  put what is in DIST/image and DIST/PLATFORM into DIST/release
#
# RELEASE_URL is where the archives will be downloaded from, and IMAGE_REPOSITORY where the image will be pushed.
set -euo pipefail

fail() { echo "release: $*" >&2; exit 1; }
version=$2
[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || fail "VERSION \"$version\" is not like 1.2.3 or 1.2.3-rc.1, as Helm and krew need. Leave out any v."
command -v helm >/dev/null || fail 'helm is not on the PATH'
[[ $1 == pack ]] || exit 0

dist=$3 out=$3/release home=https://$(go list -m)
rm -rf "$out" "$dist/chart"
mkdir -p "$out"

cp -rL config/chart "$dist/chart"
sed "s|^  repository: \"\"|  repository: \"${IMAGE_REPOSITORY:-}\"|" config/chart/values.yaml >"$dist/chart/values.yaml"
helm package "$dist/chart" --version "$version" --app-version "$version" --destination "$out" >/dev/null
tar -cf "$out/berth-$version-image.tar" -C "$dist/image" .

cat >"$out/berth.yaml" <<MANIFEST
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: berth
spec:
  version: v$version
  homepage: $home
  shortDescription: See where pods with local disks fit
  description: Audits a cluster's local storage, says why a pod is Pending, and counts how many more fit.
  platforms:
MANIFEST
for platform in "${@:4}"; do
  os=${platform%/*} arch=${platform#*/} binary=berth
  [[ $os != windows ]] || binary=berth.exe
  archive=berth-$version-$os-$arch.tar.gz
  tar -czf "$out/$archive" -C "$dist/$platform" "$binary"
  cat >>"$out/berth.yaml" <<MANIFEST
  - selector:
      matchLabels: {os: $os, arch: $arch}
    uri: ${RELEASE_URL:-$home/releases/download/v$version}/$archive
    sha256: $(sha256sum "$out/$archive" | cut -d ' ' -f 1)
    bin: $binary
MANIFEST
done
(cd "$out" && sha256sum berth* >checksums.txt)
echo "Wrote berth $version to $out"

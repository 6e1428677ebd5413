#!/usr/bin/env bash
# Builds release archives and their checksums.
#   VERSION    stamped into the binary and the file names
#   PLATFORMS  OS/ARCH pairs, separated by spaces
#   DIST       where they go
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-dev}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
if [[ ! $version =~ ^[A-Za-z0-9._+-]+$ ]]; then
  echo "VERSION=$version cannot be part of a file name: use letters, digits and . _ + -" >&2
  exit 1
fi
if [[ $platforms == *windows/* ]] && ! command -v zip >/dev/null; then
  echo "the Windows archive needs zip: install it, or leave windows out of PLATFORMS" >&2
  exit 1
fi

mkdir -p "${DIST:=dist}"
out=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

archives=()
for platform in $platforms; do
  os=${platform%/*} arch=${platform#*/}
  name=k8sdiag_${version}_${os}_$arch
  mkdir "$stage/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath \
    -ldflags "-s -w -X k8sdiag/internal/cli.version=$version" \
    -o "$stage/$name/k8sdiag$(GOOS=$os GOARCH=$arch go env GOEXE)" ./cmd/bot
  cp -R README.md config.example.yaml docs deploy "$stage/$name"
  mkdir "$stage/$name/rules"
  cp rules/default.yaml "$stage/$name/rules"
  find "$stage/$name/deploy" -name '*.go' -delete

  if [[ $os == windows ]]; then
    archive=$name.zip
    rm -f "$out/$archive"
    (cd "$stage" && zip -qr "$out/$archive" "$name")
  else
    archive=$name.tar.gz
    tar -C "$stage" -czf "$out/$archive" "$name"
  fi
  archives+=("$archive")
  echo "$DIST/$archive"
done

cd "$out"
if command -v sha256sum >/dev/null; then
  sha256sum "${archives[@]}"
else
  shasum -a 256 "${archives[@]}"
fi >checksums.txt

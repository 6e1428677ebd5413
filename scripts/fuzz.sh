#!/usr/bin/env bash
# Runs every fuzz target of the given packages for a time each: fuzz.sh 30s ./...
set -euo pipefail
time=$1
shift
for package in $(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' "$@"); do
  names=$(go test -list '^Fuzz' "$package")
  for target in $(grep '^Fuzz' <<<"$names" || true); do
    echo "== $package $target"
    # By default each new input is shrunk for up to a minute, which on large seeds leaves no time to fuzz.
    go test -run '^$' -fuzz "^$target\$" -fuzztime "$time" -fuzzminimizetime 20x "$package"
  done
done

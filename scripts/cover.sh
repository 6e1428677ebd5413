#!/bin/sh
# Usage: cover.sh MINIMUM PROFILE
# Prints the share of statements that a coverage profile has covered, by package and in all,
# and fails if that is under MINIMUM percent.
set -eu

# Each test binary lists every block, so a block is counted once, and is covered if any binary ran it.
awk -v minimum="$1" '
  NR > 1 { size[$1] = $2; if ($3 > 0) ran[$1] = 1 }
  END {
    for (block in size) {
      package = block
      sub(/\/[^\/]*$/, "", package)
      statements[package] += size[block]; all += size[block]
      if (block in ran) { covered[package] += size[block]; allCovered += size[block] }
    }
    for (package in statements)
      if (statements[package] > 0)
        printf "%5.1f%% of %5d  %s\n", 100 * covered[package] / statements[package], statements[package], package | "sort -k4"
    close("sort -k4")
    share = all > 0 ? 100 * allCovered / all : 0
    printf "%5.1f%% of %5d  statements are covered; the minimum is %s%%\n", share, all, minimum
    exit share < minimum
  }' "$2"

#!/usr/bin/env bash
# Checks what the golden tests send to the Slack stand-in against Slack's own TypeScript types.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=${K8SDIAG_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/k8s-lab}
export PATH=$root/tools/bin:$PATH

# The folder stays, since tsc's errors point into it.
work=$PWD/bin/slack-types
rm -rf "$work"
mkdir -p "$work/sent"
cp scripts/slack-types/{package.json,package-lock.json,payloads.ts} "$work"
(cd "$work" && npm ci --prefer-offline --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null)

go test -count=1 -run Golden ./bot ./internal/app -payloads "$work/sent"
for kind in '"blocks"' '"metadata"' '"type": "modal"' '"type": "home"'; do
  grep -rqF "$kind" "$work/sent" || { echo "no payload with $kind was captured" >&2; exit 1; }
done
"$work/node_modules/.bin/tsc" --strict --noEmit --module node16 --target es2022 "$work"/sent/*.ts
echo "$(cat "$work"/sent/*.ts | grep -c '^// ') payloads agree with @slack/types"

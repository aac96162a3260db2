#!/usr/bin/env bash
# Photographs a page of `tokenloom show` for the README. Needs Chromium, and fonts for Han and emoji.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

python -m tokenloom show openai-community/gpt2 "Naïve tokenizers split 12345, 世界 and 👍 oddly." \
  --with google-t5/t5-small --with google-bert/bert-base-uncased --output "$scratch/page.html"
chromium --headless --no-sandbox --disable-gpu --user-data-dir="$scratch/profile" \
  --disable-background-networking --host-resolver-rules="MAP * ~NOTFOUND" \
  --hide-scrollbars --force-device-scale-factor=1.5 --window-size=1180,212 \
  --screenshot=docs/images/show.png "file://$scratch/page.html"

#!/bin/bash
set -e
mkdir -p archive
answer=0
while IFS= read -r -d '' log; do
  gzip -- "$log"
  mv -- "$log.gz" archive/
  answer=$((answer + 1))
done < <(find . -name '*.log' -size +1M -mtime -7 -print0)

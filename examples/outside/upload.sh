#!/bin/bash
set -e
answer=0
for file in archive/*; do
  curl --fail --silent --show-error --aws-sigv4 aws:amz:us-east-1:s3 \
    --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    --upload-file "$file" http://127.0.0.1:9000/logs/
  answer=$((answer + 1))
done

bucket = {
    "bucket": "tea-reports",
    "tags": {"team": "sales"},
    "lifecycle": {"prevent_destroy": True},
}
answer = {"resource": {"aws_s3_bucket": {"reports": bucket}}}

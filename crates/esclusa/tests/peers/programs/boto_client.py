"""Stores a file with boto3 in the way that the argument names, and prints what reads back."""

import sys
from pathlib import Path

import boto3
from botocore.config import Config

CONFIGS = {
    "hashed": Config(
        request_checksum_calculation="when_required", s3={"payload_signing_enabled": True}
    ),
    "unsigned": Config(
        request_checksum_calculation="when_required", s3={"payload_signing_enabled": False}
    ),
    "trailer": Config(request_checksum_calculation="when_supported"),
}

way, file = sys.argv[1:]
s3 = boto3.client("s3", config=CONFIGS[way])
content = Path(file).read_bytes()
s3.put_object(Bucket="shed", Key=file, Body=content, Metadata={"note": "two  spaces"})
back = s3.get_object(Bucket="shed", Key=file)
print("same" if back["Body"].read() == content else "different", back["Metadata"]["note"])

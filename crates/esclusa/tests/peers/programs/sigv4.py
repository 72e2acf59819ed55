"""Any AWS service, as far as its door: botocore signs what arrived, and the two must agree."""

import hashlib
import re
from urllib.parse import parse_qs

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from serving import as_json, serve

# `keys` maps an id to its secret and session token. `accepted` lists "id region service".
state = {"keys": {}, "accepted": []}

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\d{8})/([\w-]+)/([\w-]+)/aws4_request, ?"
    r"SignedHeaders=([^,]+), ?Signature=(\w+)"
)


def fault_in(request):
    found = AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))
    if not found:
        return "IncompleteSignature"
    key, day, region, service, names, signature = found.groups()
    secret, token = state["keys"].get(key, (None, None))
    if not secret or request.headers.get("X-Amz-Security-Token") != token:
        return "InvalidClientTokenId"
    names, time = names.split(";"), request.headers["X-Amz-Date"]
    needed = {"host"} | {name for name in map(str.lower, request.headers) if name[:6] == "x-amz-"}
    if not needed <= set(names) or not time.startswith(day):
        return "IncompleteSignature"
    hashed = request.headers.get("X-Amz-Content-SHA256", "")
    if len(hashed) == 64 and hashed != hashlib.sha256(request.body).hexdigest():
        return "XAmzContentSHA256Mismatch"

    # The request line, because `path` has had its leading slashes merged.
    url = f"https://{request.headers['Host']}{request.requestline.split()[1]}"
    again = AWSRequest(request.command, url, data=request.body)
    for name in names:
        for value in request.headers.get_all(name, []):
            again.headers[name] = value
    again.context["timestamp"] = time
    kind = S3SigV4Auth if service == "s3" else SigV4Auth
    signer = kind(Credentials(key, secret), service, region)
    text = signer.string_to_sign(again, signer.canonical_request(again))
    if signer.signature(text, again) != signature:
        return "SignatureDoesNotMatch"
    state["accepted"].append(f"{key} {region} {service}")
    return None


def answer(request):
    fault = fault_in(request)
    form = request.headers.get("Content-Type", "").startswith("application/x-www-form")
    if form and fault:
        return 403, {}, f"<ErrorResponse><Error><Code>{fault}</Code></Error></ErrorResponse>"
    if fault:
        return as_json(403, {"__type": fault, "message": fault})
    if form:
        action = parse_qs(request.body.decode())["Action"][0]
        result = f"<{action}Result><Account>123456789012</Account></{action}Result>"
        return 200, {}, f"<{action}Response>{result}</{action}Response>"
    return (200, {}, "") if ".s3." in request.headers["Host"] else as_json(200, {})


serve(answer, state)

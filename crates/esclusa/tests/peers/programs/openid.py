"""An OpenID Connect provider, whose tokens PyJWT signs."""

import base64
import hashlib
import json
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from serving import as_json, serve

KEYS = {
    "rsa": ("RS256", rsa.generate_private_key(65537, 2048)),
    "curve": ("ES256", ec.generate_private_key(ec.SECP256R1())),
    "shared": ("HS256", b"s" * 32),
}
# `published` lists the keys that it shows, and `person` is who signs in at its page.
state = {"published": ["rsa", "shared"], "person": "ana", "issuer": ""}
codes = {}


def mint(key="rsa", kid=None, **claims):
    claims = {"iss": state["issuer"], "aud": "esclusa", "exp": time.time() + 600, **claims}
    algorithm, secret = KEYS.get(key, ("none", None))
    kept = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(kept, secret, algorithm, {"kid": kid or key})


def public(name):
    algorithm, key = KEYS[name]
    shown = key if name == "shared" else key.public_key()
    return {**jwt.get_algorithm_by_name(algorithm).to_jwk(shown, as_dict=True), "kid": name}


def answer(request):
    url, issuer = urlsplit(request.path), state["issuer"]
    match url.path:
        case "/.well-known/openid-configuration":
            paths = {"jwks_uri": "keys", "authorization_endpoint": "in", "token_endpoint": "token"}
            places = {name: f"{issuer}/{path}" for name, path in paths.items()}
            return as_json(200, {"issuer": issuer, **places})
        case "/keys":
            return as_json(200, {"keys": [{"kty": "new"}, *map(public, state["published"])]})
        case "/in":
            asked, code = dict(parse_qsl(url.query)), f"code-{len(codes)}"
            codes[code] = asked
            back = urlencode({"code": code, "state": asked["state"]})
            return 302, {"Location": f"{asked['redirect_uri']}?{back}"}, ""
        case "/token":
            given = dict(parse_qsl(request.body.decode()))
            asked = codes[given["code"]]
            digest = hashlib.sha256(given.get("code_verifier", "").encode()).digest()
            if base64.urlsafe_b64encode(digest).rstrip(b"=").decode() != asked["code_challenge"]:
                return as_json(400, {"error": "invalid_grant"})
            token = mint(sub=state["person"], aud=asked["client_id"])
            access = {"access_token": "dummy-access-Zr8Tb5Wn4Yc6", "token_type": "bearer"}
            return as_json(200, {"id_token": token, **access})
        case _:
            return 200, {}, mint(**json.loads(request.body))


serve(answer, state)

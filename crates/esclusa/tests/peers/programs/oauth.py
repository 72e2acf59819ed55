"""An authorisation server and its API, on oauthlib. A refresh token works once."""

import base64
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote_plus, urlsplit

from oauthlib.oauth2 import DeviceApplicationServer, OAuth2Error, RequestValidator, Server
from oauthlib.oauth2.rfc8628 import errors
from serving import as_json, serve

# `clients` maps an id to its secret, or to null if it is public. `access` maps a token to its end,
# `refresh` lists the unspent ones, and `issued` every token there has been.
state = {"clients": {}, "access": {}, "refresh": [], "issued": [], "lifetime": 3600}
SCOPES = ["mail.read", "offline_access"]
codes, devices = {}, {}


class Validator(RequestValidator):
    def client_authentication_required(self, request):
        return state["clients"].get(request.client_id, "unknown") is not None

    def authenticate_client(self, request):
        name, secret = request.client_id, request.client_secret
        if login := request.headers.get("Authorization"):
            pair = base64.b64decode(login.removeprefix("Basic ")).decode()
            name, secret = map(unquote_plus, pair.split(":", 1))
            if request.client_secret:
                return False
        return self.authenticate_client_id(name, request) and state["clients"][name] == secret

    def authenticate_client_id(self, client_id, request):
        request.client = SimpleNamespace(client_id=client_id)
        return client_id in state["clients"]

    validate_client_id = authenticate_client_id

    def validate_redirect_uri(self, client_id, redirect_uri, request):
        url = urlsplit(redirect_uri)
        return (url.scheme, url.hostname, url.path) == ("http", "127.0.0.1", "/callback")

    def validate_response_type(self, client_id, response_type, client, request):
        return response_type == "code"

    def validate_grant_type(self, client_id, grant_type, client, request):
        return True

    def validate_scopes(self, client_id, scopes, client, request):
        return set(scopes) <= set(SCOPES)

    def get_default_scopes(self, client_id, request):
        return SCOPES

    get_original_scopes = get_default_scopes

    def is_pkce_required(self, client_id, request):
        return True

    def save_authorization_code(self, client_id, code, request):
        codes[code["code"]] = request

    def validate_code(self, client_id, code, client, request):
        request.scopes = SCOPES
        return code in codes

    def get_code_challenge(self, code, request):
        return codes[code].code_challenge

    def get_code_challenge_method(self, code, request):
        return codes[code].code_challenge_method

    def confirm_redirect_uri(self, client_id, code, redirect_uri, client, request):
        return codes[code].redirect_uri == redirect_uri

    def invalidate_authorization_code(self, client_id, code, request):
        del codes[code]

    def validate_refresh_token(self, refresh_token, client, request):
        return refresh_token in state["refresh"]

    def save_bearer_token(self, token, request):
        state["access"][token["access_token"]] = time.time() + token["expires_in"]
        state["issued"].append(token["access_token"])
        if request.refresh_token:
            state["refresh"].remove(request.refresh_token)
        if "refresh_token" in token:
            state["refresh"].append(token["refresh_token"])
            state["issued"].append(token["refresh_token"])

    def validate_bearer_token(self, token, scopes, request):
        return state["access"].get(token, 0) > time.time()


def require_consent(request):
    device = devices.get(request.device_code)
    if not device:
        raise errors.ExpiredTokenError(request=request)
    if device.get("answer") != "yes":
        fault = errors.AccessDenied if "answer" in device else errors.AuthorizationPendingError
        raise fault(request=request)
    del devices[request.device_code]


server = Server(Validator(), token_expires_in=lambda _: state["lifetime"])
server.device_code_grant.custom_validators.post_token.append(require_consent)
server.grant_types["urn:ietf:params:oauth:grant-type:device_code"] = server.device_code_grant
device_server = DeviceApplicationServer(
    Validator(), "https://login.test/activate", interval=1, user_code_generator=lambda: "WXYZ-2468"
)


def route(request):
    url = f"https://{request.headers['Host']}{request.path}"
    call = url, request.command, request.body.decode(), dict(request.headers)
    match urlsplit(url).path:
        case "/authorize":
            return server.create_authorization_response(*call, scopes=SCOPES)
        case "/token":
            return server.create_token_response(*call)
        case "/device":
            headers, device, status = device_server.create_device_authorization_response(*call)
            devices[device["device_code"]] = device
            return headers, as_json(status, device)[2], status
        case "/activate":
            typed = parse_qs(urlsplit(url).query)
            for device in devices.values():
                if [device["user_code"]] == typed["code"]:
                    device["answer"] = typed["answer"][0]
            return {}, "noted", 200
    valid, _ = server.verify_request(*call, scopes=SCOPES)
    # A careless reply, which shows the caller its own token.
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    return ({}, f"mail for {token}", 200) if valid else ({}, "who?", 401)


def answer(request):
    try:
        headers, body, status = route(request)
    except OAuth2Error as error:
        headers, body, status = {"Content-Type": "application/json"}, error.json, error.status_code
    return status, headers, body


serve(answer, state)

"""An MCP server with the tools, prompts and resources that the conformance suite asks for by name."""

import base64
import json
import sys
import time

BYTES = base64.b64encode(b"some bytes").decode()
TEXT = {"type": "text", "text": "Some words."}
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Some."}}


TOOLS = {
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": BYTES, "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [TEXT, IMAGE, embedded("test://mixed")],
}
PLAIN = ["simple_text", "error_handling", "tool_with_logging", "tool_with_progress", "logging_tool"]
PLAIN += ["missing_capability", "streaming_elicitation"]
PLAIN += ["trigger_tool_change", "trigger_prompt_change"]
TOOLS |= {f"test_{name}": [TEXT] for name in PLAIN}
TOOLS["json_schema_2020_12_tool"] = [TEXT]
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "allOf": [{"anyOf": [{"required": ["road"]}, {"required": ["box"]}]}],
    "if": {"required": ["road"]},
    "then": {"required": ["number"]},
    "else": {"required": ["office"]},
    "additionalProperties": False,
}
PROMPTS = ["simple_prompt", "prompt_with_arguments", "prompt_with_embedded_resource"]
PROMPTS += ["prompt_with_image"]
RESOURCES = {"test://static-text": {"text": "Some."}, "test://static-binary": {"blob": BYTES}}


class Refused(Exception):
    pass


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params):
    name = params["name"]
    for step in range(3):
        if name in ("test_tool_with_logging", "test_logging_tool"):
            say(method="notifications/message", params={"level": "info", "data": f"step {step}"})
            time.sleep(0.05)
        if name == "test_tool_with_progress":
            token = params["_meta"]["progressToken"]
            progress = {"progressToken": token, "progress": step * 50, "total": 100}
            say(method="notifications/progress", params=progress)
    if name.startswith("test_trigger_"):
        say(method=f"notifications/{name.split('_')[2]}s/list_changed")
    if name == "test_missing_capability":
        raise Refused(-32021, {"requiredCapabilities": {"sampling": {}}})
    return {"content": TOOLS[name], "isError": name == "test_error_handling"}


def prompt(params):
    arguments = params.get("arguments", {})
    content = {"type": "text", "text": f"Given {list(arguments.values())}"}
    if params["name"].endswith("_image"):
        content = IMAGE
    elif "resourceUri" in arguments:
        content = embedded(arguments["resourceUri"])
    return {"messages": [{"role": "user", "content": content}]}


def read(uri):
    if uri not in RESOURCES and not uri.startswith("test://template/"):
        raise Refused(-32002, {"uri": uri})
    content = RESOURCES.get(uri, {"text": uri})
    return {"contents": [{"uri": uri, "mimeType": "text/plain", **content}]}


def answer(method, params):
    match method:
        case "initialize":
            offered = {kind: {} for kind in ("tools", "prompts", "resources", "logging")}
            info = {"name": "conforming", "version": "1"}
            return {"protocolVersion": "2025-11-25", "capabilities": offered, "serverInfo": info}
        case "tools/list":
            rest = {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
            return {"tools": [{"name": name, "description": name, **rest} for name in TOOLS]}
        case "tools/call":
            return call(params)
        case "prompts/list":
            return {"prompts": [{"name": f"test_{it}", "description": it} for it in PROMPTS]}
        case "prompts/get":
            return prompt(params)
        case "resources/list":
            return {"resources": [{"uri": it, "name": it, "description": it} for it in RESOURCES]}
        case "resources/templates/list":
            return {
                "resourceTemplates": [{"uriTemplate": "test://template/{id}/data", "name": "t"}]
            }
        case "resources/read":
            return read(params["uri"])
        case "completion/complete":
            return {"completion": {"values": ["party"]}}
    return {}


for line in sys.stdin:
    message = json.loads(line)
    try:
        if "id" in message:
            say(id=message["id"], result=answer(message["method"], message.get("params", {})))
    except Refused as why:
        say(id=message["id"], error={"code": why.args[0], "message": "No.", "data": why.args[1]})

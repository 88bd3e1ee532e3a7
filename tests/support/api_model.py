"""Check a request against Elastic's published API model: its path, its parameters and its body's shape."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

_BUILT_IN = {"string": str, "boolean": bool, "number": int | float, "null": type(None)}


def _key(name):
    return name["namespace"], name["name"]


class ApiModel:
    def __init__(self, path):
        model = json.loads(path.read_text())
        self._types = {_key(each["name"]): each for each in model["types"]}
        self._routes = [
            (url["path"].count("{"), re.sub(r"\{\w+\}", "[^/_][^/]*", url["path"]), url["methods"], endpoint)
            for endpoint in model["endpoints"]
            for url in endpoint["urls"]
        ]

    def endpoint(self, request):
        fitting = [each for each in self._routes if request.method in each[2] and re.fullmatch(each[1], request.path)]
        return min(fitting, key=lambda each: each[0])[3]

    def problems(self, request):
        endpoint = self.endpoint(request)
        spec = self._types[_key(endpoint["request"])]
        allowed = {each["name"] for each in spec["query"]} | {"filter_path"}
        found = [f"parameter {name}" for name, _ in parse_qsl(urlsplit(request.target).query) if name not in allowed]
        if not request.body:
            return found
        if endpoint["name"] == "bulk":
            # The model lets any object be a document, so each line is checked as what it must be.
            lines = iter(request.lines)
            for action in lines:
                found += self._named(action, ("_global.bulk", "OperationContainer"), "action")
                source = None if "delete" in action else next(lines)
                found += self._named(source, ("_global.bulk", "UpdateAction"), "update") if "update" in action else []
            return found
        if spec["body"]["kind"] == "properties":
            return found + self._object(json.loads(request.body), spec["body"], "body")
        value = request.lines if endpoint["name"] == "msearch" else json.loads(request.body)
        return found + self._check(value, spec["body"]["value"], "body")

    def _check(self, value, kind, at):
        match kind["kind"]:
            case "instance_of":
                return self._named(value, _key(kind["type"]), at)
            case "union_of":
                return min((self._check(value, each, at) for each in kind["items"]), key=len)
            case "array_of" if isinstance(value, list):
                return [problem for each in value for problem in self._check(each, kind["value"], f"{at}[]")]
            case "dictionary_of" if isinstance(value, dict):
                return [problem for key in value for problem in self._check(value[key], kind["value"], f"{at}.{key}")]
            case "literal_value" if value == kind["value"]:
                return []
            case "user_defined_value":
                return []
        return [f"{at} is not {kind['kind']}"] * 9

    def _named(self, value, name, at):
        if name[0] == "_builtins":
            return [] if isinstance(value, _BUILT_IN.get(name[1], object)) else [f"{at} is not {name[1]}"] * 9
        if (spec := self._types.get(name)) is None:  # a type parameter, such as the user's document
            return []
        if spec["kind"] == "type_alias":
            return self._check(value, spec["type"], at)
        if spec["kind"] == "enum":
            names = [name for each in spec["members"] for name in (each["name"], *each.get("aliases", ()))]
            return [] if str(value).lower() in map(str.lower, names) else [f"{at} is {value}"]
        if "shortcutProperty" in spec and not isinstance(value, dict):
            value = {spec["shortcutProperty"]: value}
        return self._object(value, spec, at)

    def _object(self, value, spec, at):
        if not isinstance(value, dict):
            return [f"{at} is not an object"] * 9
        properties, other = {}, None
        while spec:
            properties = {
                name: each for each in spec["properties"] for name in (each["name"], *each.get("aliases", ()))
            } | properties
            other = other or next(
                (
                    each["generics"][1]
                    for each in spec.get("behaviors", ())
                    if each["type"]["name"].startswith("Additional")
                ),
                None,
            )
            spec = "inherits" in spec and self._types[_key(spec["inherits"]["type"])]
        found = [
            f"{at} lacks {name}"
            for name, each in properties.items()
            if each["required"] and name == each["name"] and name not in value
        ]
        for name, each in value.items():
            kind = properties[name]["type"] if name in properties else other
            found += self._check(each, kind, f"{at}.{name}") if kind else [f"{at}.{name} is unknown"]
        return found

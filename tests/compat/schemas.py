"""The ways in which a newer JSON Schema or OpenAPI document breaks a program of the older one."""

import math

_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "maxProperties")
_LOWER_BOUNDS = ("minimum", "minLength", "minItems", "minProperties")
_EXACT = ("pattern", "format", "multipleOf", "uniqueItems")


class Comparison:
    """Takes the two documents, in which each `$ref` is looked up."""

    def __init__(self, old_document, new_document):
        self._old, self._new = old_document, new_document

    def of_routes(self):
        for path, operations in self._old["paths"].items():
            for method, old in operations.items():
                where = f"{method.upper()} {path}"
                if new := self._new["paths"].get(path, {}).get(method):
                    yield from self._of_operation(old, new, where)
                else:
                    yield f"{where} is gone"

    def of_input(self, old, new, where):
        """Each way in which `new` refuses, or reads otherwise, what `old` accepted."""
        if "default" in old and new.get("default") != old["default"]:
            yield f"{where} has another default"
        for old_form in _forms(old, self._old):
            rivals = [form for form in _forms(new, self._new) if _holds_type(form, old_form)]
            faults = (list(self._of_input_form(old_form, form, where)) for form in rivals)
            yield from min(faults, key=len, default=[f"{where} takes no {old_form.get('type')}"])

    def of_output(self, old, new, where):
        """Each way in which `new` may lack what `old` gave. Fields and enum values may be added."""
        for new_form in _forms(new, self._new):
            rivals = [form for form in _forms(old, self._old) if _holds_type(form, new_form)]
            faults = (list(self._of_output_form(form, new_form, where)) for form in rivals)
            yield from min(faults, key=len, default=[f"{where} may be {new_form.get('type')}"])

    def _of_operation(self, old, new, where):
        for role in set(old.get("x-roles", ())) - set(new.get("x-roles", ())):
            yield f"{where} refuses the role {role}"
        yield from self.of_input(_parameters(old), _parameters(new), where)
        old_body, new_body = old.get("requestBody", {}), new.get("requestBody", {})
        if new_body.get("required") and not old_body.get("required"):
            yield f"{where} needs a body"
        yield from _of_content(self.of_input, old_body, new_body, f"{where} body")
        for status, response in old["responses"].items():
            if (answer := new["responses"].get(status)) is None:
                yield f"{where} {status} is gone"
            else:
                yield from _of_content(self.of_output, response, answer, f"{where} {status}")

    def _of_input_form(self, old, new, where):
        if (values := _values(new)) and not (_values(old) and _values(old) <= values):
            yield f"{where} takes fewer values"
        for bounds, sign in ((_UPPER_BOUNDS, 1), (_LOWER_BOUNDS, -1)):
            for bound in bounds:
                if _reach(new, bound, sign) < _reach(old, bound, sign):
                    yield f"{where} has a stricter {bound}"
        for rule in _EXACT:
            if rule in new and new[rule] != old.get(rule):
                yield f"{where} has another {rule}"
        for name in set(new.get("required", ())) - set(old.get("required", ())):
            yield f"{where}.{name} is required"
        if new.get("additionalProperties") is False and old.get("additionalProperties"):
            yield f"{where} takes no other fields"
        yield from _of_parts(self.of_input, old, new, where)

    def _of_output_form(self, old, new, where):
        for name in set(old.get("required", ())) - set(new.get("required", ())):
            yield f"{where}.{name} may be left out"
        yield from _of_parts(self.of_output, old, new, where)


def _forms(schema, document):
    """The alternatives of a schema, with references followed."""
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return _forms(target | {k: v for k, v in schema.items() if k != "$ref"}, document)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        shared = {k: v for k, v in schema.items() if k not in ("anyOf", "oneOf")}
        return [form for choice in choices for form in _forms(shared | choice, document)]
    return [schema]


def _holds_type(wide, narrow):
    kinds = (wide.get("type"), narrow.get("type"))
    return kinds[0] in (None, kinds[1]) or kinds == ("number", "integer")


def _values(form):
    return {form["const"]} if "const" in form else set(form.get("enum", ()))


def _reach(form, bound, sign):
    """How far a bound lets a value go in the direction of `sign`, and whether all the way."""
    exclusive = f"exclusive{bound.capitalize()}"
    given = [(sign * form[name], name == bound) for name in (bound, exclusive) if name in form]
    return min(given, default=(math.inf, True))


def _of_parts(compare, old, new, where):
    for name, schema in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from compare(schema, new["properties"][name], f"{where}.{name}")
        else:
            yield f"{where}.{name} is gone"
    for part in ("items", "additionalProperties"):
        if isinstance(new.get(part), dict) and old.get(part, True):
            before = old[part] if isinstance(old.get(part), dict) else {}
            yield from compare(before, new[part], f"{where}[]")
    for before, after in zip(old.get("prefixItems", ()), new.get("prefixItems", ()), strict=False):
        yield from compare(before, after, f"{where}[]")


def _of_content(compare, old, new, where):
    for kind, content in old.get("content", {}).items():
        if (now := new.get("content", {}).get(kind)) is None:
            yield f"{where} as {kind} is gone"
        else:
            yield from compare(content.get("schema", {}), now.get("schema", {}), where)


def _parameters(operation):
    named = {f"{p['in']}:{p['name']}": p for p in operation.get("parameters", ())}
    return {
        "properties": {name: parameter["schema"] for name, parameter in named.items()},
        "required": [name for name, parameter in named.items() if parameter.get("required")],
    }

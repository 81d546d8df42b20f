"""The OpenAPI document: the copy in docs/ is the served one, and every answer fits it."""

import json
import os
import re
from pathlib import Path
from zlib import crc32

import openapi_spec_validator
import pytest
import schemathesis
from hypothesis import HealthCheck, settings

from tests.api.calls import Trial, ok

DOCUMENT = Path(__file__).parents[2] / "docs" / "openapi.json"
# Not the checks that the schema alone decides what is accepted: some rules span fields, and a
# quoted number is taken on purpose.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "allow_header_conformance",
]
SEEDED = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def cases(phase):
    phases = {name: {"enabled": name == phase} for name in ("examples", "coverage", "fuzzing")}
    checks = {"enabled": False} | {name: {"enabled": True} for name in CHECKS}
    config = {"seed": 1, "generation": {"database": "none"}, "phases": phases, "checks": checks}
    config = schemathesis.Config.from_dict(config)
    return schemathesis.openapi.from_path(DOCUMENT, config=config).parametrize()


def test_the_copy_in_docs_is_the_served_document(as_role):
    served = json.dumps(ok(as_role(None).get("/openapi.json")), indent=2) + "\n"
    if os.environ.get("UPDATE_OPENAPI"):
        DOCUMENT.write_text(served)
    is_current = DOCUMENT.read_text() == served
    assert is_current, "To bring it up to date, run this test with UPDATE_OPENAPI=1."


def test_it_is_valid_and_every_reference_leads_to_a_schema():
    text = DOCUMENT.read_text()
    openapi_spec_validator.validate(json.loads(text))
    schemas = {f"#/components/schemas/{name}" for name in json.loads(text)["components"]["schemas"]}
    references = set(re.findall(r'"\$ref": "(.*)"', text))
    assert references and references <= schemas


def test_a_cursor_has_the_type_of_the_next_that_it_comes_from():
    reads = (path.get("get", {}) for path in json.loads(DOCUMENT.read_text())["paths"].values())
    cursors = [p for read in reads for p in read.get("parameters", ()) if p["name"] == "cursor"]
    assert [cursor["schema"]["anyOf"][0]["type"] for cursor in cursors] == ["string"] * 3


@pytest.fixture
def check(pickwell, role_keys, as_role):
    """Sends a case. Made-up names alone would get little but 404, so most become real ones."""

    def new_experiment():
        one = Trial(as_role("admin"), ["a", {"name": "b", "payload": [1]}], sticky=True)
        one.reward(one.choose(subject=0, context={"a": 1}))
        return one.name

    def make_real(fields):
        real = {"experiment": name, "key": name, "name": name, "arm": "a"}
        if isinstance(fields, dict):
            fields.update({k: v for k, v in real.items() if isinstance(fields.get(k), str)})
            for item in items if isinstance(items := fields.get("items"), list) else ():
                make_real(item)

    def send(case):
        nonlocal name, is_untouched
        if case.method in ("PUT", "PATCH", "DELETE") and not is_untouched:
            name, is_untouched = new_experiment(), True
        if crc32(ascii((case.path_parameters, case.body)).encode()) % 4:
            make_real(case.path_parameters)
            if "Decisions" in case.operation.tags:
                make_real(case.body)
        headers = {"Authorization": f"Bearer {role_keys['admin']}"}
        # A click link could lead anywhere.
        how = {"base_url": pickwell.url, "headers": headers, "allow_redirects": False}
        is_untouched &= case.call_and_validate(**how).status_code >= 400

    name, is_untouched = new_experiment(), True
    return send


@pytest.mark.slow
@cases("fuzzing")
@settings(SEEDED, max_examples=40)
def test_generated_requests(case, check):
    check(case)


@pytest.mark.slow
@cases("coverage")
@SEEDED
def test_requests_at_and_past_each_boundary(case, check):
    check(case)
